// Slicing, concatenating, padding and repeating tensors.
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

/// The given axes resolved, or else the first `count`. There must be `count` of them.
Shape resolveAxes(NodeContext &c, const std::optional<Shape> &axisList, int64_t count,
                  int64_t rank) {
  Shape axes = axisList.value_or(getAllAxes(count));
  for (int64_t &axis : axes)
    axis = c.resolveAxis(axis, rank);
  c.require(std::ssize(axes) == count, "there are {0} axes, but values for {1}", axes.size(),
            count);
  return axes;
}

Value sliceAxis(NodeContext &c, const Value &x, int64_t axis, int64_t start, int64_t end,
                int64_t step) {
  int64_t extent = x.node->dim(axis);
  bool fromFront = start >= 0 && end >= 0 && step == 1;
  if (!c.require(step != 0, "a step cannot be 0") ||
      !c.require(!x.getRuntimeExtent(axis) || fromFront,
                 "axis {0} has an extent that depends on the data, so it can only be sliced "
                 "forward from its start",
                 axis))
    return x;
  step = std::clamp(step, -extent - 1, extent + 1);
  auto bound = [&](int64_t index, int64_t low, int64_t high) {
    return std::min(std::max(index < 0 ? index + extent : index, low), high);
  };
  int64_t last = step > 0 ? extent : extent - 1;
  start = bound(start, 0, last);
  end = bound(end, step > 0 ? 0 : -1, last);
  int64_t count =
      ceilDiv(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
  Value result = x.withNode(c.slice(x.node, axis, start, count, step));
  if (Node *runtimeExtent = x.getRuntimeExtent(axis); runtimeExtent && count < extent)
    result.setRuntimeExtent(
        axis, c.map(runtimeExtent, [&](const Expr &n) { return clamp(n - start, 0, count); }));
  return result;
}

void importSlice(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  Shape starts = c.getOpset() < 10 ? c.getIntsAttribute("starts") : c.getIntsOperand(1);
  SmallVector<Extent> ends =
      c.getOpset() < 10 ? makeStaticExtents(c.getIntsAttribute("ends")) : c.getExtentsOperand(2);
  Shape axes =
      resolveAxes(c, c.getIntsOperandSince(10, 3, "axes"), std::ssize(starts), x.node->rank());
  Shape steps = c.hasOperand(4) ? c.getIntsOperand(4) : Shape(starts.size(), 1);
  if (!c.require(ends.size() == starts.size() && steps.size() == starts.size(),
                 "starts {0}, ends {1} and steps {2} differ in length", toString(starts),
                 toString(getUpperBounds(ends)), toString(steps)))
    return;
  for (auto [axis, start, end, step] : llvm::zip_equal(axes, starts, ends, steps)) {
    if (end.runtimeExtent)
      x.setRuntimeExtent(axis,
                         c.apply(ScalarOp::Min, {end.runtimeExtent, buildExtent(c, x, axis)}));
    x = sliceAxis(c, x, axis, start, end.bound, step);
  }
  c.setResult(x);
}

void importSplit(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t axis = c.getAxisAttribute(x.node->rank(), 0), extent = x.node->dim(axis);
  auto count = static_cast<int64_t>(c.getResultCount());
  Shape extents = c.getIntsOperandSince(13, 1, "split").value_or(Shape());
  if (extents.empty())
    for (int64_t part = 0, size = ceilDiv(extent, count); part < count; ++part)
      extents.push_back(std::clamp<int64_t>(extent - part * size, 0, size));
  c.require(c.getIntAttribute("num_outputs", count) == count && std::ssize(extents) == count,
            "it has {0} outputs, but specifies another number of parts", count);
  c.require(!x.getRuntimeExtent(axis), "axis {0} has an extent that depends on the data", axis);
  for (auto [index, part] : llvm::enumerate(compose::split(c, x.node, axis, extents)))
    c.setResult(index, x.withNode(part));
}

void importConcat(NodeContext &c) {
  SmallVector<Value> parts;
  for (size_t index = 0; index < std::max<size_t>(c.getOperandCount(), 1); ++index)
    parts.push_back(c.getBoundedOperand(index));
  // Exporters represent an absent part as an empty vector, whatever the rank of the other parts.
  auto isEmptyVector = [](const Value &part) { return part.node->shape() == Shape{0}; };
  if (!llvm::all_of(parts, isEmptyVector))
    llvm::erase_if(parts, isEmptyVector);
  c.setResult(concatenateValues(c, parts, c.getAxisAttribute(parts[0].node->rank(), std::nullopt)));
}

void importTile(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape repeats = c.getIntsOperand(1);
  c.require(std::ssize(repeats) == x->rank(), "repeats {0} do not fit {1}", toString(repeats),
            x->type());
  for (auto [axis, repeatCount] : llvm::enumerate(repeats))
    x = compose::tile(c, x, axis, repeatCount);
  c.setResult(x);
}

Node *padStaticAxes(NodeContext &c, Node *x, ShapeRef before, ShapeRef after, compose::PadMode mode,
                    Node *fillValue) {
  std::optional<Tensor> constantValue = c.tryEvaluateConstant(fillValue);
  return constantValue || mode != compose::PadMode::Constant
             ? compose::pad(c, x, before, after, mode,
                            constantValue ? constantValue->get(0) : Scalar())
             : compose::padWithRuntimeValue(c, x, before, after, fillValue);
}

/// Pads an axis whose extent or whose I64 scalar amounts depend on the data.
Value padDynamicAxis(NodeContext &c, const Value &x, int64_t axis, Node *before, Node *after,
                     compose::PadMode mode, Node *fillValue) {
  using enum compose::PadMode;
  Node *extent = buildExtent(c, x, axis);
  Node *total = c.map(extent, before, after,
                      [](const Expr &n, const Expr &a, const Expr &b) { return n + a + b; });
  const std::optional<int64_t> bound = c.failed() ? std::nullopt : c.computeUpperBound(total);
  if (!bound)
    return c.fail("the padded extent of axis {0} depends on the data, and has no provable bounds",
                  axis);
  if (!c.require(mode == Constant || mode == Edge,
                 "padding of axis {0} depends on the data, so the mode must be constant or edge",
                 axis))
    return x;
  // Constant padding reads a spare entry after the upper bound.
  const Shape zeros(x.node->rank(), 0);
  Node *padded = padStaticAxes(c, x.node, zeros, compose::spliceShape(zeros, axis, 1, {1}),
                               Constant, fillValue);
  auto getSource = [&](const Expr &n, const Expr &offset) {
    const Expr source = Expr::index(0) - offset;
    return mode == Edge ? maximum(minimum(source, n - 1), 0)
                        : select((source >= 0) & (source < n), source, x.node->dim(axis));
  };
  Value result =
      x.withNode(c.gather(padded, c.map(std::array{extent, before}, getSource, {*bound}), axis));
  result.setRuntimeExtent(axis, total);
  return result;
}

void importPad(NodeContext &c) {
  using enum compose::PadMode;
  Value x = c.getBoundedOperand(0);
  const int64_t rank = x.node->rank();
  auto mode = c.getEnumAttribute<compose::PadMode>(
      "mode", {{"constant", Constant}, {"reflect", Reflect}, {"edge", Edge}, {"wrap", Wrap}});
  Node *pads =
      c.getOpset() < 11 ? compose::makeIntVector(c, c.getIntsAttribute("pads")) : c.getOperand(1);
  Shape axes = c.hasOperand(3) ? c.getIntsOperand(3) : getAllAxes(rank);
  axes = resolveAxes(c, axes, std::ssize(axes), rank);
  if (!c.require(pads->size() == 2 * std::ssize(axes),
                 "pads {0} must have two values for each of {1} axes", pads->type(), axes.size()))
    return;
  Node *fillValue = c.getOptionalOperand(2);
  if (!fillValue || fillValue->size() == 0)
    fillValue = c.scalar(x.node->elem(), c.getOpset() < 11 ? c.getFloatAttribute("value", 0) : 0);
  fillValue = c.reshape(fillValue, {});

  Shape before(rank, 0), after = before;
  for (auto [index, axis] : llvm::enumerate(axes)) {
    Node *first = c.cast(c.extractElement(pads, index), ElemType::I64);
    Node *last = c.cast(c.extractElement(pads, index + axes.size()), ElemType::I64);
    if (!c.isDataDependent(first) && !c.isDataDependent(last)) {
      const Tensor amounts = c.evaluateConstant(compose::stack(c, {first, last}, 0), "the pads");
      if (c.failed())
        return;
      before[axis] = amounts.get(0).asInt();
      after[axis] = amounts.get(1).asInt();
      if (!x.getRuntimeExtent(axis) || (before[axis] == 0 && after[axis] == 0))
        continue;
      first = c.scalar(ElemType::I64, std::exchange(before[axis], 0));
      last = c.scalar(ElemType::I64, std::exchange(after[axis], 0));
    }
    x = padDynamicAxis(c, x, axis, first, last, mode, fillValue);
    if (c.failed())
      return;
  }
  c.setResult(x.withNode(padStaticAxes(c, x.node, before, after, mode, fillValue)));
}

void importCenterCropPad(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape requested = c.getIntsOperand(1);
  Shape axes = resolveAxes(c, c.getIntsAttribute("axes", getAllAxes(x->rank())),
                           std::ssize(requested), x->rank());
  if (!c.require(!llvm::errorToBool(checkShape(requested)), "the shape cannot be {0}",
                 toString(requested)))
    return;
  Shape before(x->rank(), 0), after = before;
  for (auto [axis, extent] : llvm::zip_equal(axes, requested)) {
    before[axis] = (extent - x->dim(axis)) / 2;
    after[axis] = extent - x->dim(axis) - before[axis];
  }
  c.setResult(compose::pad(c, x, before, after, compose::PadMode::Constant));
}

} // namespace

ArrayRef<Operator> getSlicingOperators() {
  static const Operator operators[] = {
      {"CenterCropPad", 18, importCenterCropPad, PreservesHalves},
      {"Concat", 4, importConcat, PreservesHalves},
      {"Pad", 2, importPad, PreservesHalves},
      {"Slice", 1, importSlice, PreservesHalves},
      {"Split", 2, importSplit, PreservesHalves},
      {"Tile", 6, importTile, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
