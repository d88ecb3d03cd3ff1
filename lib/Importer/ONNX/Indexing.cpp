// Gathers and scatters.
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

/// The axes of a result that has `leading` axes of its own, and then `x`'s from `first` on.
Shape getTrailingAxisSources(int64_t leading, const Node *x, int64_t first) {
  return compose::spliceShape(getAllAxes(x->rank()), 0, first, Shape(leading, -1));
}

/// The indices resolved against runtime extents, which broadcast to them. Invalid elements become
/// zero. An index that is out of range becomes out of range for the upper bound too.
Node *resolveIndices(Builder &b, const Value &indices, Node *extents) {
  Node *resolved = b.map(indices.node, extents, [](const Expr &value, const Expr &extent) {
    Expr index = compose::wrapNegativeIndex(cast(value, ElemType::I64), extent);
    return select((index >= 0) & (index < extent), index, maxTensorElements);
  });
  return maskInvalidElements(b, indices.withNode(resolved), {});
}

Node *resolveIndicesOnAxis(Builder &b, const Value &data, int64_t axis, const Value &indices) {
  return data.getRuntimeExtent(axis) ? resolveIndices(b, indices, data.getRuntimeExtent(axis))
                                     : maskInvalidElements(b, indices, {});
}

Node *gatherConstantIndices(NodeContext &c, Node *data, const Tensor &indexTensor, int64_t axis) {
  Shape indices = indexTensor.toInts();
  int64_t extent = data->dim(axis);
  for (int64_t &index : indices)
    if (index < 0 && index >= -extent)
      index += extent;
  Node *gathered = compose::take(c, data, axis, indices);
  if (!c.failed() && data->rank() == 1 && indices.size() == 1 && c.isDataDependent(data))
    return c.reshape(c.extractElement(data, indices[0]), indexTensor.shape());
  return compose::reshapeAxes(c, gathered, axis, 1, indexTensor.shape());
}

void importGather(NodeContext &c) {
  Value data = c.getBoundedOperand(0), indices = c.getBoundedOperand(1);
  int64_t axis = c.getAxisAttribute(data.node->rank(), 0);
  if (!c.require(isInteger(indices.node->elem()), "indices cannot be {0}", indices.node->elem()))
    return;
  std::optional<Tensor> constantIndices = indices.hasRuntimeExtents() || data.getRuntimeExtent(axis)
                                              ? std::nullopt
                                              : c.tryEvaluateConstant(indices.node);
  Node *gathered =
      constantIndices
          ? gatherConstantIndices(c, data.node, *constantIndices, axis)
          : compose::gather(c, data.node, resolveIndicesOnAxis(c, data, axis, indices), axis);
  Value result = data.withNode(gathered, compose::spliceShape(getAllAxes(data.node->rank()), axis,
                                                              1, Shape(indices.node->rank(), -1)));
  mergeRuntimeExtents(c, result, indices, axis);
  c.setResult(result);
}

void importGatherElements(NodeContext &c) {
  Value data = c.getBoundedOperand(0), indices = c.getBoundedOperand(1);
  int64_t axis = c.getAxisAttribute(data.node->rank(), 0);
  c.setResult(indices.withNode(
      compose::gatherElements(c, data.node, resolveIndicesOnAxis(c, data, axis, indices), axis)));
}

void importGatherND(NodeContext &c) {
  Value data = c.getBoundedOperand(0), indices = c.getBoundedOperand(1);
  int64_t batchRank = c.getIntAttribute("batch_dims", 0);
  c.require(!indices.getRuntimeExtent(indices.node->rank() - 1),
            "the last axis of the indices cannot depend on the data");
  Node *coordinates =
      data.hasRuntimeExtents()
          ? resolveIndices(c, indices,
                           c.slice(buildRuntimeShape(c, data), 0, batchRank, indices.node->dim(-1)))
          : maskInvalidElements(c, indices, {});
  Node *slices = compose::gatherSlices(c, data.node, coordinates, batchRank);
  if (c.failed())
    return;
  Value result = data.withNode(slices, getTrailingAxisSources(indices.node->rank() - 1, data.node,
                                                              batchRank + indices.node->dim(-1)));
  mergeRuntimeExtents(c, result, indices, 0);
  c.setResult(result);
}

