#include "Common/Compositions/Windows.h"

#include "Common/Compositions/Layout.h"
#include "Common/Compositions/Statistics.h"

namespace ingot::importer::compose {

bool checkWindow(Builder &b, const Node *x, const Window &window) {
  if (x->rank() < 3)
    b.fail("the input {0} needs batch, channel and spatial axes", x->type());
  auto check = [&](StringRef name, ShapeRef values, int64_t minValue) {
    if (std::ssize(values) != x->rank() - 2 ||
        llvm::any_of(values, [&](int64_t value) { return value < minValue || value > INT32_MAX; }))
      b.fail("{0} {1} must have a value from {2} to {3} for each spatial axis of {4}", name,
             toString(values), minValue, INT32_MAX, x->type());
  };
  check("kernel", window.kernel, 1);
  check("strides", window.strides, 1);
  check("dilations", window.dilations, 1);
  check("pads", window.padBefore, 0);
  check("pads", window.padAfter, 0);
  return !b.failed();
}

bool checkUpsampledSize(Builder &b, const Node *x, const Window &window) {
  if (llvm::errorToBool(checkShape(spliceShape(x->shape(), 0, 0, window.strides))))
    b.fail("strides {0} make the output too large", toString(window.strides));
  return !b.failed();
}

void padToSame(Builder &b, const Node *x, Window &window, bool padsMoreBefore) {
  if (!checkWindow(b, x, window))
    return;
  for (auto [axis, extent] : llvm::enumerate(getSpatialExtents(x))) {
    int64_t stride = window.strides[axis];
    int64_t total =
        std::max<int64_t>(roundUp(extent, stride) - stride + window.span(axis) - extent, 0);
    window.padBefore[axis] = (total + padsMoreBefore) / 2;
    window.padAfter[axis] = total - window.padBefore[axis];
  }
}

Window padForCeilMode(Builder &b, const Node *x, Window window) {
  if (!checkWindow(b, x, window))
    return window;
  for (auto [axis, extent] : llvm::enumerate(getSpatialExtents(x))) {
    int64_t stride = window.strides[axis], end = window.padBefore[axis] + extent;
    int64_t lastStart = roundUp(end + window.padAfter[axis] - window.span(axis), stride);
    if (lastStart >= end)
      lastStart -= stride;
    int64_t requiredPadding = lastStart + window.span(axis) - end;
    if (requiredPadding > window.padAfter[axis] ||
        window.padAfter[axis] - requiredPadding >= stride)
      window.padAfter[axis] = std::max<int64_t>(requiredPadding, 0);
  }
  return window;
}

Node *buildAveragePool(Builder &b, Node *x, const Window &window, const Window *counted) {
  if (!isFloat(x->elem()))
    return b.fail("the input must be of a float type, not {0}", x->elem());
  Node *sum = b.add(op::Pool{ReductionKind::Sum, window}, x);
  if (b.failed())
    return sum;
  Window uncounted = window;
  Shape extents = getSpatialExtents(x);
  if (counted)
    for (auto [axis, extent] : llvm::enumerate(extents)) {
      int64_t after = std::min(counted->padAfter[axis], window.padAfter[axis]);
      extent += counted->padBefore[axis] + after;
      uncounted.padBefore[axis] -= counted->padBefore[axis];
      uncounted.padAfter[axis] -= after;
    }
  if (!uncounted.hasPadding())
    return b.map(sum,
                 [&](const Expr &total) { return total * (1.0 / countElements(window.kernel)); });
  // Pooling ones counts the elements of each window.
  Node *ones = b.fill(spliceShape(extents, 0, 0, {1, 1}), Scalar(x->elem(), 1));
  Node *reciprocalCounts = b.map(b.add(op::Pool{ReductionKind::Sum, uncounted}, ones),
                                 [](const Expr &count) { return 1 / maximum(count, 1); });
  return b.apply(ScalarOp::Mul, {sum, reciprocalCounts});
}

static Shape getSpatialAxes(const Node *x) { return spliceShape(getAllAxes(x->rank()), 0, 2, {}); }

Node *buildGlobalAveragePool(Builder &b, Node *x) { return buildMean(b, x, getSpatialAxes(x)); }

Node *buildGlobalMaxPool(Builder &b, Node *x) {
  return b.reduce(x, ReductionKind::Max, getSpatialAxes(x));
}

} // namespace ingot::importer::compose
