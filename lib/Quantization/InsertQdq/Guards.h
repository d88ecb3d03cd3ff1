// Structural rules for inputs that calibration samples cannot show.
#pragma once

#include "Layers.h"

namespace ingot::qdq {

struct Guards {
  /// Values that reach a logarithm, root or divisor through at most an offset, a clamp and data
  /// movement. Their offset may be an epsilon far below one LSB, so they stay in float.
  NodeSet singularArguments;
  /// Tensors that are zero when the graph's float inputs are, as with silence or padding.
  NodeSet zeroPreservingNodes;
};

Guards findGuards(Graph &graph);

/// Tensors whose channels are those of a graph input, unmixed by any dense layer.
NodeSet findInputFeatures(const Graph &graph);

/// For each node whose magnitude depends on one of `inputs`, that input. The dependence ends at a
/// Softmax or Normalize.
llvm::DenseMap<const Node *, const Node *> findDependentNodes(const Graph &graph,
                                                              ArrayRef<const Node *> inputs);

} // namespace ingot::qdq
