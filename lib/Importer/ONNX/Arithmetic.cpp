// Elementwise arithmetic, comparisons, logic and casts. Each operator is one map.
#include "Common/Compositions/Functions.h"
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using enum ScalarOp;

/// Before opset 7, `broadcast` and `axis` align the second operand with the first.
Node *getSecondOperand(NodeContext &c) {
  if (c.getOpset() >= 7)
    return c.getOperand(1);
  const Value y = c.getBoundedOperand(1);
  const int64_t axis = c.getIntAttribute("axis", -1);
  if (!c.getBoolAttribute("broadcast"))
    return y.node;
  c.require(axis == -1 || !y.hasRuntimeExtents(),
            "attribute 'axis' requires an input whose shape does not depend on the data");
  return compose::alignForLegacyBroadcast(c, y.node, axis, c.getOperand(0)->rank());
}

template <ScalarOp Op> void importUnary(NodeContext &c) {
  c.setResult(c.apply(Op, c.getOperand(0)));
}

template <ScalarOp Op> void importBinary(NodeContext &c) {
  c.setResult(c.apply(Op, {c.getOperand(0), getSecondOperand(c)}));
}

template <ScalarOp Op> void importSwappedBinary(NodeContext &c) {
  c.setResult(c.apply(Op, {getSecondOperand(c), c.getOperand(0)}));
}

template <Expr (*Function)(const Expr &)> void importFunction(NodeContext &c) {
  c.setResult(c.map(c.getOperand(0), Function));
}

/// Combines all operands from left to right, and passes the total to `finalize`.
void foldOperands(NodeContext &c, ScalarOp op, function_ref<Expr(Expr)> finalize = {}) {
  SmallVector<Node *> operands = {c.getOperand(0)};
  operands.append(c.getOperandsFrom(1));
  Expr total = Expr::operand(0, operands[0]->elem());
  for (size_t next = 1; next < operands.size(); ++next)
    total = Expr::apply(op, {total, Expr::operand(next, operands[next]->elem())});
  c.setResult(c.map(operands, finalize ? finalize(total) : total));
}

template <ScalarOp Op> void importVariadic(NodeContext &c) { foldOperands(c, Op); }

void importMean(NodeContext &c) {
  foldOperands(c, Add, [&](const Expr &total) { return total / c.getOperandCount(); });
}

Expr reciprocal(const Expr &x) { return 1 / x; }
Expr tangent(const Expr &x) { return sin(x) / cos(x); }
Expr sign(const Expr &x) { return select(x > 0, x.makeLiteral(1), select(x < 0, -1, x)); }

Expr erfOfAnyType(const Expr &x) {
  return isFloat(x.type()) ? erf(x) : cast(erf(cast(x, ElemType::F64)), x.type());
}

/// By repeated squaring, which is exact. Past 63, only an exponent's parity matters to a result
/// that does not overflow.
Expr buildIntegerPower(const Expr &base, const Expr &exponent) {
  Expr wide = saturatingCast(exponent, ElemType::I64);
  Expr bits = select((wide < 0) | (wide > 63), (cast(exponent, ElemType::I64) & 1) + 62, wide);
  Expr result = base.makeLiteral(1), square = base;
  for (int64_t bit = 1; bit < 64; bit *= 2, square = square * square)
    result = select(equal(bits & bit, 0), result, result * square);
  return select((wide < 0) & !equal(abs(base), 1), 0, result);
}

Expr buildPower(const Expr &base, const Expr &exponent) {
  if (isFloat(base.type()))
    return power(base, cast(exponent, base.type()));
  if (!isFloat(exponent.type()))
    return buildIntegerPower(base, exponent);
  // A result that should be an integer must not fall just short of it before being truncated.
  Expr result = power(cast(base, ElemType::F64), cast(exponent, ElemType::F64));
  Expr rounded = roundEven(result);
  return cast(select(abs(result - rounded) <= abs(rounded) * 1e-13, rounded, result), base.type());
}

void importPow(NodeContext &c) {
  Node *base = c.getOperand(0), *exponent = getSecondOperand(c);
  std::optional<Tensor> constantExponent =
      exponent->size() == 1 ? c.tryEvaluateConstant(exponent) : std::nullopt;
  if (!constantExponent || !isFloat(base->elem()))
    return c.setResult(c.map(base, exponent, buildPower));
  c.setResult(c.map(
      base,
      compose::raiseToPower(Expr::operand(0, base->elem()), constantExponent->get(0).asDouble()),
      exponent->shape()));
}

void importMod(NodeContext &c) {
  bool truncates = c.getBoolAttribute("fmod");
  c.setResult(c.map(c.getOperand(0), c.getOperand(1), [&](const Expr &a, const Expr &b) {
    Expr remainder = a % b;
    if (truncates)
      return remainder;
    // The result has the sign of the divisor, even if it is zero.
    Expr zero = isFloat(a.type()) ? select(b < 0, a.makeLiteral(-0.0), 0) : remainder;
    return select(equal(remainder, 0), zero,
                  select((remainder < 0) ^ (b < 0), remainder + b, remainder));
  }));
}

void importBitShift(NodeContext &c) {
  c.require(c.hasAttribute("direction"), "attribute 'direction' is missing");
  auto op = c.getEnumAttribute<ScalarOp>("direction", {{"LEFT", ShiftLeft}, {"RIGHT", ShiftRight}});
  c.setResult(c.apply(op, {c.getOperand(0), c.getOperand(1)}));
}

