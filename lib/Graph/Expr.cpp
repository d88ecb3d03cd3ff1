#include "ingot/Graph/Expr.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace ingot {

using enum ScalarOp;

StringRef getName(ScalarOp op) {
  constexpr const char *names[] = {
      "operand", "literal", "index", "cast",  "saturate", "bitcast", "lookup", "neg",  "abs",
      "not",     "floor",   "ceil",  "round", "sqrt",     "exp",     "log",    "tanh", "sigmoid",
      "erf",     "sin",     "cos",   "atan",  "muladd",   "add",     "sub",    "mul",  "div",
      "rem",     "pow",     "min",   "max",   "and",      "or",      "xor",    "shl",  "shr",
      "mulhigh", "eq",      "lt",    "le",    "select"};
  static_assert(std::size(names) == static_cast<size_t>(Select) + 1);
  return names[static_cast<size_t>(op)];
}

Expr::Expr(ExprNode node) : node(std::make_shared<const ExprNode>(std::move(node))) {}

Expr::Expr(Scalar literal)
    : Expr(ExprNode{.op = Literal, .type = literal.type(), .literal = literal}) {}

Expr Expr::operand(int64_t index, ElemType type) {
  return Expr(ExprNode{.op = Operand, .type = type, .index = index});
}

Expr Expr::index(int64_t axis, ElemType type) {
  return Expr(ExprNode{.op = Index, .type = type, .index = axis});
}

Expr Expr::apply(ScalarOp op, ArrayRef<Expr> args) {
  bool compares = op == Equal || op == Less || op == LessEqual;
  return Expr(
      ExprNode{op, compares ? ElemType::Bool : args.back().type(), {args.begin(), args.end()}});
}

Expr Expr::convert(ScalarOp op, const Expr &value, ElemType to) {
  if (value.type() == to)
    return value;
  if (op == Cast && value.is(Literal))
    return Expr(value->literal.cast(to));
  return Expr(ExprNode{op, to, {value}});
}

Expr Expr::lookup(Tensor table, const Expr &index) {
  return Expr(
      ExprNode{.op = Lookup, .type = table.elem(), .args = {index}, .table = std::move(table)});
}

Expr Expr::withArgs(ArrayRef<Expr> args) const {
  if (llvm::equal(args, node->args,
                  [](const Expr &a, const Expr &b) { return a.get() == b.get(); }))
    return *this;
  ExprNode copy = *node;
  copy.args.assign(args.begin(), args.end());
  return Expr(std::move(copy));
}

std::vector<Expr> Expr::postOrder() const {
  std::vector<Expr> order;
  llvm::SmallDenseSet<const ExprNode *, 16> seen;
  SmallVector<std::pair<const Expr *, size_t>> path = {{this, 0}};
  while (!path.empty()) {
    auto &[expr, nextArg] = path.back();
    if (nextArg == (*expr)->args.size()) {
      order.push_back(*expr);
      path.pop_back();
    } else if (const Expr &arg = (*expr)->args[nextArg++]; seen.insert(arg.get()).second) {
      path.emplace_back(&arg, 0);
    }
  }
  return order;
}

Expr Expr::rewrite(function_ref<Expr(const Expr &)> rule) const {
  llvm::DenseMap<const ExprNode *, Expr> rewritten;
  for (const Expr &expr : postOrder()) {
    SmallVector<Expr, 3> args;
    for (const Expr &arg : expr->args)
      args.push_back(rewritten[arg.get()]);
    rewritten[expr.get()] = rule(expr.withArgs(args));
  }
  return rewritten[get()];
}

Expr Expr::substitute(ArrayRef<Expr> operands) const {
  return rewrite([&](const Expr &e) { return e.is(Operand) ? operands[e->index] : e; });
}

bool Expr::contains(ScalarOp op) const {
  return llvm::any_of(postOrder(), [&](const Expr &e) { return e.is(op); });
}

bool Expr::isSameAs(const Expr &other) const {
  using Pair = std::pair<const ExprNode *, const ExprNode *>;
  llvm::SmallDenseSet<Pair, 16> seen;
  SmallVector<Pair> pending = {{get(), other.get()}};
  while (!pending.empty()) {
    auto [a, b] = pending.pop_back_val();
    if (a == b || !seen.insert({a, b}).second)
      continue;
    if (std::tie(a->op, a->type, a->index, a->literal, a->table) !=
        std::tie(b->op, b->type, b->index, b->literal, b->table))
      return false;
    for (auto [left, right] : llvm::zip_equal(a->args, b->args))
      pending.emplace_back(left.get(), right.get());
  }
  return true;
}

static bool isWellTyped(const ExprNode &node) {
  if (node.args.empty())
    return node.op != Index || isInteger(node.type);
  ElemType type = node.args.back().type();
  ArrayRef<Expr> values = ArrayRef(node.args).drop_front(node.op == Select ? 1 : 0);
  if (llvm::any_of(values, [&](const Expr &arg) { return arg.type() != type; }))
    return false;
  switch (node.op) {
  case Cast:
    return true;
  case SaturatingCast:
    return isInteger(type) && isInteger(node.type);
  case BitCast:
    return getByteSize(type) == getByteSize(node.type) && type != ElemType::Bool &&
           node.type != ElemType::Bool;
  case Lookup:
    return type == ElemType::U8 && node.table->size() == 256;
  case Select:
    return node.args[0].type() == ElemType::Bool;
  case Not:
  case And:
  case Or:
  case Xor:
    return !isFloat(type);
  case ShiftLeft:
  case ShiftRight:
    return isInteger(type);
  case MulHigh:
    return isInteger(type) && getByteSize(type) <= 4;
  case Min:
  case Max:
  case Equal:
  case Less:
  case LessEqual:
    return !isHalf(type);
  default:
    bool needsFloat = (node.op >= Floor && node.op <= MulAdd) || node.op == Pow;
    return !isHalf(type) && (needsFloat ? isFloat(type) : type != ElemType::Bool);
  }
}

Error Expr::verify() const {
  for (const Expr &expr : postOrder()) {
    if (isWellTyped(*expr.get()))
      continue;
    auto types = llvm::map_range(expr->args, [](const Expr &arg) { return getName(arg.type()); });
    return makeError("'{0}' cannot take elements of type {1}", getName(expr->op), types);
  }
  return Error::success();
}

Expr quantize(const Expr &x, const Expr &scale, const Expr &zeroPoint) {
  return cast(roundEven(x / scale) + cast(zeroPoint, x.type()), zeroPoint.type());
}

Expr dequantize(const Expr &q, const Expr &scale, const Expr &zeroPoint) {
  return cast(cast(q, ElemType::I32) - cast(zeroPoint, ElemType::I32), scale.type()) * scale;
}

} // namespace ingot
