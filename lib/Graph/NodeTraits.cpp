#include "ingot/Graph/NodeTraits.h"

namespace ingot {

std::optional<ReductionKind> getReductionKind(const Node &node) {
  if (const auto *pool = node.as<op::Pool>())
    return pool->reduction;
  const auto *reduce = node.as<op::Reduce>();
  return reduce ? std::optional(reduce->reduction) : std::nullopt;
}

ArrayRef<Node *> getMovedOperands(const Node &node) {
  if (node.is<op::Concat>())
    return node.operands();
  const std::optional<ReductionKind> reduction = getReductionKind(node);
  const bool movesData = node.is<op::View>() || node.is<op::Reshape>() || node.is<op::Pad>() ||
                         node.is<op::Gather>() || reduction == ReductionKind::Max ||
                         reduction == ReductionKind::Min;
  return node.operands().take_front(movesData ? 1 : 0);
}

bool isDepthwise(const Node &node) {
  const auto *conv = node.as<op::Conv>();
  return conv && conv->groups > 1 && node.operand(1)->dim(1) == 1;
}

void setInputZeroPoint(Op &contraction, int64_t zeroPoint) {
  auto *conv = std::get_if<op::Conv>(&contraction);
  (conv ? conv->inputZeroPoint : std::get<op::MatMul>(contraction).inputZeroPoint) = zeroPoint;
}

void setInputDensities(Op &contraction, std::vector<float> densities) {
  auto *conv = std::get_if<op::Conv>(&contraction);
  (conv ? conv->inputDensities : std::get<op::MatMul>(contraction).inputDensities) =
      std::move(densities);
}

} // namespace ingot
