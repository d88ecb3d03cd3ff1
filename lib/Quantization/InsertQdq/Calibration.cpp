#include "ingot/Quantization/Calibration.h"

#include "ingot/Graph/IntegerEncoding.h"

#include <numeric>

namespace ingot {
namespace {

/// A bin of non-zero values. Zero is always exact, so it does not affect the range.
struct Bin {
  double low, high, count;

  double center() const { return (low + high) / 2; }
};

std::vector<Bin> listBins(const Histogram &histogram, Range range) {
  std::vector<Bin> bins;
  for (auto [bin, count] : histogram.counts) {
    const Range edges = Histogram::getEdges(bin);
    if (bin != 0)
      bins.push_back({std::clamp(edges.min, range.min, range.max),
                      std::clamp(edges.max, range.min, range.max), static_cast<double>(count)});
  }
  return bins;
}

double computeSquaredError(ArrayRef<Bin> bins, const QuantizationParams &params) {
  const Range range = params.range();
  const double rounding = double{params.scale} * params.scale / 12;
  double error = 0;
  for (const Bin &bin : bins) {
    const double x = bin.center(), clipped = x - std::clamp<double>(x, range.min, range.max);
    error += bin.count * (clipped * clipped + std::min(rounding, x * x));
  }
  return error;
}

/// Narrows one end at a time, in steps of 3%, to as little as a sixteenth.
Range findMinMseRange(ArrayRef<Bin> bins, const Range whole, Schema schema) {
  constexpr int steps = 92;
  Range best = whole;
  double minError = HUGE_VAL;
  for (int round = 0; round < 2; ++round)
    for (bool both : {true, false})
      for (float Range::*end : {&Range::max, &Range::min}) {
        const Range start = best;
        float fraction = 1;
        for (int step = 0; whole.*end != 0 && step < steps; ++step, fraction *= 0.97F) {
          Range trial = start;
          trial.*end = whole.*end * fraction;
          // A symmetric range shrinks only when both ends do.
          if (float limit = std::abs(trial.*end); both)
            trial = {std::max(whole.min, -limit), std::min(whole.max, limit)};
          const double error =
              computeSquaredError(bins, QuantizationParams::choose(trial, schema, ElemType::U8));
          if (error < minError)
            std::tie(best, minError) = std::pair(trial, error);
        }
      }
  return best;
}

/// Each side of zero that has values loses an equal number of them.
Range findPercentileRange(ArrayRef<Bin> bins, Range whole, double percentile) {
  double total = 0;
  for (const Bin &bin : bins)
    total += bin.count;
  const double allowed = total * (1 - percentile / 100) / (whole.min < 0 && whole.max > 0 ? 2 : 1);
  auto findFirstRetained = [&](auto &&inwards) -> const Bin & {
    double dropped = 0;
    auto retained =
        llvm::find_if(inwards, [&](const Bin &bin) { return (dropped += bin.count) > allowed; });
    return retained == inwards.end() ? *inwards.begin() : *retained;
  };
  return {std::min<float>(findFirstRetained(bins).low, 0),
          std::max<float>(findFirstRetained(llvm::reverse(bins)).high, 0)};
}

/// Magnitudes in equal cells from 0 to `peak`.
std::vector<double> computeLinearHistogram(ArrayRef<Bin> bins, double peak, size_t cellCount) {
  std::vector<double> cells(cellCount);
  for (const Bin &bin : bins) {
    auto [low, high] =
        std::minmax({std::abs(bin.low) / peak * cellCount, std::abs(bin.high) / peak * cellCount});
    const size_t first = std::min<size_t>(low, cellCount - 1);
    const size_t last = std::min<size_t>(high, cellCount - 1);
    for (size_t cellWidth = first; cellWidth <= last; ++cellWidth)
      cells[cellWidth] +=
          bin.count * (first == last
                           ? 1
                           : (std::min(high, cellWidth + 1.0) - std::max<double>(low, cellWidth)) /
                                 (high - low));
  }
  return cells;
}

/// The divergence between the cells cut at `retained`, outliers joining the last, and the retained
/// cells merged into `levels`.
double divergence(ArrayRef<double> cells, size_t retained, size_t levels) {
  const double inside = std::accumulate(cells.begin(), cells.begin() + retained, 0.0);
  const double outside = std::accumulate(cells.begin() + retained, cells.end(), 0.0);
  double sum = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * retained / levels, last = (level + 1) * retained / levels;
    ArrayRef<double> merged = cells.slice(first, last - first);
    const double average = std::accumulate(merged.begin(), merged.end(), 0.0) /
                           std::max<double>(1, merged.size() - llvm::count(merged, 0.0));
    for (size_t cellWidth = first; cellWidth < last; ++cellWidth) {
      const double p =
          (cells[cellWidth] + (cellWidth + 1 == retained ? outside : 0)) / (inside + outside);
      if (p > 0)
        sum += p * std::log(p / std::max(average / inside, 1e-12));
    }
  }
  return sum;
}

Range findMinKlRange(ArrayRef<Bin> bins, Range whole) {
  constexpr size_t cellCount = 2048, cellsPerTrial = 16;
  const size_t levels = whole.min < 0 && whole.max > 0 ? 128 : 256;
  const double peak = std::max(-whole.min, whole.max);
  const std::vector<double> cells = computeLinearHistogram(bins, peak, cellCount);
  const double total = std::accumulate(cells.begin(), cells.end(), 0.0);
  size_t best = cellCount;
  double minDivergence = HUGE_VAL;
  // Divergence ignores how far outliers move, and would clip a tensor of few distinct
  // values down to its first. So it may clip a thousandth at most.
  for (size_t retained = cellCount;
       retained >= levels &&
       std::accumulate(cells.begin() + retained, cells.end(), 0.0) <= total / 1000;
       retained -= cellsPerTrial)
    if (double trial = divergence(cells, retained, levels); trial < minDivergence)
      std::tie(best, minDivergence) = std::pair(retained, trial);
  const float limit = peak * best / cellCount;
  return {std::max(whole.min, -limit), std::min(whole.max, limit)};
}

} // namespace

