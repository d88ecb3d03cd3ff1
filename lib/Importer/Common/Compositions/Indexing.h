// Reading and writing by indices that may arrive at run time. A negative index counts from the end,
// and one that is still outside its axis fails the run.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// `index` made non-negative, if it is inside an axis of `extent`.
inline Expr wrapNegativeIndex(const Expr &index, const ExprOrNumber &extent) {
  return select(index < 0, index + extent, index);
}

/// Replaces `axis` by the axes of the indices.
Node *gather(Builder &b, Node *data, Node *indices, int64_t axis);
/// For each element of `indices`, that of `data` with the same coordinates on every axis but
/// `axis`.
Node *gatherElements(Builder &b, Node *data, Node *indices, int64_t axis);
/// Each row of `indices` holds coordinates on the axes of `data` that follow its `batchRank`.
Node *gatherSlices(Builder &b, Node *data, Node *indices, int64_t batchRank = 0);

/// How a scatter combines the updates of an element with its original value. By default, the last
/// update replaces it.
struct ScatterMode {
  std::optional<ReductionKind> reduction;
  /// Divides a Sum by its number of terms. Integers round down.
  bool isMean = false;
};

/// The inverses of gatherElements() and gatherSlices().
Node *scatterElements(Builder &b, Node *data, Node *indices, Node *updates, int64_t axis,
                      ScatterMode mode = {});
Node *scatterSlices(Builder &b, Node *data, Node *indices, Node *updates, ScatterMode mode = {});

/// The I64 index of the first, or last, Min or Max along `axis`, which stays with extent 1.
Node *buildArgMinMax(Builder &b, Node *x, ReductionKind reduction, int64_t axis, bool last = false);

/// The same for the top `count`, in sorted order. Ties keep their order.
Node *buildTopKIndices(Builder &b, Node *x, ReductionKind reduction, int64_t axis, int64_t count);

struct Selection {
  /// As long as the mask: the I64 indices at which it is true, ascending, and then zeros.
  Node *indices;
  /// An I64 scalar.
  Node *count;
};
Selection buildNonZero(Builder &b, Node *maskVector);

} // namespace ingot::importer::compose
