// Arithmetic, comparisons, activations and conversions.
#include "Common/Compositions/Functions.h"
#include "Operators.h"

namespace ingot::importer::tflite {
namespace {

using enum ScalarOp;

template <ScalarOp Operation> Node *buildUnary(NodeContext &c) {
  return c.apply(Operation, getRealOperand(c, 0));
}

template <ScalarOp Operation> Node *buildBinary(NodeContext &c) {
  return applyFusedActivation(c, c.apply(Operation, {getRealOperand(c, 0), getRealOperand(c, 1)}));
}

template <Expr (*Function)(const Expr &)> void importUnaryFunction(NodeContext &c) {
  setRealResult(c, c.map(getRealOperand(c, 0), Function));
}

template <Expr (*Function)(const Expr &, const Expr &)> void importBinaryFunction(NodeContext &c) {
  setRealResult(c, c.map(getRealOperand(c, 0), getRealOperand(c, 1), Function));
}

/// TFLite compares the stored integers, whatever their scales.
template <ScalarOp Operation> void importMinOrMax(NodeContext &c) {
  c.setResult(c.apply(Operation, {c.getOperand(0), c.getOperand(1)}));
}

template <Activation Kind> Node *buildActivation(NodeContext &c) {
  return applyActivation(c, getRealOperand(c, 0), Kind);
}

Expr computeElu(const Expr &x) { return compose::elu(x, 1); }
Expr computeRelu0To1(const Expr &x) { return clamp(x, 0, 1); }
Expr computeRsqrt(const Expr &x) { return 1 / sqrt(x); }
Expr computeSign(const Expr &x) { return cast(x > 0, x.type()) - cast(x < 0, x.type()); }
Expr computeSquare(const Expr &x) { return x * x; }

Expr computeGreater(const Expr &x, const Expr &y) { return x > y; }
Expr computeGreaterEqual(const Expr &x, const Expr &y) { return x >= y; }
Expr computeNotEqual(const Expr &x, const Expr &y) { return !equal(x, y); }
Expr computePrelu(const Expr &x, const Expr &slope) { return compose::leakyRelu(x, slope); }
Expr computeSquaredDifference(const Expr &x, const Expr &y) { return computeSquare(x - y); }

/// Whether truncating the quotient rounded it up.
Expr isRoundedUp(const Expr &remainder, const Expr &divisor) {
  return (!equal(remainder, 0)) & ((remainder < 0) ^ (divisor < 0));
}

Expr computeFloorDiv(const Expr &x, const Expr &y) {
  return isFloat(x.type()) ? floor(x / y) : x / y - cast(isRoundedUp(x % y, y), x.type());
}

Expr computeFloorMod(const Expr &x, const Expr &y) {
  const Expr remainder = x % y;
  return select(isRoundedUp(remainder, y), remainder + y, remainder);
}

Node *buildAddN(NodeContext &c) {
  Node *sum = getRealOperand(c, 0);
  for (size_t index = 1; index < c.getOperandCount(); ++index)
    sum = c.apply(Add, {sum, getRealOperand(c, index)});
  return sum;
}

Node *buildGelu(NodeContext &c) {
  const bool isApproximate = c.getBoolAttribute("approximate");
  return c.map(getRealOperand(c, 0),
               [&](const Expr &x) { return compose::gelu(x, isApproximate); });
}

Node *buildLeakyRelu(NodeContext &c) {
  const double alpha = c.getFloatAttribute("alpha", 0);
  return c.map(getRealOperand(c, 0), [&](const Expr &x) { return compose::leakyRelu(x, alpha); });
}

/// In SELECT, unlike SELECT_V2, a vector of conditions runs along the first axis.
template <bool AlignsFirstAxis> Node *buildSelect(NodeContext &c) {
  Node *condition = c.getOperand(0), *x = getCopiedOperand(c, 1);
  if (AlignsFirstAxis && condition->rank() == 1 && x->rank() > 1)
    condition = compose::alignAt(c, condition, 0, x->rank());
  return c.apply(Select, {condition, x, getCopiedOperand(c, 2)});
}

void importCast(NodeContext &c) {
  c.setResultWithoutCast(0, c.cast(c.getOperand(0), getResultType(c)));
}

/// Constant weights become float constants, which the optimizer and the quantizer can rewrite.
Node *buildDequantize(NodeContext &c) {
  return c.isConstant(c.getOperand(0)) ? getFloatOperand(c, 0) : getRealOperand(c, 0);
}

Node *buildQuantize(NodeContext &c) { return getRealOperand(c, 0); }

} // namespace

ArrayRef<Definition> getElementwiseOperators() {
  static const Definition operators[] = {
      {"ABS", importWith<buildUnary<Abs>>},
      {"ADD", importWith<buildBinary<Add>>},
      {"ADD_N", importWith<buildAddN>},
      {"CAST", importCast},
      {"CEIL", importWith<buildUnary<Ceil>>},
      {"COS", importWith<buildUnary<Cos>>},
      {"DEQUANTIZE", importWith<buildDequantize>},
      {"DIV", importWith<buildBinary<Div>>},
      {"ELU", importUnaryFunction<computeElu>},
      {"EQUAL", importWith<buildBinary<Equal>>},
      {"EXP", importWith<buildUnary<Exp>>},
      {"FLOOR", importWith<buildUnary<Floor>>},
      {"FLOOR_DIV", importBinaryFunction<computeFloorDiv>},
      {"FLOOR_MOD", importBinaryFunction<computeFloorMod>},
      {"GELU", importWith<buildGelu>},
      {"GREATER", importBinaryFunction<computeGreater>},
      {"GREATER_EQUAL", importBinaryFunction<computeGreaterEqual>},
      {"HARD_SWISH", importUnaryFunction<compose::hardSwish>},
      {"LEAKY_RELU", importWith<buildLeakyRelu>},
      {"LESS", importWith<buildBinary<Less>>},
      {"LESS_EQUAL", importWith<buildBinary<LessEqual>>},
      {"LOG", importWith<buildUnary<Log>>},
      {"LOGICAL_AND", importWith<buildBinary<And>>},
      {"LOGICAL_NOT", importWith<buildUnary<Not>>},
      {"LOGICAL_OR", importWith<buildBinary<Or>>},
      {"LOGISTIC", importWith<buildUnary<Sigmoid>>},
      {"MAXIMUM", importMinOrMax<Max>},
      {"MINIMUM", importMinOrMax<Min>},
      {"MUL", importWith<buildBinary<Mul>>},
      {"NEG", importWith<buildUnary<Neg>>},
      {"NOT_EQUAL", importBinaryFunction<computeNotEqual>},
      {"POW", importWith<buildBinary<Pow>>},
      {"PRELU", importBinaryFunction<computePrelu>},
      {"QUANTIZE", importWith<buildQuantize>},
      {"RELU", importWith<buildActivation<Activation::Relu>>},
      {"RELU6", importWith<buildActivation<Activation::Relu6>>},
      {"RELU_0_TO_1", importUnaryFunction<computeRelu0To1>},
      {"RELU_N1_TO_1", importWith<buildActivation<Activation::ReluN1To1>>},
      {"ROUND", importWith<buildUnary<RoundEven>>},
      {"RSQRT", importUnaryFunction<computeRsqrt>},
      {"SELECT", importWith<buildSelect<true>>},
      {"SELECT_V2", importWith<buildSelect<false>>},
      {"SIGN", importUnaryFunction<computeSign>},
      {"SIN", importWith<buildUnary<Sin>>},
      {"SQRT", importWith<buildUnary<Sqrt>>},
      {"SQUARE", importUnaryFunction<computeSquare>},
      {"SQUARED_DIFFERENCE", importBinaryFunction<computeSquaredDifference>},
      {"SUB", importWith<buildBinary<Sub>>},
      {"TANH", importWith<buildUnary<Tanh>>},
  };
  return operators;
}

} // namespace ingot::importer::tflite
