// Follows the samples of a batch through a graph.
#pragma once

#include "ingot/Graph/Graph.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

/// Index i along `axis` belongs to sample `i / blockSize % batchSize`.
struct BatchAxis {
  int64_t axis = 0;
  int64_t blockSize = 1;
};

/// For each tensor of the graph and its bodies that keeps the samples apart. The graph's inputs
/// hold `batchSize` samples along axis 0.
llvm::DenseMap<const Node *, BatchAxis> findBatchAxes(const Graph &graph, int64_t batchSize);

} // namespace ingot
