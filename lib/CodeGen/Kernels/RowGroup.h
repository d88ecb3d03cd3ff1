// Kernels that reduce along rows. A single row would spend most of its time in the horizontal
// reduction, so adjacent rows are processed together and share its shuffles.
#pragma once

#include "KernelEmitter.h"

namespace ingot {

struct RowReduction {
  static RowReduction get(ReductionKind reduction, ElemType type);

  std::function<Expr(const Expr &, const Expr &)> combine;
  Scalar identity;
};

struct RowGroup {
  using Term = function_ref<Vec(int64_t row, Int start, Lanes)>;

  /// Where a row of the group begins.
  template <typename CursorType>
  CursorType getRow(const CursorType &cursor, int64_t row = 0) const {
    return cursor.advance(first).advance(std::ssize(first) - 1, row);
  }
  /// Reduces `term` along each row. Lane `row` of the result is that row's total.
  Vec reduceRows(const RowReduction &reducer, Term term) const;
  /// The same in three parts, for a row that has several contiguous pieces.
  SmallVector<Variable> createAccumulators(const RowReduction &reducer) const;
  void accumulate(ArrayRef<Variable> accumulators, const RowReduction &reducer, Term term) const;
  Vec reduceAccumulators(ArrayRef<Variable> accumulators, const RowReduction &reducer) const;
  /// For each row, its lane of `totals` in every lane.
  SmallVector<Vec> broadcastLanes(Vec totals) const;
  /// Runs the epilogue on `value` along each row.
  void emitEpilogue(Term value) const;

  KernelEmitter &e;
  ArrayRef<Int> first;
  int64_t count, length, lanes;
};

/// Visits the rows of `extents`, each of `length` elements that are accumulated as `type`.
void forEachRowGroup(KernelEmitter &e, ShapeRef extents, int64_t length, ElemType type,
                     function_ref<void(const RowGroup &)> body);

} // namespace ingot
