// Measures how much each layer's quantization disturbs the outputs, with a single compilation: the
// probe holds every layer both in float and in integers, and an extra input selects among them.
#pragma once

#include "Reference.h"

namespace ingot::accuracy {

/// The values of the probe's last input, which has one for each layer.
enum class LayerMode : uint8_t { Float, QuantizedActivations, Quantized };

struct ProbeOptions {
  /// Layers are measured in groups if this is too few to measure each alone on one batch.
  int64_t maxRunCount = 0;
  int64_t maxBatchCount = 32;
  /// For the report: measures every layer alone whatever that takes, by the plain SQNR, and also
  /// measures the accumulated noise.
  bool isDetailed = false;
};

struct Sensitivities {
  /// By layer and then by model output: the noise when only that layer is quantized. The part from
  /// its weights includes the rounding of a result that several layers read.
  std::vector<std::vector<LayerNoise>> noise;
  /// At each layer's own result, when every layer is quantized.
  std::vector<double> accumulatedNoise;
  int64_t batchCount = 0;

  /// So that a large output does not hide the others, each is relative to its own signal.
  LayerNoise getMeanNoise(size_t layer) const;
};

class Probe {
public:
  /// `pipeline` selects the precision in which each layer is measured.
  static Expected<Probe> create(const SampleGroup &group, const PipelineOptions &pipeline);

  /// Those that `pipeline` quantizes, one per name, in execution order.
  ArrayRef<LayerSummary> getLayers() const { return layers; }

  /// Noise is taken before a final Softmax, which would hide it on most samples.
  Expected<Sensitivities> measure(Reference &reference, const PipelineOptions &pipeline,
                                  const ProbeOptions &options) const;

private:
  Graph graph;
  std::vector<LayerSummary> layers;
};

/// Requests the lowest precision that the user allows, in place of any promotion.
PipelineOptions removePromotions(PipelineOptions pipeline);

} // namespace ingot::accuracy
