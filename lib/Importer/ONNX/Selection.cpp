// Operators that select elements by their values.
#include "Common/Compositions/Indexing.h"
#include "Common/LoopBuilder.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

void importTopK(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t axis = c.getAxisAttribute(x.node->rank(), -1), extent = x.node->dim(axis);
  ReductionKind reduction =
      c.getBoolAttribute("largest", true) ? ReductionKind::Max : ReductionKind::Min;
  c.ignoreAttribute("sorted");
  Node *runtimeK = c.getOpset() >= 10 && c.isDataDependent(c.getOperand(1))
                       ? c.reshape(c.getOperand(1), {})
                       : nullptr;
  int64_t k = runtimeK            ? std::min(c.computeUpperBound(runtimeK).value_or(extent), extent)
              : c.getOpset() < 10 ? c.getIntAttribute("k")
                                  : c.getScalarOperand(1).asInt();
  if (!c.require(k >= 0 && k <= extent, "k is {0}, but axis {1} of {2} has {3} elements", k, axis,
                 x.node->type(), extent))
    return;

  // Invalid entries sort last: they are at the end, and ties keep their order.
  Node *keys = maskInvalidElements(c, x, getIdentity(reduction, x.node->elem()));
  Node *order = compose::buildTopKIndices(c, keys, reduction, axis, k);
  Value indices = x.withNode(order);
  indices.setRuntimeExtent(axis, nullptr);
  if (runtimeK || x.getRuntimeExtent(axis)) {
    Node *count = runtimeK ? runtimeK : c.scalar(ElemType::I64, k);
    Node *fits = c.map(count, buildExtent(c, x, axis), [](const Expr &n, const Expr &maxCount) {
      return (n >= 0) & (n <= maxCount);
    });
    if (runtimeK)
      indices.setRuntimeExtent(axis, addRuntimeCheck(c, count, fits));
    else
      indices.node = addRuntimeCheck(c, order, fits);
  }
  c.setResult(indices.withNode(compose::gatherElements(c, x.node, indices.node, axis)));
  c.setResult(1, indices);
}

compose::Selection selectTrue(Builder &b, const Value &values) {
  Node *mask = maskInvalidElements(b, values.withNode(b.cast(values.node, ElemType::Bool)), {});
  return compose::buildNonZero(b, b.reshape(mask, {mask->size()}));
}

void importNonZero(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  auto [indices, count] = selectTrue(c, x);
  // Narrow divisions by literals are the ones that vectorize.
  ElemType type = x.node->size() <= UINT32_MAX ? ElemType::U32 : ElemType::U64;
  SmallVector<Node *> rows;
  for (auto [stride, extent] :
       llvm::zip_equal(computeDenseStrides(x.node->shape()), x.node->shape()))
    rows.push_back(c.map(indices, [&](const Expr &index) {
      return x.node->rank() == 1 ? index : cast(cast(index, type) / stride % extent, ElemType::I64);
    }));
  Node *coordinates =
      rows.empty() ? c.fill({0, 1}, Scalar(ElemType::I64, 0)) : compose::stack(c, rows, 0);
  c.setResult(Value(coordinates, 1, count));
}

void importCompress(NodeContext &c) {
  Value x = c.getBoundedOperand(0), condition = c.getBoundedOperand(1);
  if (!c.hasAttribute("axis"))
    x = c.reshape(c.getOperand(0), {x.node->size()});
  int64_t axis = c.getAxisAttribute(x.node->rank(), 0);
  c.requireRank(condition.node, 1, "the condition");
  condition.node =
      c.slice(condition.node, 0, 0, std::min(condition.node->size(), x.node->dim(axis)));
  auto [indices, count] = selectTrue(c, condition);
  Value result = x.withNode(c.gather(x.node, indices, axis));
  result.setRuntimeExtent(axis, count);
  c.setResult(result);
}

