// A pool over several axes equals one pool for each axis in turn: k + k operations, not k * k.
#include "Passes.h"

#include "ingot/Graph/Builder.h"

namespace ingot {
namespace {

/// The cost of storing an element and loading it again, in pooling operations.
constexpr int64_t opsPerPass = 4;
/// Each output index whose window overlaps the padding becomes a separate kernel.
constexpr int64_t maxClippedPadding = 8;

Window getAxisWindow(const Window &window, size_t axis) {
  Window part = Window::fromKernel(Shape(window.kernel.size(), 1));
  for (Shape Window::*list : {&Window::kernel, &Window::strides, &Window::dilations,
                              &Window::padBefore, &Window::padAfter})
    (part.*list)[axis] = (window.*list)[axis];
  return part;
}

/// Padding a graph input takes a copy, which clipping the windows at its ends avoids.
bool isClippingProfitable(const Node &x, const Window &window) {
  const int64_t before = window.padBefore[0], after = window.padAfter[0];
  return x.is<op::Input>() && before + after > 0 && window.dilations[0] == 1 &&
         std::max(before, after) < std::min(window.kernel[0], maxClippedPadding) &&
         x.dim(2) >= 4 * window.kernel[0];
}

Node *buildClippedPool(Builder &b, Node *x, ReductionKind reduction, const Window &window) {
  const int64_t extent = x->dim(2), kernel = window.kernel[0], stride = window.strides[0];
  const int64_t end = extent + window.padAfter[0];
  Window part = window;
  part.padBefore[0] = part.padAfter[0] = 0;
  SmallVector<Node *> parts;
  for (int64_t start = -window.padBefore[0]; start + kernel <= end;) {
    const int64_t first = std::max<int64_t>(start, 0);
    part.kernel[0] = std::min(start + kernel, extent) - first;
    const int64_t length = part.kernel[0] == kernel ? extent - first : part.kernel[0];
    parts.push_back(b.add(op::Pool{reduction, part}, b.slice(x, 2, first, length)));
    start += parts.back()->dim(2) * stride;
  }
  return b.concat(parts, 2);
}

bool isSeparationProfitable(const Node &node, const Window &window) {
  Shape shape = node.operand(0)->shape();
  double opCount = 0;
  for (auto [axis, taps] : llvm::enumerate(window.kernel)) {
    shape[axis + 2] = node.dim(axis + 2);
    opCount += static_cast<double>(countElements(shape)) * (taps + opsPerPass);
  }
  return opCount < static_cast<double>(node.size()) * (countElements(window.kernel) + opsPerPass);
}

} // namespace

void passes::makePoolsSeparable(Graph &graph, const TargetInfo &) {
  rewriteNodes(graph, [](Builder &b, Node &node) -> Node * {
    const auto *pool = node.as<op::Pool>();
    if (!pool || node.rank() < 4 || node.size() == 0)
      return nullptr;
    Node *x = node.operand(0);
    const bool shouldClip = isClippingProfitable(*x, pool->window);
    if (!shouldClip && !isSeparationProfitable(node, pool->window))
      return nullptr;
    for (int64_t axis : getAllAxes(node.rank() - 2)) {
      const Window part = getAxisWindow(pool->window, axis);
      if (axis == 0 && shouldClip)
        x = buildClippedPool(b, x, pool->reduction, part);
      else if (part.kernel[axis] > 1 || part.strides[axis] > 1 || part.hasPadding())
        x = b.add(op::Pool{pool->reduction, part}, x);
    }
    return x;
  });
}

} // namespace ingot
