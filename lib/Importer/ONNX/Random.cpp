// Operators whose results depend on the caller's random seed.
#include "Common/Compositions/Random.h"

#include "Operators.h"

#include <bit>

namespace ingot::importer::onnx {
namespace {

/// The `seed` attribute only selects another stream, so the caller's seed still takes effect.
Node *buildNodeKey(NodeContext &c) {
  const double seed = c.hasAttributeOfType<int64_t>("seed")
                          ? static_cast<double>(c.getIntAttribute("seed"))
                          : c.getFloatAttribute("seed", 0);
  return c.buildRandomKey(std::bit_cast<uint64_t>(seed));
}

/// The type in which values of `type` are generated.
ElemType getSampleType(NodeContext &c, ElemType type) {
  c.require(isFloat(type), "it needs a floating-point type, not {0}", type);
  return type == ElemType::F64 ? type : ElemType::F32;
}

Node *sampleUniform(NodeContext &c, ShapeRef shape, ElemType type) {
  const double low = c.getFloatAttribute("low", 0), high = c.getFloatAttribute("high", 1);
  return c.map(compose::buildUniform(c, buildNodeKey(c), shape, getSampleType(c, type)),
               [&](const Expr &x) { return cast(x * (high - low) + low, type); });
}

Node *sampleNormal(NodeContext &c, ShapeRef shape, ElemType type) {
  const double mean = c.getFloatAttribute("mean", 0), scale = c.getFloatAttribute("scale", 1);
  return c.map(compose::buildNormal(c, buildNodeKey(c), shape, getSampleType(c, type)),
               [&](const Expr &x) { return cast(x * scale + mean, type); });
}

template <auto Sample> void importRandom(NodeContext &c) {
  c.setResult(Sample(c, c.getIntsAttribute("shape"), readElemType(c, "dtype", ElemType::F32)));
}

template <auto Sample> void importRandomLike(NodeContext &c) {
  const Value x = c.getBoundedOperand(0);
  c.setResult(x.withNode(Sample(c, x.node->shape(), readElemType(c, "dtype", x.node->elem()))));
}

/// Uniform values in the shape of `x`.
Node *buildThresholds(NodeContext &c, const Node *x) {
  return compose::buildUniform(c, buildNodeKey(c), x->shape(), getSampleType(c, x->elem()));
}

void importBernoulli(NodeContext &c) {
  const Value x = c.getBoundedOperand(0);
  const ElemType type = readElemType(c, "dtype", x.node->elem());
  c.setResult(x.withNode(
      c.map(x.node, buildThresholds(c, x.node), [&](const Expr &probability, const Expr &uniform) {
        return cast(uniform < cast(probability, uniform.type()), type);
      })));
}

/// Inverts the cumulative distribution of each row of unnormalized log-probabilities.
void importMultinomial(NodeContext &c) {
  Node *logits = c.getBatchedOperand(0);
  const ElemType type = readElemType(c, "dtype", ElemType::I32);
  const int64_t sampleCount = c.getIntAttribute("sample_size", 1), classCount = logits->dim(1);
  if (!c.requireRank(logits, 2, "the input") ||
      !c.require(classCount > 0, "the input {0} has no classes", logits->type()) ||
      !c.require(type == ElemType::I32 || type == ElemType::I64,
                 "dtype must be i32 or i64, not {0}", type))
    return;
  Node *uniform = compose::buildUniform(c, buildNodeKey(c), {logits->dim(0), sampleCount, 1},
                                        getSampleType(c, logits->elem()));
  Node *weights = c.map(logits, c.reduce(logits, ReductionKind::Max, {1}),
                        [](const Expr &x, const Expr &largest) { return exp(x - largest); });
  Node *sums = compose::unsqueeze(c, c.add(op::Scan{ReductionKind::Sum, 1}, weights), 1);
  Node *thresholds = c.apply(ScalarOp::Mul, {uniform, c.slice(sums, 2, classCount - 1, 1)});
  Node *isBelow = c.map(sums, thresholds, [](const Expr &sum, const Expr &threshold) {
    return cast(sum <= threshold, ElemType::I32);
  });
  c.setResult(c.cast(compose::squeeze(c, c.reduce(isBelow, ReductionKind::Sum, {2}), 2), type));
}

void importDropout(NodeContext &c) {
  for (const char *name : {"ratio", "seed", "is_test"})
    c.ignoreAttribute(name);
  const Value x = c.getBoundedOperand(0);
  Node *ratio = c.hasOperand(1) ? c.reshape(c.getOperand(1), {}) : c.scalar(ElemType::F32, 0.5);
  const bool isTraining = c.hasOperand(2) && c.getScalarOperand(2).asInt() != 0;
  const std::optional<Tensor> constantRatio = c.tryEvaluateConstant(ratio);
  if (!isTraining || (constantRatio && constantRatio->get(0).asDouble() == 0)) {
    const ElemType maskType = c.getOpset() < 10 ? x.node->elem() : ElemType::Bool;
    c.setResult(x);
    return c.setResult(1, x.withNode(c.fill(x.node->shape(), Scalar(maskType, 1))));
  }
  Node *uniform = buildThresholds(c, x.node);
  ratio = c.cast(ratio, uniform->elem());
  Node *mask = c.apply(ScalarOp::LessEqual, {ratio, uniform});
  c.setResult(x.withNode(
      c.map(x.node, mask, ratio, [](const Expr &value, const Expr &isKept, const Expr &dropped) {
        return cast(select(isKept, cast(value, dropped.type()) / (1 - dropped), 0), value.type());
      })));
  c.setResult(1, x.withNode(mask));
}

} // namespace

ArrayRef<Operator> getRandomOperators() {
  static const Operator operators[] = {
      {"Bernoulli", 15, importBernoulli, PreservesHalves},
      {"Dropout", 6, importDropout, PreservesHalves,
       "Random only in training mode, which must be known at compile time"},
      {"Multinomial", 7, importMultinomial},
      {"RandomNormal", 1, importRandom<sampleNormal>, PreservesHalves},
      {"RandomNormalLike", 1, importRandomLike<sampleNormal>, PreservesHalves},
      {"RandomUniform", 1, importRandom<sampleUniform>, PreservesHalves},
      {"RandomUniformLike", 1, importRandomLike<sampleUniform>, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
