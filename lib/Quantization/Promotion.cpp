#include "ingot/Quantization/Promotion.h"

namespace ingot {

static double getEfficiency(const PrecisionPromotion &promotion) {
  return promotion.noiseRemoved / promotion.costAdded;
}

LayerCost estimateLayerCost(const LayerSummary &layer) {
  // Typical of a vector core, where loading a weight or storing an activation is far slower than
  // one multiply-add.
  constexpr double costPerWeight = 8, costPerActivation = 16, int16Ratio = 2, floatRatio = 3.5;
  const double cost = static_cast<double>(layer.multiplyAdds) + costPerWeight * layer.weightCount +
                      costPerActivation * layer.activationCount;
  return {.int8 = cost, .int16 = int16Ratio * cost, .float32 = floatRatio * cost};
}

std::vector<PrecisionPromotion> orderPromotions(const PrecisionAssignment &minPrecisions,
                                                ArrayRef<LayerNoise> noise,
                                                ArrayRef<LayerCost> costs) {
  // No promotion is free, whatever was measured: it adds conversions beside the layer.
  double minCost = 1e-9;
  for (const LayerCost &cost : costs)
    minCost += cost.int8 / costs.size() / 10;
  std::vector<PrecisionPromotion> order;
  for (auto [index, precision, own, cost] : llvm::enumerate(minPrecisions, noise, costs)) {
    auto getAddedCost = [&](double from, double to) { return std::max(to - from, minCost); };
    const PrecisionPromotion toInt16 = {index, Precision::Int16, own.activations,
                                        getAddedCost(cost.int8, cost.int16)};
    const PrecisionPromotion int16ToFloat = {index, Precision::Float, own.weights,
                                             getAddedCost(cost.int16, cost.float32)};
    if (precision == Precision::Int16)
      order.push_back({index, Precision::Float, own.getTotal(), int16ToFloat.costAdded});
    else if (precision == Precision::Float)
      continue;
    else if (cost.int16 < cost.float32 && getEfficiency(toInt16) > getEfficiency(int16ToFloat))
      order.insert(order.end(), {toInt16, int16ToFloat});
    else
      order.push_back(
          {index, Precision::Float, own.getTotal(), getAddedCost(cost.int8, cost.float32)});
  }
  llvm::sort(order, [](const PrecisionPromotion &a, const PrecisionPromotion &b) {
    return std::tuple(-getEfficiency(a), a.layerIndex, a.precision) <
           std::tuple(-getEfficiency(b), b.layerIndex, b.precision);
  });
  return order;
}

PrecisionAssignment applyPromotions(PrecisionAssignment precisions,
                                    ArrayRef<PrecisionPromotion> promotions) {
  for (const PrecisionPromotion &promotion : promotions)
    precisions[promotion.layerIndex] =
        std::max(precisions[promotion.layerIndex], promotion.precision);
  return precisions;
}

} // namespace ingot
