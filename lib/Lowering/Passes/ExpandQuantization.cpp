#include "Passes.h"

#include "ingot/Graph/Builder.h"

namespace ingot {

void passes::expandQuantization(Graph &graph, const TargetInfo &) {
  rewriteNodes(graph, [](Builder &b, Node &node) -> Node * {
    if (!node.is<op::Quantize>() && !node.is<op::Dequantize>())
      return nullptr;
    return b.map(node.operand(0), node.operand(1), node.operand(2),
                 node.is<op::Quantize>() ? quantize : dequantize);
  });
}

} // namespace ingot