void importIsInf(NodeContext &c) {
  bool positive = c.getBoolAttribute("detect_positive", true),
       negative = c.getBoolAttribute("detect_negative", true);
  c.setResult(c.map(c.getOperand(0), [&](const Expr &x) {
    if (positive == negative)
      return positive ? equal(abs(x), HUGE_VAL) : Expr(ElemType::Bool, false);
    return equal(x, positive ? HUGE_VAL : -HUGE_VAL);
  }));
}

void importWhere(NodeContext &c) {
  c.setResult(c.apply(Select, {c.getOperand(0), c.getOperand(1), c.getOperand(2)}));
}

void setCastResult(NodeContext &c, ElemType type) {
  // Both apply only to 8-bit floats.
  c.ignoreAttribute("saturate");
  c.ignoreAttribute("round_mode");
  Value x = c.getBoundedOperand(0);
  c.setResult(x.withNode(c.cast(x.node, type)));
}

void importCast(NodeContext &c) { setCastResult(c, readElemType(c, "to")); }
void importCastLike(NodeContext &c) { setCastResult(c, c.getBoundedOperand(1).node->elem()); }

void importBitCast(NodeContext &c) {
  ElemType to = readElemType(c, "to");
  c.setResult(c.map(c.getOperand(0), [&](const Expr &x) {
    Expr bits = x.type() == ElemType::Bool ? cast(x, ElemType::U8) : x;
    return to == ElemType::Bool ? cast(bitCast(bits, ElemType::U8), to) : bitCast(bits, to);
  }));
}

} // namespace

ArrayRef<Operator> getArithmeticOperators() {
  static const Operator operators[] = {
      {"Abs", 1, importUnary<Abs>, Elementwise},
      {"Acos", 7, importFunction<compose::acos>, Elementwise},
      {"Acosh", 9, importFunction<compose::acosh>, Elementwise},
      {"Add", 1, importBinary<Add>, Elementwise},
      {"And", 1, importBinary<And>, Elementwise},
      {"Asin", 7, importFunction<compose::asin>, Elementwise},
      {"Asinh", 9, importFunction<compose::asinh>, Elementwise},
      {"Atan", 7, importUnary<Atan>, Elementwise},
      {"Atanh", 9, importFunction<compose::atanh>, Elementwise},
      {"BitCast", 26, importBitCast, Elementwise | PreservesHalves},
      {"BitShift", 11, importBitShift, Elementwise},
      {"BitwiseAnd", 18, importBinary<And>, Elementwise},
      {"BitwiseNot", 18, importUnary<Not>, Elementwise},
      {"BitwiseOr", 18, importBinary<Or>, Elementwise},
      {"BitwiseXor", 18, importBinary<Xor>, Elementwise},
      {"Cast", 6, importCast, PreservesHalves},
      {"CastLike", 15, importCastLike, PreservesHalves},
      {"Ceil", 1, importUnary<Ceil>, Elementwise},
      {"Cos", 7, importUnary<Cos>, Elementwise},
      {"Cosh", 9, importFunction<compose::cosh>, Elementwise},
      {"Div", 1, importBinary<Div>, Elementwise, "An integer divided by zero is 0"},
      {"Equal", 1, importBinary<Equal>, Elementwise},
      {"Erf", 9, importFunction<erfOfAnyType>, Elementwise},
      {"Exp", 1, importUnary<Exp>, Elementwise},
      {"Expm1", 29, importFunction<compose::expm1>, Elementwise},
      {"Floor", 1, importUnary<Floor>, Elementwise},
      {"Greater", 1, importSwappedBinary<Less>, Elementwise},
      {"GreaterOrEqual", 12, importSwappedBinary<LessEqual>, Elementwise},
      {"IsInf", 10, importIsInf, Elementwise},
      {"IsNaN", 9, importFunction<isNaN>, Elementwise},
      {"Less", 1, importBinary<Less>, Elementwise},
      {"LessOrEqual", 12, importBinary<LessEqual>, Elementwise},
      {"Log", 1, importUnary<Log>, Elementwise},
      {"Log1p", 29, importFunction<compose::log1p>, Elementwise},
      {"Max", 1, importVariadic<Max>, Elementwise},
      {"Mean", 1, importMean, Elementwise},
      {"Min", 1, importVariadic<Min>, Elementwise},
      {"Mod", 10, importMod, Elementwise},
      {"Mul", 1, importBinary<Mul>, Elementwise},
      {"Neg", 1, importUnary<Neg>, Elementwise},
      {"Not", 1, importUnary<Not>, Elementwise},
      {"Or", 1, importBinary<Or>, Elementwise},
      {"Pow", 1, importPow, Elementwise},
      {"Reciprocal", 1, importFunction<reciprocal>, Elementwise},
      {"Round", 11, importUnary<RoundEven>, Elementwise},
      {"Sign", 9, importFunction<sign>, Elementwise},
      {"Sin", 7, importUnary<Sin>, Elementwise},
      {"Sinh", 9, importFunction<compose::sinh>, Elementwise},
      {"Sqrt", 1, importUnary<Sqrt>, Elementwise},
      {"Sub", 1, importBinary<Sub>, Elementwise},
      {"Sum", 1, importVariadic<Add>, Elementwise},
      {"Tan", 7, importFunction<tangent>, Elementwise},
      {"Where", 9, importWhere, Elementwise | PreservesHalves},
      {"Xor", 1, importBinary<Xor>, Elementwise},
  };
  return operators;
}

} // namespace ingot::importer::onnx
