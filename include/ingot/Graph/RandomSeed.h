// The caller's seed, from which a graph's random operators derive their values.
//
// The seed is a U64 scalar Input of the main graph that is not among Graph::inputs(), so code that
// feeds samples to a graph never sees it. Unlike a constant, it stops the optimizer from folding
// random values, so a profile covers the same activations for every seed.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// Adds the seed to a main graph that has none. It stays there even if nothing uses it.
Node *addRandomSeed(Graph &graph);
bool isRandomSeed(const Node &node);
/// Returns null if the graph has no random operators.
Node *findRandomSeed(const Graph &graph);
/// Replaces the uses of the seed, if any, by a constant. The graph's IoSlots do not change.
/// Executable::run() gives the value 0 to a seed that is not bound.
void bindRandomSeed(Graph &graph, uint64_t seed);

} // namespace ingot
