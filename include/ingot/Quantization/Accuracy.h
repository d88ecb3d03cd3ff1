// The measured accuracy of a quantized network, and the sensitivities from which that of other
// configurations is estimated. Noise is always a ratio of noise power to signal power.
#pragma once

#include "ingot/Support/LLVM.h"

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// The SQNR of a noise ratio in dB, up to 150.
inline double toDecibels(double noise) { return -10 * std::log10(std::max(noise, 1e-15)); }
inline double toNoise(double decibels) { return std::pow(10, -decibels / 10); }

/// A classifier with this top-1 agreement passes in place of the default SQNR floor.
constexpr double minTop1Agreement = 0.95;

struct LayerNoise {
  /// From rounding the tensors that the layer reads. Int16 removes it.
  double activations = 0;
  /// From rounding its weights. Only float removes it.
  double weights = 0;

  double getTotal() const { return activations + weights; }
  LayerNoise operator*(const LayerNoise &gain) const {
    return {activations * gain.activations, weights * gain.weights};
  }
  bool operator==(const LayerNoise &) const = default;
};

struct OutputAccuracy {
  std::string name;
  double noise = 0;
  /// Top-1 agreement with float, for a classifier that chose enough different classes. For a
  /// detector, the fraction of detections that are kept.
  std::optional<double> agreement;
  /// How many classifications `agreement` counts.
  int64_t decisionCount = 0;

  bool passesByAgreement(double minSqnrDb) const;
  bool passes(double minSqnrDb) const {
    return toDecibels(noise) >= minSqnrDb || passesByAgreement(minSqnrDb);
  }
  /// The largest noise at which the output is expected to pass.
  double getMaxNoise(double minSqnrDb) const;
  /// The expected accuracy at another noise level.
  OutputAccuracy extrapolate(double newNoise) const;
  /// "31.2 dB", or "13.7 dB, 98.0% agreement"
  std::string describe() const;
  bool operator==(const OutputAccuracy &) const = default;
};

struct LayerSensitivity {
  /// At the layer's own result in the measured network, as the quantizer predicted it.
  LayerNoise localNoise;
  /// For each output, its noise per unit of local noise.
  std::vector<LayerNoise> gains;

  bool operator==(const LayerSensitivity &) const = default;
};

/// The noise that storing one input or output as integers adds to each output.
struct IoSensitivity {
  std::vector<double> noise8, noise16;

  bool operator==(const IoSensitivity &) const = default;
};

struct AccuracyRecord {
  int64_t sampleCount = 0;
  /// QuantizationSummary::configuration of the measured network. Empty if the record combines the
  /// measurements of several networks.
  std::string configuration;
  std::vector<OutputAccuracy> outputs;
  std::map<std::string, LayerSensitivity> layers;
  std::map<std::string, IoSensitivity> inputTypes, outputTypes;

  /// Keeps the worse of each figure. Both records have the same outputs.
  void merge(const AccuracyRecord &other);
  bool operator==(const AccuracyRecord &) const = default;
};

} // namespace ingot
