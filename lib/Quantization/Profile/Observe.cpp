// Measures one tensor. Apart from the model itself, this dominates the profiling time.
#include "ingot/Quantization/Statistics.h"

#include "ingot/Support/Shape.h"

#include <numeric>

// AVX2 alone has no fused multiply-add, so both versions give the same bits.
#if defined(__x86_64__) && defined(__GLIBC__)
#define INGOT_WIDEST_VECTORS [[gnu::target_clones("avx2", "default")]]
#else
#define INGOT_WIDEST_VECTORS
#endif

namespace ingot {
namespace {

constexpr size_t rowsPerStep = 4, blockSize = 32;

template <size_t Rows>
[[gnu::always_inline]] inline void addRows(const float *values, size_t width, float *__restrict min,
                                           float *__restrict max, float *__restrict sum,
                                           float *__restrict squares) {
  for (size_t lane = 0; lane < width; ++lane) {
    float low = min[lane], high = max[lane], total = sum[lane], energy = squares[lane];
    for (size_t row = 0; row < Rows; ++row) {
      const float value = values[row * width + lane];
      low = low < value ? low : value;
      high = high > value ? high : value;
      total += value;
      energy += value * value;
    }
    min[lane] = low;
    max[lane] = high;
    sum[lane] = total;
    squares[lane] = energy;
  }
}

INGOT_WIDEST_VECTORS void addSteps(const float *values, size_t steps, size_t width, float *min,
                                   float *max, float *sum, float *squares) {
  for (size_t step = 0; step < steps; ++step)
    addRows<rowsPerStep>(values + step * rowsPerStep * width, width, min, max, sum, squares);
}

/// Running statistics of each lane of a row, laid out for vector code.
class Lanes {
public:
  explicit Lanes(size_t width)
      : min(width, HUGE_VALF), max(width, -HUGE_VALF), sum(width), squares(width),
        partialSum(width), partialSquares(width) {}

  void add(ArrayRef<float> values) {
    // Float sums lose little over a few hundred rows.
    constexpr size_t stepsInFloat = 64;
    const size_t width = min.size();
    while (size_t steps = std::min(values.size() / (rowsPerStep * width), stepsInFloat)) {
      addSteps(values.data(), steps, width, min.data(), max.data(), partialSum.data(),
               partialSquares.data());
      values = values.drop_front(steps * rowsPerStep * width);
      if (steps == stepsInFloat)
        flush();
    }
    for (; !values.empty(); values = values.drop_front(std::min(width, values.size())))
      addRows<1>(values.data(), std::min(width, values.size()), min.data(), max.data(),
                 partialSum.data(), partialSquares.data());
    flush();
  }

  std::vector<float> min, max;
  std::vector<double> sum, squares;

private:
  void flush() {
    for (size_t lane = 0; lane < sum.size(); ++lane) {
      sum[lane] += std::exchange(partialSum[lane], 0);
      squares[lane] += std::exchange(partialSquares[lane], 0);
    }
  }

