// What quantization did to a model: its accuracy, speed and size, layer by layer.
#pragma once

#include "ingot/Driver/Bundle.h"
#include "ingot/Driver/Tuning.h"

namespace ingot {

struct Report {
  struct Variant {
    std::optional<double> score;
    /// The minimum time of a run on this machine.
    double seconds = 0;
    /// Of the bundle, for its target.
    int64_t codeBytes = 0, weightBytes = 0, workspaceBytes = 0;
  };

  struct Layer {
    LayerSummary summary;
    /// Ratios of signal to noise in dB, for a layer that is quantized. With samples: at the outputs
    /// when this layer alone is quantized, the two parts of that, and at its own result when every
    /// layer is.
    std::optional<double> isolatedSqnrDb, activationSqnrDb, weightSqnrDb, accumulatedSqnrDb;
    /// That of its input tensor.
    std::optional<double> estimatedInputSqnrDb;
    double floatSeconds = 0, quantizedSeconds = 0;
  };

  struct Activation {
    std::string name;
    /// The finite values that were seen.
    Range observed;
    std::optional<QuantizedTensor> quantization;
    /// The range that `quantization` covers.
    Range chosen;
    /// The fraction of values outside the chosen range, and the SQNR in dB, both from the
    /// histogram.
    double clippedFraction = 0, estimatedSqnrDb = 0;
    /// Counts in equal bins over `span`.
    Range span;
    std::vector<double> bins;
  };

  std::string model, target;
  /// Empty without samples.
  std::string metric;
  int64_t sampleCount = 0, profiledSampleCount = 0;
  /// Of the outputs, in dB.
  std::optional<double> outputSqnrDb;
  /// Of each output, as the accuracy floor measures it.
  std::vector<OutputAccuracy> outputs;
  double int8Fraction = 0;
  Variant floatVariant, quantizedVariant;
  /// Worst first.
  std::vector<Layer> layers;
  /// In the order that they are computed.
  std::vector<Activation> tensors;
  std::vector<std::string> notes;

  /// One page that loads nothing and has no script.
  void printHtml(raw_ostream &out) const;
  void printJson(raw_ostream &out) const;
};

/// `pipeline` quantizes. If `dataset` has no sources, accuracy is not measured, and times are taken
/// on random inputs.
Expected<Report> makeReport(const Model &model, const PipelineOptions &pipeline,
                            const BundleOptions &bundle, const DatasetOptions &dataset = {},
                            const MetricOptions &metric = {});

} // namespace ingot
