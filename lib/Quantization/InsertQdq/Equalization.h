// Gives each channel of an activation its own scale. The producer has a multiplier for each channel
// anyway, and the consuming layer absorbs the scales into its weights, so this costs nothing at run
// time. Cross-layer equalization and SmoothQuant do the same by rescaling weights, which requires
// the activation function to commute with scaling.
#pragma once

#include "NoiseModel.h"

namespace ingot::qdq {

struct Consumer {
  const ProfiledActivation *tensor;
  /// Null for a consumer that is not a layer.
  const Node *layer;
  NoiseModel noise;
  /// For each of its channels, the index of its factor. The tensors of a group share factors.
  std::vector<unsigned> slots;

  /// The factors of `params`, if it has any, are indexed by slot.
  LayerNoise predictNoise(const PerChannelParams &params) const;
};

/// The parameters and the factor for each slot that minimize the noise, and clip no channel more
/// than `calibrated` does. There are no factors if they would gain little.
PerChannelParams equalize(ArrayRef<Consumer> consumers, const QuantizationParams &calibrated,
                          ArrayRef<double> minScales, Schema schema);

} // namespace ingot::qdq
