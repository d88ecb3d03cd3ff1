// Pooling and unpooling.
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Statistics.h"
#include "Common/Compositions/Windows.h"
#include "Operators.h"
#include "WindowAttributes.h"

namespace ingot::importer::onnx {
namespace {

Window readPoolWindow(NodeContext &c, const Node *x) {
  Window window = readWindow(c, x);
  return c.getBoolAttribute("ceil_mode") ? compose::padForCeilMode(c, x, window) : window;
}

/// For each window, the flat index in `x` of the first element that equals its maximum.
Node *buildMaxIndices(Builder &b, Node *x, Node *maxima, const Window &window, bool columnMajor) {
  int64_t rank = x->rank(), spatialRank = rank - 2;
  Node *padded = b.pad(x, compose::spliceShape(window.padBefore, 0, 0, {0, 0}),
                       compose::spliceShape(window.padAfter, 0, 0, {0, 0}), {});
  // A view with an axis for each axis of the kernel, after those of the result.
  op::View frames = {Shape(rank, 0), getAllAxes(rank),
                     compose::spliceShape(window.strides, 0, 0, {1, 1})};
  Shape shape = maxima->shape(), kernelAxes;
  Expr isMaximum = equal(Expr::operand(0, x->elem()), Expr::operand(1, x->elem()));
  if (isFloat(x->elem()))
    isMaximum = isMaximum | isNaN(Expr::operand(0, x->elem()));
  Expr index(ElemType::I64, 0);
  for (int64_t axis : getAllAxes(spatialRank)) {
    frames.axes.push_back(axis + 2);
    frames.steps.push_back(window.dilations[axis]);
    shape.push_back(window.kernel[axis]);
    kernelAxes.push_back(rank + axis);
    Expr coordinate = Expr::index(axis + 2) * window.strides[axis] +
                      Expr::index(rank + axis) * window.dilations[axis] - window.padBefore[axis];
    isMaximum = isMaximum & (coordinate >= 0) & (coordinate < x->dim(axis + 2));
    index = index * x->dim(axis + 2) + coordinate;
  }
  int64_t plane = compose::multiplyExtents(x, 2, rank);
  Node *candidates =
      b.map({b.view(padded, shape, frames), compose::alignAt(b, maxima, 0, rank + spatialRank)},
            select(isMaximum, index, plane - 1));
  Node *first = b.reshape(b.reduce(candidates, ReductionKind::Min, kernelAxes), maxima->shape());
  return b.map(first, [&](const Expr &inPlane) {
    Expr offset = inPlane.makeLiteral(0), rest = inPlane;
    for (int64_t axis = rank - 1; columnMajor && axis >= 2; --axis) {
      offset = offset * x->dim(axis) + rest % x->dim(axis);
      rest = rest / x->dim(axis);
    }
    return (Expr::index(0) * x->dim(1) + Expr::index(1)) * plane + (columnMajor ? offset : inPlane);
  });
}

void importMaxPool(NodeContext &c) {
  Node *x = c.getOperand(0);
  Window window = readPoolWindow(c, x);
  bool columnMajor = c.getBoolAttribute("storage_order");
  Node *maxima = c.add(op::Pool{ReductionKind::Max, window}, x);
  c.setResult(maxima);
  if (c.isResultUsed(1) && !c.failed())
    c.setResult(1, buildMaxIndices(c, x, maxima, window, columnMajor));
}

void importAveragePool(NodeContext &c) { c.setResult(buildAveragePool(c, c.getOperand(0))); }
void importGlobalAveragePool(NodeContext &c) {
  c.setResult(compose::buildGlobalAveragePool(c, c.getOperand(0)));
}
void importGlobalMaxPool(NodeContext &c) {
  c.setResult(compose::buildGlobalMaxPool(c, c.getOperand(0)));
}

void setLpPoolResult(NodeContext &c, Node *x, const Window &window) {
  auto p = static_cast<double>(c.getIntAttribute("p", 2));
  c.require(p > 0, "p must be positive");
  Node *powers = c.map(x, [&](const Expr &e) { return compose::raiseToPower(abs(e), p); });
  c.setResult(c.map(c.add(op::Pool{ReductionKind::Sum, window}, powers),
                    [&](const Expr &sum) { return compose::raiseToPower(sum, 1 / p); }));
}

void importLpPool(NodeContext &c) {
  Node *x = c.getOperand(0);
  setLpPoolResult(c, x, readPoolWindow(c, x));
}

void importGlobalLpPool(NodeContext &c) {
  Node *x = c.getOperand(0);
  setLpPoolResult(c, x, Window::fromKernel(compose::getSpatialExtents(x)));
}

void importMaxUnpool(NodeContext &c) {
  Node *x = c.getOperand(0), *indices = c.getOperand(1);
  Window window = readExplicitWindow(c, x);
  if (!compose::checkUpsampledSize(c, x, window))
    return;
  Shape shape = x->shape();
  for (auto [axis, extent] : llvm::enumerate(llvm::drop_begin(shape, 2)))
    extent = (extent - 1) * window.strides[axis] + window.kernel[axis] - window.padBefore[axis] -
             window.padAfter[axis];
  // The indices address the output, so an explicit shape changes what they mean.
  if (c.hasOperand(2))
    shape = c.getIntsOperand(2);
  if (!c.require(shape.size() == x->rank() && shape[0] == x->dim(0) && shape[1] == x->dim(1),
                 "output_shape {0} does not fit {1}", toString(shape), x->type()))
    return;
  Node *zeros = c.fill(shape, Scalar(x->elem(), 0));
  auto flatten = [&](Node *node) { return c.reshape(node, {node->size()}); };
  c.setResult(
      c.reshape(c.add(op::Scatter{}, {flatten(zeros), flatten(indices), flatten(x)}), shape));
}

} // namespace

ArrayRef<Operator> getPoolingOperators() {
  static const Operator operators[] = {
      {"AveragePool", 1, importAveragePool, PerSample},
      {"GlobalAveragePool", 1, importGlobalAveragePool, PerSample},
      {"GlobalLpPool", 2, importGlobalLpPool, PerSample},
      {"GlobalMaxPool", 1, importGlobalMaxPool, PerSample},
      {"LpPool", 2, importLpPool, PerSample},
      {"MaxPool", 1, importMaxPool, PerSample},
      {"MaxUnpool", 9, importMaxUnpool, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
