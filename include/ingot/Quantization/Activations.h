// How the tensors and layers of a graph are named in a profile.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

struct Activation {
  Graph *graph;
  Node *node;
  /// Its key in Profile::tensors: the model's name for it, or else "source node#role".
  std::string key;
  /// The axis that a Conv or MatMul nearby treats as channels.
  std::optional<int64_t> channelAxis;
};

/// The float activations of an optimized graph and its bodies. A value that only a ReLU or Clip
/// reads is left out, as it is never stored.
std::vector<Activation> listActivations(Graph &graph);

/// The key of a Conv or MatMul in Profile::layers.
std::string getLayerName(const Node &layer);

} // namespace ingot
