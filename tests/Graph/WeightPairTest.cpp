#include "TestSupport.h"

#include "ingot/Graph/IntegerEncoding.h"

namespace ingot::test {
namespace {

TEST(WeightPairs, TheRuleAcceptsExactlyThoseThatCannotSaturate) {
  for (int first = -128; first < 128; ++first) {
    for (int second = -128; second < 128; ++second) {
      const int maxSum = 255 * (std::max(first, 0) + std::max(second, 0)),
                minSum = 255 * (std::min(first, 0) + std::min(second, 0));
      ASSERT_EQ(hasNonSaturatingPairs({static_cast<int8_t>(first), static_cast<int8_t>(second)}),
                maxSum <= INT16_MAX && minSum >= INT16_MIN);
    }
  }
}

} // namespace
} // namespace ingot::test
