// Decides which tensors show the accuracy of each of a model's outputs.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot::accuracy {

enum class OutputKind : uint8_t {
  Values,
  /// One row per sample that a layer computes: a classifier's logits, an embedding or several
  /// regression targets. Only the values can tell which.
  Scores,
  /// One row per sample from a Softmax.
  Distribution,
  /// One value per sample from a Sigmoid.
  Probability,
  /// Integers or booleans, such as class indices.
  Decisions,
};

struct MeasuredOutput {
  std::string name;
  OutputKind kind = OutputKind::Values;
  /// The graph outputs whose SQNR stands for this one. That is the output itself, unless it is
  /// chosen by sorting or comparing: a tiny error can then reorder it, so the scores and values
  /// that it is chosen from are measured instead.
  SmallVector<size_t, 1> valueIndices;
};

/// Returns an entry for each output, and appends to the graph any further outputs that they need.
std::vector<MeasuredOutput> addMeasuredOutputs(Graph &graph);

/// Whether some elements of the tensor come straight from a Sigmoid or Softmax.
bool containsProbabilities(const Node &node);

} // namespace ingot::accuracy