/// The indices that sort the rows of a matrix, by one stable sort for each column, from the last.
Node *sortRows(NodeContext &c, Node *rows) {
  int64_t columns = rows->dim(1);
  if (columns == 1)
    return c.add(op::ArgSort{0, false}, compose::squeeze(c, rows, 1));
  Node *unsorted = c.iota({rows->dim(0)}, 0);
  auto sortByColumn = [&](Body &body, Node *trip, ArrayRef<Node *> order) {
    Node *column = body.map(trip, [&](const Expr &i) { return columns - 1 - i; });
    Node *keys = body.gather(body.gather(body.capture(rows), column, 1), order[0], 0);
    return IterationResults{{body.gather(order[0], body.add(op::ArgSort{0, false}, keys), 0)}};
  };
  return buildLoop(c, c, makeFixedBounds(c, columns), unsorted, sortByColumn).carried[0];
}

/// For each of the sorted rows, whether it is the first of a run of equal rows.
Node *findRunStarts(Builder &b, Node *sorted) {
  int64_t size = sorted->dim(0);
  Node *previous = b.slice(b.pad(sorted, {1, 0}, {0, 0}, {}), 0, 0, size);
  Node *differs = b.map(sorted, previous, [](const Expr &row, const Expr &before) {
    return (!equal(row, before)) | equal(Expr::index(0), 0);
  });
  return b.reshape(b.reduce(differs, ReductionKind::Max, {1}), {size});
}

Node *invertIndices(Builder &b, Node *permutation) {
  Node *indices = b.iota(permutation->shape(), 0);
  return b.add(op::Scatter{}, {indices, permutation, indices});
}

void importUnique(NodeContext &c) {
  Node *x = c.getOperand(0);
  if (!c.hasAttribute("axis"))
    x = c.reshape(x, {x->size()});
  int64_t axis = c.getAxisAttribute(x->rank(), 0), size = x->dim(axis);
  Node *rows = compose::flatten(c, compose::moveAxis(c, x, axis, 0), 1);
  if (c.failed())
    return;
  Node *order = sortRows(c, rows), *isStart = findRunStarts(c, c.gather(rows, order, 0));
  auto [starts, count] = compose::buildNonZero(c, isStart);
  Node *firstIndices = c.gather(order, starts, 0);
  Node *nextStarts = c.slice(c.pad(starts, {0}, {1}, {}), 0, 1, size);
  Node *counts =
      c.map(starts, nextStarts, count, [&](const Expr &start, const Expr &next, const Expr &n) {
        return select(Expr::index(0) + 1 < n, next, size) - start;
      });
  Node *runs = c.map(c.add(op::Scan{ReductionKind::Sum, 0}, c.cast(isStart, ElemType::I64)),
                     [](const Expr &seen) { return seen - 1; });
  Node *inverse = c.gather(runs, invertIndices(c, order), 0);
  if (!c.getBoolAttribute("sorted", true)) {
    Node *firstOccurrenceOrder =
        c.add(op::ArgSort{0, false},
              maskInvalidElements(c, Value(firstIndices, 0, count), Scalar(ElemType::I64, size)));
    firstIndices = c.gather(firstIndices, firstOccurrenceOrder, 0);
    counts = c.gather(counts, firstOccurrenceOrder, 0);
    inverse = c.gather(invertIndices(c, firstOccurrenceOrder), inverse, 0);
  }
  c.setResult(0, Value(c.gather(x, firstIndices, axis), axis, count));
  c.setResult(1, Value(firstIndices, 0, count));
  c.setResult(2, inverse);
  c.setResult(3, Value(counts, 0, count));
}

} // namespace

ArrayRef<Operator> getSelectionOperators() {
  constexpr const char *bounded = "The output's extent is bounded by the input's";
  static const Operator operators[] = {
      {"Compress", 9, importCompress, PreservesHalves, bounded},
      {"NonZero", 9, importNonZero, WidensHalves, bounded},
      {"TopK", 1, importTopK, WidensHalves, "Always sorted"},
      {"Unique", 11, importUnique, WidensHalves, bounded},
  };
  return operators;
}

} // namespace ingot::importer::onnx
