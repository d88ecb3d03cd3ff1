#include "Passes.h"

namespace ingot::passes {

static Node *trim(Builder &builder, Node &node) {
  if (!node.is<op::Conv>() || !node.operand(1)->constant() || node.operand(0)->size() == 0)
    return nullptr;
  op::Conv conv = *node.as<op::Conv>();
  Window &window = conv.window;
  Node *weights = node.operand(1);
  for (int64_t axis : getAllAxes(node.rank() - 2)) {
    // An outer tap sweeps this far from its end of the padded input.
    const int64_t sweep = (node.dim(axis + 2) - 1) * window.strides[axis],
                  step = window.dilations[axis];
    const int64_t padded =
        window.padBefore[axis] + node.operand(0)->dim(axis + 2) + window.padAfter[axis];
    const int64_t unread = padded - sweep - window.span(axis);
    auto countUnusedTaps = [&](int64_t padding, int64_t reach, int64_t maxTapCount) {
      return std::clamp<int64_t>(std::min(ceilDiv(padding - reach, step), padding / step), 0,
                                 maxTapCount);
    };
    const int64_t front = countUnusedTaps(window.padBefore[axis], sweep, window.kernel[axis] - 1);
    const int64_t back =
        countUnusedTaps(window.padAfter[axis], sweep + unread, window.kernel[axis] - 1 - front);
    window.kernel[axis] -= front + back;
    window.padBefore[axis] -= front * step;
    window.padAfter[axis] -= back * step;
    weights = builder.slice(weights, axis + 2, front, window.kernel[axis]);
  }
  return weights == node.operand(1) ? nullptr
                                    : builder.conv(node.operand(0), weights, getBias(node), conv);
}

bool trimKernels(Graph &graph) { return rewriteNodes(graph, trim); }

} // namespace ingot::passes
