// Proves a loop's trip count by evaluating the part of its condition that depends on no data.
#pragma once

#include "Common/LoopBuilder.h"

namespace ingot::importer {

struct TripBound {
  int64_t maxTrips;
  /// Whether the loop always runs `maxTrips` iterations.
  bool isExact;
};

/// `iteration` holds nodes of `body`, whose inputs are the iteration number and then the carried
/// values that start as `initial`. Returns std::nullopt if no bound can be proved.
std::optional<TripBound> proveTripBound(NodeContext &c, const LoopBounds &bounds,
                                        ArrayRef<Node *> initial, const Graph &body,
                                        const IterationResults &iteration);

} // namespace ingot::importer
