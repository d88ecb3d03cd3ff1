#include "Passes.h"

namespace ingot::fold {
namespace {

/// The parameters for `part`, which starts at `start` along `axis` of the whole.
Node *sliceParameters(Builder &builder, Node *parameters, const Node &part, int64_t axis,
                      int64_t start) {
  const int64_t fromEnd = axis - part.rank();
  if (parameters->dim(fromEnd) == 1)
    return parameters;
  return foldToConstant(builder, builder.slice(parameters, fromEnd, start, part.dim(axis)));
}

Node *hoist(Builder &builder, Node &node) {
  if (!QdqOperands::match<op::Quantize>(node) || !node.operand(0)->is<op::Concat>())
    return nullptr;
  const Node &whole = *node.operand(0);
  const int64_t axis = whole.as<op::Concat>()->axis;
  SmallVector<Node *> parts;
  int64_t start = 0;
  for (Node *part : whole.operands()) {
    builder.origin = part->origin;
    Node *quantized =
        builder.add(node.op(), {part, sliceParameters(builder, node.operand(1), *part, axis, start),
                                sliceParameters(builder, node.operand(2), *part, axis, start)});
    parts.push_back(foldToConstant(builder, quantized));
    start += part->dim(axis);
  }
  builder.origin = whole.origin;
  return builder.concat(parts, axis);
}

} // namespace

bool hoistQuantize(Graph &graph) { return rewriteNodes(graph, hoist); }

} // namespace ingot::fold
