// Estimates the accuracy of a configuration from the sensitivities that the profiler stored.
#pragma once

#include "Layers.h"

namespace ingot::qdq {

class AccuracyEstimator {
public:
  /// `graph` is the float graph, and `summary` describes its quantization under `options`.
  AccuracyEstimator(Graph &graph, const Profile &profile, const QuantizationOptions &options,
                    const QuantizationSummary &summary);

  AccuracySummary summarize() const;

  /// If an output misses the floor, adds the cheapest promotions that are expected to reach it and
  /// returns true. Fails if the user's options make the floor unreachable.
  Expected<bool> promoteLayers(PrecisionRequests &requests) const;

private:
  /// An integer input or output.
  struct IoTerm {
    const QuantizedTensor *tensor;
    bool isInput;
    /// By output.
    std::vector<double> noise, int16Noise;
  };

  void addIoTerm(const QuantizedTensor &tensor, const Node &value, bool isInput);
  LayerNoise estimateLayerNoise(const LayerSummary &layer, size_t output) const;
  double estimateNoise(size_t output, bool includesPromotable = true) const;
  Error describeUnreachableFloor(size_t output) const;
  Error checkUnmeasuredInputs() const;

  const Profile &profile;
  const QuantizationOptions &options;
  const QuantizationSummary &summary;
  std::vector<LayerSummary> layers;
  llvm::DenseMap<const Node *, const TensorStatistics *> statistics;
  /// Null if the profile has no record that applies to this network.
  const AccuracyRecord *record = nullptr;
  std::string unmeasuredReason;
  /// The indices in the record of this graph's outputs.
  std::vector<size_t> outputIndices;
  /// For each output, its measured noise over the sum of the layers' predicted contributions.
  std::vector<double> corrections;
  /// For each output, the measured noise that no layer accounts for.
  std::vector<double> residuals;
  std::vector<IoTerm> ioTerms;
};

/// See QuantizationSummary::configuration.
std::string hashConfiguration(const Profile &profile, const QuantizationOptions &options,
                              const QuantizationSummary &summary);

} // namespace ingot::qdq
