#include "AttentionBuilder.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using namespace compose;

/// The product of each head of `x` with its group's head of `shared`. The heads of a group become
/// additional rows, so that `shared` is not repeated.
Node *buildGroupedProduct(NodeContext &c, Node *x, Node *shared, StringRef role,
                          StringRef sharedRole) {
  int64_t headCount = x->dim(1), groupCount = shared->dim(1);
  if (groupCount == 0 || headCount % groupCount != 0 || x->dim(0) != shared->dim(0))
    return c.fail("the heads of {0} cannot share those of {1}", x->type(), shared->type());
  Node *rows = reshapeAxes(c, x, 1, 2, {groupCount, headCount / groupCount * x->dim(2)});
  Node *product = c.matMul(c.setProfileName(rows, role), c.setProfileName(shared, sharedRole));
  return reshapeAxes(c, product, 1, 2, {headCount, x->dim(2)});
}

/// The masks of one attention, as expressions over [batch, heads, queries, keys].
class AttentionMask {
public:
  AttentionMask(NodeContext &c, Node *scores, const AttentionOptions &options)
      : c(c), scores(scores) {
    const Expr key = Expr::index(3);
    if (options.mask) {
      Expr entry = addOperand(options.mask);
      if (entry.type() == ElemType::Bool)
        conditions.push_back(entry);
      else
        bias = cast(entry, scores->elem());
    }
    Expr query = Expr::index(2) + options.queryOffset;
    if (options.runtimeQueryOffsets)
      query = query + addOperand(alignAt(c, options.runtimeQueryOffsets, 0, 4));
    // Clamped, so that the sums cannot overflow.
    auto clampWindow = [](int64_t size) { return std::min(size, 2 * maxTensorElements); };
    if (options.leftWindow)
      conditions.push_back(key >= query - clampWindow(*options.leftWindow));
    if (options.rightWindow)
      conditions.push_back(
          key <= (*options.rightWindow == 0 ? query : query + clampWindow(*options.rightWindow)));
    if (options.keyLengths)
      conditions.push_back(key < addOperand(alignAt(c, options.keyLengths, 0, 4)));
    // Otherwise every query attends key 0.
    mayHideRow = !operands.empty() || options.leftWindow || options.queryOffset < 0;
  }

  Node *maskScores() const {
    Expr score = Expr::operand(std::ssize(operands), scores->elem());
    if (bias)
      score = score + bias;
    for (const Expr &condition : conditions)
      score = select(condition, score, -HUGE_VAL);
    SmallVector<Node *> allOperands = operands;
    allOperands.push_back(scores);
    Node *result = c.map(allOperands, score);
    c.require(result->shape() == scores->shape(), "the masks do not broadcast to the scores {0}",
              scores->type());
    return result;
  }

  /// Softmax gives NaN for a fully masked row. The masks decide which rows those are, so a NaN that
  /// comes from the inputs still propagates.
  Node *zeroHiddenRows(Node *probabilities) const {
    if (!mayHideRow)
      return probabilities;
    Expr isVisible = bias ? !equal(bias, -HUGE_VAL) : Expr(ElemType::Bool, true);
    for (const Expr &condition : conditions)
      isVisible = isVisible & condition;
    Node *visibleKeys = c.map(operands, isVisible, {1, 1, scores->dim(2), scores->dim(3)});
    return c.map(probabilities, c.reduce(visibleKeys, ReductionKind::Max, {3}),
                 [](const Expr &p, const Expr &hasKey) { return select(!hasKey, 0, p); });
  }

private:
  Expr addOperand(Node *x) {
    operands.push_back(x);
    return makeOperandExprs(operands).back();
  }

  NodeContext &c;
  Node *scores;
  SmallVector<Node *> operands;
  SmallVector<Expr> conditions;
  Expr bias;
  bool mayHideRow;
};

