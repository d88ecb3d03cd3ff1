// Small constant tensors that broadcast over a larger one: scales, shifts and zero points.
#pragma once

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/Builder.h"

#include <cmath>

namespace ingot {

/// The value that every element has, bit for bit, if there is one.
std::optional<Scalar> getUniformValue(const Tensor &tensor);

/// Shrinks each axis along which nothing changes to extent 1. A uniform tensor gets rank 0.
Tensor compactTensor(const Tensor &tensor);

/// Fast Tensor::cast.
Tensor convertTensor(const Tensor &tensor, ElemType to);

/// Repeats the elements to fill `shape`.
Tensor expandTensor(const Tensor &tensor, ShapeRef shape);

/// `operation` on the broadcast of two tensors, in F64.
Tensor applyBinaryOp(ScalarOp operation, const Tensor &a, const Tensor &b);

/// One value for each index along `axis` of `shape`, if `tensor` varies along no other axis.
std::optional<std::vector<double>> getValuesAlongAxis(const Tensor &tensor, ShapeRef shape,
                                                      int64_t axis);

/// The inverse of getValuesAlongAxis(), for a tensor of `rank` axes.
Tensor makeTensorAlongAxis(ArrayRef<double> values, ElemType type, int64_t rank, int64_t axis);

/// The value of a node whose operands are all constants, unless computing it fails.
std::optional<Tensor> evaluateOnConstants(const Node &node);
/// Returns a Constant with that value, or the node if it has none.
Node *foldToConstant(Builder &builder, Node *node);

/// Collects the operands of a Map while its body is written.
class MapOperands {
public:
  explicit MapOperands(Builder &builder) : builder(builder) {}

  Expr operator()(Node *node);
  /// A literal, if the tensor is uniform.
  Expr operator()(const Tensor &constant);
  Node *map(const Expr &body, ShapeRef shape) { return builder.map(nodes, body, shape); }

private:
  Builder &builder;
  SmallVector<Node *> nodes;
};

} // namespace ingot
