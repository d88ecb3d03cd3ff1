// Caffe2's operators, by family. Arguments that an operator does not read are ignored, as in
// Caffe2.
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer::caffe2 {

const Dialect &getDialect();

/// Caffe2 has no opsets.
struct Definition : Operator {
  Definition(const char *type, void (*import)(NodeContext &), unsigned traits = WidensHalves)
      : Operator{type, 1, import, traits} {}
};

// Each family is defined in the file of its name.
ArrayRef<Definition> getElementwiseOperators();
ArrayRef<Definition> getFillOperators();
ArrayRef<Definition> getImageOperators();
ArrayRef<Definition> getInt8Operators();
ArrayRef<Definition> getLayerOperators();
ArrayRef<Definition> getLayoutOperators();

/// Imports an operator whose one result is a function of the node.
template <Node *(*Compute)(NodeContext &)> void importWith(NodeContext &c) {
  c.setResult(Compute(c));
}

/// The type that an argument gives as one of Caffe2's codes.
ElemType readElemType(NodeContext &c, StringRef name);
/// Whether `order` is NHWC.
bool isChannelsLast(NodeContext &c);

// What the Int8 operators share with their float forms.
Node *buildConvolution(NodeContext &c, Node *bias);
Node *buildTransposedConvolution(NodeContext &c, Node *bias, int64_t groupCount);
Node *buildMaxPool(NodeContext &c);
Node *buildAveragePool(NodeContext &c, bool countsPadding);
Node *buildChannelShuffle(NodeContext &c);
/// Resizes two consecutive axes from `firstAxis` on, by `scales` or, if it is not empty, to
/// `sizes`.
Node *buildResizeNearest(NodeContext &c, int64_t firstAxis, ArrayRef<double> scales,
                         ShapeRef sizes = {});
/// `height_scale` and `width_scale`.
std::vector<double> readResizeScales(NodeContext &c);
/// The axes of the input from `axis` on, and of the weights from `weightAxis` on, are contracted.
Node *buildFullyConnected(NodeContext &c, Node *bias, int64_t axis, int64_t weightAxis);
Node *buildSum(NodeContext &c);
Node *buildConcat(NodeContext &c);
Node *buildFlatten(NodeContext &c);
Node *buildReshape(NodeContext &c);
Node *buildSlice(NodeContext &c);
/// A negative index counts from one past the end.
Node *sliceAxis(Builder &b, Node *x, int64_t axis, int64_t start, int64_t end);
Node *buildTranspose(NodeContext &c);
Node *buildRelu(NodeContext &c, Node *x);
Node *buildLeakyRelu(NodeContext &c);
Node *buildGivenTensor(NodeContext &c, ElemType type);

} // namespace ingot::importer::caffe2