Node *buildSoftmax(Builder &b, Node *scores, const AttentionOptions &options) {
  Node *logits = scores;
  if (options.sinks)
    logits = b.concat({scores, b.broadcast(alignAt(b, options.sinks, 1, 4),
                                           spliceShape(scores->shape(), 3, 1, {1}))},
                      3);
  if (options.isSoftmaxInDouble)
    logits = b.cast(logits, ElemType::F64);
  return b.cast(b.slice(b.add(op::Softmax{3}, logits), 3, 0, scores->dim(3)), scores->elem());
}

} // namespace

Node *splitHeads(NodeContext &c, Node *x, int64_t headCount) {
  if (x->rank() == 4)
    return x;
  c.require(x->rank() == 3, "{0} must have 3 or 4 dimensions", x->type());
  if (headCount < 1 || x->dim(2) % headCount != 0)
    return c.fail("the features of {0} cannot be split into {1} heads", x->type(), headCount);
  return c.transpose(reshapeAxes(c, x, 2, 1, {headCount, x->dim(2) / headCount}), {0, 2, 1, 3});
}

Node *mergeHeads(Builder &b, Node *x) {
  return reshapeAxes(b, b.transpose(x, {0, 2, 1, 3}), 2, 2, {x->dim(1) * x->dim(3)});
}

Node *appendToPast(NodeContext &c, Node *x, size_t pastIndex, size_t presentIndex) {
  Node *present = c.hasOperand(pastIndex) ? c.concat({c.getOperand(pastIndex), x}, 2) : x;
  c.setResult(presentIndex, present);
  return present;
}

Node *buildAttentionScores(NodeContext &c, Node *queries, Node *keys, std::optional<double> scale) {
  const double factor = scale.value_or(1 / std::sqrt(queries->dim(3)));
  Node *scores = buildGroupedProduct(c, queries, transposeMatrices(c, keys), "queries", "keys");
  return c.map(scores, [&](const Expr &score) { return score * factor; });
}

Node *buildAttentionOutput(NodeContext &c, Node *probabilities, Node *values) {
  return buildGroupedProduct(c, probabilities, values, "probabilities", "values");
}

AttentionResults buildAttention(NodeContext &c, Node *queries, Node *keys, Node *values,
                                const AttentionOptions &options) {
  Node *scores = buildAttentionScores(c, queries, keys, options.scale);
  const double cap = options.softcap;
  Node *cappedScores =
      c.map(scores, [&](const Expr &s) { return cap > 0 ? tanh(s * (1 / cap)) * cap : s; });
  const AttentionMask mask(c, cappedScores, options);
  Node *maskedScores = mask.maskScores();
  Node *probabilities = mask.zeroHiddenRows(buildSoftmax(c, maskedScores, options));
  return {scores, cappedScores, maskedScores, probabilities,
          buildAttentionOutput(c, probabilities, values)};
}

Node *applyRotaryEmbedding(NodeContext &c, Node *x, Node *cosines, Node *sines, bool interleaved) {
  const int64_t featureCount = x->dim(3), pairCount = cosines->dim(-1), step = interleaved ? 2 : 1;
  c.requireRank(cosines, 3, "the cosines");
  c.requireRank(sines, 3, "the sines");
  std::array operands = {c.slice(x, 3, 0, pairCount, step),
                         c.slice(x, 3, interleaved ? 1 : pairCount, pairCount, step),
                         unsqueeze(c, cosines, 1), unsqueeze(c, sines, 1)};
  Node *real = c.map(operands, [](const Expr &re, const Expr &im, const Expr &cosine,
                                  const Expr &sine) { return re * cosine - im * sine; });
  Node *imaginary = c.map(operands, [](const Expr &re, const Expr &im, const Expr &cosine,
                                       const Expr &sine) { return re * sine + im * cosine; });
  SmallVector<Node *> parts = {real, imaginary};
  if (interleaved)
    parts = {reshapeAxes(c, stack(c, parts, 4), 3, 2, {2 * pairCount})};
  if (!c.failed() && 2 * pairCount < featureCount)
    parts.push_back(c.slice(x, 3, 2 * pairCount, featureCount - 2 * pairCount));
  Node *y = c.concat(parts, 3);
  c.require(y->shape() == x->shape(), "the sines and cosines do not fit {0}", x->type());
  return y;
}

} // namespace ingot::importer::onnx
