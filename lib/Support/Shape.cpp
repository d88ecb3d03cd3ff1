#include "ingot/Support/Shape.h"

#include "ingot/Support/Error.h"

#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <numeric>

namespace ingot {

int64_t countElements(ShapeRef shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Error checkShape(ShapeRef shape) {
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      return makeError("shape {0} has a negative dimension", toString(shape));
    // Empty axes count as 1, because the strides of an empty tensor must not overflow either.
    if (llvm::MulOverflow(count, std::max<int64_t>(extent, 1), count) || count > maxTensorElements)
      return makeError("shape {0} is past the limit of {1} elements in a tensor", toString(shape),
                       maxTensorElements);
  }
  return Error::success();
}

Shape computeDenseStrides(ShapeRef shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Shape getAllAxes(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape permute(ShapeRef values, ShapeRef order) {
  Shape result;
  for (int64_t axis : order)
    result.push_back(values[axis]);
  return result;
}

Shape invertPermutation(ShapeRef order) {
  Shape inverse(order.size());
  for (auto [index, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int64_t>(index);
  return inverse;
}

std::optional<Shape> broadcastShapes(ShapeRef left, ShapeRef right) {
  if (left.size() < right.size())
    std::swap(left, right);
  Shape result(left);
  for (auto [extent, other] : llvm::zip(llvm::reverse(result), llvm::reverse(right))) {
    if (extent == 1)
      extent = other;
    else if (other != 1 && other != extent)
      return std::nullopt;
  }
  return result;
}

Shape broadcastStrides(ShapeRef shape, ShapeRef strides, int64_t rank) {
  Shape result(rank - shape.size(), 0);
  for (auto [extent, stride] : llvm::zip_equal(shape, strides))
    result.push_back(extent == 1 ? 0 : stride);
  return result;
}

int64_t computeOffset(ShapeRef index, ShapeRef strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

std::string toString(ShapeRef shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

void forEachIndex(ShapeRef shape, function_ref<void(ShapeRef)> visit) {
  Shape index(shape.size(), 0);
  for (int64_t remaining = countElements(shape); remaining > 0; --remaining) {
    visit(index);
    for (size_t axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis)
      index[axis - 1] = 0;
  }
}

template <int64_t Bytes>
static void copyAxes(ShapeRef shape, const std::byte *from, const int64_t *fromStrides,
                     std::byte *to, const int64_t *toStrides) {
  const int64_t extent = shape[0], fromStep = *fromStrides * Bytes, toStep = *toStrides * Bytes;
  if (shape.size() > 1) {
    for (int64_t i = 0; i < extent; ++i)
      copyAxes<Bytes>(shape.drop_front(), from + i * fromStep, fromStrides + 1, to + i * toStep,
                      toStrides + 1);
  } else if (fromStep == Bytes && toStep == Bytes) {
    std::memcpy(to, from, extent * Bytes);
  } else {
    for (int64_t i = 0; i < extent; ++i)
      std::memcpy(to + i * toStep, from + i * fromStep, Bytes);
  }
}

void copyStrided(ShapeRef shape, int64_t elementBytes, const std::byte *from, ShapeRef fromStrides,
                 std::byte *to, ShapeRef toStrides) {
  if (countElements(shape) == 0)
    return;
  Shape axes = getAllAxes(static_cast<int64_t>(shape.size()));
  llvm::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  if (axes.empty()) {
    std::memcpy(to, from, elementBytes);
    return;
  }
  constexpr std::array copiers = {copyAxes<1>, copyAxes<2>, copyAxes<4>, copyAxes<8>};
  copiers.at(llvm::Log2_64(elementBytes))(permute(shape, axes), from,
                                          permute(fromStrides, axes).data(), to,
                                          permute(toStrides, axes).data());
}

} // namespace ingot
