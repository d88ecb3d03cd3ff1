// Normalizations.
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

constexpr double defaultEpsilon = 1e-5F;

double readEpsilon(NodeContext &c) {
  // Statistics are never taken in less than F32.
  c.ignoreAttribute("stash_type");
  return c.getFloatAttribute("epsilon", defaultEpsilon);
}

Node *buildVariance(Builder &b, Node *x, Node *mean, ShapeRef axes) {
  Node *squares =
      b.map(x, mean, [](const Expr &e, const Expr &m) { return compose::raiseToPower(e - m, 2); });
  return compose::buildMean(b, squares, axes);
}

void importBatchNormalization(NodeContext &c) {
  // Before opset 14, the additional outputs select training mode.
  const bool isTraining =
      c.getOpset() < 14 ? c.isResultUsed(1) : c.getBoolAttribute("training_mode");
  Node *x = c.getBatchedOperand(0, isTraining ? 0 : 1), *mean = c.getOperand(3),
       *variance = c.getOperand(4);
  double momentum = c.getFloatAttribute("momentum", 0.9F);
  // Without `spatial`, the parameters cover the spatial axes too, which their shapes say anyway.
  c.ignoreAttribute("spatial");
  c.ignoreAttribute("is_test");
  if (isTraining) {
    Shape axes = compose::spliceShape(getAllAxes(x->rank()), 1, 1, {});
    Node *batchMean = compose::buildMean(c, x, axes);
    auto update = [&](size_t index, Node *running, Node *batch) {
      batch = c.reshape(batch, running->shape());
      c.setResult(index, c.map(running, batch, [&](const Expr &old, const Expr &current) {
        return old * momentum + cast(current, old.type()) * (1 - momentum);
      }));
      return batch;
    };
    variance = update(2, variance, buildVariance(c, x, batchMean, axes));
    mean = update(1, mean, batchMean);
  }
  c.setResult(compose::buildBatchNorm(c, x, c.getOperand(1), c.getOperand(2), mean, variance,
                                      readEpsilon(c), x->rank() == 1 ? 0 : 1));
}

void normalizeGroups(NodeContext &c, Node *x, int64_t groups, bool scalesGroups) {
  Node *normalized = compose::normalizeGroups(c, x, groups, readEpsilon(c));
  auto perChannel = [&](Node *parameter) {
    if (scalesGroups && !c.failed())
      parameter = compose::repeatEach(c, parameter, 0, x->dim(1) / groups);
    return compose::alignAt(c, parameter, 1, x->rank());
  };
  Node *scale = perChannel(c.getOperand(1));
  c.setResult(compose::scaleAndShift(c, normalized, scale, perChannel(c.getOperand(2))));
}

void importInstanceNormalization(NodeContext &c) {
  Node *x = c.getOperand(0);
  normalizeGroups(c, x, x->dim(1), false);
}

void importGroupNormalization(NodeContext &c) {
  int64_t groups = c.getIntAttribute("num_groups");
  normalizeGroups(c, c.getOperand(0), groups,
                  c.getOpset() < 21 && c.getOperand(1)->size() == groups);
}

/// The first operand of an operator that treats the entries of the axes before `axis` separately.
Node *getRows(NodeContext &c) {
  return c.getBatchedOperand(0, c.getAxisAttribute(c.getBoundedOperand(0).node->rank(), -1));
}

void importLayerNormalization(NodeContext &c) {
  Node *x = getRows(c);
  op::Normalize normalize = {c.getAxisAttribute(x->rank(), -1), readEpsilon(c)};
  c.setResult(
      compose::scaleAndShift(c, c.add(normalize, x), c.getOperand(1), c.getOptionalOperand(2)));
  if (!c.isResultUsed(1) && !c.isResultUsed(2))
    return;
  ElemType stash = readElemType(c, "stash_type", ElemType::F32);
  Shape axes = compose::spliceShape(getAllAxes(x->rank()), 0, normalize.firstAxis, {});
  Node *mean = compose::buildMean(c, x, axes);
  c.setResultWithoutCast(1, c.cast(mean, stash));
  c.setResultWithoutCast(2, c.map(buildVariance(c, x, mean, axes), [&](const Expr &variance) {
    return cast(1 / sqrt(variance + normalize.epsilon), stash);
  }));
}

void importRmsNormalization(NodeContext &c) {
  Node *x = getRows(c), *scale = c.getOperand(1);
  Node *normalized =
      c.add(op::Normalize{c.getAxisAttribute(x->rank(), -1), readEpsilon(c), false}, x);
  Node *y = compose::scaleAndShift(c, c.cast(normalized, scale->elem()), scale, nullptr);
  c.setResultWithoutCast(0, c.cast(y, c.getStoredType(1)));
}

void importLpNormalization(NodeContext &c) {
  Node *x = getRows(c);
  int64_t p = c.getIntAttribute("p", 2);
  c.require(p == 1 || p == 2, "p must be 1 or 2, not {0}", p);
  Node *powers = c.map(x, [&](const Expr &e) { return p == 1 ? abs(e) : e * e; });
  Node *sums = c.reduce(powers, ReductionKind::Sum, {c.getIntAttribute("axis", -1)});
  Node *norms = c.map(
      sums, [&](const Expr &sum) { return select(equal(sum, 0), 1, p == 1 ? sum : sqrt(sum)); });
  c.setResult(c.apply(ScalarOp::Div, {x, norms}));
}

void importMeanVarianceNormalization(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape axes = c.getIntsAttribute("axes", Shape{0, 2, 3});
  if (axes.empty())
    axes = getAllAxes(x->rank());
  double epsilon = c.getOpset() >= 29 ? c.getFloatAttribute("epsilon", 1e-9) : 1e-9;
  Node *mean = compose::buildMean(c, x, axes);
  Node *deviation =
      c.map(buildVariance(c, x, mean, axes), [&](const Expr &v) { return sqrt(v) + epsilon; });
  c.setResult(c.map(x, mean, deviation,
                    [](const Expr &e, const Expr &m, const Expr &d) { return (e - m) / d; }));
}

void importLocalResponseNormalization(NodeContext &c) {
  c.setResult(compose::buildLocalResponseNorm(
      c, c.getOperand(0), c.getIntAttribute("size"), c.getFloatAttribute("alpha", 1e-4F),
      c.getFloatAttribute("beta", 0.75), c.getFloatAttribute("bias", 1)));
}

} // namespace

ArrayRef<Operator> getNormalizationOperators() {
  static const Operator operators[] = {
      {"BatchNormalization", 6, importBatchNormalization},
      {"GroupNormalization", 18, importGroupNormalization, PerSample},
      {"InstanceNormalization", 1, importInstanceNormalization, PerSample},
      {"LRN", 1, importLocalResponseNormalization, PerSample},
      {"LayerNormalization", 1, importLayerNormalization},
      {"LpNormalization", 1, importLpNormalization},
      {"MeanVarianceNormalization", 9, importMeanVarianceNormalization},
      {"RMSNormalization", 23, importRmsNormalization},
      {"SimplifiedLayerNormalization", 1, importRmsNormalization, WidensHalves,
       "ONNX Runtime's name for RMSNormalization. No `inv_std_var` output"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
