// Predicts the noise that rounding a tensor causes in its consumer, from the profile alone.
#pragma once

#include "Plan.h"

namespace ingot::qdq {

/// One channel of a tensor.
struct Moments {
  double mean = 0;
  double variance = 0;
  /// Roughly the fraction of values that are not exactly zero, and so are rounded.
  double activity = 1;
};

/// Of each channel along `axis`. If the profile has no statistics along it, they are all equal.
std::vector<Moments> getMomentsAlongAxis(const ProfiledActivation &tensor,
                                         std::optional<int64_t> axis);

/// A layer's bias may cancel the mean of its input, so the mean counts this little as signal.
constexpr double meanSignalWeight = 0.01;

/// Assumes that channels are independent, and rounding errors uniform.
class NoiseModel {
public:
  /// A null `layer` stands for a consumer that weights all channels equally.
  NoiseModel(const Node *layer, std::vector<Moments> channels);

  /// The noise in the consumer's result, given the scale of each channel. A layer's weights absorb
  /// the ratios between the scales, which affects their own rounding.
  LayerNoise predictNoise(ArrayRef<double> scales) const;
  /// The scale at which a channel's own noise and that of its weights balance, up to a factor
  /// common to all channels. Zero if no weights are traded against it.
  double getBalancedScale(size_t channel) const;
  /// The noise power in the result per unit of noise power in a channel.
  double getGain(size_t channel) const { return energies[channel]; }
  /// The part of the result's variance that a channel causes.
  double getContribution(size_t channel) const {
    return energies[channel] * channels[channel].variance;
  }
  size_t channelCount() const { return channels.size(); }

private:
  /// A sampled output channel: its largest weight for each input channel of its group.
  struct Row {
    size_t firstChannel;
    std::vector<float> peaks;
  };

  std::vector<Moments> channels;
  std::vector<Row> rows;
  /// For each input channel, the sum of its squared weights in `rows`.
  std::vector<double> energies;
  int64_t taps = 1;
  double signal = 0;
};

} // namespace ingot::qdq
