#include "Passes.h"

namespace ingot::passes {
namespace {

Node *buildReshape(Builder &builder, Node *x, ShapeRef shape) {
  return builder.reshape(x->is<op::Reshape>() ? x->operand(0) : x, shape);
}

/// The view that does `inner` and then `outer`.
op::View composeViews(const op::View &inner, op::View outer) {
  Shape start = inner.start;
  for (auto [first, axis, step] : llvm::zip_equal(outer.start, inner.axes, inner.steps))
    if (step != 0)
      start[axis] += first * step;
  for (auto [axis, step] : llvm::zip_equal(outer.axes, outer.steps)) {
    if (step == 0)
      continue;
    step *= inner.steps[axis];
    axis = inner.axes[axis];
  }
  return {start, outer.axes, outer.steps};
}

bool keepsEveryElementInOrder(const op::View &view, const Node &x, ShapeRef shape) {
  if (x.size() != countElements(shape))
    return false;
  for (auto [extent, stride, dense] : llvm::zip_equal(
           shape, view.computeStrides(computeDenseStrides(x.shape())), computeDenseStrides(shape)))
    if (extent != 1 && stride != dense)
      return false;
  return true;
}

/// If the view stays inside one part of the concat `x`, moves both to that part.
void narrowToPart(op::View &view, Node *&x, ShapeRef shape) {
  const int64_t joined = x->as<op::Concat>()->axis;
  int64_t low = view.start[joined], high = low, offset = 0;
  for (auto [extent, axis, step] : llvm::zip_equal(shape, view.axes, view.steps))
    if (axis == joined)
      (step < 0 ? low : high) += (extent - 1) * step;
  for (Node *part : x->operands()) {
    if (low >= offset && high < offset + part->dim(joined)) {
      view.start[joined] -= offset;
      x = part;
      return;
    }
    offset += part->dim(joined);
  }
}

Node *mergeView(Builder &builder, Node &node) {
  op::View view = *node.as<op::View>();
  Node *x = node.operand(0);
  if (x->is<op::Concat>())
    narrowToPart(view, x, node.shape());
  if (const auto *inner = x->as<op::View>()) {
    view = composeViews(*inner, view);
    x = x->operand(0);
  }
  if (keepsEveryElementInOrder(view, *x, node.shape()))
    return buildReshape(builder, x, node.shape());
  return x == node.operand(0) ? nullptr : builder.view(x, node.shape(), view);
}

Node *merge(Builder &builder, Node &node) {
  if (node.size() == 0)
    return nullptr;
  if (node.is<op::View>())
    return mergeView(builder, node);
  if (node.is<op::Reshape>() && node.operand(0)->is<op::Reshape>())
    return buildReshape(builder, node.operand(0), node.shape());
  if (const auto *concat = node.as<op::Concat>()) {
    auto parts = llvm::filter_to_vector(node.operands(), [](Node *x) { return x->size() > 0; });
    if (parts.size() < node.operands().size())
      return builder.concat(parts, concat->axis);
  }
  return nullptr;
}

} // namespace

bool mergeViews(Graph &graph) { return rewriteNodes(graph, merge); }

} // namespace ingot::passes
