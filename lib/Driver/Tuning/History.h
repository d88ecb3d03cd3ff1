// What a search has measured. The search is a function of it, so resuming replays it.
#pragma once

#include "Evaluator.h"
#include "ingot/Quantization/Promotion.h"

namespace ingot::tuning {

struct Trial {
  /// For each of Probe::getLayers().
  PrecisionAssignment precisions;
  Score score;
  double noise = 0, seconds = 0;
  std::vector<double> layerSeconds;
};

struct History {
  /// A hash of everything that the measurements depend on.
  std::string key;
  std::vector<Trial> trials;
  /// Empty until the layers have been ranked.
  std::vector<PrecisionPromotion> promotionOrder;

  /// Empty if there is no such file, or if it is of another release.
  static Expected<History> read(StringRef path);
  Error write(StringRef path) const;
  bool matchesLayerCount(size_t layerCount) const;
};

/// History::key for a search from `minPrecisionProfile`, whose first trial gave `first`.
std::string computeHistoryKey(const Profile &minPrecisionProfile, const PipelineOptions &pipeline,
                              const MetricOptions &metric, const Measurement &baseline,
                              const Measurement &first);

} // namespace ingot::tuning