  std::vector<float> partialSum, partialSquares;
};

std::vector<ChannelStatistics> measureChannels(ArrayRef<float> values, int64_t channelCount) {
  constexpr int64_t minWidth = 64;
  Lanes lanes(channelCount >= minWidth ? channelCount : std::lcm(channelCount, minWidth));
  lanes.add(values);
  std::vector<ChannelStatistics> channels(channelCount);
  for (auto [first, channel] : llvm::enumerate(channels)) {
    double sum = 0, squares = 0;
    for (size_t lane = first; lane < lanes.sum.size(); lane += channelCount) {
      // Adding zero turns -0 into +0, which would otherwise depend on the order of samples.
      channel.range.include({lanes.min[lane] + 0.0F, lanes.max[lane] + 0.0F});
      sum += lanes.sum[lane];
      squares += lanes.squares[lane];
    }
    if (std::isnan(squares))
      channel.range = {-HUGE_VALF, HUGE_VALF};
    // The float partial sums overflow or underflow for extreme magnitudes.
    const float peak = std::max(-channel.range.min, channel.range.max);
    if (channel.range.isFinite() && (peak > 1e17F || (peak > 0 && peak < 1e-15F))) {
      sum = squares = 0;
      for (size_t index = first; index < values.size(); index += channelCount) {
        sum += values[index];
        squares += double{values[index]} * values[index];
      }
    }
    channel.sum.add(sum);
    channel.sumOfSquares.add(squares);
  }
  return channels;
}

/// The number of values in the leading blocks that have no magnitude above `threshold`.
INGOT_WIDEST_VECTORS size_t countBelowThreshold(const float *values, size_t count,
                                                float threshold) {
  size_t length = 0;
  for (; length + blockSize <= count; length += blockSize) {
    int32_t reachesTail = 0;
    for (size_t i = 0; i < blockSize; ++i)
      reachesTail |= fabsf(values[length + i]) > threshold ? -1 : 0;
    if (reachesTail)
      break;
  }
  return length;
}

/// Counts each value whose magnitude is above `threshold`, which few are.
void countTail(uint64_t *counts, ArrayRef<float> values, float threshold) {
  while (!values.empty()) {
    values = values.drop_front(countBelowThreshold(values.data(), values.size(), threshold));
    const ArrayRef<float> block = values.take_front(blockSize);
    for (float value : block)
      if (std::abs(value) > threshold)
        ++counts[Histogram::getBin(value)];
    values = values.drop_front(block.size());
  }
}

uint64_t *findFirstNonzero(uint64_t *begin, uint64_t *end) {
  while (end - begin >= blockSize && std::reduce(begin, begin + blockSize) == 0)
    begin += blockSize;
  return std::find_if(begin, end, [](uint64_t count) { return count != 0; });
}

/// A large tensor is sampled, with a stride that visits every channel. Calibration depends on the
/// tail, where sampling is too sparse, so that part is counted in full.
void countValues(Histogram &histogram, ArrayRef<float> values, int64_t channelCount, float peak) {
  constexpr int64_t sampleSize = 8192, minSampledCount = 4;
  int64_t stride = ceilDiv(std::ssize(values), sampleSize);
  while (stride > 1 && std::gcd(stride, channelCount * 2 * 3 * 5 * 7) != 1)
    ++stride;
  thread_local std::vector<uint64_t> scratch(2 * Histogram::lastBin + 1);
  uint64_t *counts = scratch.data() + Histogram::lastBin;
  for (size_t i = 0; i < values.size(); i += stride)
    counts[Histogram::getBin(values[i])] += stride;

  const int32_t last = Histogram::getBin(peak);
  int32_t lastSampled = last;
  for (uint64_t above = 0; stride > 1 && lastSampled > 0; --lastSampled) {
    above += counts[lastSampled] + counts[-lastSampled];
    if (above > minSampledCount * stride)
      break;
    counts[lastSampled] = counts[-lastSampled] = 0;
  }
  if (lastSampled < last)
    countTail(counts, values, std::nextafter(Histogram::getEdges(lastSampled + 1).min, 0.0F));

  // After a few samples nearly every bin that was hit is listed already.
  for (auto &[bin, count] : histogram.counts)
    count += std::exchange(counts[bin], 0);
  Histogram newBins;
  uint64_t *end = counts + last + 1;
  for (uint64_t *next = counts - last; (next = findFirstNonzero(next, end)) != end;)
    newBins.counts.emplace_back(next - counts, std::exchange(*next, 0));
  if (!newBins.counts.empty())
    histogram.merge(newBins);
}

} // namespace

void TensorStatistics::observe(ArrayRef<float> values, int64_t channelCount) {
  if (values.empty())
    return;
  const std::vector<ChannelStatistics> measured = measureChannels(values, channelCount);
  Range seen;
  for (const ChannelStatistics &channel : measured)
    seen.include(channel.range);
  countValues(histogram, values, channelCount, std::max(-seen.min, seen.max) + 0.0F);
  mergeChannels(measured);
  range.include(seen);
  count += values.size();
}

} // namespace ingot
