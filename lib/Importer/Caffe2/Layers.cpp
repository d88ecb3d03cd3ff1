// Matrix products, normalizations over trailing axes, and reductions.
#include "Operators.h"

#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Matrices.h"
#include "Common/Compositions/Statistics.h"

namespace ingot::importer::caffe2 {
namespace {

/// An operand as a matrix whose rows are the axes before the one that the argument `name` gives.
Node *getMatrixOperand(NodeContext &c, size_t index, StringRef name) {
  return compose::flatten(c, c.getOperand(index), c.getIntAttribute(name, 1));
}

Node *transposeIfSet(NodeContext &c, Node *x, StringRef flag) {
  return c.getBoolAttribute(flag) && x->rank() > 1 ? compose::transposeMatrices(c, x) : x;
}

/// `weights` are [inputs, outputs].
Node *buildDense(NodeContext &c, Node *weights, Node *bias, int64_t axis) {
  Node *x = c.getOperand(0);
  Node *product = c.matMul(compose::flatten(c, x, axis), weights,
                           bias ? c.reshape(bias, {bias->size()}) : nullptr);
  return c.reshape(product, compose::spliceShape(x->shape(), c.resolveAxis(axis, x->rank()),
                                                 x->rank(), {weights->dim(1)}));
}

void importFullyConnected(NodeContext &c) {
  c.setResult(buildFullyConnected(c, c.getOptionalOperand(2), c.getIntAttribute("axis", 1),
                                  c.getIntAttribute("axis_w", 1)));
}

void importFullyConnectedTransposed(NodeContext &c) {
  c.setResult(buildDense(c, getMatrixOperand(c, 1, "axis_w"), c.getOptionalOperand(2),
                         c.getIntAttribute("axis", 1)));
}

Node *buildSoftmax(NodeContext &c) {
  return compose::buildFlattenedSoftmax(c, c.getOperand(0), c.getIntAttribute("axis", 1));
}

Node *buildMatMul(NodeContext &c) {
  return c.matMul(transposeIfSet(c, getMatrixOperand(c, 0, "axis_a"), "trans_a"),
                  transposeIfSet(c, getMatrixOperand(c, 1, "axis_b"), "trans_b"));
}

Node *buildBatchMatMul(NodeContext &c) {
  Node *y = compose::buildMatMul(c, transposeIfSet(c, c.getOperand(0), "trans_a"),
                                 transposeIfSet(c, c.getOperand(1), "trans_b"));
  return y->rank() == 0 ? c.reshape(y, {1}) : y;
}

Node *buildDotProduct(NodeContext &c) {
  Node *products =
      compose::flatten(c, c.apply(ScalarOp::Mul, {c.getOperand(0), c.getOperand(1)}), 1);
  return compose::squeeze(c, c.reduce(products, ReductionKind::Sum, {1}), 1);
}

/// `x` times operand 1 plus operand 2, which span the axes from `axis` on.
Node *scaleAndShiftFrom(NodeContext &c, Node *x, int64_t axis) {
  Shape inner = compose::spliceShape(x->shape(), 0, axis, {});
  return compose::scaleAndShift(c, x, c.reshape(c.getOperand(1), inner),
                                c.reshape(c.getOperand(2), inner));
}

Node *buildElementwiseLinear(NodeContext &c) {
  return scaleAndShiftFrom(c, c.getOperand(0), c.getAxisAttribute(c.getOperand(0)->rank(), 1));
}

Node *buildLayerNorm(NodeContext &c) {
  const int64_t axis = c.getAxisAttribute(c.getOperand(0)->rank(), 1);
  Node *y = c.add(op::Normalize{axis, c.getFloatAttribute("epsilon", 1e-5)}, c.getOperand(0));
  return c.getBoolAttribute("elementwise_affine") ? scaleAndShiftFrom(c, y, axis) : y;
}

Node *buildRmsNorm(NodeContext &c) {
  const int64_t axis = c.getAxisAttribute(c.getOperand(0)->rank(), 1);
  return scaleAndShiftFrom(
      c, c.add(op::Normalize{axis, c.getFloatAttribute("eps", 0), false}, c.getOperand(0)), axis);
}

/// Combines along `axes`, or without a reduction, averages.
Node *reduceAlong(NodeContext &c, std::optional<ReductionKind> reduction, ShapeRef axes,
                  bool keepDims) {
  Node *x = c.getOperand(0);
  Node *y =
      reduction ? c.cast(c.reduce(x, *reduction, axes), x->elem()) : compose::buildMean(c, x, axes);
  if (keepDims || c.failed())
    return y;
  Shape keptShape;
  for (auto [axis, extent] : llvm::enumerate(y->shape()))
    if (!llvm::is_contained(axes, axis) && !llvm::is_contained(axes, axis - x->rank()))
      keptShape.push_back(extent);
  return c.reshape(y, keptShape);
}

template <ReductionKind... Kind> void importReduce(NodeContext &c) {
  Shape axes = c.getIntsAttribute("axes", Shape());
  c.setResult(reduceAlong(c, {Kind...}, axes.empty() ? getAllAxes(c.getOperand(0)->rank()) : axes,
                          c.getBoolAttribute("keepdims", true)));
}

template <bool Back, ReductionKind... Kind> void importReduceEnd(NodeContext &c) {
  const Shape axes = getAllAxes(c.getOperand(0)->rank());
  const int64_t count = c.getIntAttribute("num_reduce_dim", 1);

  if (c.require(count >= 0 && count <= std::ssize(axes), "num_reduce_dim {0} does not fit {1}",
                count, c.getOperand(0)->type()))
    c.setResult(reduceAlong(
        c, {Kind...}, Back ? ShapeRef(axes).take_back(count) : ShapeRef(axes).take_front(count),
        false));
}

template <ReductionKind Kind> Node *buildArgMinMax(NodeContext &c) {
  Node *x = c.getOperand(0);
  const int64_t axis = c.getAxisAttribute(x->rank(), -1);
  Node *first = compose::buildArgMinMax(c, x, Kind, axis);
  return c.getBoolAttribute("keepdims", true) ? first : compose::squeeze(c, first, axis);
}

/// Adds up consecutive rows, as many at a time as each entry of `lengths` says.
Node *sumSegments(NodeContext &c, Node *rows, Node *lengths) {
  if (!c.requireRank(lengths, 1, "the lengths"))
    return rows;
  const int64_t segments = lengths->size(), count = rows->dim(0);
  // A row's segment is the number of segments that end at or before it.
  Node *ends = c.add(op::Scan{ReductionKind::Sum, 0}, c.cast(lengths, ElemType::I64));
  Node *endsAt =
      c.add(op::Scatter{ReductionKind::Sum}, {c.fill({count + 1}, Scalar(ElemType::I64, 0)), ends,
                                              c.fill({segments}, Scalar(ElemType::I64, 1))});
  Node *segmentIndices = c.add(op::Scan{ReductionKind::Sum, 0}, c.slice(endsAt, 0, 0, count));
  Node *zeros =
      c.fill(compose::spliceShape(rows->shape(), 0, 1, {segments}), Scalar(rows->elem(), 0));
  return c.add(op::Scatter{ReductionKind::Sum}, {zeros, segmentIndices, rows});
}

Node *buildLengthsSum(NodeContext &c) { return sumSegments(c, c.getOperand(0), c.getOperand(1)); }

Node *buildSparseLengthsSum(NodeContext &c) {
  return sumSegments(c, c.gather(c.getOperand(0), c.getOperand(1), 0), c.getOperand(2));
}

Node *buildSparseLengthsWeightedSum(NodeContext &c) {
  Node *rows = c.gather(c.getOperand(0), c.getOperand(2), 0);
  Node *weights = compose::alignAt(c, c.getOperand(1), 0, rows->rank());
  return sumSegments(c, c.apply(ScalarOp::Mul, {rows, weights}), c.getOperand(3));
}

} // namespace

Node *buildFullyConnected(NodeContext &c, Node *bias, int64_t axis, int64_t weightAxis) {
  Node *weights = compose::flatten(c, c.getOperand(1), weightAxis);
  return buildDense(c, compose::transposeMatrices(c, weights), bias, axis);
}

ArrayRef<Definition> getLayerOperators() {
  using enum ReductionKind;
  static const Definition operators[] = {
      {"ArgMax", importWith<buildArgMinMax<Max>>},
      {"ArgMin", importWith<buildArgMinMax<Min>>},
      {"BatchMatMul", importWith<buildBatchMatMul>},
      {"DotProduct", importWith<buildDotProduct>},
      {"ElementwiseLinear", importWith<buildElementwiseLinear>},
      {"FC", importFullyConnected},
      {"FCTransposed", importFullyConnectedTransposed},
      {"LayerNorm", importWith<buildLayerNorm>},
      {"LengthsSum", importWith<buildLengthsSum>},
      {"MatMul", importWith<buildMatMul>},
      {"RMSNorm", importWith<buildRmsNorm>},
      {"ReduceBackMax", importReduceEnd<true, Max>},
      {"ReduceBackMean", importReduceEnd<true>},
      {"ReduceBackSum", importReduceEnd<true, Sum>},
      {"ReduceFrontMax", importReduceEnd<false, Max>},
      {"ReduceFrontMean", importReduceEnd<false>},
      {"ReduceFrontSum", importReduceEnd<false, Sum>},
      {"ReduceMax", importReduce<Max>},
      {"ReduceMean", importReduce<>},
      {"ReduceMin", importReduce<Min>},
      {"ReduceSum", importReduce<Sum>},
      {"Softmax", importWith<buildSoftmax>},
      {"SparseLengthsSum", importWith<buildSparseLengthsSum>},
      {"SparseLengthsWeightedSum", importWith<buildSparseLengthsWeightedSum>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
