// Operators that combine the elements along axes.
#include "ChannelsFirst.h"
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

namespace ingot::importer::tflite {
namespace {

using namespace compose;
using enum ReductionKind;

/// Operand 1, sorted and without repeats.
Shape readAxes(NodeContext &c, const Node *x) {
  if (x->rank() == 0)
    return {};
  Shape axes = c.getIntsOperand(1);
  for (int64_t &axis : axes)
    axis = c.resolveAxis(axis, x->rank());
  llvm::sort(axes);
  axes.erase(llvm::unique(axes), axes.end());
  return axes;
}

/// Quantizes before removing the reduced axes, so that the requantization follows the sum directly.
void setReducedResult(NodeContext &c, Node *y, ShapeRef axes) {
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(y->shape()))
    if (c.getBoolAttribute("keep_dims") || !llvm::is_contained(axes, axis))
      shape.push_back(extent);
  c.setResultWithoutCast(0, c.reshape(convertToResultType(c, y), shape));
}

template <ReductionKind Reduction> void importReduce(NodeContext &c) {
  Node *x = getRealOperand(c, 0);
  const Shape axes = readAxes(c, x);
  setReducedResult(c, c.cast(c.reduce(x, Reduction, axes), x->elem()), axes);
}

void importMean(NodeContext &c) {
  Node *x = getRealOperand(c, 0);
  const Shape axes = readAxes(c, x);
  if (!c.failed())
    setReducedResult(c, buildMean(c, x, axes), axes);
}

template <ReductionKind Reduction> Node *buildArgExtremum(NodeContext &c) {
  Node *x = c.getOperand(0);
  const int64_t axis = c.resolveAxis(c.getScalarOperand(1).asInt(), x->rank());
  return c.failed()
             ? x
             : c.cast(squeeze(c, buildArgMinMax(c, x, Reduction, axis), axis), getResultType(c));
}

void importTopK(NodeContext &c) {
  const int64_t axis = c.resolveAxis(-1, c.getOperand(0)->rank());
  const int64_t count = c.getScalarOperand(1).asInt();
  if (c.failed())
    return;
  Node *indices = buildTopKIndices(c, c.getOperand(0), Max, axis, count);
  setRealResult(c, gatherElements(c, getCopiedOperand(c, 0), indices, axis));
  setRealResult(c, c.cast(indices, getResultType(c, 1)), 1);
}

Node *buildCumsum(NodeContext &c) {
  Node *x = getRealOperand(c, 0);
  const int64_t axis = c.resolveAxis(c.getScalarOperand(1).asInt(), x->rank());
  if (c.failed())
    return x;
  const bool isReversed = c.getBoolAttribute("reverse");
  Node *terms = isReversed ? reverse(c, x, axis) : x;
  if (c.getBoolAttribute("exclusive")) {
    Shape before(x->rank(), 0);
    before[axis] = 1;
    terms = c.slice(c.pad(terms, before, Shape(x->rank(), 0), {}), axis, 0, x->dim(axis));
  }
  Node *sums = c.add(op::Scan{Sum, axis}, terms);
  return isReversed ? reverse(c, sums, axis) : sums;
}

template <bool Logarithm> Node *buildSoftmax(NodeContext &c) {
  Node *x = getRealOperand(c, 0);
  if (const double beta = Logarithm ? 1 : c.getFloatAttribute("beta", 0); beta != 1)
    x = c.map(x, [&](const Expr &value) { return value * beta; });
  return c.add(op::Softmax{c.resolveAxis(-1, x->rank()), Logarithm}, x);
}

Node *buildL2Normalization(NodeContext &c) {
  constexpr double minNorm = 1e-6;
  Node *x = getRealOperand(c, 0);
  c.require(c.getIntAttribute("activation", 0) == 0, "a fused activation is not supported");
  return c.map(
      x, c.reduce(c.apply(ScalarOp::Mul, {x, x}), Sum, {-1}),
      [](const Expr &value, const Expr &sum) { return value / maximum(sqrt(sum), minNorm); });
}

Node *buildLocalResponseNormalization(NodeContext &c) {
  Node *x = getRealOperand(c, 0);
  if (!c.requireRank(x, 4, "the input"))
    return x;
  // TFLite's alpha multiplies the sum of squares, not their mean.
  const int64_t size = 2 * c.getIntAttribute("radius", 0) + 1;
  return transposeToChannelsLast(c, buildLocalResponseNorm(c, transposeToChannelsFirst(c, x), size,
                                                           c.getFloatAttribute("alpha", 0) * size,
                                                           c.getFloatAttribute("beta", 0),
                                                           c.getFloatAttribute("bias", 0)));
}

} // namespace

ArrayRef<Definition> getReductionOperators() {
  static const Definition operators[] = {
      {"ARG_MAX", importWith<buildArgExtremum<Max>>},
      {"ARG_MIN", importWith<buildArgExtremum<Min>>},
      {"CUMSUM", importWith<buildCumsum>},
      {"L2_NORMALIZATION", importWith<buildL2Normalization>},
      {"LOCAL_RESPONSE_NORMALIZATION", importWith<buildLocalResponseNormalization>},
      {"LOG_SOFTMAX", importWith<buildSoftmax<true>>},
      {"MEAN", importMean},
      {"REDUCE_ALL", importReduce<Min>},
      {"REDUCE_ANY", importReduce<Max>},
      {"REDUCE_MAX", importReduce<Max>},
      {"REDUCE_MIN", importReduce<Min>},
      {"REDUCE_PROD", importReduce<Product>},
      {"SOFTMAX", importWith<buildSoftmax<false>>},
      {"SUM", importReduce<Sum>},
      {"TOPK_V2", importTopK},
  };
  return operators;
}

} // namespace ingot::importer::tflite
