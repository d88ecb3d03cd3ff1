// Orders the ways to raise a layer's precision by the noise that each removes per unit of cost.
#pragma once

#include "ingot/Quantization/Quantization.h"

namespace ingot {

/// A precision for each layer of some list.
using PrecisionAssignment = std::vector<Precision>;

struct PrecisionPromotion {
  size_t layerIndex = 0;
  Precision precision = Precision::Float;
  double noiseRemoved = 0, costAdded = 0;
};

/// The cost of one layer in each precision, in any unit.
struct LayerCost {
  double int8 = 0, int16 = 0, float32 = 0;
};

/// A cost in int8 multiply-adds. It ignores the target, so promotions are the same for all.
LayerCost estimateLayerCost(const LayerSummary &layer);

/// Best first. Together they take every layer from `minPrecisions` to float. `noise` is each
/// layer's contribution at its minimum precision.
std::vector<PrecisionPromotion> orderPromotions(const PrecisionAssignment &minPrecisions,
                                                ArrayRef<LayerNoise> noise,
                                                ArrayRef<LayerCost> costs);

PrecisionAssignment applyPromotions(PrecisionAssignment precisions,
                                    ArrayRef<PrecisionPromotion> promotions);

} // namespace ingot
