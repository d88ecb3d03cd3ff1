// Finds the cheapest promotions that meet a target, by trials of whole networks.
#pragma once

#include "ingot/Quantization/Promotion.h"

namespace ingot::accuracy {

enum class TrialStatus : uint8_t { Misses, WithinMargin, Meets };

struct SearchOptions {
  /// How many promotions to try first. By default, half of them.
  std::optional<size_t> firstPromotionCount;
  /// Bisection stops when it can save no more than this.
  double costTolerance = 0;
  /// A promotion that costs no more than this is not worth a trial without it.
  double minPrunedCost = 0;
  /// Limits the trials that only look for a cheaper result.
  int64_t maxRefinementCount = INT64_MAX;
  /// Top-1 metrics have sampling noise. If set, no assignment is tried whose predicted noise
  /// exceeds that of a failed trial.
  bool hasNoisyMetric = false;
};

/// It may be called again for the same assignment, so it should cache its results.
using TrialFunction = function_ref<Expected<TrialStatus>(const PrecisionAssignment &)>;

/// Bisects for the shortest prefix of `order` that meets the target, and then removes the costly
/// promotions that it does not need. `minPrecisions` itself must miss the target. If nothing meets
/// it, the result has every promotion.
Expected<PrecisionAssignment> searchPromotions(const PrecisionAssignment &minPrecisions,
                                               ArrayRef<PrecisionPromotion> order,
                                               const SearchOptions &options,
                                               TrialFunction runTrial);

} // namespace ingot::accuracy
