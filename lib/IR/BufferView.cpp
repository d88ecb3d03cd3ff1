#include "ingot/IR/BufferView.h"

namespace ingot {

BufferView BufferView::makeDense(Buffer *buffer, const TensorType &type, ShapeRef order) {
  Shape strides =
      permute(computeDenseStrides(permute(type.shape, order)), invertPermutation(order));
  return {buffer, type.elem, 0, type.shape, strides};
}

BufferView BufferView::makeCoordinate(const TensorType &type, int64_t axis) {
  Shape strides(type.rank(), 0);
  strides[axis] = 1;
  return {.elem = type.elem, .shape = type.shape, .strides = strides};
}

bool BufferView::isDenseIn(ShapeRef order) const {
  Shape dense = makeDense(buffer, {elem, shape}, order).strides;
  return broadcastStrides(shape, strides, rank()) == broadcastStrides(shape, dense, rank());
}

Shape BufferView::getAxisOrder() const {
  auto getSortKey = [&](int64_t axis) {
    return strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]);
  };
  Shape axes = getAllAxes(rank());
  llvm::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  llvm::stable_sort(axes, [&](int64_t a, int64_t b) { return getSortKey(a) > getSortKey(b); });
  // An axis of one element follows the axis before it, so that the two can merge if it grows.
  for (int64_t axis : getAllAxes(rank()))
    if (shape[axis] == 1)
      axes.insert(axis == 0 ? axes.begin() : llvm::find(axes, axis - 1) + 1, axis);
  return axes;
}

ByteRange BufferView::computeByteRange() const {
  if (size() == 0)
    return {};
  int64_t low = offset, high = offset;
  for (auto [extent, stride] : llvm::zip_equal(shape, strides))
    (stride < 0 ? low : high) += (extent - 1) * stride;
  return {low * getByteSize(elem), (high + 1) * getByteSize(elem)};
}

BufferView BufferView::transpose(ShapeRef order) const {
  return {buffer, elem, offset, permute(shape, order), permute(strides, order)};
}

BufferView BufferView::slice(int64_t axis, int64_t start, int64_t count) const {
  BufferView result = *this;
  result.offset += start * strides[axis];
  result.shape[axis] = count;
  return result;
}

BufferView BufferView::broadcastTo(ShapeRef newShape) const {
  return {buffer, elem, offset, Shape(newShape),
          broadcastStrides(shape, strides, std::ssize(newShape))};
}

BufferView BufferView::dropBroadcast() const {
  BufferView result = *this;
  for (auto [extent, stride] : llvm::zip_equal(result.shape, strides))
    if (stride == 0)
      extent = std::min<int64_t>(extent, 1);
  return result;
}

BufferView BufferView::insertAxis(int64_t axis, int64_t extent, int64_t stride) const {
  BufferView result = *this;
  result.shape.insert(result.shape.begin() + axis, extent);
  result.strides.insert(result.strides.begin() + axis, stride);
  return result;
}

BufferView BufferView::removeAxis(int64_t axis) const {
  BufferView result = *this;
  result.shape.erase(result.shape.begin() + axis);
  result.strides.erase(result.strides.begin() + axis);
  return result;
}

BufferView BufferView::splitAxis(int64_t axis, int64_t innerExtent) const {
  return slice(axis, 0, innerExtent)
      .insertAxis(axis, ceilDiv(shape[axis], innerExtent), strides[axis] * innerExtent);
}

std::optional<BufferView> BufferView::tryReshape(ShapeRef newShape) const {
  BufferView result = {buffer, elem, offset, Shape(newShape), computeDenseStrides(newShape)};
  if (size() == 0)
    return result;
  // Every new axis must be a factor of one merged axis.
  BufferView merged = *this;
  int64_t mergedAxis = mergeAxes(&merged, 0, rank()) - 1, covered = 1;
  for (int64_t axis = std::ssize(newShape) - 1; axis >= 0; --axis) {
    if (covered == merged.shape[mergedAxis] && mergedAxis > 0) {
      --mergedAxis;
      covered = 1;
    }
    result.strides[axis] = merged.strides[mergedAxis] * covered;
    covered *= newShape[axis];
    if (merged.shape[mergedAxis] % covered != 0)
      return std::nullopt;
  }
  return result;
}

bool BufferView::hasSameLayout(const BufferView &other) const {
  bool hasSameKind = buffer ? other.buffer != nullptr : !other.buffer && offset == other.offset;
  return hasSameKind && elem == other.elem && shape == other.shape && strides == other.strides;
}

int64_t mergeAxes(ArrayRef<BufferView *> views, int64_t first, int64_t count) {
  const Shape &shape = views.front()->shape;
  for (int64_t axis = first + count - 1; axis >= first; --axis) {
    auto isContiguousWithNext = [&](const BufferView *view) {
      return view->strides[axis] == view->strides[axis + 1] * shape[axis + 1];
    };
    int64_t extent = shape[axis];
    if (extent != 1 && (axis + 1 == first + count || !llvm::all_of(views, isContiguousWithNext)))
      continue;
    for (BufferView *view : views) {
      *view = view->removeAxis(axis);
      if (extent != 1)
        view->shape[axis] *= extent;
    }
    --count;
  }
  if (count > 0)
    return count;
  for (BufferView *view : views)
    *view = view->insertAxis(first, 1, 1);
  return 1;
}

Shape getOrderWithAxisLast(int64_t rank, int64_t axis) {
  Shape order = getAllAxes(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Shape getChannelsLastOrder(int64_t rank) { return getOrderWithAxisLast(rank, 1); }

} // namespace ingot
