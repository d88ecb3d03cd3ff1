// Operators that rearrange elements by constant amounts, and shape arithmetic.
#include "Common/Limits.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::tflite {
namespace {

using namespace compose;

/// The new shape is a vector operand, or in older files, an option.
Node *buildReshape(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const bool hasShapeOperand = c.hasOperand(1) && c.getOperand(1)->rank() == 1;
  Shape shape = hasShapeOperand ? c.getIntsOperand(1) : c.getIntsAttribute("new_shape", Shape());
  // Older files write the shape of a scalar as [0].
  if (!hasShapeOperand && shape == Shape{0})
    shape.clear();
  return c.reshape(x, resolveReshape(c, x, shape, /*keepZeros=*/true));
}

Node *buildSqueeze(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  Shape axes = c.getIntsAttribute("squeeze_dims", Shape()), shape;
  for (int64_t &axis : axes)
    axis = c.resolveAxis(axis, x->rank());
  for (auto [axis, extent] : llvm::enumerate(x->shape()))
    if (axes.empty() ? extent != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(extent);
  return c.reshape(x, shape);
}

Node *buildExpandDims(NodeContext &c) {
  return unsqueeze(c, getCopiedOperand(c, 0), c.getScalarOperand(1).asInt());
}

Node *buildTranspose(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  Shape order = c.getIntsOperand(1);
  for (int64_t &axis : order)
    axis = c.resolveAxis(axis, x->rank());
  return c.transpose(x, order);
}

SmallVector<Node *> getAllOperands(NodeContext &c, Node *(*getOperand)(NodeContext &, size_t)) {
  SmallVector<Node *> operands = {getOperand(c, 0)};
  for (size_t index = 1; index < c.getOperandCount(); ++index)
    operands.push_back(getOperand(c, index));
  return operands;
}

Node *buildConcatenation(NodeContext &c) {
  c.require(c.getIntAttribute("activation", 0) == 0, "a fused activation is not supported");
  return c.concat(getAllOperands(c, getRealOperand), c.getIntAttribute("axis", 0));
}

Node *buildPack(NodeContext &c) {
  return stack(c, getAllOperands(c, getCopiedOperand), c.getIntAttribute("axis", 0));
}

void setSplitResults(NodeContext &c, Node *x, int64_t axis, ShapeRef extents, bool removesAxis) {
  if (!c.require(extents.size() == c.getResultCount(), "it has {0} outputs for {1} parts",
                 c.getResultCount(), extents.size()))
    return;
  for (auto [index, part] : llvm::enumerate(split(c, x, axis, extents)))
    setRealResult(c, removesAxis ? squeeze(c, part, axis) : part, index);
}

void importUnpack(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  setSplitResults(c, x, c.getAxisAttribute(x->rank(), 0), Shape(c.getResultCount(), 1), true);
}

void importSplit(NodeContext &c) {
  Node *x = getCopiedOperand(c, 1);
  const int64_t axis = c.resolveAxis(c.getScalarOperand(0).asInt(), x->rank());
  const auto partCount = static_cast<int64_t>(c.getResultCount());
  setSplitResults(c, x, axis, Shape(partCount, x->dim(axis) / partCount), false);
}

void importSplitV(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  Shape extents = c.getIntsOperand(1);
  const int64_t axis = c.resolveAxis(c.getScalarOperand(2).asInt(), x->rank());
  int64_t remainder = x->dim(axis);
  for (int64_t extent : extents)
    remainder -= std::clamp<int64_t>(extent, 0, x->dim(axis));
  if (auto *inferred = llvm::find(extents, -1); inferred != extents.end())
    *inferred = remainder;
  setSplitResults(c, x, axis, extents, false);
}

struct Padding {
  Shape before, after;
};

Padding readPadding(NodeContext &c, const Node *x) {
  const Shape amounts = c.getIntsOperand(1);
  c.require(amounts.size() == 2 * x->rank() &&
                llvm::all_of(amounts, [](int64_t amount) { return amount >= 0; }),
            "the padding {0} must have two non-negative amounts for each axis of {1}",
            toString(amounts), x->type());
  Padding padding;
  for (auto [index, amount] : llvm::enumerate(amounts))
    (index % 2 == 0 ? padding.before : padding.after).push_back(amount);
  return padding;
}

Node *buildPad(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const auto [before, after] = readPadding(c, x);
  Node *value = c.hasOperand(2) ? c.reshape(getCopiedOperand(c, 2), {}) : c.scalar(x->elem(), 0);
  if (const std::optional<Tensor> constant = c.tryEvaluateConstant(value))
    return c.pad(x, before, after, constant->get(0));
  return c.failed() ? x : padWithRuntimeValue(c, x, before, after, value);
}

Node *buildMirrorPad(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const Padding padding = readPadding(c, x);
  // REFLECT, which is mode 0, does not repeat the edge. SYMMETRIC does.
  const int64_t inset = c.getIntAttribute("mode", 0) == 0 ? 1 : 0;
  for (int64_t axis = 0; axis < x->rank() && !c.failed(); ++axis) {
    const int64_t before = padding.before[axis], after = padding.after[axis];
    if (before == 0 && after == 0)
      continue;
    if (c.require(std::max(before, after) <= x->dim(axis) - inset,
                  "the padding of axis {0} is larger than the input {1}", axis, x->type()))
      x = c.concat({reverse(c, c.slice(x, axis, inset, before), axis), x,
                    reverse(c, c.slice(x, axis, x->dim(axis) - inset - after, after), axis)},
                   axis);
  }
  return x;
}

Node *buildReverse(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  for (int64_t axis : c.getIntsOperand(1))
    x = reverse(c, x, c.resolveAxis(axis, x->rank()));
  return x;
}

Node *buildTile(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const Shape repeatCounts = c.getIntsOperand(1);
  if (c.require(repeatCounts.size() == x->rank(), "the multiples {0} do not fit {1}",
                toString(repeatCounts), x->type()))
    for (auto [axis, repeatCount] : llvm::enumerate(repeatCounts))
      x = tile(c, x, axis, repeatCount);
  return x;
}

Node *buildBroadcastTo(NodeContext &c) {
  return c.broadcast(getCopiedOperand(c, 0), c.getIntsOperand(1));
}

Node *buildBroadcastArgs(NodeContext &c) {
  const Shape first = c.getIntsOperand(0), second = c.getIntsOperand(1);
  const std::optional<Shape> shape = broadcastShapes(first, second);
  if (!shape)
    return c.fail("the shapes {0} and {1} do not broadcast", toString(first), toString(second));
  return c.cast(makeIntVector(c, *shape), getResultType(c));
}

Node *buildShape(NodeContext &c) {
  return c.cast(makeIntVector(c, c.getOperand(0)->shape()), getResultType(c));
}

Node *buildRank(NodeContext &c) { return c.scalar(ElemType::I32, c.getOperand(0)->rank()); }

Node *buildFill(NodeContext &c) { return c.broadcast(getCopiedOperand(c, 1), c.getIntsOperand(0)); }

Node *buildZerosLike(NodeContext &c) {
  const Node *x = getCopiedOperand(c, 0);
  return c.fill(x->shape(), Scalar(x->elem(), 0));
}

Node *buildRange(NodeContext &c) {
  const Scalar start = c.getScalarOperand(0), step = c.getScalarOperand(2);
  const Scalar limit = c.getScalarOperand(1);
  // A float range has the length that float arithmetic gives.
  const ElemType precision = isFloat(start.type()) ? start.type() : ElemType::F64;
  const double span = Scalar(precision, limit.asDouble() - start.asDouble()).asDouble();
  const double count = std::ceil(Scalar(precision, span / step.asDouble()).asDouble());
  if (!c.require(count >= 0 && count <= limits::maxTableEntries,
                 "the range from {0} to {1} in steps of {2} must have from 0 to {3} elements",
                 start, limit, step, limits::maxTableEntries))
    return c.getOperand(0);
  return c.map(ArrayRef<Node *>(), Expr(start) + cast(Expr::index(0), start.type()) * Expr(step),
               {static_cast<int64_t>(count)});
}

} // namespace

ArrayRef<Definition> getLayoutOperators() {
  static const Definition operators[] = {
      {"BROADCAST_ARGS", importWith<buildBroadcastArgs>},
      {"BROADCAST_TO", importWith<buildBroadcastTo>},
      {"CONCATENATION", importWith<buildConcatenation>},
      {"EXPAND_DIMS", importWith<buildExpandDims>},
      {"FILL", importWith<buildFill>},
      {"MIRROR_PAD", importWith<buildMirrorPad>},
      {"PACK", importWith<buildPack>},
      {"PAD", importWith<buildPad>},
      {"PADV2", importWith<buildPad>},
      {"RANGE", importWith<buildRange>},
      {"RANK", importWith<buildRank>},
      {"RESHAPE", importWith<buildReshape>},
      {"REVERSE_V2", importWith<buildReverse>},
      {"SHAPE", importWith<buildShape>},
      {"SPLIT", importSplit},
      {"SPLIT_V", importSplitV},
      {"SQUEEZE", importWith<buildSqueeze>},
      {"TILE", importWith<buildTile>},
      {"TRANSPOSE", importWith<buildTranspose>},
      {"UNPACK", importUnpack},
      {"ZEROS_LIKE", importWith<buildZerosLike>},
  };
  return operators;
}

} // namespace ingot::importer::tflite
