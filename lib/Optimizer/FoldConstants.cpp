#include "Passes.h"

namespace ingot::passes {
namespace {

bool isWorthStoring(const Node &node) {
  constexpr int64_t smallElements = int64_t{1} << 18, maxWeightElements = int64_t{1} << 28;
  int64_t operandElements = 0;
  for (const Node *operand : node.operands())
    operandElements += operand->size();
  // Layers pack constant weights ahead of time, so those are stored whatever they were made from.
  bool isWeights = llvm::any_of(node.users(), [&](const Node *user) {
    return isContraction(*user) && user->operand(1) == &node;
  });
  return node.size() <=
         std::max(2 * operandElements, isWeights ? maxWeightElements : smallElements);
}

Node *fold(Builder &builder, Node &node) {
  if (node.constant() || node.is<op::Input>() || node.is<op::Observe>() || node.hasResults())
    return nullptr;
  if (node.size() == 0)
    return builder.constant(Tensor(node.type()));
  // A node that fails, on an index out of range, stays to fail when it runs.
  std::optional<Tensor> value = isWorthStoring(node) ? evaluateOnConstants(node) : std::nullopt;
  return value ? builder.constant(*value) : nullptr;
}

} // namespace

bool foldConstants(Graph &graph) {
  return rewriteNodes(graph, [](Builder &builder, Node &node) {
    return node.is<op::Dequantize>() ? nullptr : fold(builder, node);
  });
}

bool foldAllConstants(Graph &graph) { return rewriteNodes(graph, fold); }

} // namespace ingot::passes
