// A compiled variant of a model that takes and returns the float model's types.
#pragma once

#include "ingot/Driver/Pipeline.h"
#include "ingot/Quantization/Calibration.h"

namespace ingot::accuracy {

class Network {
public:
  /// `graph` is from importGraph().
  static Expected<Network> compile(const Graph &graph, const PipelineOptions &pipeline);

  /// Quantizes and dequantizes any integer inputs and outputs, as the bundle's caller would.
  Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs);
  std::vector<Tensor> convertInputs(ArrayRef<Tensor> inputs) const;

  QuantizationSummary summary;
  std::unique_ptr<Executable> executable;
  /// The minimum time of a run so far, without the conversions.
  double minSeconds = HUGE_VAL;

private:
  std::vector<std::optional<QuantizationParams>> inputParams, outputParams;
};

Tensor quantizeTensor(const Tensor &x, const QuantizationParams &params);
Tensor dequantizeTensor(const Tensor &q, const QuantizationParams &params);

/// The same options, with nothing that requests quantization.
PipelineOptions removeQuantization(PipelineOptions pipeline);

/// The cost of one run in int8, in the units of estimateLayerCost().
double estimateRunCost(const Graph &graph);

/// The interpreter if it would finish `runCount` runs sooner than the JIT could compile the graph,
/// and otherwise `pipeline.backend`.
Backend chooseBackend(const Graph &graph, int64_t runCount, const PipelineOptions &pipeline);

} // namespace ingot::accuracy