compose::ScatterMode readScatterMode(NodeContext &c) {
  using enum ReductionKind;
  return c.getEnumAttribute<compose::ScatterMode>("reduction", {{"none", {}},
                                                                {"add", {Sum}},
                                                                {"mul", {Product}},
                                                                {"max", {Max}},
                                                                {"min", {Min}},
                                                                {"mean", {Sum, true}}});
}

/// `updates` at the upper bounds of `expected`. The run fails unless their extents are equal.
Node *fitUpdates(NodeContext &c, const Value &updates, const Value &expected) {
  const Value fitted = fitToBounds(c, updates, expected);
  Node *result = fitted.node;
  for (auto [extent, other] : llvm::zip(fitted.runtimeExtents, expected.runtimeExtents))
    if (extent != other)
      result = addRuntimeCheck(c, result, c.apply(ScalarOp::Equal, {extent, other}));
  return result;
}

/// Scatters into `data` with one spare entry at the end of `axis`, and then drops that entry.
/// Invalid indices point there.
Value scatterWithSpareEntry(NodeContext &c, const Value &data, int64_t axis,
                            function_ref<Node *(Node *padded)> scatter) {
  if (c.failed())
    return data;
  const Shape zeros(data.node->rank(), 0);
  Node *padded = c.pad(data.node, zeros, compose::spliceShape(zeros, axis, 1, {1}), {});
  return data.withNode(c.slice(scatter(padded), axis, 0, data.node->dim(axis)));
}

bool hasRuntimeExtents(ArrayRef<Value> values) {
  return llvm::any_of(values, [](const Value &value) { return value.hasRuntimeExtents(); });
}

void importScatterElements(NodeContext &c) {
  const Value data = c.getBoundedOperand(0), indices = c.getBoundedOperand(1),
              updates = c.getBoundedOperand(2);
  const int64_t axis = c.getAxisAttribute(data.node->rank(), 0);
  const compose::ScatterMode mode = readScatterMode(c);
  if (!hasRuntimeExtents({data, indices, updates}))
    return c.setResult(
        compose::scatterElements(c, data.node, indices.node, updates.node, axis, mode));
  c.require(isInteger(indices.node->elem()), "indices cannot be {0}", indices.node->elem());
  c.setResult(scatterWithSpareEntry(c, data, axis, [&](Node *padded) {
    Node *resolved = resolveIndices(c, indices, buildExtent(c, data, axis));
    resolved = maskInvalidElements(c, indices.withNode(resolved),
                                   Scalar(ElemType::I64, data.node->dim(axis)));
    return compose::scatterElements(c, padded, resolved, fitUpdates(c, updates, indices), axis,
                                    mode);
  }));
}

void importScatterND(NodeContext &c) {
  const Value data = c.getBoundedOperand(0), indices = c.getBoundedOperand(1),
              updates = c.getBoundedOperand(2);
  const compose::ScatterMode mode = readScatterMode(c);
  if (!hasRuntimeExtents({data, indices, updates}))
    return c.setResult(compose::scatterSlices(c, data.node, indices.node, updates.node, mode));
  const int64_t lastAxis = indices.node->rank() - 1, depth = indices.node->dim(-1);
  c.require(isInteger(indices.node->elem()) && lastAxis >= 0 && depth >= 1 &&
                depth <= data.node->rank() && !indices.getRuntimeExtent(lastAxis),
            "indices {0} do not fit data {1}", indices.node->type(), data.node->type());
  c.setResult(scatterWithSpareEntry(c, data, 0, [&](Node *padded) {
    Node *resolved = resolveIndices(c, indices, c.slice(buildRuntimeShape(c, data), 0, 0, depth));
    // Invalid rows are zeros now. Their first coordinate moves to the spare entry.
    Node *isValid = maskInvalidElements(
        c, indices.withNode(c.fill(resolved->shape(), Scalar(ElemType::Bool, true))), {});
    resolved = c.map(resolved, isValid, [&](const Expr &index, const Expr &valid) {
      return select(valid | (Expr::index(lastAxis) > 0), index, data.node->dim(0));
    });
    const Shape shape = compose::spliceShape(data.node->shape(), 0, depth,
                                             ShapeRef(indices.node->shape()).drop_back());
    Value expected =
        data.withNode(c.fill(shape, Scalar()), getTrailingAxisSources(lastAxis, data.node, depth));
    mergeRuntimeExtents(c, expected, indices, 0);
    return compose::scatterSlices(c, padded, resolved, fitUpdates(c, updates, expected), mode);
  }));
}

