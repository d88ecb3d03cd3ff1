// Buffers and strided views of them. A layout is only a list of strides.
#pragma once

#include "ingot/Support/Tensor.h"

namespace ingot {

struct Buffer {
  enum class Kind : uint8_t { Input, Output, Constant, Workspace };

  Kind kind;
  int64_t bytes = 0;
  /// Input and Output: the index among the program's I/O buffers.
  int64_t ioIndex = 0;
  /// Constant and Workspace: the offset in the weights or the workspace, set by memory planning.
  int64_t byteOffset = 0;
  /// Constant only.
  Tensor contents;
  /// For scratch inside a Fork: a thread's offset is this stride times the index of its first
  /// branch, so a single thread reuses the same cached memory for every branch.
  int64_t bytesPerBranch = 0;

  bool isIo() const { return kind == Kind::Input || kind == Kind::Output; }
};

/// The bytes [begin, end) of a buffer.
struct ByteRange {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
  /// The smallest range that contains both.
  ByteRange unionWith(ByteRange other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

/// Element `index` is at `offset + computeOffset(index, strides)` in the buffer, counting elements.
/// The transformations return a new view.
struct [[nodiscard]] BufferView {
  /// Null for a coordinate view, in which each element's value is its offset.
  Buffer *buffer = nullptr;
  ElemType elem = ElemType::F32;
  int64_t offset = 0;
  Shape shape, strides;

  /// `order` lists the axes from outermost to innermost.
  static BufferView makeDense(Buffer *buffer, const TensorType &type, ShapeRef order);
  /// A view whose elements are their own index along `axis`.
  static BufferView makeCoordinate(const TensorType &type, int64_t axis);

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return countElements(shape); }
  bool isCoordinate() const { return !buffer; }
  bool isIo() const { return buffer && buffer->isIo(); }
  bool isConstant() const { return buffer && buffer->kind == Buffer::Kind::Constant; }
  bool isWorkspace() const { return buffer && buffer->kind == Buffer::Kind::Workspace; }
  bool isContiguousAlong(int64_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  bool isDenseIn(ShapeRef order) const;
  /// The axes by descending stride.
  Shape getAxisOrder() const;
  /// The first element of a constant.
  std::byte *data() const { return buffer->contents.data() + offset * getByteSize(elem); }
  /// The offset of the first element in its I/O buffer, the planned weights or the workspace.
  int64_t getByteOffset() const { return buffer->byteOffset + offset * getByteSize(elem); }
  /// The bytes of the buffer from the lowest element to the highest.
  ByteRange computeByteRange() const;

  BufferView transpose(ShapeRef order) const;
  BufferView slice(int64_t axis, int64_t start, int64_t count) const;
  BufferView broadcastTo(ShapeRef newShape) const;
  /// Shrinks each broadcast axis to one element.
  BufferView dropBroadcast() const;
  BufferView insertAxis(int64_t axis, int64_t extent, int64_t stride) const;
  BufferView removeAxis(int64_t axis) const;
  /// Replaces `axis` with an outer axis, whose extent rounds up, and one of `innerExtent`.
  BufferView splitAxis(int64_t axis, int64_t innerExtent) const;
  /// Returns std::nullopt if no strides can address the elements in `newShape`.
  std::optional<BufferView> tryReshape(ShapeRef newShape) const;

  /// Whether code that addresses one view can address the other, given its first element.
  bool hasSameLayout(const BufferView &other) const;
  bool operator==(const BufferView &) const = default;
};

/// Merges the `count` axes from `first` as far as every view allows, leaving at least one. Returns
/// the new count.
int64_t mergeAxes(ArrayRef<BufferView *> views, int64_t first, int64_t count);

/// The axis order of [N, C, spatial...] in which channels vary fastest.
Shape getChannelsLastOrder(int64_t rank);
/// The identity order, with `axis` moved to the end.
Shape getOrderWithAxisLast(int64_t rank, int64_t axis);

} // namespace ingot
