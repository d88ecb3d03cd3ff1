// Judges a set-prediction detector, such as DETR, by its detections. Most of its queries detect
// nothing, and their values are unstable and unused.
#pragma once

#include "Outputs.h"
#include "Statistics.h"

namespace ingot::accuracy {

struct DetectorOutputs {
  /// Matches logits of [batch, queries, classes], whose last class is "no object", beside boxes of
  /// [batch, queries, 4] that a Sigmoid gives as centre and size.
  static std::optional<DetectorOutputs> find(const Graph &graph, ArrayRef<MeasuredOutput> outputs);

  bool contains(size_t output) const { return output == logits || output == boxes; }
  /// Adds, for each confident detection of either network, whether the other has it too.
  void addAgreement(RunningMoments &agreement, ArrayRef<Tensor> actual,
                    ArrayRef<Tensor> expected) const;

  size_t logits, boxes;
};

} // namespace ingot::accuracy
