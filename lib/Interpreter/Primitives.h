// One overload of compute() for each primitive that is a function of its operands alone.
#pragma once

#include "ingot/Interpreter/Interpreter.h"

namespace ingot::interpreter {

using Operands = ArrayRef<Tensor>;

// Movement.cpp
Tensor compute(const op::View &view, Operands operands, const TensorType &type);
Tensor compute(const op::Concat &concat, Operands operands, const TensorType &type);
Tensor compute(const op::Pad &pad, Operands operands, const TensorType &type);
Tensor compute(const op::ArgSort &sort, Operands operands, const TensorType &type);
Expected<Tensor> compute(const op::Gather &gather, Operands operands, const TensorType &type);
/// Fails unless every index is in [0, extent).
Expected<Shape> readIndices(const Tensor &indices, int64_t extent);

// Reductions.cpp
Tensor compute(const op::Reduce &reduce, Operands operands, const TensorType &type);
Tensor compute(const op::Scan &scan, Operands operands, const TensorType &type);
Tensor compute(const op::Pool &pool, Operands operands, const TensorType &type);
Tensor compute(const op::Softmax &softmax, Operands operands, const TensorType &type);
Tensor compute(const op::Normalize &normalize, Operands operands, const TensorType &type);
Expected<Tensor> compute(const op::Scatter &scatter, Operands operands, const TensorType &type);

// NonMaxSuppression.cpp
std::vector<Tensor> computeNonMaxSuppression(const op::NonMaxSuppression &op, Operands operands);

// Contractions.cpp
Tensor compute(const op::Conv &conv, Operands operands, const TensorType &type);
Tensor compute(const op::MatMul &matMul, Operands operands, const TensorType &type);
/// Visits each element inside each window, by the row-major spatial positions of the window, of the
/// element in the kernel and of the element in the input. Padding is skipped.
void forEachTap(const Window &window, ShapeRef inputExtents,
                function_ref<void(int64_t output, int64_t tap, int64_t input)> visit);

inline Tensor convert(const Tensor &x, ElemType to) {
  return evaluateMap(cast(Expr::operand(0, x.elem()), to), x, x.shape());
}

inline Tensor makeFilledTensor(ShapeRef shape, Scalar value) {
  return evaluateMap(Expr(value), {}, shape);
}

/// The number of elements that the axes [first, last) span.
inline int64_t countElementsInAxes(const Tensor &x, int64_t first, int64_t last) {
  return countElements(ShapeRef(x.shape()).slice(first, last - first));
}

/// `x` as [before, extent, after] around `axis`.
inline Tensor splitAround(const Tensor &x, int64_t axis) {
  return x.reshaped({countElementsInAxes(x, 0, axis), x.shape()[axis],
                     countElementsInAxes(x, axis + 1, x.rank())});
}

} // namespace ingot::interpreter