Range calibrate(const TensorStatistics &tensor, const QuantizationOptions &options) {
  Range whole = tensor.range;
  whole.include({0, 0});
  const std::vector<Bin> bins = listBins(tensor.histogram, tensor.range);
  if (tensor.isEdited() || bins.empty() || whole.min == whole.max)
    return whole;
  switch (options.calibration) {
  case Calibration::MinMax:
    return whole;
  case Calibration::KL:
    return findMinKlRange(bins, whole);
  case Calibration::Percentile:
    return findPercentileRange(bins, whole, options.percentile);
  case Calibration::MSE:
    return findMinMseRange(bins, whole, options.schema);
  }
  llvm_unreachable("unknown calibration");
}

QuantizationParams QuantizationParams::choose(Range range, Schema schema, ElemType elem) {
  // An empty range gets a scale that is fine enough for the bias of a layer that reads it.
  constexpr double negligible = 1e-20;
  double low = std::min(range.min, 0.0F), high = std::max(range.max, 0.0F);
  if (high - low < negligible)
    std::tie(low, high) = std::pair(0, 1);

  if (elem == ElemType::I8)
    return choose(range, schema, ElemType::U8).flipSign();
  QuantizationParams params = {elem};
  double scale = 0;
  if (elem == ElemType::I16) {
    scale = std::max(-low, high) / INT16_MAX;
  } else if (schema == Schema::Asymmetric || (schema == Schema::SymmetricWithUInt8 && low == 0)) {
    params.zeroPoint = std::llround(-low / (high - low) * 255);
    // Rounding the zero point shifts both ends by at most half an LSB.
    scale = (high - low) / 255;
  } else {
    params.zeroPoint = 128;
    scale = std::max(-low / 128, high / 127);
  }
  params.scale =
      schema == Schema::SymmetricWithPower2Scale ? std::exp2(std::ceil(std::log2(scale))) : scale;
  return params;
}

QuantizationParams QuantizationParams::flipSign() const {
  return {getSignFlippedType(elem), scale, zeroPoint + getSignFlipOffset(elem)};
}

Range getIoRange(const Node &value, const TensorStatistics &statistics) {
  const auto *softmax = value.as<op::Softmax>();
  return softmax && !softmax->logarithm && !statistics.isEdited() ? Range{0, 1} : statistics.range;
}

QuantizationParams chooseIoParams(const Node &value, const TensorStatistics &statistics,
                                  Schema schema, ElemType elem) {
  QuantizationParams params =
      QuantizationParams::choose(getIoRange(value, statistics), schema, elem);
  if (elem == ElemType::I16 && !statistics.isEdited())
    params.scale *= int16Headroom;
  return params;
}

double computeClippingNoise(const TensorStatistics &tensor, Range range) {
  double error = 0, variance = 0;
  for (const Bin &bin : listBins(tensor.histogram, tensor.getObservedRange())) {
    const double excess = bin.center() - std::clamp<double>(bin.center(), range.min, range.max);
    error += bin.count * excess * excess / tensor.count;
  }
  for (size_t channel = 0; channel < tensor.channels.size(); ++channel)
    variance += tensor.variance(channel) / tensor.channels.size();
  return error > 0 ? std::fmin(error / variance, 1) : 0;
}

Range QuantizationParams::range() const {
  return {scale * (Scalar::lowest(elem).asInt() - zeroPoint),
          scale * (Scalar::highest(elem).asInt() - zeroPoint)};
}

} // namespace ingot
