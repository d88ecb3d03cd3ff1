// Every rule keeps the value exactly, except that adding zero no longer turns -0 into +0.
#include "Passes.h"

#include "ingot/Interpreter/Interpreter.h"

namespace ingot::passes {
namespace {

using enum ScalarOp;

bool isNumber(const Expr &expr, double value) {
  return expr.is(Literal) && expr->literal.asDouble() == value;
}

/// Whether `x operation expr` is x.
bool isNeutral(ScalarOp operation, const Expr &expr) {
  switch (operation) {
  case Add:
  case Sub:
  case Or:
  case Xor:
  case ShiftLeft:
  case ShiftRight:
    return isNumber(expr, 0);
  case Mul:
  case Div:
  case Pow:
    return isNumber(expr, 1);
  case Min:
    return expr.is(Literal) && expr->literal == Scalar::highest(expr.type());
  case Max:
    return expr.is(Literal) && expr->literal == Scalar::lowest(expr.type());
  default:
    return false;
  }
}

Expr simplify(const Expr &expr) {
  ArrayRef<Expr> args = expr->args;
  if (args.empty())
    return expr;
  if (llvm::all_of(args, [](const Expr &arg) { return arg.is(Literal); }))
    return Expr(evaluate(*expr.get(),
                         llvm::map_to_vector(args, [](const Expr &arg) { return arg->literal; })));
  if (args.size() == 2 && isNeutral(expr->op, args[1]))
    return args[0];
  if (llvm::is_contained({Add, Mul, Min, Max, Or, Xor}, expr->op) && isNeutral(expr->op, args[0]))
    return args[1];
  if ((expr.is(Neg) || expr.is(Not)) && args[0].is(expr->op))
    return args[0]->args[0];
  if (expr.is(Pow) && isNumber(args[1], 2))
    return args[0] * args[0];
  if (expr.is(Select) && args[0].is(Literal))
    return args[0]->literal.asInt() ? args[1] : args[2];
  if (expr.is(MulAdd) && isNumber(args[1], 1))
    return simplify(args[0] + args[2]);
  if (expr.is(MulAdd) && isNumber(args[2], 0))
    return args[0] * args[1];
  return expr;
}

std::optional<Scalar> getLiteral(const Node &node) {
  if (const auto *map = node.as<op::Map>(); map && map->body.is(Literal))
    return map->body->literal;
  return node.constant() ? getUniformValue(*node.constant()) : std::nullopt;
}

Node *simplifyMap(Builder &builder, Node &node) {
  const auto *map = node.as<op::Map>();
  if (!map)
    return nullptr;
  Expr body = map->body.rewrite([&](const Expr &expr) {
    if (!expr.is(Operand))
      return simplify(expr);
    std::optional<Scalar> value = getLiteral(*node.operand(expr->index));
    return value ? Expr(*value) : expr;
  });
  SmallVector<Node *> kept;
  body = body.rewrite([&](const Expr &expr) {
    if (!expr.is(Operand))
      return expr;
    Node *operand = node.operand(expr->index);
    if (!llvm::is_contained(kept, operand))
      kept.push_back(operand);
    return Expr::operand(llvm::find(kept, operand) - kept.begin(), expr.type());
  });
  if (ArrayRef(kept) == node.operands() && body.isSameAs(map->body))
    return nullptr;
  return builder.map(kept, body, node.shape());
}

} // namespace

bool simplifyMaps(Graph &graph) { return rewriteNodes(graph, simplifyMap); }

} // namespace ingot::passes
