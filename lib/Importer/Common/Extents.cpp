#include "Common/Extents.h"

#include <cmath>

namespace ingot::importer {

constexpr int64_t nodeBudget = 256;

/// Follows an element back to a runtime extent, or to the node that computes it.
std::pair<Node *, int64_t> ExtentBounds::traceElement(Node *node, int64_t index) const {
  while (!bounds.contains(node)) {
    const auto *view = node->as<op::View>();
    if (node->is<op::Reshape>()) {
      node = node->operand(0);
    } else if (view && node->size() > 0) {
      const Shape sourceStrides = computeDenseStrides(node->operand(0)->shape());
      const Shape strides = view->computeStrides(sourceStrides);
      int64_t remainder = std::exchange(index, computeOffset(view->start, sourceStrides));
      for (int64_t axis = node->rank() - 1; axis >= 0; remainder /= node->dim(axis--))
        index += remainder % node->dim(axis) * strides[axis];
      node = node->operand(0);
    } else if (node->is<op::Concat>() && node->rank() == 1) {
      for (Node *part : node->operands()) {
        node = part;
        if (index < part->size())
          break;
        index -= part->size();
      }
    } else {
      break;
    }
  }
  return {node, index};
}

Node *ExtentBounds::extractElement(Builder &b, Node *vector, int64_t index) const {
  auto [source, offset] = traceElement(vector, index);
  if (source->size() > 1)
    source = b.slice(b.reshape(source, {source->size()}), 0, offset, 1);
  return b.reshape(source, {});
}

void ExtentBounds::declareBound(Node *runtimeExtent, int64_t bound) {
  auto entry = bounds.try_emplace(runtimeExtent, bound).first;
  entry->second = std::min(entry->second, bound);
  constantFolder.markOpaque(runtimeExtent);
}

/// Returns false, leaving `sum` invalid, unless `e` only adds and subtracts I64 values.
bool ExtentBounds::addExpr(LinearSum &sum, const Expr &e, Node *map, int64_t index,
                           uint64_t coefficient) {
  if (e.type() != ElemType::I64 || --remainingNodeBudget < 0)
    return false;
  if (e.is(ScalarOp::Literal)) {
    sum.constant += coefficient * static_cast<uint64_t>(e->literal.asInt());
    return true;
  }
  if (e.is(ScalarOp::Operand)) {
    Node *operand = map->operand(e->index);
    addElement(sum, operand, operand->size() == 1 ? 0 : index, coefficient);
    return true;
  }
  return (e.is(ScalarOp::Add) || e.is(ScalarOp::Sub)) &&
         addExpr(sum, e->args[0], map, index, coefficient) &&
         addExpr(sum, e->args[1], map, index, e.is(ScalarOp::Add) ? coefficient : -coefficient);
}

void ExtentBounds::addElement(LinearSum &sum, Node *node, int64_t index, uint64_t coefficient) {
  std::tie(node, index) = traceElement(node, index);
  if (constantFolder.isConstant(node))
    if (std::optional<Tensor> value = llvm::expectedToOptional(constantFolder.evaluateNode(node))) {
      sum.constant += coefficient * static_cast<uint64_t>(value->get(index).asInt());
      return;
    }
  LinearSum expanded = sum;
  const auto *map = node->as<op::Map>();
  if (map && node->rank() <= 1 && addExpr(expanded, map->body, node, index, coefficient))
    sum = std::move(expanded);
  else
    sum.coefficients[{node, index}] += coefficient;
}

std::optional<int64_t> ExtentBounds::findConstantValue(Node *scalar) {
  remainingNodeBudget = nodeBudget;
  LinearSum sum;
  addElement(sum, scalar, 0, 1);
  if (llvm::any_of(sum.coefficients, [](const auto &term) { return term.second != 0; }))
    return std::nullopt;
  return static_cast<int64_t>(sum.constant);
}

std::optional<int64_t> ExtentBounds::computeUpperBound(Node *scalar) {
  if (std::optional<int64_t> value =
          isInteger(scalar->elem()) ? findConstantValue(scalar) : std::nullopt)
    return *value >= 0 && *value <= maxTensorElements ? value : std::nullopt;
  remainingNodeBudget = nodeBudget;
  auto [min, max] = computeInterval(scalar, 0);
  if (min >= 0 && max <= maxTensorElements)
    return static_cast<int64_t>(max);
  return std::nullopt;
}

ExtentBounds::Interval ExtentBounds::apply(ScalarOp op, Interval a, Interval b) {
  bool isNonNegative = a.min >= 0 && b.min >= 0 && std::isfinite(a.max + b.max);
  if (op == ScalarOp::Add)
    return {a.min + b.min, a.max + b.max};
  if (op == ScalarOp::Sub)
    return {a.min - b.max, a.max - b.min};
  if (op == ScalarOp::Min)
    return {std::min(a.min, b.min), std::min(a.max, b.max)};
  if (op == ScalarOp::Max)
    return {std::max(a.min, b.min), std::max(a.max, b.max)};
  if (op == ScalarOp::Mul && isNonNegative)
    return {a.min * b.min, a.max * b.max};
  if (op == ScalarOp::Div && isNonNegative && b.min >= 1)
    return {std::floor(a.min / b.max), std::floor(a.max / b.min)};
  return {-HUGE_VAL, HUGE_VAL};
}

ExtentBounds::Interval ExtentBounds::computeMapInterval(Node *map, int64_t index) {
  llvm::DenseMap<const ExprNode *, Interval> intervals;
  const Expr &body = map->as<op::Map>()->body;
  for (const Expr &e : body.postOrder()) {
    Interval result = {-HUGE_VAL, HUGE_VAL};
    auto argument = [&](size_t i) { return intervals.at(e->args[i].get()); };
    if (e.is(ScalarOp::Literal)) {
      result = {e->literal.asDouble(), e->literal.asDouble()};
    } else if (e.is(ScalarOp::Operand)) {
      Node *operand = map->operand(e->index);
      result = computeInterval(operand, operand->size() == 1 ? 0 : index);
    } else if (e.is(ScalarOp::Cast)) {
      result = argument(0);
    } else if (e->args.size() == 2) {
      result = apply(e->op, argument(0), argument(1));
    }
    // Anything else may have been rounded, or have wrapped.
    bool isExact = isInteger(e.type()) && result.min >= Scalar::lowest(e.type()).asDouble() &&
                   result.max <= Scalar::highest(e.type()).asDouble();
    intervals[e.get()] = isExact ? result : Interval{-HUGE_VAL, HUGE_VAL};
  }
  return intervals.at(body.get());
}

ExtentBounds::Interval ExtentBounds::computeInterval(Node *node, int64_t index) {
  std::tie(node, index) = traceElement(node, index);
  if (auto declared = bounds.find(node); declared != bounds.end())
    return {0, static_cast<double>(declared->second)};
  if (constantFolder.isConstant(node))
    if (std::optional<Tensor> value = llvm::expectedToOptional(constantFolder.evaluateNode(node)))
      return {value->get(index).asDouble(), value->get(index).asDouble()};
  if (--remainingNodeBudget < 0 || node->rank() > 1)
    return {-HUGE_VAL, HUGE_VAL};
  if (node->is<op::Map>())
    return computeMapInterval(node, index);
  const auto *reduce = node->as<op::Reduce>();
  if (!reduce || node->operand(0)->size() > remainingNodeBudget)
    return {-HUGE_VAL, HUGE_VAL};
  Expr identity(getIdentity(reduce->reduction, node->elem()));
  Interval total = {identity->literal.asDouble(), identity->literal.asDouble()};
  for (int64_t element : getAllAxes(node->operand(0)->size()))
    total = apply(combine(reduce->reduction, identity, identity)->op, total,
                  computeInterval(node->operand(0), element));
  return total;
}

} // namespace ingot::importer
