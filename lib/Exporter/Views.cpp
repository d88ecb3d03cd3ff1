// A strided view as Slice, Transpose, Reshape and Expand.
#include "OnnxGraph.h"

namespace ingot::exporter {

/// For a view with several axes along one source axis, as the frames of a signal do.
static std::string gatherElements(Writer &writer, const std::string &x, ShapeRef from,
                                  const op::View &view, ShapeRef shape) {
  const Shape strides = computeDenseStrides(from), steps = view.computeStrides(strides);
  Expr index(ElemType::I64, computeOffset(view.start, strides));
  for (auto [axis, step] : llvm::enumerate(steps))
    index = index + Expr::index(axis) * step;
  return writer.add(
      "Gather", {writer.reshape(x, {countElements(from)}), writeMap(writer, index, {}, {}, shape)});
}

std::string writeView(Writer &writer, const std::string &x, ShapeRef from, const op::View &view,
                      ShapeRef shape) {
  // The axes of x that the view traverses, in its order, and the count and step along each axis of
  // x.
  Shape sourceAxes, counts(from.size(), 1), steps(from.size(), 1), unbroadcast(shape);
  for (auto [extent, axis, step] : llvm::zip_equal(unbroadcast, view.axes, view.steps)) {
    if (step == 0 || extent == 1) {
      extent = 1;
      continue;
    }
    if (llvm::is_contained(sourceAxes, axis))
      return gatherElements(writer, x, from, view, shape);
    sourceAxes.push_back(axis);
    counts[axis] = extent;
    steps[axis] = step;
  }

  std::string value = x;
  if (ShapeRef(counts) != from || llvm::is_contained(steps, -1)) {
    Shape ends;
    for (auto [start, count, step] : llvm::zip_equal(view.start, counts, steps))
      ends.push_back(start + count * step < 0 ? INT64_MIN : start + count * step);
    value = writer.add(
        "Slice", {value, writer.makeIntVector(view.start), writer.makeIntVector(ends),
                  writer.makeIntVector(getAllAxes(from.size())), writer.makeIntVector(steps)});
  }
  if (!llvm::is_sorted(sourceAxes)) {
    Shape order = getAllAxes(from.size());
    const auto *next = sourceAxes.begin();
    for (int64_t &axis : order)
      axis = llvm::is_contained(sourceAxes, axis) ? *next++ : axis;
    value = writer.add("Transpose", value, {{"perm", order}});
    counts = permute(counts, order);
  }
  if (counts != unbroadcast)
    value = writer.reshape(value, unbroadcast);
  return ShapeRef(unbroadcast) == shape
             ? value
             : writer.add("Expand", {value, writer.makeIntVector(shape)});
}

} // namespace ingot::exporter
