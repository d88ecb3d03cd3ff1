#include "Guards.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Optimizer/MapChain.h"

namespace ingot::qdq {
namespace {

using enum ScalarOp;

/// The argument at whose zero the operation has a pole or leaves its domain, or null.
const Expr *getSingularArgument(const Expr &expr) {
  if (expr.is(Log) || expr.is(Sqrt))
    return &expr->args[0];
  if (expr.is(Div) && isFloat(expr.type()))
    return &expr->args[1];
  if (!expr.is(Pow))
    return nullptr;
  const Expr &exponent = expr->args[1];
  const double value = exponent.is(Literal) ? exponent->literal.asDouble() : -1;
  return value >= 0 && value == std::floor(value) ? nullptr : &expr->args[0];
}

bool isAffineMap(const Node &node) {
  const auto *map = node.as<op::Map>();
  const std::optional<LinearForm> form =
      map ? LinearForm::match(map->body, node.operands()) : std::nullopt;
  return form && form->terms.size() == 1 && form->terms[0].factors.size() == 1;
}

void addSingularArguments(const Graph &graph, NodeSet &arguments) {
  const std::vector<Node *> nodes = graph.nodes();
  for (const Node *node : llvm::reverse(nodes)) {
    if (arguments.contains(node))
      arguments.insert_range(isAffineMap(*node) ? node->operands() : getMovedOperands(*node));
    const auto *map = node->as<op::Map>();
    if (!map)
      continue;
    for (const Expr &expr : map->body.postOrder()) {
      // A divisor such as Softsign's 1 + |x| is not a plain operand, and has no pole.
      const Expr *argument = getSingularArgument(expr);
      if (!argument || (expr.is(Div) && !LinearForm::match(*argument, node->operands())))
        continue;
      for (const Expr &leaf : argument->postOrder())
        if (leaf.is(Operand))
          arguments.insert(node->operand(leaf->index));
    }
  }
}

/// Whether a Map's result is zero, given the set of tensors that are.
bool isZeroMap(const Node &node, const NodeSet &zeroNodes) {
  llvm::DenseSet<const ExprNode *> zeros;
  auto isZero = [&](const Expr &expr) { return zeros.contains(expr.get()); };
  auto evaluatesToZero = [&](const Expr &expr) {
    ArrayRef<Expr> args = expr->args;
    auto isInactiveBound = [&](const Expr &bound) {
      return bound.is(Literal) && (expr.is(Min) == (bound->literal.asDouble() > 0));
    };
    switch (expr->op) {
    case Operand:
      return zeroNodes.contains(node.operand(expr->index));
    case Literal:
      return expr->literal.asDouble() == 0;
    case Mul:
      return llvm::any_of(args, isZero);
    case MulAdd:
      return llvm::any_of(args.drop_back(), isZero) && isZero(args[2]);
    case Div:
    case Pow:
      return isZero(args[0]);
    case Min:
    case Max:
      return isZero(args[0]) && (isZero(args[1]) || isInactiveBound(args[1]));
    case Select:
      return llvm::all_of(args.drop_front(), isZero);
    default:
      return llvm::is_contained({Add, Sub, Neg, Abs, Cast, Sqrt, Tanh, Erf, Sin, Atan}, expr->op) &&
             llvm::all_of(args, isZero);
    }
  };
  const Expr &body = node.as<op::Map>()->body;
  for (const Expr &expr : body.postOrder())
    if (evaluatesToZero(expr))
      zeros.insert(expr.get());
  return isZero(body);
}

bool preservesZero(const Node &node, const NodeSet &zeroNodes) {
  auto isZero = [&](const Node *operand) { return zeroNodes.contains(operand); };
  if (const Tensor *value = node.constant()) {
    const std::optional<Scalar> uniform = getUniformValue(*value);
    return uniform && uniform->asDouble() == 0;
  }
  if (node.is<op::Input>())
    return isFloat(node.elem());
  if (node.is<op::Map>())
    return isZeroMap(node, zeroNodes);
  if (isContraction(node))
    return isZero(node.operand(0)) && (!getBias(node) || isZero(getBias(node)));
  if (const auto *pad = node.as<op::Pad>(); pad && pad->value.asDouble() != 0)
    return false;
  if (getReductionKind(node) || node.is<op::Normalize>() || node.is<op::Scan>())
    return isZero(node.operand(0));
  return !getMovedOperands(node).empty() && llvm::all_of(getMovedOperands(node), isZero);
}

void addDependentNodes(const Graph &graph, llvm::DenseMap<const Node *, const Node *> &causes) {
  for (const Node *node : graph.nodes()) {
    auto *operand = llvm::find_if(node->operands(), [&](Node *x) { return causes.contains(x); });
    if (operand == node->operands().end() || node->is<op::Softmax>() || node->is<op::Normalize>())
      continue;
    const Node *cause = causes.at(*operand);
    causes.try_emplace(node, cause);
    // Carried values can mix every argument into every input of a body.
    for (const Graph *body : node->bodies()) {
      for (const Node *input : body->inputs())
        causes.try_emplace(input, cause);
      addDependentNodes(*body, causes);
    }
  }
}

} // namespace

Guards findGuards(Graph &graph) {
  Guards guards;
  forEachGraph(graph, [&](Graph &each) { addSingularArguments(each, guards.singularArguments); });
  for (const Node *node : graph.nodes())
    if (preservesZero(*node, guards.zeroPreservingNodes))
      guards.zeroPreservingNodes.insert(node);
  return guards;
}

NodeSet findInputFeatures(const Graph &graph) {
  NodeSet features;
  for (const Node *node : graph.nodes()) {
    const auto *conv = node->as<op::Conv>();
    const bool mixesChannels = isContraction(*node) && (!conv || conv->groups == 1);
    if (!mixesChannels && node->bodies().empty() && isFloat(node->elem()) &&
        llvm::all_of(node->operands(),
                     [&](const Node *x) { return x->constant() || features.contains(x); }))
      features.insert(node);
  }
  return features;
}

llvm::DenseMap<const Node *, const Node *> findDependentNodes(const Graph &graph,
                                                              ArrayRef<const Node *> inputs) {
  llvm::DenseMap<const Node *, const Node *> causes;
  for (const Node *input : inputs)
    causes[input] = input;
  addDependentNodes(graph, causes);
  return causes;
}

} // namespace ingot::qdq
