// The buffers that a caller passes to compiled code. Their order is defined here and nowhere else.
#pragma once

#include "ingot/Graph/Graph.h"

#include <vector>

namespace ingot {

struct IoSlot {
  enum class Kind : uint8_t {
    Input,
    /// A U64 scalar, for a graph with random operators. See RandomSeed.h.
    RandomSeed,
    Output,
    /// Receives the runtime shape of an output whose size depends on the data.
    OutputShape,
  };

  Kind kind;
  /// Into Graph::inputs() for an Input, and into Graph::outputs() for an output or its shape.
  size_t index;
  TensorType type;
};

/// The inputs, any random seed, then the outputs, each followed by its runtime shape if it has one.
std::vector<IoSlot> getIoSlots(const Graph &graph);

} // namespace ingot
