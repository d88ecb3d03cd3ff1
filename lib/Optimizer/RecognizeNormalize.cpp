// Finds `d / sqrt(mean(d * d) + epsilon)`, however its Maps are divided, and then `d = x -
// mean(x)`.
#include "Passes.h"

#include "ingot/Optimizer/MapChain.h"

namespace ingot::passes {
namespace {

using enum ScalarOp;

bool isNumber(const Expr &expr, double value) {
  return expr.is(Literal) && expr->literal.asDouble() == value;
}

std::optional<Expr> matchSquareRoot(const Expr &expr) {
  if (expr.is(Sqrt) || (expr.is(Pow) && isNumber(expr->args[1], 0.5)))
    return expr->args[0];
  return std::nullopt;
}

std::optional<Expr> matchInverseSquareRoot(const Expr &expr) {
  if (expr.is(Pow) && isNumber(expr->args[1], -0.5))
    return expr->args[0];
  return expr.is(Div) && isNumber(expr->args[0], 1) ? matchSquareRoot(expr->args[1]) : std::nullopt;
}

/// The v of `operand / sqrt(v)`.
std::optional<Expr> matchVariance(const Expr &body) {
  if (body.is(Div) && body->args[0].is(Operand))
    return matchSquareRoot(body->args[1]);
  if (body.is(Mul) && (body->args[0].is(Operand) || body->args[1].is(Operand)))
    return matchInverseSquareRoot(body->args[body->args[0].is(Operand) ? 1 : 0]);
  return std::nullopt;
}

bool isNear(const Tensor &tensor, double expected) {
  std::optional<Scalar> value = getUniformValue(tensor);
  return value && std::abs(value->asDouble() - expected) <= 1e-6 * std::abs(expected);
}

/// The Reduce of a term that is `sign` times a mean over trailing axes, or null.
Node *matchTrailingMean(const LinearForm::Term &term, double sign) {
  Node *node = term.factors[0];
  const auto *reduce = node->as<op::Reduce>();
  if (term.factors.size() != 1 || !reduce || reduce->reduction != ReductionKind::Sum ||
      reduce->axes.empty() || reduce->axes.front() + std::ssize(reduce->axes) != node->rank())
    return nullptr;
  return isNear(term.coefficient, sign * node->size() / node->operand(0)->size()) ? node : nullptr;
}

bool isSquareOf(const Node &node, const Node *x) {
  const auto *map = node.as<op::Map>();
  return map && node.shape() == x->shape() && map->body.is(Mul) &&
         llvm::all_of(map->body->args, [&](const Expr &arg) {
           return arg.is(Operand) && node.operand(arg->index) == x;
         });
}

/// `node`, and the Maps above it that work on one value a row.
MapChain collectRowMaps(Node &node) {
  return MapChain::collect(&node, [&](const MapChain &, const Node &map) {
    return &map == &node || map.size() < node.size();
  });
}

/// The x of `deviation = x - mean(x)`, or null.
Node *matchCentering(Node &deviation, ShapeRef axes) {
  std::optional<LinearForm> form = LinearForm::match(collectRowMaps(deviation));
  if (!form || form->isClamped() || form->terms.size() != 2 || !isNear(form->constant, 0))
    return nullptr;
  for (size_t first : {0, 1}) {
    const LinearForm::Term &value = form->terms[first];
    const Node *sum = matchTrailingMean(form->terms[1 - first], -1);
    if (sum && ShapeRef(sum->as<op::Reduce>()->axes) == axes && isNear(value.coefficient, 1) &&
        ArrayRef(value.factors) == sum->operands() && sum->operand(0)->type() == deviation.type())
      return sum->operand(0);
  }
  return nullptr;
}

Node *recognize(Builder &builder, Node &node) {
  const auto *map = node.as<op::Map>();
  if (!map || node.size() == 0 || !(map->body.is(Div) || map->body.is(Mul)))
    return nullptr;
  const MapChain chain = collectRowMaps(node);
  std::optional<Expr> variance = matchVariance(chain.body);
  std::optional<LinearForm> form =
      variance ? LinearForm::match(*variance, chain.leaves) : std::nullopt;
  if (!form || !form->getSingleLeaf())
    return nullptr;
  Node *deviation = chain.leaves[chain.body->args[chain.body->args[0].is(Operand) ? 0 : 1]->index];
  const Node *sum = matchTrailingMean(form->terms[0], 1);
  std::optional<Scalar> epsilon = getUniformValue(form->constant);
  if (!sum || !epsilon || deviation->type() != node.type() ||
      !isSquareOf(*sum->operand(0), deviation))
    return nullptr;

  const Shape &axes = sum->as<op::Reduce>()->axes;
  Node *x = matchCentering(*deviation, axes);
  builder.origin = chain.origin();
  return builder.add(op::Normalize{axes.front(), epsilon->asDouble(), x != nullptr},
                     x ? x : deviation);
}

} // namespace

bool recognizeNormalize(Graph &graph) { return rewriteNodes(graph, recognize); }

} // namespace ingot::passes
