// Det, by Gaussian elimination with partial pivoting, on all the matrices of a batch at once.
#include "Common/Compositions/Indexing.h"
#include "Common/LoopBuilder.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;

/// Picks a column of the [batch, n, n] matrices to clear row `k` of the others with. No columns are
/// swapped: [batch, 1, n] ones mark those not yet picked, and the entries of the others are
/// undefined. The [batch, 1, 1] products gain the pivots, and the signs of the swaps.
IterationResults eliminateRow(Body &b, Node *k, ArrayRef<Node *> state) {
  Node *matrices = state[0], *isUnused = state[1], *row = b.gather(matrices, b.reshape(k, {1}), 1);
  const int64_t batch = matrices->dim(0), size = matrices->dim(1);
  const Expr column = Expr::index(2, ElemType::I32);
  Node *magnitudes = b.map(row, isUnused, [](const Expr &entry, const Expr &unused) {
    return select(unused > 0, abs(entry), -1);
  });
  Node *pivotColumn = b.cast(buildArgMinMax(b, magnitudes, ReductionKind::Max, 2), ElemType::I32);
  auto gatherPivotColumn = [&](Node *x) {
    const int64_t rows = x->dim(1);
    auto index = [&](const Expr &p) {
      return (Expr::index(0) * rows + Expr::index(1)) * size + cast(p, ElemType::I64);
    };
    return b.gather(b.reshape(x, {x->size()}),
                    b.map(std::array{pivotColumn}, index, {batch, rows, 1}), 0);
  };
  Node *pivot = gatherPivotColumn(row);
  Node *factors = b.map(row, pivot, [](const Expr &entry, const Expr &divisor) {
    return select(equal(divisor, 0), 0, -entry / divisor);
  });
  Node *skippedColumns = b.map(isUnused, pivotColumn, [&](const Expr &unused, const Expr &p) {
    return select(column < p, unused, 0);
  });
  Node *product = b.map(state[2], pivot, b.reduce(skippedColumns, ReductionKind::Sum, {2}),
                        [](const Expr &old, const Expr &factor, const Expr &swaps) {
                          return old * select(equal(swaps & 1, 0), factor, -factor);
                        });
  Node *remainsUnused = b.map(isUnused, pivotColumn, [&](const Expr &unused, const Expr &p) {
    return select(equal(column, p), 0, unused);
  });
  return {{b.apply(ScalarOp::MulAdd, {factors, gatherPivotColumn(matrices), matrices}),
           remainsUnused, product}};
}

} // namespace

void importDeterminant(NodeContext &c) {
  Node *x = c.getOperand(0);
  const int64_t batchAxes = x->rank() - 2, size = x->dim(-1);
  if (!c.require(batchAxes >= 0 && x->dim(-2) == size, "{0} is not square", x->type()))
    return;
  const int64_t batch = multiplyExtents(x, 0, batchAxes);
  LoopResults loop = buildLoop(c, c, makeFixedBounds(c, size),
                               {c.reshape(x, {batch, size, size}),
                                c.fill({batch, 1, size}, Scalar(ElemType::I32, 1)),
                                c.fill({batch, 1, 1}, Scalar(x->elem(), 1))},
                               eliminateRow);
  c.setResult(c.reshape(loop.carried[2], ShapeRef(x->shape()).drop_back(2)));
}

} // namespace ingot::importer::onnx
