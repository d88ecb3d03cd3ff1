// The primitives that every operator is composed of. Axes are never negative here.
#pragma once

#include "ingot/Graph/Expr.h"

#include <variant>

namespace ingot {

class Graph;

/// How elements are combined. Sums of integers narrower than 32 bits are I32, except in Scatter.
enum class ReductionKind : uint8_t { Sum, Product, Min, Max };

/// A window that slides over the spatial axes of an [N, C, spatial...] tensor. Each list has one
/// entry per spatial axis. Output sizes round down.
struct Window {
  Shape kernel, strides, dilations, padBefore, padAfter;

  /// Unit strides and dilations, and no padding.
  static Window fromKernel(ShapeRef kernel);
  int64_t span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool hasPadding() const;
  Shape outputExtents(ShapeRef inputExtents) const;
};

namespace op {

struct Input {
  std::string name;
};

/// (value) or (value, runtimeShape). With an I64 `runtimeShape`, `value` is an upper bound whose
/// leading elements, in row-major order, are the valid ones.
struct Output {
  std::string name;
};

struct Constant {
  Tensor value;
};

/// (operands...): `body` at every index of the result, with operands broadcast as in NumPy.
struct Map {
  Expr body;
};

/// (x): the same elements in row-major order.
struct Reshape {};

/// (x): any transpose, slice, flip, broadcast or framing. The result's first element is `x[start]`,
/// and a step along its axis `i` moves `steps[i]` along x's axis `axes[i]`. A step of 0 broadcasts,
/// and its axis is ignored.
struct View {
  Shape start, axes, steps;

  /// The result's strides, given x's. Its offset is `computeOffset(start, strides)`.
  Shape computeStrides(ShapeRef strides) const;
};

/// (parts...)
struct Concat {
  int64_t axis;
};

/// (x): surrounds x with `value`. The amounts are not negative.
struct Pad {
  Shape before, after;
  Scalar value;
};

/// (data, indices): replaces `axis` of data by the axes of the I32 or I64 indices. An index outside
/// [0, extent) fails the run.
struct Gather {
  int64_t axis;
};

/// (data [n, rest...], indices [m], updates [m, rest...]): data with each row of updates written
/// over, or combined into, the row that it indexes, in order. Indices are checked as in Gather.
struct Scatter {
  std::optional<ReductionKind> reduction;
};

/// (x): combines along the ascending `axes`, which stay, with extent 1. Min and Max of nothing are
/// the type's highest and lowest values.
struct Reduce {
  ReductionKind reduction;
  Shape axes;
};

/// (x): the inclusive running combination along `axis`.
struct Scan {
  ReductionKind reduction;
  int64_t axis;
};

/// (x): the I64 indices that sort x along `axis`. Ties keep their order; NaN is the greatest.
struct ArgSort {
  int64_t axis;
  bool descending;
};

/// (boxes F32 [N, B, 4], scores F32 [N, classes, B], maxBoxesPerClass I64, iouThreshold F32,
/// scoreThreshold F32), the last three of rank 0. Each class of each image visits its boxes by
/// descending score, ties in order, and selects one unless its IoU with a selected box exceeds
/// `iouThreshold`. It selects at most min(maxBoxesPerClass, capacity), and none whose score is NaN
/// or at most `scoreThreshold`.
///
/// The results, read through Result nodes, are (count I64, rows I64 [N * classes * capacity, 3]).
/// The first `count` rows give the image, class and index of each selected box; the rest are
/// undefined.
struct NonMaxSuppression {
  int64_t capacity;
  /// Whether a box is a center and a size, and not two opposite corners.
  bool centered;
};

/// (x [N, C, spatial...], weights [O, C / groups, kernel...]) and an optional bias [O].
///
/// Operands have one type, or are both integers of up to 16 bits. Those sum
/// `(x - inputZeroPoint) * weight` in I32, which is also the type of their bias. Padding adds
/// nothing.
struct Conv {
  Window window;
  int64_t groups = 1;
  int64_t inputZeroPoint = 0;
  /// A hint that changes no result: for each channel of x, the fraction of non-zeros. May be empty.
  std::vector<float> inputDensities = {};
};

/// (x [batch..., M, K], weights [batch..., K, N]) and an optional bias [N]. Batch axes broadcast.
/// Types are as in Conv.
struct MatMul {
  int64_t inputZeroPoint = 0;
  /// As in Conv, along K.
  std::vector<float> inputDensities = {};
};

/// (x [N, C, spatial...]): combines each window, ignoring padding. An average is a Sum and a Map.
struct Pool {
  ReductionKind reduction;
  Window window;
};

/// (x)
struct Softmax {
  int64_t axis;
  bool logarithm = false;
};

/// (x): `d / sqrt(mean(d * d) + epsilon)` over the axes from `firstAxis` on, where d is x, less its
/// mean if `center` is set.
struct Normalize {
  int64_t firstAxis;
  double epsilon;
  bool center = true;
};

/// (x F32, scale F32, zeroPoint): `saturate(roundEven(x / scale) + zeroPoint)` in the zero point's
/// type. Scale and zero point broadcast to x.
struct Quantize {
  /// How `x / scale` is evaluated, which decides the rounding of near ties.
  enum class Rounding : uint8_t {
    /// Correctly rounded division, as ONNX specifies. For the source model's own nodes.
    Exact,
    /// May multiply by the reciprocal and fold into adjacent arithmetic. For the quantizer's nodes.
    Approximate,
  };
  Rounding rounding = Rounding::Exact;
};

/// (q, scale F32, zeroPoint): `(q - zeroPoint) * scale` in F32.
struct Dequantize {};

/// (condition, arguments...): runs one of two graphs on the arguments. Their outputs have the same
/// types, and are read through Result nodes.
struct If {
  std::shared_ptr<Graph> thenBody, elseBody;
};

/// (tripCount I64, condition Bool, carried..., invariants...), the first two of rank 0.
///
/// `body` maps (iteration I64, carried..., invariants...) to (condition, carried..., stacked...),
/// and runs while `iteration < tripCount && condition`. The results, read through Result nodes, are
/// (trips I64, carried..., stacked...). Stacked results gain a leading axis of `maxTrips` rows,
/// zero past `trips`; a loop that has any fails the run if it needs more trips than that.
struct Loop {
  std::shared_ptr<Graph> body;
  int64_t carriedCount;
  int64_t maxTrips;
};

/// (If, Loop or NonMaxSuppression): one of its results.
struct Result {
  int64_t index;
};

/// (x F32): passes x through, and reports it to the run's Observer.
struct Observe {
  int64_t slot;
  /// Without one, the whole tensor is a single channel.
  std::optional<int64_t> channelAxis;
};

} // namespace op

using Op =
    std::variant<op::Input, op::Output, op::Constant, op::Map, op::Reshape, op::View, op::Concat,
                 op::Pad, op::Gather, op::Scatter, op::Reduce, op::Scan, op::ArgSort,
                 op::NonMaxSuppression, op::Conv, op::MatMul, op::Pool, op::Softmax, op::Normalize,
                 op::Quantize, op::Dequantize, op::If, op::Loop, op::Result, op::Observe>;

StringRef getName(const Op &op);
StringRef getName(ReductionKind reduction);
Expr combine(ReductionKind reduction, const Expr &a, const Expr &b);
/// The identity element of the reduction.
Scalar getIdentity(ReductionKind reduction, ElemType type);
/// The type in which elements of `type` are combined.
ElemType getAccumulatorType(ReductionKind reduction, ElemType type);

} // namespace ingot
