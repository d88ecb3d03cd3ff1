// Rounds a layer's weights to I8. Those of a layer that reads 8 bits obey the pair rule of
// IntegerEncoding.h, whatever the target.
#pragma once

#include "NoiseModel.h"

namespace ingot::qdq {

struct QuantizedWeights {
  /// Of the weights times the input's channel factors.
  Tensor values;
  /// For each output channel.
  std::vector<double> scales;
  /// Real values, corrected for the mean error of the weights.
  std::vector<double> bias;
  /// LayerNoise::weights, as the mean over output channels.
  double noise = 0;
};

/// Roughly the real value of one unit of each output channel's accumulator.
std::vector<double> estimateAccumulatorScales(const Node &layer, const PerChannelParams &input);

/// No accumulator overflows I32, with its bias in units of `input.params.scale * scales[channel]`.
/// An input scale of 0 means that the bias stays float. `moments` may be empty.
QuantizedWeights quantizeWeights(const Node &layer, const PerChannelParams &input,
                                 ArrayRef<Moments> moments, const QuantizationOptions &options);

} // namespace ingot::qdq
