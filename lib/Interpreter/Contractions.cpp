// Conv and MatMul, as sums of products of a vector and a matrix.
#include "Primitives.h"

namespace ingot::interpreter {
namespace {

/// Unsigned integers wrap, and so give the right bits for signed ones too.
ElemType getComputeType(ElemType result) {
  return isFloat(result) ? ElemType::F64 : getIntegerType(getByteSize(result), false);
}

Tensor subtractZeroPoint(const Tensor &x, int64_t zeroPoint, ElemType type) {
  Expr value = cast(Expr::operand(0, x.elem()), type);
  return evaluateMap(zeroPoint == 0 ? value : value - zeroPoint, x, x.shape());
}

/// Adds products of a vector of `x` and a matrix of `weights` to a vector of `sums`, all of one
/// type.
struct Accumulator {
  Tensor x, weights, accumulators;
  int64_t depth, width;

  /// Each argument counts vectors or matrices.
  void add(int64_t accumulatorRow, int64_t xRow, int64_t matrix) {
    if (accumulators.elem() == ElemType::F64)
      addAs<double>(accumulatorRow, xRow, matrix);
    else if (accumulators.elem() == ElemType::U32)
      addAs<uint32_t>(accumulatorRow, xRow, matrix);
    else
      addAs<uint64_t>(accumulatorRow, xRow, matrix);
  }

  template <typename T> void addAs(int64_t accumulatorRow, int64_t xRow, int64_t matrix) {
    const int64_t columns = width;
    T *__restrict sum = reinterpret_cast<T *>(accumulators.data()) + accumulatorRow * columns;
    const T *vector = reinterpret_cast<const T *>(x.data()) + xRow * depth;
    const T *row = reinterpret_cast<const T *>(weights.data()) + matrix * depth * columns;
    for (int64_t k = 0; k < depth; ++k, row += columns) {
      const T factor = vector[k];
      for (int64_t column = 0; column < columns; ++column)
        sum[column] += factor * row[column];
    }
  }
};

/// Sums that start from the bias, if there is one.
Tensor makeInitialAccumulators(Operands operands, ElemType type, ShapeRef shape) {
  if (operands.size() < 3)
    return {type, shape};
  return evaluateMap(cast(Expr::operand(0, operands[2].elem()), type), operands[2], shape).clone();
}

} // namespace

void forEachTap(const Window &window, ShapeRef inputExtents,
                function_ref<void(int64_t, int64_t, int64_t)> visit) {
  const Shape tapStrides = computeDenseStrides(window.kernel),
              inputStrides = computeDenseStrides(inputExtents);
  Shape inputSteps, counts(inputExtents.size());
  for (auto [stride, dilation] : llvm::zip_equal(inputStrides, window.dilations))
    inputSteps.push_back(stride * dilation);
  int64_t output = 0;
  forEachIndex(window.outputExtents(inputExtents), [&](ShapeRef outputIndex) {
    int64_t firstTap = 0, firstInput = 0;
    for (auto [axis, extent] : llvm::enumerate(inputExtents)) {
      const int64_t origin = outputIndex[axis] * window.strides[axis] - window.padBefore[axis];
      auto countTapsBefore = [&](int64_t coordinate) {
        return std::clamp<int64_t>(ceilDiv(coordinate - origin, window.dilations[axis]), 0,
                                   window.kernel[axis]);
      };
      counts[axis] = countTapsBefore(extent) - countTapsBefore(0);
      firstTap += countTapsBefore(0) * tapStrides[axis];
      firstInput += origin * inputStrides[axis] + countTapsBefore(0) * inputSteps[axis];
    }
    forEachIndex(counts, [&](ShapeRef tap) {
      visit(output, firstTap + computeOffset(tap, tapStrides),
            firstInput + computeOffset(tap, inputSteps));
    });
    ++output;
  });
}

Tensor compute(const op::Conv &conv, Operands operands, const TensorType &type) {
  const Tensor &x = operands[0], &weights = operands[1];
  const ElemType wide = getComputeType(type.elem);
  const int64_t batch = type.shape[0], channels = type.shape[1], groups = conv.groups;
  const int64_t depth = weights.shape()[1], width = channels / groups;
  ShapeRef inputExtents = ShapeRef(x.shape()).drop_front(2);
  // Positions come first and channels last: x is [position, batch, group, depth], weights are
  // [tap, group, depth, width] and sums are [position, batch, group, width].
  Tensor pixels =
      x.reshaped({batch, groups * depth, countElements(inputExtents)}).transposed({2, 0, 1});
  Tensor matrices = weights.reshaped({groups, width, depth, countElements(conv.window.kernel)})
                        .transposed({3, 0, 2, 1});
  const int64_t positions = countElements(ShapeRef(type.shape).drop_front(2));
  Accumulator accumulator = {
      subtractZeroPoint(pixels, conv.inputZeroPoint, wide), convert(matrices, wide),
      makeInitialAccumulators(operands, wide, {positions, batch, channels}), depth, width};
  forEachTap(conv.window, inputExtents, [&](int64_t output, int64_t tap, int64_t input) {
    for (int64_t image = 0; image < batch; ++image)
      for (int64_t group = 0; group < groups; ++group)
        accumulator.add((output * batch + image) * groups + group,
                        (input * batch + image) * groups + group, tap * groups + group);
  });
  return convert(accumulator.accumulators, type.elem).transposed({1, 2, 0}).reshaped(type.shape);
}

Tensor compute(const op::MatMul &matMul, Operands operands, const TensorType &type) {
  const Tensor &x = operands[0], &weights = operands[1];
  const ElemType wide = getComputeType(type.elem);
  Accumulator accumulator = {
      subtractZeroPoint(x, matMul.inputZeroPoint, wide), convert(weights, wide),
      makeInitialAccumulators(operands, wide, type.shape), x.shape().back(), type.shape.back()};
  ShapeRef batch = ShapeRef(type.shape).drop_back(2);
  auto batchStrides = [&](const Tensor &operand) {
    ShapeRef own = ShapeRef(operand.shape()).drop_back(2);
    return broadcastStrides(own, computeDenseStrides(own), std::ssize(batch));
  };
  const Shape xStrides = batchStrides(x), weightStrides = batchStrides(weights);
  const int64_t rows = type.shape[batch.size()];
  int64_t accumulatorRow = 0;
  forEachIndex(batch, [&](ShapeRef index) {
    for (int64_t row = 0; row < rows; ++row)
      accumulator.add(accumulatorRow++, computeOffset(index, xStrides) * rows + row,
                      computeOffset(index, weightStrides));
  });
  return convert(accumulator.accumulators, type.elem);
}

} // namespace ingot::interpreter
