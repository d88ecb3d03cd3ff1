// Static shapes, strides, and index iteration.
#pragma once

#include "ingot/Support/LLVM.h"

#include <optional>

namespace ingot {

/// Extents, or any other list with one integer per axis.
using Shape = SmallVector<int64_t, 6>;
using ShapeRef = ArrayRef<int64_t>;

/// No tensor may have more elements than this, so that offsets never overflow.
constexpr int64_t maxTensorElements = int64_t{1} << 34;

int64_t countElements(ShapeRef shape);
/// Fails on a negative extent or more than maxTensorElements.
Error checkShape(ShapeRef shape);
/// Row-major strides, in elements.
Shape computeDenseStrides(ShapeRef shape);
/// The axes 0, 1, ... rank - 1.
Shape getAllAxes(int64_t rank);
/// `values[order[0]], values[order[1]], ...`
Shape permute(ShapeRef values, ShapeRef order);
Shape invertPermutation(ShapeRef order);
/// The NumPy broadcast of two shapes, if they have one.
std::optional<Shape> broadcastShapes(ShapeRef left, ShapeRef right);
/// Strides that read an array of `shape` and `strides` as if broadcast to `rank` axes.
Shape broadcastStrides(ShapeRef shape, ShapeRef strides, int64_t rank);
int64_t computeOffset(ShapeRef index, ShapeRef strides);
/// "[1, 3, 224, 224]"
std::string toString(ShapeRef shape);

/// Visits every index of `shape` in row-major order.
void forEachIndex(ShapeRef shape, function_ref<void(ShapeRef index)> visit);

/// Copies an array of `shape` between two layouts. Strides count elements.
void copyStrided(ShapeRef shape, int64_t elementBytes, const std::byte *from, ShapeRef fromStrides,
                 std::byte *to, ShapeRef toStrides);

inline int64_t ceilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t roundUp(int64_t value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

} // namespace ingot
