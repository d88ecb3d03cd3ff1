// Builds a Loop from a function that composes one of its iterations.
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer {

/// The outputs of a loop body.
struct IterationResults {
  SmallVector<Node *> carried, stacked;
  /// Whether to run another iteration. Null means true.
  Node *condition = nullptr;
};

struct LoopResults {
  Node *trips;
  SmallVector<Node *> carried, stacked;
};

struct LoopBounds {
  /// An I64 scalar.
  Node *tripCount;
  /// The row count of each stacked result.
  int64_t maxTrips = 0;
  /// Whether to run the first iteration. Null means true.
  Node *condition = nullptr;
};

using IterationBuilder =
    function_ref<IterationResults(Body &body, Node *trip, ArrayRef<Node *> carried)>;

/// Adds a loop to `outer`, which is `c` or a body inside it. `bounds` is read after
/// `buildIteration` has run. After an error, the results are poison values, of the same count.
LoopResults buildLoop(NodeContext &c, Builder &outer, const LoopBounds &bounds,
                      ArrayRef<Node *> initial, IterationBuilder buildIteration);

/// The nodes of values that a loop carries or stacks. Records an error unless each is a tensor of a
/// static shape.
SmallVector<Node *> getStaticTensors(NodeContext &c, ArrayRef<Value> values);

inline LoopBounds makeFixedBounds(Builder &b, int64_t trips) {
  return {b.scalar(ElemType::I64, trips), trips};
}

} // namespace ingot::importer
