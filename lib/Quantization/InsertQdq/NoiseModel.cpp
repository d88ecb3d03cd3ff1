#include "NoiseModel.h"

#include <numbers>

namespace ingot::qdq {

static Moments getMoments(const TensorStatistics &tensor, size_t channel) {
  // With fewer values than this, the sample variance is unreliable.
  constexpr uint64_t minValueCount = 8;
  const double mean = tensor.mean(channel), variance = tensor.variance(channel);
  const double meanSquare = variance + mean * mean;
  const Range range = tensor.channels[channel].range;
  Moments moments = {mean,
                     tensor.count / tensor.channels.size() < minValueCount ? meanSquare : variance};
  // Exact for a normal distribution after ReLU.
  if (range.min == 0 || range.max == 0)
    moments.activity =
        meanSquare == 0 ? 0 : std::min(1.0, std::numbers::pi / 2 * mean * mean / meanSquare);
  return moments;
}

std::vector<Moments> getMomentsAlongAxis(const ProfiledActivation &tensor,
                                         std::optional<int64_t> axis) {
  const TensorStatistics &statistics = *tensor.statistics;
  if (!axis || axis != tensor.channelAxis()) {
    TensorStatistics whole = {.count = statistics.count, .channels = {{}}};
    for (const ChannelStatistics &channel : statistics.channels)
      whole.channels[0].merge(channel);
    return std::vector(axis ? tensor.activation.node->dim(*axis) : 1, getMoments(whole, 0));
  }
  std::vector<Moments> channels;
  for (size_t channel = 0; channel < statistics.channels.size(); ++channel)
    channels.push_back(getMoments(statistics, channel));
  return channels;
}

NoiseModel::NoiseModel(const Node *layer, std::vector<Moments> moments)
    : channels(std::move(moments)), energies(channels.size(), layer ? 0 : 1) {
  if (layer) {
    constexpr int64_t sampledRows = 128;
    const auto *conv = layer->as<op::Conv>();
    const Node &weights = *layer->operand(1);
    const int64_t groups = conv ? conv->groups : 1, depth = std::ssize(channels) / groups;
    const int64_t outputs = weights.dim(conv ? 0 : -1), groupOutputs = outputs / groups;
    taps = conv ? countElements(conv->window.kernel) : 1;
    const int64_t rowStride = conv ? depth * taps : 1, channelStride = conv ? taps : outputs;
    const float *values = weights.constant()->values<float>().data();
    const int64_t skip = std::min(ceilDiv(outputs, sampledRows), groupOutputs);
    for (int64_t output = 0; output < outputs; output += skip) {
      Row &row =
          rows.emplace_back(Row{size_t(output / groupOutputs * depth), std::vector<float>(depth)});
      for (auto [channel, peak] : llvm::enumerate(row.peaks))
        for (float weight : ArrayRef(values + output * rowStride + channel * channelStride, taps)) {
          peak = std::max(peak, std::abs(weight));
          energies[row.firstChannel + channel] += double{weight} * weight;
        }
    }
  }
  const double meanWeight = layer ? meanSignalWeight : 1;
  for (auto [channel, energy] : llvm::zip_equal(channels, energies))
    signal += energy * (channel.variance + meanWeight * channel.mean * channel.mean);
}

LayerNoise NoiseModel::predictNoise(ArrayRef<double> scales) const {
  // Under the pair rule, the largest weight is about this many LSBs.
  constexpr double weightLevels = 110;
  LayerNoise noise;
  for (auto [channel, energy, scale] : llvm::zip_equal(channels, energies, scales))
    noise.activations += energy * channel.activity * scale * scale;
  for (const Row &row : rows) {
    double peak = 0, spread = 0;
    for (auto [offset, weight] : llvm::enumerate(row.peaks)) {
      const double scale = scales[row.firstChannel + offset];
      peak = std::max(peak, weight * scale);
      spread += channels[row.firstChannel + offset].variance / (scale * scale);
    }
    noise.weights += peak * peak / (weightLevels * weightLevels) * spread * taps;
  }
  const double unit = signal > 0 ? 1 / (12 * signal) : 0;
  return noise * LayerNoise{unit, unit};
}

double NoiseModel::getBalancedScale(size_t channel) const {
  if (rows.empty() || rows.front().peaks.size() == 1)
    return 0;
  return energies[channel] > 0 ? std::pow(channels[channel].variance / energies[channel], 0.25)
                               : HUGE_VAL;
}

} // namespace ingot::qdq
