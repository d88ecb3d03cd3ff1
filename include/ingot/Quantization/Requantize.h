// The rule by which integers change to an 8-bit scale. It needs only 16-bit vector lanes, or 32-bit
// scalar multiplies:
//
//     u = mulHigh(saturatingCast((accumulator + offset) >> p, I16), m)
//     v = mulHigh(cast(byte, I16) << 7, n)
//     y = saturatingCast((u + v... + constant) >> f, U8)
//
// u and v have f fractional bits. The offset, which ends up in a layer's bias, carries the zero
// points, the rounding and what the floors lose, so that the constant is seldom needed.
#pragma once

#include "ingot/Optimizer/Coefficients.h"

namespace ingot {

/// `clamp(round(sum of value * multiplier + constant), low, high)`. All tensors broadcast.
/// Multipliers and the constant are F64.
struct Requantization {
  struct Term {
    /// Any integer that fits I32.
    Node *value;
    Tensor multiplier;
  };

  SmallVector<Term, 2> terms;
  Tensor constant;
  /// Of the result's type, U8 or I16.
  Tensor low{Scalar(ElemType::U8, 0)}, high{Scalar(ElemType::U8, 255)};

  /// Coefficients as large as a tensor would cost more than it does.
  static constexpr int64_t maxChannelCount = 1 << 18;

  /// The broadcast of the shapes of all coefficients.
  Shape getChannelShape() const;
  /// Applies those of `low` and `high` that are within the type's range.
  Expr clampResult(Expr result, MapOperands &operands) const;
};

/// U8 Maps of `shape` that are within 1 LSB of the exact result. Returns null if 16 bits cannot
/// guarantee that: when several terms are wider than U8, or two huge terms cancel.
Node *requantize(Builder &builder, const Requantization &request, ShapeRef shape);

/// The same in 32-bit lanes, for any terms and a U8 or I16 result.
Node *requantizeWide(Builder &builder, const Requantization &request, ShapeRef shape);

/// A bound on the magnitude of an integer node, for any input. It may exceed I32.
int64_t computeMagnitudeBound(const Node &node);
/// Whether the node holds attention's probabilities: not negative, and summing to at most 1 along
/// each row.
bool isSoftmaxOutput(const Node &node);

/// Whether the node is a Quantize that the quantizer inserted, and not one of the model's own.
inline bool isApproximateQuantize(const Node &node) {
  const auto *quantize = node.as<op::Quantize>();
  return quantize && quantize->rounding == op::Quantize::Rounding::Approximate;
}

} // namespace ingot
