#include "Common/Value.h"

#include "Common/Compositions/Layout.h"

namespace ingot::importer {

Value::Value(Node *node, ArrayRef<Extent> extents) : node(node) {
  for (auto [index, extent] : llvm::enumerate(extents.take_back(node->rank())))
    setRuntimeExtent(std::max<int64_t>(node->rank() - std::ssize(extents), 0) + index,
                     extent.runtimeExtent);
}

void Value::setRuntimeExtent(int64_t axis, Node *runtimeExtent) {
  runtimeExtents.resize(std::max<size_t>(runtimeExtents.size(), axis + 1));
  runtimeExtents[axis] = runtimeExtent;
  while (!runtimeExtents.empty() && !runtimeExtents.back())
    runtimeExtents.pop_back();
}

Value Value::withNode(Node *other) const { return withNode(other, getAllAxes(other->rank())); }

Value Value::withNode(Node *other, ShapeRef axes) const {
  Value result(other);
  if (hasRuntimeExtents())
    for (auto [axis, source] : llvm::enumerate(axes))
      result.setRuntimeExtent(axis, getRuntimeExtent(source));
  return result;
}

Node *buildExtent(Builder &b, const Value &value, int64_t axis) {
  return value.getRuntimeExtent(axis) ? value.getRuntimeExtent(axis)
                                      : b.scalar(ElemType::I64, value.node->dim(axis));
}

Node *buildRuntimeShape(Builder &b, const Value &value) {
  if (!value.hasRuntimeExtents())
    return compose::makeIntVector(b, value.node->shape());
  auto extent = [&](int64_t axis) { return b.reshape(buildExtent(b, value, axis), {1}); };
  return b.concat(llvm::map_to_vector(getAllAxes(value.node->rank()), extent), 0);
}

Node *maskInvalidElements(Builder &b, const Value &value, Scalar fillValue) {
  Node *result = value.node;
  for (int64_t axis : getAllAxes(value.node->rank()))
    if (Node *runtimeExtent = value.getRuntimeExtent(axis))
      result = b.map(result, runtimeExtent, [&](const Expr &x, const Expr &end) {
        return select(Expr::index(axis) < end, x, Expr(fillValue.cast(x.type())));
      });
  return result;
}

Node *compactValidElements(Builder &b, const Value &value) {
  Node *x = value.node;
  int64_t lastDynamicAxis = std::ssize(value.runtimeExtents) - 1;
  if (x->size() == 0 || compose::multiplyExtents(x, 0, lastDynamicAxis) == 1)
    return x;
  // Whole rows after the last data-dependent axis move together.
  Node *rows = compose::flatten(b, x, lastDynamicAxis + 1);
  SmallVector<Node *> extents;
  Expr rest = Expr::index(0), source(ElemType::I64, 0);
  for (int64_t axis = lastDynamicAxis; axis >= 0; --axis) {
    Expr extent = maximum(Expr::operand(std::ssize(extents), ElemType::I64), 1);
    extents.push_back(buildExtent(b, value, axis));
    source = source + rest % extent * compose::multiplyExtents(x, axis + 1, lastDynamicAxis + 1);
    rest = rest / extent;
  }
  return b.reshape(b.gather(rows, b.map(extents, source, {rows->dim(0)}), 0), x->shape());
}

Node *addRuntimeCheck(Builder &b, Node *value, Node *condition) {
  Node *index = b.map(condition, [](const Expr &holds) { return cast(!holds, ElemType::I32); });
  return b.gather(compose::unsqueeze(b, value, 0), index, 0);
}

void mergeRuntimeExtents(Builder &b, Value &result, const Value &operand, int64_t shift) {
  for (auto [axis, runtimeExtent] : llvm::enumerate(operand.runtimeExtents)) {
    if (!runtimeExtent)
      continue;
    Node *other = result.getRuntimeExtent(axis + shift);
    if (result.node->dim(axis + shift) != operand.node->dim(axis))
      b.fail("axis {0} of an input has an extent that depends on the data, so it cannot broadcast",
             axis);
    else if (other && other != runtimeExtent)
      result.setRuntimeExtent(
          axis + shift,
          addRuntimeCheck(b, runtimeExtent, b.apply(ScalarOp::Equal, {runtimeExtent, other})));
    else
      result.setRuntimeExtent(axis + shift, runtimeExtent);
  }
}

void broadcastRuntimeExtents(Builder &b, Value &result, ArrayRef<Value> operands) {
  int64_t rank = result.node->rank();
  for (const Value &operand : operands)
    if (operand.hasRuntimeExtents() && operand.node->rank() <= rank)
      mergeRuntimeExtents(b, result, operand, rank - operand.node->rank());
  for (auto [axis, runtimeExtent] : llvm::enumerate(result.runtimeExtents)) {
    int64_t fromEnd = static_cast<int64_t>(axis) - rank, extent = result.node->dim(fromEnd);
    auto isStatic = [&](const Value &x) {
      return x.node && x.node->dim(fromEnd) > 1 && !x.getRuntimeExtent(x.node->rank() + fromEnd);
    };
    if (runtimeExtent && llvm::any_of(operands, isStatic))
      runtimeExtent = addRuntimeCheck(
          b, runtimeExtent, b.map(runtimeExtent, [&](const Expr &n) { return equal(n, extent); }));
  }
}

/// Closes the gaps that the invalid entries of `parts` leave along an axis of their concatenation.
static Value closeGaps(Builder &b, ArrayRef<Value> parts, Node *joined, int64_t axis) {
  SmallVector<Node *> partExtents;
  Expr total(ElemType::I64, 0), source = Expr::index(0);
  int64_t bound = 0;
  for (const Value &part : parts) {
    source = select(Expr::index(0) >= total, Expr::index(0) - total + bound, source);
    total = total + Expr::operand(std::ssize(partExtents), ElemType::I64);
    partExtents.push_back(buildExtent(b, part, axis));
    bound += part.node->dim(axis);
  }
  return {b.gather(joined, b.map(partExtents, minimum(source, bound - 1), {bound}), axis), axis,
          b.map(partExtents, total)};
}

Value concatenateValues(Builder &b, ArrayRef<Value> parts, int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  Value result = b.concat(llvm::map_to_vector(parts, [](const Value &v) { return v.node; }), axis);
  if (llvm::any_of(parts, [&](const Value &part) { return part.getRuntimeExtent(axis); }))
    result = closeGaps(b, parts, result.node, axis);
  for (Value part : parts) {
    part.setRuntimeExtent(axis, nullptr);
    mergeRuntimeExtents(b, result, part, 0);
  }
  return result;
}

Value fitToBounds(Builder &b, const Value &value, const Value &prototype) {
  const int64_t rank = prototype.node->rank();
  Value result = value.node;
  Shape padding;
  for (int64_t axis : getAllAxes(rank)) {
    const int64_t bound = prototype.node->dim(axis);
    const bool isDynamic = prototype.getRuntimeExtent(axis);
    padding.push_back(bound - value.node->dim(axis));
    if (value.node->rank() != rank ||
        (!isDynamic && !value.getRuntimeExtent(axis) && padding.back() != 0))
      return b.fail("{0} does not match {1}", value.node->type(), prototype.node->type());
    Node *extent = buildExtent(b, value, axis);
    if (isDynamic && padding.back() < 0)
      extent = addRuntimeCheck(b, b.map(extent, [&](const Expr &n) { return minimum(n, bound); }),
                               b.map(extent, [&](const Expr &n) { return n <= bound; }));
    if (isDynamic)
      result.setRuntimeExtent(axis, extent);
    else if (value.getRuntimeExtent(axis))
      result.node = addRuntimeCheck(b, result.node,
                                    b.map(extent, [&](const Expr &n) { return equal(n, bound); }));
  }
  if (rank > 0)
    result.node = compose::pad(b, result.node, Shape(rank, 0), padding, compose::PadMode::Constant);
  return result;
}

} // namespace ingot::importer
