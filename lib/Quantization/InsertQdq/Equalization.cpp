#include "Equalization.h"

namespace ingot::qdq {
namespace {

/// The range that a channel must cover. One channel's extremes are far less reliable than the whole
/// tensor's, so the fewer large values were seen, the more headroom it gets.
Range getRequiredRange(const ChannelStatistics &channel, Range whole) {
  const auto [low, high] = channel.range;
  const double peak = std::max(-low, high);
  // About how many values were as large as the peak. The constants below were fitted on image
  // classifiers.
  const double effectiveSampleCount = peak > 0 ? channel.sumOfSquares.value() / (peak * peak) : 0;
  const double headroom = 1 + 4 / std::pow(std::max(effectiveSampleCount, 1.0), 0.3);
  // A channel that is almost always zero after ReLU has an unreliable maximum.
  const double deadChannelMargin =
      low == 0 || high == 0 ? std::exp(-effectiveSampleCount / 4) / 2 : 0;
  return {std::clamp<float>(low * headroom + whole.min * deadChannelMargin, whole.min, 0),
          std::clamp<float>(high * headroom + whole.max * deadChannelMargin, 0, whole.max)};
}

/// The factor with which `params` just covers `range`.
double computeCoveringFactor(const QuantizationParams &params, Range range) {
  const Range whole = params.range();
  return std::clamp<double>(std::max(range.min / std::min(whole.min, -params.scale / 2),
                                     range.max / std::max(whole.max, params.scale / 2)),
                            1e-9, 1);
}

/// Calibration drops a short side, such as Gelu's negative values, that is under one LSB long. With
/// finer scales for some channels, it matters again.
Range includeShortSide(Range calibrated, ArrayRef<Consumer> consumers) {
  const float limit = std::max(-calibrated.min, calibrated.max) / 16;
  for (const Consumer &consumer : consumers) {
    const Range seen = consumer.tensor->statistics->range;
    calibrated.include({std::max(seen.min, -limit), std::min(seen.max, limit)});
  }
  return calibrated;
}

/// All channels share the zero point. If the tensor's range is lopsided, channels that lie mostly
/// on its short side can be narrowed only once that side is lengthened.
SmallVector<QuantizationParams> listCandidateParams(Range whole, Schema schema, ElemType elem) {
  constexpr size_t maxCandidateCount = 7;
  SmallVector<QuantizationParams> candidates = {QuantizationParams::choose(whole, schema, elem)};
  const auto [shortSide, longSide] = std::minmax({-whole.min, whole.max});
  float side = longSide;
  while (shortSide > 0 && side > 1.2F * shortSide && candidates.size() < maxCandidateCount) {
    candidates.push_back(QuantizationParams::choose(
        {std::min(whole.min, -side), std::max(whole.max, side)}, schema, elem));
    side /= 2;
  }
  return candidates;
}

/// Each slot's balanced scale, in proportion to the others, and scaled to straddle `floors`.
std::vector<double> computeBalancedFactors(ArrayRef<Consumer> consumers, ArrayRef<double> floors) {
  std::vector<double> factors(floors.size());
  for (const Consumer &consumer : consumers) {
    std::vector<double> ratios;
    for (auto [channel, slot] : llvm::enumerate(consumer.slots))
      if (double scale = consumer.noise.getBalancedScale(channel);
          scale > 0 && std::isfinite(scale))
        ratios.push_back(floors[slot] / scale);
    if (ratios.empty())
      continue;
    auto median = ratios.begin() + std::ssize(ratios) / 2;
    std::nth_element(ratios.begin(), median, ratios.end());
    for (auto [channel, slot] : llvm::enumerate(consumer.slots))
      factors[slot] = std::max(factors[slot], consumer.noise.getBalancedScale(channel) * *median);
  }
  return factors;
}

/// An input channel that contributed almost nothing to its consumer was idle in calibration, and
/// may move as much as any other later. It keeps the tensor's range, or as much of it as leaves its
/// noise comparable to that of the active channels, since channels may differ in their units.
void widenIdleChannels(ArrayRef<Consumer> consumers, MutableArrayRef<double> factors) {
  constexpr double maxIdleContribution = 0.01, maxNoiseRatio = 4;
  const bool hasLayer = llvm::any_of(consumers, std::mem_fn(&Consumer::layer));
  for (const Consumer &consumer : consumers) {
    // Only a layer's weights show which channels matter.
    if (!consumer.tensor->hasInputChannels || (hasLayer && !consumer.layer))
      continue;
    double maxContribution = 0, maxNoise = 0;
    for (auto [channel, slot] : llvm::enumerate(consumer.slots)) {
      maxContribution = std::max(maxContribution, consumer.noise.getContribution(channel));
      maxNoise =
          std::max(maxNoise, consumer.noise.getGain(channel) * factors[slot] * factors[slot]);
    }
    for (auto [channel, slot] : llvm::enumerate(consumer.slots))
      if (consumer.noise.getContribution(channel) < maxIdleContribution * maxContribution)
        factors[slot] =
            std::clamp(std::sqrt(maxNoiseRatio * maxNoise / consumer.noise.getGain(channel)),
                       factors[slot], 1.0);
  }
}

} // namespace

LayerNoise Consumer::predictNoise(const PerChannelParams &channelParams) const {
  std::vector<double> channelScales(noise.channelCount(), channelParams.params.scale);
  if (!channelParams.factors.empty())
    for (auto [scale, slot] : llvm::zip_equal(channelScales, slots))
      scale *= channelParams.factors[slot];
  return noise.predictNoise(channelScales);
}

PerChannelParams equalize(ArrayRef<Consumer> consumers, const QuantizationParams &calibrated,
                          ArrayRef<double> minScales, Schema schema) {
  const Range whole = includeShortSide(calibrated.range(), consumers);
  std::vector<Range> requiredRanges(minScales.size());
  for (const Consumer &consumer : consumers)
    for (auto [slot, channel] :
         llvm::zip_equal(consumer.slots, consumer.tensor->statistics->channels))
      requiredRanges[slot].include(getRequiredRange(channel, whole));

  auto totalNoise = [&](const PerChannelParams &channelParams) {
    double total = 0;
    for (const Consumer &consumer : consumers)
      total += consumer.predictNoise(channelParams).getTotal();
    return total;
  };
  // Narrow channels risk clipping on other data, which the model omits, so the gain must be clear.
  constexpr double maxNoiseFraction = 0.6;
  PerChannelParams best = {calibrated};
  double minNoise = maxNoiseFraction * totalNoise(best);
  for (const QuantizationParams &params : listCandidateParams(whole, schema, calibrated.elem)) {
    std::vector<double> floors;
    for (auto [requiredRange, minScale] : llvm::zip_equal(requiredRanges, minScales))
      floors.push_back(requiredRange.isFinite()
                           ? std::clamp(minScale / params.scale,
                                        computeCoveringFactor(params, requiredRange), 1.0)
                           : 1);
    widenIdleChannels(consumers, floors);
    const std::vector<double> balanced = computeBalancedFactors(consumers, floors);
    // From the finest activations that are safe towards the finest weights.
    for (double migrationStrength : {1e-9, 0.5, 1.0, 1.5, 2.5, 8.0}) {
      PerChannelParams trial = {params, floors};
      for (auto [factor, balancedFactor] : llvm::zip_equal(trial.factors, balanced))
        factor = std::clamp(migrationStrength * balancedFactor, factor, 1.0);
      if (double noise = totalNoise(trial); noise < minNoise) {
        minNoise = noise;
        best = std::move(trial);
      }
    }
  }
  return best;
}

} // namespace ingot::qdq
