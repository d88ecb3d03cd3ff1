#include "Common/Compositions/Layout.h"

#include "Common/Limits.h"

namespace ingot::importer::compose {

Node *makeIntVector(Builder &b, ShapeRef values) {
  return b.constant(Tensor::from<int64_t>({std::ssize(values)}, values));
}

int64_t multiplyExtents(const Node *x, int64_t first, int64_t end) {
  int64_t product = 1;
  for (int64_t axis = first; axis < end; ++axis)
    product *= x->dim(axis);
  return product;
}

Shape spliceShape(ShapeRef shape, int64_t axis, int64_t count, ShapeRef extents) {
  Shape result(shape.take_front(axis));
  llvm::append_range(result, extents);
  llvm::append_range(result, shape.drop_front(std::min<size_t>(axis + count, shape.size())));
  return result;
}

Shape getSpatialExtents(const Node *x) { return spliceShape(x->shape(), 0, 2, {}); }

Node *reshapeAxes(Builder &b, Node *x, int64_t axis, int64_t count, ShapeRef extents) {
  return b.reshape(x, spliceShape(x->shape(), axis, count, extents));
}

Node *unsqueeze(Builder &b, Node *x, int64_t axis) {
  return reshapeAxes(b, x, b.resolveAxis(axis, x->rank() + 1), 0, {1});
}

Node *squeeze(Builder &b, Node *x, int64_t axis) {
  return reshapeAxes(b, x, b.resolveAxis(axis, x->rank()), 1, {});
}

Node *flatten(Builder &b, Node *x, int64_t axis) {
  if (axis != x->rank())
    axis = b.resolveAxis(axis, x->rank());
  return b.reshape(x, {multiplyExtents(x, 0, axis), multiplyExtents(x, axis, x->rank())});
}

Shape resolveReshape(Builder &b, const Node *x, ShapeRef shape, bool keepZeros) {
  Shape result(shape);
  bool valid = true;
  for (auto [axis, extent] : llvm::enumerate(result))
    if (extent == 0 && !keepZeros) {
      valid = valid && axis < x->rank();
      extent = x->dim(axis);
    }
  auto *inferred = llvm::find(result, -1);
  if (inferred != result.end())
    *inferred = 1;
  valid = valid && !llvm::errorToBool(checkShape(result));
  if (valid && inferred != result.end() && countElements(result) != 0)
    *inferred = x->size() / countElements(result);
  if (valid && countElements(result) == x->size())
    return result;
  b.fail("{0} cannot be reshaped to {1}; if you changed an input's shape, the model may only work "
         "for the one that it was exported with",
         x->type(), toString(shape));
  return {};
}

Node *alignAt(Builder &b, Node *x, int64_t axis, int64_t rank) {
  if (axis < 0 || axis > rank - x->rank())
    return b.fail("{0} does not fit at axis {1} of a tensor of rank {2}", x->type(), axis, rank);
  return reshapeAxes(b, x, x->rank(), 0, Shape(rank - axis - x->rank(), 1));
}

Node *alignForLegacyBroadcast(Builder &b, Node *x, int64_t axis, int64_t rank) {
  if (x->size() == 1)
    return b.reshape(x, {});
  return axis == -1 ? x : alignAt(b, x, axis, rank);
}

Node *moveAxis(Builder &b, Node *x, int64_t from, int64_t to) {
  from = b.resolveAxis(from, x->rank());
  to = b.resolveAxis(to, x->rank());
  return b.transpose(x,
                     spliceShape(spliceShape(getAllAxes(x->rank()), from, 1, {}), to, 0, {from}));
}

Node *transposeMatrices(Builder &b, Node *x) { return moveAxis(b, x, -1, -2); }

Node *reverse(Builder &b, Node *x, int64_t axis) {
  return b.slice(x, axis, x->dim(axis) - 1, x->dim(axis), -1);
}

Node *stack(Builder &b, ArrayRef<Node *> parts, int64_t axis) {
  return b.concat(llvm::map_to_vector(parts, [&](Node *x) { return unsqueeze(b, x, axis); }), axis);
}

SmallVector<Node *> split(Builder &b, Node *x, int64_t axis, ShapeRef extents) {
  SmallVector<Node *> parts;
  int64_t start = 0;
  for (int64_t extent : extents) {
    parts.push_back(b.slice(x, axis, start, extent));
    start += b.failed() ? 0 : extent;
  }
  if (start != x->dim(axis))
    b.fail("parts of {0} do not add up to axis {1} of {2}", toString(extents), axis, x->type());
  return parts;
}

/// Broadcasts along a new axis at `newAxis`, and merges that with the one that was `axis`.
static Node *repeat(Builder &b, Node *x, int64_t axis, int64_t newAxis, int64_t repeatCount) {
  if (repeatCount == 1)
    return x;
  Node *wide =
      b.broadcast(unsqueeze(b, x, newAxis), spliceShape(x->shape(), newAxis, 0, {repeatCount}));
  return reshapeAxes(b, wide, axis, 2, {multiplyExtents(wide, axis, axis + 2)});
}

Node *repeatEach(Builder &b, Node *x, int64_t axis, int64_t repeatCount) {
  return repeat(b, x, axis, axis + 1, repeatCount);
}

Node *tile(Builder &b, Node *x, int64_t axis, int64_t repeatCount) {
  return repeat(b, x, axis, axis, repeatCount);
}

Node *take(Builder &b, Node *x, int64_t axis, ShapeRef indices) {
  int64_t count = std::ssize(indices), extent = x->dim(axis);
  for (int64_t index : indices)
    if (index < 0 || index >= extent)
      return b.fail("index {0} is outside axis {1} of {2}", index, axis, x->type());
  if (count == 0)
    return b.slice(x, axis, 0, 0);
  auto matchesPattern = [&](auto rule) {
    return llvm::all_of(getAllAxes(count), [&](int64_t i) { return indices[i] == rule(i); });
  };
  int64_t step = count > 1 ? indices[1] - indices[0] : 1;
  if (matchesPattern([&](int64_t i) { return indices[0] + i * step; }))
    return b.slice(x, axis, indices[0], count, step);
  if (count % extent == 0 && matchesPattern([&](int64_t i) { return i / (count / extent); }))
    return repeatEach(b, x, axis, count / extent);
  return b.gather(x, makeIntVector(b, indices), axis);
}

/// The source index for `index`, which may be outside an axis of `extent`.
static int64_t getPaddingSourceIndex(int64_t index, int64_t extent, PadMode mode) {
  if (mode == PadMode::Edge || extent == 1)
    return std::clamp<int64_t>(index, 0, extent - 1);
  int64_t period = mode == PadMode::Wrap ? extent : 2 * extent - 2;
  index = (index % period + period) % period;
  return index < extent ? index : period - index;
}

static Node *padFromInside(Builder &b, Node *x, int64_t axis, int64_t before, int64_t after,
                           PadMode mode) {
  int64_t extent = x->dim(axis);
  if (extent == 0)
    return b.fail("axis {0} of {1} cannot be padded by {2} and {3} with its own elements", axis,
                  x->type(), before, after);
  SmallVector<Node *, 3> parts;
  auto addBorder = [&](int64_t first, int64_t count) {
    auto source = [&](int64_t i) { return getPaddingSourceIndex(first + i, extent, mode); };
    if (count > 0)
      parts.push_back(take(b, x, axis, llvm::map_to_vector(getAllAxes(count), source)));
  };
  addBorder(-before, before);
  parts.push_back(x);
  addBorder(extent, after);
  return b.concat(parts, axis);
}

Node *pad(Builder &b, Node *x, ShapeRef before, ShapeRef after, PadMode mode, Scalar value) {
  int64_t rank = x->rank();
  if (before.size() != rank || after.size() != rank)
    return b.fail("{0} cannot be padded by {1} and {2}", x->type(), toString(before),
                  toString(after));
  Shape addBefore, addAfter;
  for (int64_t axis : getAllAxes(rank)) {
    int64_t extent = x->dim(axis);
    int64_t front = before[axis], back = after[axis];
    // A crop that passes the far end of the axis continues into the constant padding there.
    for (auto [crop, padding] : {std::tie(front, back), std::tie(back, front)})
      if (mode == PadMode::Constant && crop < -extent && padding > 0)
        padding += std::exchange(crop, -extent) + extent;
    int64_t frontCrop = std::min<int64_t>(front, 0), backCrop = std::min<int64_t>(back, 0);
    if (frontCrop < -extent || backCrop < -extent - frontCrop)
      return b.fail("axis {0} of {1} is too short to be padded by {2} and {3}", axis, x->type(),
                    before[axis], after[axis]);
    x = b.slice(x, axis, -frontCrop, extent + frontCrop + backCrop);
    addBefore.push_back(front - frontCrop);
    addAfter.push_back(back - backCrop);
  }
  if (b.failed())
    return x;
  if (mode == PadMode::Constant)
    return b.pad(x, addBefore, addAfter, value);
  // Check the limits first, because each border needs an index table of its own length.
  Shape padded = x->shape();
  for (auto [extent, front, back] : llvm::zip_equal(padded, addBefore, addAfter)) {
    if (std::max(front, back) > limits::maxTableEntries)
      return b.fail("padding of {0} is past the limit of {1} elements", std::max(front, back),
                    limits::maxTableEntries);
    extent += front + back;
  }
  if (Error error = checkShape(padded))
    return b.fail(std::move(error));
  for (int64_t axis : getAllAxes(rank))
    if (addBefore[axis] > 0 || addAfter[axis] > 0)
      x = padFromInside(b, x, axis, addBefore[axis], addAfter[axis], mode);
  return x;
}

Node *padWithRuntimeValue(Builder &b, Node *x, ShapeRef before, ShapeRef after, Node *value) {
  Node *padded = pad(b, x, before, after, PadMode::Constant);
  if (padded == x || b.failed())
    return padded;
  Expr inside(ElemType::Bool, true);
  for (auto [axis, start, end, extent] : llvm::enumerate(before, after, x->shape()))
    if (start > 0 || end > 0)
      inside = inside & (Expr::index(axis) >= start) & (Expr::index(axis) < start + extent);
  return b.map(padded, value,
               [&](const Expr &e, const Expr &fillValue) { return select(inside, e, fillValue); });
}

} // namespace ingot::importer::compose
