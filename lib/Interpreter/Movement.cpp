// The primitives that only select and move elements.
#include "Primitives.h"
#include "ScalarOps.h"

#include "ingot/Support/Error.h"

#include <cmath>
#include <numeric>

namespace ingot::interpreter {

/// Copies `part` into `whole`, with its first element at `corner`.
static void copyInto(const Tensor &part, Tensor &whole, ShapeRef corner) {
  if (part.size() == 0)
    return;
  const int64_t bytes = getByteSize(whole.elem());
  Shape strides = computeDenseStrides(whole.shape());
  copyStrided(part.shape(), bytes, part.data(), computeDenseStrides(part.shape()),
              whole.data() + computeOffset(corner, strides) * bytes, strides);
}

Tensor compute(const op::View &view, Operands operands, const TensorType &type) {
  Tensor result(type);
  if (type.size() == 0)
    return result;
  const int64_t bytes = getByteSize(type.elem);
  Shape strides = computeDenseStrides(operands[0].shape());
  copyStrided(type.shape, bytes, operands[0].data() + computeOffset(view.start, strides) * bytes,
              view.computeStrides(strides), result.data(), computeDenseStrides(type.shape));
  return result;
}

Tensor compute(const op::Concat &concat, Operands operands, const TensorType &type) {
  Tensor result(type);
  Shape corner(type.rank(), 0);
  for (const Tensor &part : operands) {
    copyInto(part, result, corner);
    corner[concat.axis] += part.shape()[concat.axis];
  }
  return result;
}

Tensor compute(const op::Pad &pad, Operands operands, const TensorType &type) {
  Tensor result = makeFilledTensor(type.shape, pad.value);
  copyInto(operands[0], result, pad.before);
  return result;
}

Expected<Shape> readIndices(const Tensor &indices, int64_t extent) {
  Shape values(convert(indices, ElemType::I64).values<int64_t>());
  if (llvm::any_of(values, [&](int64_t index) { return index < 0 || index >= extent; }))
    return toError(RunStatus::IndexOutOfRange);
  return values;
}

Expected<Tensor> compute(const op::Gather &gather, Operands operands, const TensorType &type) {
  const Tensor data = splitAround(operands[0], gather.axis);
  const int64_t extent = data.shape()[1], rowBytes = data.shape()[2] * getByteSize(type.elem);
  Shape indices = INGOT_TRY(readIndices(operands[1], extent));
  Tensor result(type);
  std::byte *to = result.data();
  for (int64_t outer = 0; outer < data.shape()[0]; ++outer)
    for (int64_t index : indices)
      to = std::copy_n(data.data() + (outer * extent + index) * rowBytes, rowBytes, to);
  return result;
}

Tensor compute(const op::ArgSort &sort, Operands operands, const TensorType &type) {
  const Tensor rows = splitAround(operands[0], sort.axis).transposed({0, 2, 1});
  auto isLess = withType(rows.elem(), []<typename T>() {
    return +[](const Tensor &keys, int64_t left, int64_t right) {
      const auto *values = reinterpret_cast<const T *>(keys.data());
      T a = values[left], b = values[right];
      return a < b || (std::isnan(b) && !std::isnan(a));
    };
  });
  Tensor order(ElemType::I64, rows.shape());
  const int64_t extent = rows.shape()[2];
  for (int64_t first = 0, size = rows.size(); first < size; first += extent) {
    MutableArrayRef<int64_t> row = order.mutableValues<int64_t>().slice(first, extent);
    std::iota(row.begin(), row.end(), 0);
    auto precedes = [&](int64_t a, int64_t b) {
      return isLess(rows, first + (sort.descending ? b : a), first + (sort.descending ? a : b));
    };
    llvm::sort(row, [&](int64_t a, int64_t b) { return a < b ? !precedes(b, a) : precedes(a, b); });
  }
  return order.transposed({0, 2, 1}).reshaped(type.shape);
}

} // namespace ingot::interpreter
