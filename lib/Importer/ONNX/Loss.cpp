// Classification losses.
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

enum class LossReduction : uint8_t { Mean, Sum, None };

/// `logProbabilities` is [N, C, rest...], and the labels are [N, rest...].
Node *buildLikelihoodLoss(NodeContext &c, Node *logProbabilities) {
  Node *labels = c.cast(c.getOperand(1), ElemType::I64), *classWeights = c.getOptionalOperand(2);
  ElemType type = logProbabilities->elem();
  if (!c.require(logProbabilities->rank() >= 2 &&
                     labels->shape() == compose::spliceShape(logProbabilities->shape(), 1, 1, {}),
                 "labels {0} do not fit scores {1}", labels->type(), logProbabilities->type()))
    return labels;
  auto zeroIfIgnored = [&](const Expr &label, const Expr &value) {
    if (!c.hasAttribute("ignore_index"))
      return value;
    return select(equal(label, c.getIntAttribute("ignore_index")), 0, value);
  };
  Node *classes = c.map(labels, [&](const Expr &label) { return zeroIfIgnored(label, label); });
  Node *weights = classWeights ? compose::gather(c, classWeights, classes, 0) : c.scalar(type, 1);
  Node *labelScores = compose::squeeze(
      c, compose::gatherElements(c, logProbabilities, compose::unsqueeze(c, classes, 1), 1), 1);
  Node *losses =
      c.map(labels, labelScores, weights, [&](const Expr &label, const Expr &p, const Expr &w) {
        return zeroIfIgnored(label, -p * w);
      });

  auto reduction = c.getEnumAttribute<LossReduction>(
      "reduction",
      {{"mean", LossReduction::Mean}, {"sum", LossReduction::Sum}, {"none", LossReduction::None}});
  auto sumAll = [&](Node *x) {
    return c.reshape(c.reduce(x, ReductionKind::Sum, getAllAxes(x->rank())), {});
  };
  if (reduction != LossReduction::Mean)
    return reduction == LossReduction::Sum ? sumAll(losses) : losses;
  return c.apply(ScalarOp::Div, {sumAll(losses), sumAll(c.map(labels, weights, zeroIfIgnored))});
}

void importNegativeLogLikelihoodLoss(NodeContext &c) {
  c.setResult(buildLikelihoodLoss(c, c.getOperand(0)));
}

void importSoftmaxCrossEntropyLoss(NodeContext &c) {
  Node *logProbabilities = c.add(op::Softmax{1, true}, c.getOperand(0));
  c.setResult(buildLikelihoodLoss(c, logProbabilities));
  c.setResult(1, logProbabilities);
}

} // namespace

ArrayRef<Operator> getLossOperators() {
  static const Operator operators[] = {
      {"NegativeLogLikelihoodLoss", 12, importNegativeLogLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", 12, importSoftmaxCrossEntropyLoss},
  };
  return operators;
}

} // namespace ingot::importer::onnx
