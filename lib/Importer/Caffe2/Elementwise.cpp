// Arithmetic, logic and activations.
#include "Operators.h"

#include "Common/Compositions/Functions.h"

#include <cmath>

namespace ingot::importer::caffe2 {
namespace {

using enum ScalarOp;

/// With `broadcast=1`, B lines up with A from `axis` on. Otherwise they broadcast as in NumPy.
Node *getSecondOperand(NodeContext &c) {
  Node *b = c.getOperand(1);
  if (!c.getBoolAttribute("broadcast"))
    return b;
  int64_t axis = c.getIntAttribute("axis", -1);
  if (std::string letter = c.getStringAttribute("axis_str", ""); !letter.empty()) {
    axis = StringRef(isChannelsLast(c) ? "NHWC" : "NCHW").find(letter);
    c.require(axis >= 0, "axis_str '{0}' is not an axis of the order", letter);
  }
  return compose::alignForLegacyBroadcast(c, b, axis, c.getOperand(0)->rank());
}

template <ScalarOp Op> void importUnary(NodeContext &c) {
  c.setResult(c.apply(Op, c.getOperand(0)));
}

template <ScalarOp Op> void importBinary(NodeContext &c) {
  c.setResult(c.apply(Op, {c.getOperand(0), getSecondOperand(c)}));
}

template <ScalarOp Op> void importSwapped(NodeContext &c) {
  Node *a = c.getOperand(0);
  c.setResult(c.apply(Op, {getSecondOperand(c), a}));
}

template <auto Body> void importFormula(NodeContext &c) {
  c.setResult(c.map(c.getOperand(0), Body));
}

template <ScalarOp Op> Node *combineAll(NodeContext &c) {
  Node *result = c.getOperand(0);
  for (Node *next : c.getOperandsFrom(1))
    result = c.apply(Op, {result, next});
  return result;
}

Node *buildMean(NodeContext &c) {
  return c.map(buildSum(c), [&](const Expr &total) { return total / c.getOperandCount(); });
}

Node *buildNotEqual(NodeContext &c) {
  return c.apply(Not, c.apply(Equal, {c.getOperand(0), getSecondOperand(c)}));
}

Node *buildPower(NodeContext &c) {
  if (c.hasOperand(1))
    return c.apply(Pow, {c.getOperand(0), getSecondOperand(c)});
  return c.map(c.getOperand(0),
               [&](const Expr &x) { return ingot::power(x, c.getFloatAttribute("exponent")); });
}

Node *buildModulo(NodeContext &c) {
  const int64_t divisor = c.getIntAttribute("divisor");
  c.require(divisor != 0, "the divisor is 0");
  return c.map(c.getOperand(0), [&](const Expr &x) {
    Expr rest = x % divisor;
    if (!c.getBoolAttribute("sign_follow_divisor"))
      return rest;
    return select(divisor > 0 ? rest < 0 : rest > 0, rest + divisor, rest);
  });
}

Node *buildClip(NodeContext &c) {
  return c.map(c.getOperand(0), [&](const Expr &x) {
    return clamp(x, c.getFloatAttribute("min", -HUGE_VAL), c.getFloatAttribute("max", HUGE_VAL));
  });
}

Node *buildScale(NodeContext &c) {
  return c.map(c.getOperand(0), [&](const Expr &x) { return x * c.getFloatAttribute("scale", 1); });
}

Node *buildParametricRelu(NodeContext &c) {
  Node *x = c.getOperand(0), *slopes = c.reshape(c.getOperand(1), {c.getOperand(1)->size()});
  if (!isChannelsLast(c) && slopes->size() > 1)
    slopes = compose::alignAt(c, slopes, 1, x->rank());
  return c.map(x, slopes, [](const Expr &v, const Expr &a) { return compose::leakyRelu(v, a); });
}

Node *buildElu(NodeContext &c) {
  return c.map(c.getOperand(0),
               [&](const Expr &x) { return compose::elu(x, c.getFloatAttribute("alpha", 1)); });
}

Node *buildGelu(NodeContext &c) {
  return c.map(c.getOperand(0),
               [&](const Expr &x) { return compose::gelu(x, c.getBoolAttribute("fast_gelu")); });
}

Node *buildLogit(NodeContext &c) {
  const double margin = c.getFloatAttribute("eps", 1e-6);
  return c.map(c.getOperand(0), [&](const Expr &x) {
    Expr p = clamp(x, margin, 1 - margin);
    return log(p / (1 - p));
  });
}

Node *buildReplaceNaN(NodeContext &c) {
  return c.map(c.getOperand(0),
               [&](const Expr &x) { return select(isNaN(x), c.getFloatAttribute("value", 0), x); });
}

Expr sign(const Expr &x) { return cast(x > 0, x.type()) - cast(x < 0, x.type()); }
Expr square(const Expr &x) { return x * x; }
Expr reciprocal(const Expr &x) { return 1 / x; }
Expr swish(const Expr &x) { return compose::swish(x); }

void importIdentity(NodeContext &c) { c.setResult(c.getOperand(0)); }

} // namespace

Node *buildSum(NodeContext &c) { return combineAll<Add>(c); }

Node *buildRelu(NodeContext &c, Node *x) {
  return c.map(x, [](const Expr &value) { return maximum(value, 0); });
}

Node *buildLeakyRelu(NodeContext &c) {
  return c.map(c.getOperand(0), [&](const Expr &x) {
    return compose::leakyRelu(x, c.getFloatAttribute("alpha", 0.01));
  });
}

ArrayRef<Definition> getElementwiseOperators() {
  static const Definition operators[] = {
      {"Abs", importUnary<Abs>},
      {"Add", importBinary<Add>},
      {"Alias", importIdentity},
      {"And", importBinary<And>},
      {"Cast", [](NodeContext &c) { c.setResult(c.cast(c.getOperand(0), readElemType(c, "to"))); },
       PreservesHalves},
      {"Ceil", importUnary<Ceil>},
      {"Clip", importWith<buildClip>},
      {"Copy", importIdentity},
      {"CopyCPUToMKL", importIdentity},
      {"CopyMKLToCPU", importIdentity},
      {"Cos", importUnary<Cos>},
      {"Div", importBinary<Div>},
      {"Dropout", importIdentity},
      {"EQ", importBinary<Equal>},
      {"Elu", importWith<buildElu>},
      {"EnsureCPUOutput", importIdentity},
      {"EnsureDense", importIdentity},
      {"Erf", importUnary<Erf>},
      {"Exp", importUnary<Exp>},
      {"Floor", importUnary<Floor>},
      {"GE", importSwapped<LessEqual>},
      {"GT", importSwapped<Less>},
      {"Gelu", importWith<buildGelu>},
      {"HalfToFloat", [](NodeContext &c) { c.setResultWithoutCast(0, c.getOperand(0)); }},
      {"Identity", importIdentity},
      {"LE", importBinary<LessEqual>},
      {"LT", importBinary<Less>},
      {"LeakyRelu", importWith<buildLeakyRelu>},
      {"Log", importUnary<Log>},
      {"Log1p", importFormula<compose::log1p>},
      {"Logit", importWith<buildLogit>},
      {"Max", importWith<combineAll<Max>>},
      {"Mean", importWith<buildMean>},
      {"Min", importWith<combineAll<Min>>},
      {"Mod", importWith<buildModulo>},
      {"Mul", importBinary<Mul>},
      {"NE", importWith<buildNotEqual>},
      {"Negative", importUnary<Neg>},
      {"Not", importUnary<Not>},
      {"Or", importBinary<Or>},
      {"PRelu", importWith<buildParametricRelu>},
      {"Pow", importWith<buildPower>},
      {"Reciprocal", importFormula<reciprocal>},
      {"Relu", [](NodeContext &c) { c.setResult(buildRelu(c, c.getOperand(0))); }},
      {"ReplaceNaN", importWith<buildReplaceNaN>},
      {"Scale", importWith<buildScale>},
      {"ScaleGradient", importIdentity},
      {"Sigmoid", importUnary<Sigmoid>},
      {"Sign", importFormula<sign>},
      {"Sin", importUnary<Sin>},
      {"Softplus", importFormula<compose::softplus>},
      {"Sqr", importFormula<square>},
      {"Sqrt", importUnary<Sqrt>},
      {"StopGradient", importIdentity},
      {"Sub", importBinary<Sub>},
      {"Sum", importWith<buildSum>},
      {"Swish", importFormula<swish>},
      {"Tanh", importUnary<Tanh>},
      {"Xor", importBinary<Xor>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