/// Each row of the cache reads the update if that covers it, so nothing is scattered.
void importTensorScatter(NodeContext &c) {
  Node *cache = c.getOperand(0), *update = c.getOperand(1);
  int64_t axis = c.getAxisAttribute(cache->rank(), -2);
  int64_t capacity = cache->dim(axis), length = update->dim(axis), batch = cache->dim(0);
  bool circular = c.getEnumAttribute<bool>("mode", {{"linear", false}, {"circular", true}});
  Node *starts = c.hasOperand(2) ? c.reshape(c.getOperand(2), {batch, 1, 1})
                                 : c.fill({batch, 1, 1}, Scalar(ElemType::I64, 0));
  if (!c.require(axis > 0 && length <= capacity &&
                     update->shape() == compose::spliceShape(cache->shape(), axis, 1, {length}),
                 "update {0} does not fit axis {1} of cache {2}", update->type(), axis,
                 cache->type()))
    return;
  if (length == 0)
    return c.setResult(cache);

  int64_t headCount = compose::multiplyExtents(cache, 1, axis);
  Expr start = Expr::operand(0, ElemType::I64), step = Expr::index(2) - start;
  if (circular)
    step = compose::wrapNegativeIndex(step % capacity, capacity);
  Expr row = (Expr::index(0) * headCount + Expr::index(1)) * length + clamp(step, 0, length - 1);
  if (!circular)
    row = select((start >= 0) & (start <= capacity - length), row, -1);
  Shape rowShape = {batch, headCount, capacity};
  Node *rows = c.gather(compose::flatten(c, update, axis + 1), c.map(starts, row, rowShape), 0);
  Node *covered = c.reshape(c.map(starts, (step >= 0) & (step < length), rowShape),
                            ShapeRef(cache->shape()).take_front(axis + 1));
  c.setResult(c.apply(ScalarOp::Select, {compose::alignAt(c, covered, 0, cache->rank()),
                                         c.reshape(rows, cache->shape()), cache}));
}

void importReverseSequence(NodeContext &c) {
  Node *x = c.getOperand(0);
  int64_t time = c.getAxisAttribute(x->rank(), 0, "time_axis");
  int64_t batch = c.getAxisAttribute(x->rank(), 1, "batch_axis");
  if (!c.require(time + batch == 1, "time_axis and batch_axis must be 0 and 1, in either order"))
    return;
  Expr length = Expr::operand(0, ElemType::I64), timeIndex = Expr::index(time);
  Expr source = select(timeIndex < length, length - 1 - timeIndex, timeIndex);
  Expr row = time == 0 ? source * x->dim(1) + Expr::index(1) : Expr::index(0) * x->dim(1) + source;
  Node *lengths = compose::alignAt(c, c.reshape(c.getOperand(1), {x->dim(batch)}), batch, 2);
  Node *rows = c.map(lengths, select((length >= 0) & (length <= x->dim(time)), row, -1),
                     {x->dim(0), x->dim(1)});
  c.setResult(c.reshape(c.gather(compose::flatten(c, x, 2), rows, 0), x->shape()));
}

} // namespace

ArrayRef<Operator> getIndexingOperators() {
  static const Operator operators[] = {
      {"Gather", 1, importGather, PreservesHalves},
      {"GatherElements", 11, importGatherElements, PreservesHalves},
      {"GatherND", 11, importGatherND, PreservesHalves},
      {"ReverseSequence", 10, importReverseSequence, PreservesHalves},
      {"Scatter", 9, importScatterElements, PreservesHalves},
      {"ScatterElements", 11, importScatterElements},
      {"ScatterND", 11, importScatterND},
      {"TensorScatter", 24, importTensorScatter, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
