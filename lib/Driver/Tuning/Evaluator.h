// Compiles variants of one model, and measures the score and the time of each.
#pragma once

#include "Metric.h"

namespace ingot::tuning {

/// Ends long work early.
struct Deadline {
  std::optional<Clock::time_point> time;
  std::function<bool()> isInterrupted = [] { return false; };

  /// Fails with the name of the limit that has been reached, or will be within `duration`.
  Error check(Clock::duration duration = {}) const;
};

struct Measurement {
  QuantizationSummary summary;
  Score score;
  /// The plain noise ratio, as the mean over the outputs.
  double noise = 0;
  std::vector<OutputAccuracy> outputs;
  /// A hash of the outputs.
  uint64_t digest = 0;
  /// The minimum time of a run.
  double seconds = 0;
  std::vector<KernelTiming> kernels;
};

class Evaluator {
public:
  /// Measures the float model. `graph` is from importGraph().
  static Expected<Evaluator> create(Graph graph, Dataset dataset, const PipelineOptions &pipeline,
                                    const MetricOptions &metric, Deadline deadline = {});

  Expected<Measurement> measure(const PipelineOptions &pipeline, const Twine &title);

  /// About how many times the sensitivity probe can run in this time.
  int64_t estimateProbeRunCount(double seconds) const;

  accuracy::Reference reference;
  Metric metric;
  Deadline deadline;
  Measurement baseline;
};

/// Fills in the summary and the times, by running the network on `inputs`.
Error measureTimes(accuracy::Network &network, ArrayRef<Tensor> inputs, Measurement &result);

/// The time of the kernels that came from each of `layers`. Layers that share a kernel share its
/// time.
std::vector<double> getLayerSeconds(ArrayRef<KernelTiming> kernels, ArrayRef<LayerSummary> layers);

} // namespace ingot::tuning
