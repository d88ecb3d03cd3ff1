#include "Search.h"

#include "ingot/Support/Error.h"

namespace ingot::accuracy {

/// The last promotion was needed, but it may have made earlier ones redundant.
static Expected<PrecisionAssignment> prunePromotions(const PrecisionAssignment &minPrecisions,
                                                     std::vector<PrecisionPromotion> promotions,
                                                     const SearchOptions &options,
                                                     int64_t trialCount, TrialFunction runTrial) {
  double noiseSlack = options.hasNoisyMetric ? promotions.back().noiseRemoved : HUGE_VAL;
  llvm::sort(promotions, [](const PrecisionPromotion &a, const PrecisionPromotion &b) {
    return std::tuple(-a.costAdded, a.layerIndex, a.precision) <
           std::tuple(-b.costAdded, b.layerIndex, b.precision);
  });
  for (size_t next = 0; next < promotions.size() && trialCount < options.maxRefinementCount &&
                        promotions[next].costAdded > options.minPrunedCost;) {
    std::vector<PrecisionPromotion> remaining = promotions;
    remaining.erase(remaining.begin() + next);
    const PrecisionAssignment precisions = applyPromotions(minPrecisions, remaining);
    const bool isCandidate = precisions != applyPromotions(minPrecisions, promotions) &&
                             promotions[next].noiseRemoved < noiseSlack;
    trialCount += isCandidate;
    if (isCandidate && INGOT_TRY(runTrial(precisions)) == TrialStatus::Meets) {
      noiseSlack -= promotions[next].noiseRemoved;
      promotions = std::move(remaining);
    } else {
      ++next;
    }
  }
  return applyPromotions(minPrecisions, promotions);
}

Expected<PrecisionAssignment> searchPromotions(const PrecisionAssignment &minPrecisions,
                                               ArrayRef<PrecisionPromotion> order,
                                               const SearchOptions &options,
                                               TrialFunction runTrial) {
  if (order.empty())
    return minPrecisions;
  auto applyPrefix = [&](size_t count) {
    return applyPromotions(minPrecisions, order.take_front(count));
  };
  auto getCost = [&](size_t begin, size_t end) {
    double cost = 0;
    for (const PrecisionPromotion &promotion : order.slice(begin, end - begin))
      cost += promotion.costAdded;
    return cost;
  };
  // Only a miss moves the bisection up: one unlucky sample keeps any trial within the margin.
  size_t low = 0, high = order.size();
  int64_t trialCount = 0;
  while (high - low > 1 && getCost(low + 1, high) > options.costTolerance &&
         (trialCount < options.maxRefinementCount || high == order.size())) {
    size_t middle = (low + high) / 2;
    // An estimate is usually close, so until a trial passes, the count only doubles.
    if (options.firstPromotionCount && high == order.size())
      middle =
          std::clamp(trialCount == 0 ? *options.firstPromotionCount : std::min(2 * low, middle),
                     low + 1, high - 1);
    ++trialCount;
    (INGOT_TRY(runTrial(applyPrefix(middle))) == TrialStatus::Misses ? low : high) = middle;
  }
  for (size_t stride = 2; INGOT_TRY(runTrial(applyPrefix(high))) != TrialStatus::Meets;
       stride *= 2) {
    if (high == order.size())
      return applyPrefix(high);
    high = std::min(high + stride, order.size());
  }
  return prunePromotions(minPrecisions, order.take_front(high), options, trialCount, runTrial);
}

} // namespace ingot::accuracy
