#include "ingot/Quantization/Accuracy.h"

#include "ingot/Quantization/Options.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot {

/// A user who raises the floor asks for a higher SQNR, which agreement does not show.
static bool acceptsAgreement(const OutputAccuracy &output, double minSqnrDb) {
  return output.agreement && minSqnrDb <= defaultMinSqnrDb;
}

/// Counts half an error if none was seen, so that the rate can be extrapolated.
static double getDisagreementRate(const OutputAccuracy &output) {
  return std::max(1 - *output.agreement, 0.5 / std::max<int64_t>(output.decisionCount, 1));
}

bool OutputAccuracy::passesByAgreement(double minSqnrDb) const {
  return acceptsAgreement(*this, minSqnrDb) && *agreement >= minTop1Agreement - 1e-6;
}

// The top class changes where its margin is below the error, so the disagreement rate is
// proportional to the error's amplitude.
double OutputAccuracy::getMaxNoise(double minSqnrDb) const {
  if (!acceptsAgreement(*this, minSqnrDb))
    return toNoise(minSqnrDb);
  constexpr double maxExtrapolatedNoise = 0.25;
  const double amplitudeRatio = (1 - minTop1Agreement) / getDisagreementRate(*this);
  return std::max({toNoise(minSqnrDb), passesByAgreement(minSqnrDb) ? noise : 0,
                   std::min(noise * amplitudeRatio * amplitudeRatio, maxExtrapolatedNoise)});
}

OutputAccuracy OutputAccuracy::extrapolate(double newNoise) const {
  OutputAccuracy result = *this;
  result.noise = newNoise;
  if (agreement && noise > 0)
    result.agreement = std::max(0.0, 1 - getDisagreementRate(*this) * std::sqrt(newNoise / noise));
  return result;
}

std::string OutputAccuracy::describe() const {
  std::string text = llvm::formatv("{0:f1} dB", toDecibels(noise));
  return agreement ? text + llvm::formatv(", {0:p1} agreement", *agreement).str() : text;
}

static void keepLarger(double &value, double other) { value = std::max(value, other); }

static void keepLarger(LayerNoise &value, const LayerNoise &other) {
  keepLarger(value.activations, other.activations);
  keepLarger(value.weights, other.weights);
}

template <typename T> static void keepLarger(std::vector<T> &values, const std::vector<T> &others) {
  values.resize(others.size());
  for (auto [value, other] : llvm::zip_equal(values, others))
    keepLarger(value, other);
}

static void keepLarger(std::map<std::string, IoSensitivity> &tensors,
                       const std::map<std::string, IoSensitivity> &others) {
  for (const auto &[name, other] : others) {
    keepLarger(tensors[name].noise8, other.noise8);
    keepLarger(tensors[name].noise16, other.noise16);
  }
}

void AccuracyRecord::merge(const AccuracyRecord &other) {
  sampleCount += other.sampleCount;
  configuration.clear();
  for (auto [output, more] : llvm::zip_equal(outputs, other.outputs)) {
    keepLarger(output.noise, more.noise);
    if (more.agreement && (!output.agreement || *more.agreement < *output.agreement))
      output.agreement = more.agreement;
    output.decisionCount = std::max(output.decisionCount, more.decisionCount);
  }
  for (const auto &[name, layer] : other.layers) {
    keepLarger(layers[name].localNoise, layer.localNoise);
    keepLarger(layers[name].gains, layer.gains);
  }
  keepLarger(inputTypes, other.inputTypes);
  keepLarger(outputTypes, other.outputTypes);
}

} // namespace ingot
