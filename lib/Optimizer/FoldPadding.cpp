#include "Passes.h"

namespace ingot::passes {

static Node *fold(Builder &builder, Node &node) {
  const auto *pad = node.is<op::Conv>() ? node.operand(0)->as<op::Pad>() : nullptr;
  if (!pad)
    return nullptr;
  op::Conv conv = *node.as<op::Conv>();
  const Node &padded = *node.operand(0);
  Node *x = padded.operand(0);
  if (pad->value.asDouble() != static_cast<double>(conv.inputZeroPoint) || x->size() == 0 ||
      x->dim(0) != padded.dim(0) || x->dim(1) != padded.dim(1))
    return nullptr;
  for (int64_t axis = 2; axis < x->rank(); ++axis) {
    conv.window.padBefore[axis - 2] += pad->before[axis];
    conv.window.padAfter[axis - 2] += pad->after[axis];
  }
  mergeOrigin(builder.origin, padded.origin);
  return builder.conv(x, node.operand(1), getBias(node), conv);
}

bool foldPadding(Graph &graph) { return rewriteNodes(graph, fold); }

} // namespace ingot::passes
