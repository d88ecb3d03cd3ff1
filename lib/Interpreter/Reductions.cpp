// The primitives that combine elements. Each lays its operand out as rows, and combines whole rows.
#include "Primitives.h"
#include "ScalarOps.h"

#include "ingot/Graph/LogSumExp.h"
#include "ingot/Support/Error.h"

namespace ingot::interpreter {
namespace {

/// Combines the rows of one tensor into those of another. A row is an index of the first axis.
class RowCombiner {
public:
  RowCombiner(ReductionKind reduction, Tensor &target, const Tensor &source)
      : operation(combine(reduction, Expr(target.elem(), 0), Expr(target.elem(), 0))),
        kernel(getKernel(*operation.get())), target(target.data()), source(source.data()),
        length(countElementsInAxes(target, 1, target.rank())),
        bytes(length * getByteSize(target.elem())) {}

  void operator()(int64_t targetRow, int64_t sourceRow) const {
    const std::byte *args[] = {target + targetRow * bytes, source + sourceRow * bytes};
    kernel(*operation.get(), args, target + targetRow * bytes, length);
  }

private:
  Expr operation;
  ArrayKernel kernel;
  std::byte *target;
  const std::byte *source;
  int64_t length, bytes;
};

ElemType getComputeType(ReductionKind reduction, ElemType result) {
  return reduction == ReductionKind::Sum && isFloat(result) ? ElemType::F64 : result;
}

Tensor reduceAxes(const Tensor &x, ReductionKind reduction, ShapeRef axes) {
  Shape order(axes), shape = x.shape();
  for (int64_t axis : getAllAxes(x.rank())) {
    if (llvm::is_contained(axes, axis))
      shape[axis] = 1;
    else
      order.push_back(axis);
  }
  const Tensor rows = x.transposed(order);
  Tensor result = makeFilledTensor({1, countElements(shape)}, getIdentity(reduction, x.elem()));
  RowCombiner combineRow(reduction, result, rows);
  for (int64_t row = 0, count = countElementsInAxes(rows, 0, std::ssize(axes)); row < count; ++row)
    combineRow(0, row);
  return result.reshaped(shape);
}

/// `body` of two F64 tensors, the second broadcast to the first.
Tensor mapDoubles(const Tensor &a, const Tensor &b, function_ref<Expr(Expr, Expr)> body) {
  return evaluateMap(body(Expr::operand(0, ElemType::F64), Expr::operand(1, ElemType::F64)), {a, b},
                     a.shape());
}

} // namespace

Tensor compute(const op::Reduce &reduce, Operands operands, const TensorType &type) {
  Tensor x = convert(operands[0], getComputeType(reduce.reduction, type.elem));
  return convert(reduceAxes(x, reduce.reduction, reduce.axes), type.elem);
}

Tensor compute(const op::Scan &scan, Operands operands, const TensorType &type) {
  Tensor x = convert(operands[0], getComputeType(scan.reduction, type.elem));
  Tensor rows = splitAround(x, scan.axis).transposed({1, 0, 2});
  RowCombiner combineRow(scan.reduction, rows, rows);
  for (int64_t row = 1; row < rows.shape()[0]; ++row)
    combineRow(row, row - 1);
  return convert(rows.transposed({1, 0, 2}), type.elem).reshaped(type.shape);
}

Tensor compute(const op::Pool &pool, Operands operands, const TensorType &type) {
  Tensor x = convert(operands[0], getComputeType(pool.reduction, type.elem));
  const int64_t planes = countElementsInAxes(x, 0, 2);
  const Tensor rows = x.reshaped({planes, countElementsInAxes(x, 2, x.rank())}).transposed({1, 0});
  Tensor result = makeFilledTensor({countElements(ShapeRef(type.shape).drop_front(2)), planes},
                                   getIdentity(pool.reduction, x.elem()));
  RowCombiner combineRow(pool.reduction, result, rows);
  forEachTap(pool.window, ShapeRef(x.shape()).drop_front(2),
             [&](int64_t output, int64_t, int64_t input) { combineRow(output, input); });
  return convert(result.transposed({1, 0}), type.elem).reshaped(type.shape);
}

Expected<Tensor> compute(const op::Scatter &scatter, Operands operands, const TensorType &type) {
  Shape indices = INGOT_TRY(readIndices(operands[1], type.shape[0]));
  const Tensor &updates = operands[2];
  Tensor result = operands[0].clone();
  if (scatter.reduction) {
    RowCombiner combineRow(*scatter.reduction, result, updates);
    for (auto [row, index] : llvm::enumerate(indices))
      combineRow(index, row);
  } else {
    const int64_t rowBytes = countElementsInAxes(result, 1, type.rank()) * getByteSize(type.elem);
    for (auto [row, index] : llvm::enumerate(indices))
      std::copy_n(updates.data() + row * rowBytes, rowBytes, result.data() + index * rowBytes);
  }
  return result;
}

Tensor compute(const op::Softmax &softmax, Operands operands, const TensorType &type) {
  Tensor x = convert(operands[0], ElemType::F64);
  Tensor shifted = mapDoubles(x, reduceAxes(x, ReductionKind::Max, softmax.axis), std::minus<>());
  auto applyToShifted = [&](function_ref<Expr(const Expr &)> function) {
    return evaluateMap(function(Expr::operand(0, ElemType::F64)), shifted, type.shape);
  };
  auto sumAlongAxis = [&](const Tensor &terms) {
    return reduceAxes(terms, ReductionKind::Sum, softmax.axis);
  };
  if (softmax.logarithm) {
    Tensor normalizer = mapDoubles(sumAlongAxis(applyToShifted(getMaximumTerm)),
                                   sumAlongAxis(applyToShifted(getTailTerm)), computeLogSumExp);
    return convert(mapDoubles(shifted, normalizer, std::minus<>()), type.elem);
  }
  Tensor powers = applyToShifted([](const Expr &value) { return exp(value); });
  return convert(mapDoubles(powers, sumAlongAxis(powers), std::divides<>()), type.elem);
}

Tensor compute(const op::Normalize &normalize, Operands operands, const TensorType &type) {
  const int64_t count = countElementsInAxes(operands[0], normalize.firstAxis, type.rank());
  Tensor x = convert(operands[0], ElemType::F64)
                 .reshaped({countElementsInAxes(operands[0], 0, normalize.firstAxis), count});
  if (normalize.center)
    x = mapDoubles(x, reduceAxes(x, ReductionKind::Sum, 1),
                   [&](const Expr &value, const Expr &sum) { return value - sum / count; });
  Tensor squares = reduceAxes(mapDoubles(x, x, std::multiplies<>()), ReductionKind::Sum, 1);
  Tensor result = mapDoubles(x, squares, [&](const Expr &value, const Expr &sum) {
    return cast(value / sqrt(sum / count + normalize.epsilon), type.elem);
  });
  return result.reshaped(type.shape);
}

} // namespace ingot::interpreter
