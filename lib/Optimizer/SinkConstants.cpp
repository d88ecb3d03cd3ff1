#include "Passes.h"

namespace ingot::passes {
namespace {

bool isConstant(const Node *node) {
  return node->constant() ||
         (node->is<op::Dequantize>() &&
          llvm::all_of(node->operands(), [](const Node *operand) { return operand->constant(); }));
}

Node *copyInto(Graph &body, const Node &node) {
  auto copyOperand = [&](const Node *operand) { return copyInto(body, *operand); };
  Node *copy = body.add(node.op(), llvm::map_to_vector(node.operands(), copyOperand), node.type());
  copy->origin = node.origin;
  return copy;
}

Node *sink(Builder &builder, Node &control) {
  if (control.bodies().empty())
    return nullptr;
  const auto *loop = control.as<op::Loop>();
  const size_t firstInvariant = loop ? 2 + loop->carriedCount : 1;
  SmallVector<Node *> operands(control.operands());
  for (size_t index = operands.size(); index-- > firstInvariant;) {
    // In both kinds of node, the bodies have one input fewer than there are operands.
    auto isUnused = [&](Graph *body) { return body->inputs()[index - 1]->users().empty(); };
    if (!isConstant(operands[index]) && !llvm::all_of(control.bodies(), isUnused))
      continue;
    for (Graph *body : control.bodies()) {
      Node *input = body->inputs()[index - 1];
      if (!isUnused(body))
        body->replace(input, copyInto(*body, *operands[index]));
      body->removeInput(input);
    }
    operands.erase(operands.begin() + index);
  }
  for (Graph *body : control.bodies())
    body->removeDeadNodesAndSort();
  return operands.size() == control.operands().size() ? nullptr
                                                      : builder.add(control.op(), operands);
}

} // namespace

bool sinkConstants(Graph &graph) { return rewriteNodes(graph, sink); }

} // namespace ingot::passes
