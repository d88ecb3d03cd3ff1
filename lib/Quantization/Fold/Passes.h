// The passes of foldQuantization(), in order. Each rewrites one graph and returns whether it
// changed.
#pragma once

#include "ingot/Optimizer/Coefficients.h"

namespace ingot::fold {

/// Makes I8 activations U8, so that kernels need one signedness.
bool makeUnsigned(Graph &graph);
/// Quantizes the parts of a concat instead of the whole.
bool hoistQuantize(Graph &graph);
/// Moves each Dequantize down through data movement, sums, Conv and MatMul, which become integer.
bool sinkDequantize(Graph &graph);
/// Simplifies float work that lies between an integer layer and an approximate Quantize.
bool approximateFloatOps(Graph &graph);
/// Replaces each Quantize, and the Maps between it and any Dequantize, by integer Maps.
bool foldQuantize(Graph &graph);
/// Moves constants that are added to an integer layer's result into its bias.
bool foldOffsets(Graph &graph);

/// A Quantize or Dequantize whose parameters are constant.
struct QdqOperands {
  template <typename Kind> static std::optional<QdqOperands> match(const Node &node) {
    if (!node.is<Kind>() || node.size() == 0 || !node.operand(1)->constant() ||
        !node.operand(2)->constant())
      return std::nullopt;
    return QdqOperands{node.operand(0), compactTensor(*node.operand(1)->constant()),
                       compactTensor(*node.operand(2)->constant())};
  }

  bool isUniform() const { return scale.rank() == 0 && zeroPoint.rank() == 0; }
  Node *build(Builder &builder, const Op &op) const {
    return builder.add(op, {input, builder.constant(scale), builder.constant(zeroPoint)});
  }

  Node *input;
  /// Compacted.
  Tensor scale, zeroPoint;
};

/// The value of a Constant, or of a Dequantize of constants.
std::optional<Tensor> getConstantValue(const Node &node);
/// flipSign() as a node. It cancels a flip before it.
Node *buildSignFlip(Builder &builder, Node *x);

/// For a float Conv or MatMul of dequantized operands, the integer one and its scaling, or null.
Node *buildIntegerLayer(Builder &builder, Node &layer);
/// Integer nodes for a function of a dequantized accumulator, or null if it has no
/// ReluResidualTable.
Node *buildIntegerReluResidual(Builder &builder, const QdqOperands &x, const Expr &function,
                               const QdqOperands &out);
/// Integer nodes for a function of dequantized I16 values, or null if it is not smooth enough.
Node *buildInterpolatedLut(Builder &builder, const QdqOperands &x, const Expr &function,
                           const QdqOperands &out);
/// Integer nodes for a Quantize of a Softmax of dequantized U8 values, or null.
Node *buildIntegerSoftmax(Builder &builder, const QdqOperands &quantize);

} // namespace ingot::fold
