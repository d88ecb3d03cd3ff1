#include "Weights.h"

#include "ingot/Graph/IntegerEncoding.h"
#include "ingot/Optimizer/Coefficients.h"

#include <numeric>

namespace ingot::qdq {
namespace {

constexpr float maxWeight = 127;

/// Rounds to nearest without a call, for magnitudes below 2^22.
float roundToNearest(float value) { return (value + 0x1.8p23F) - 0x1.8p23F; }

/// Works on one output channel at a time, laid out as [tap][input channel].
class RowQuantizer {
public:
  RowQuantizer(const Node &layer, const PerChannelParams &input, ArrayRef<Moments> moments)
      : input(input), moments(moments), weights(*layer.operand(1)->constant()) {
    const auto *conv = layer.as<op::Conv>();
    const Node &all = *layer.operand(1);
    outputs = all.dim(getWeightChannelAxis(layer));
    depth = all.dim(getWeightInputAxis(layer));
    taps = all.size() / outputs / depth;
    groupOutputs = outputs / (conv ? conv->groups : 1);
    if (input.params.elem == ElemType::U8)
      pairRunLength = getWeightPairRunLength(layer);
    if (!conv)
      weights = weights.reshaped({depth, outputs}).transposed({1, 0});
    for (std::vector<float> *each : {&row, &levels, &importance, &factors, &means})
      each->resize(depth * taps);
  }

  int64_t outputCount() const { return outputs; }

  void load(int64_t output) {
    if (output % groupOutputs == 0)
      loadGroup(output / groupOutputs);
    const float *from = weights.values<float>().data() + output * depth * taps;
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t channel = 0; channel < depth; ++channel)
        row[tap * depth + channel] = from[channel * taps + tap] * factors[channel];
  }

  std::vector<double> chooseScales() {
    std::vector<double> scales;
    for (int64_t output = 0; output < outputs; ++output) {
      load(output);
      scales.push_back(chooseScale());
    }
    return scales;
  }

  /// Weighs the rounding of all weights, which a larger scale worsens, against shrinking the few
  /// pairs that break the pair rule at a smaller one.
  double chooseScale() const {
    float peak = 0;
    for (float weight : row)
      peak = std::max(peak, std::abs(weight));
    const double smallestScale = peak / maxWeight;
    struct Outlier {
      double magnitudeLimit, cost;
    };
    SmallVector<Outlier, 32> outliers;
    double largestScale = smallestScale;
    forEachPair([&](size_t i) {
      if (const float magnitudeLimit = computePairMagnitude(row[i], row[i + 1]);
          magnitudeLimit > peak) {
        outliers.push_back({magnitudeLimit, importance[i] * getShrinkFraction(i)});
        largestScale = std::max<double>(largestScale, magnitudeLimit / maxWeightPairMagnitude);
      }
    });
    constexpr int trials = 12;
    double best = largestScale, minError = HUGE_VAL;
    for (int trial = 0; trial <= trials; ++trial) {
      const double scale =
          std::lerp(smallestScale, largestScale, static_cast<double>(trial) / trials);
      double error = totalImportance * scale * scale / 12;
      for (auto [magnitudeLimit, cost] : outliers)
        error += cost * std::pow(std::max(0.0, magnitudeLimit - maxWeightPairMagnitude * scale), 2);
      if (error < minError)
        std::tie(best, minError) = std::pair(scale, error);
    }
    return best;
  }

  /// Rounds the row into `to`, in the weights' own order.
  void round(double scale, int8_t *to) {
    const auto reciprocal = static_cast<float>(1 / scale);
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] *= reciprocal;
      levels[i] = roundToNearest(std::clamp(row[i], -maxWeight, maxWeight));
    }
    forEachPair([&](size_t i) {
      if (std::abs(levels[i] + levels[i + 1]) > maxWeightPairMagnitude)
        shrinkPair(i);
    });
    for (int64_t channel = 0; taps > 1 && channel < depth; ++channel)
      balanceKernel(channel);
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t channel = 0; channel < depth; ++channel)
        to[channel * taps + tap] = static_cast<int8_t>(levels[tap * depth + channel]);
  }

  /// After round(): the error of the mean result, in weight LSBs, and the sum of magnitudes.
  std::pair<double, double> computeTotals() const {
    double meanError = 0, magnitude = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      meanError += (row[i] - levels[i]) * means[i];
      magnitude += std::abs(levels[i]);
    }
    return {meanError, magnitude};
  }

  /// After round(): the noise in this output channel. `meanError` is in the units of
  /// computeTotals().
  double computeNoise(double meanError) const {
    const double unit = input.params.scale > 0 ? 1.0 / input.params.scale : 0;
    double error = std::pow(meanError * unit, 2), signal = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      const double mean = means[i] * unit, difference = row[i] - levels[i];
      error += difference * difference * importance[i];
      signal += double{row[i]} * row[i] * (importance[i] + meanSignalWeight * mean * mean);
    }
    return signal > 0 ? std::min(error / signal, 1.0) : 0;
  }

private:
  void loadGroup(int64_t group) {
    for (int64_t i = 0; i < depth * taps; ++i) {
      const int64_t channel = group * depth + i % depth;
      const Moments own = moments.empty() ? Moments{0, 1} : moments[channel];
      factors[i] = input.factor(channel);
      means[i] = own.mean / factors[i];
      // In squared LSBs of the input, with a minimum of 1.
      const double scale = input.params.scale * double{factors[i]};
      importance[i] = 1 + (scale > 0 ? std::min(own.variance / (scale * scale), 1e9) : 0);
    }
    totalImportance = std::accumulate(importance.begin(), importance.end(), 0.0);
  }

  template <typename Visit> void forEachPair(Visit &&visit) const {
    for (size_t start = 0; pairRunLength > 1 && start < row.size(); start += pairRunLength)
      for (size_t i = start; i + 1 < start + pairRunLength; i += 2)
        visit(i);
  }

  /// The fraction of a pair's excess that its first weight loses: more if it is less important.
  float getShrinkFraction(size_t i) const {
    return importance[i + 1] / (importance[i] + importance[i + 1]);
  }

  void shrinkPair(size_t i) {
    const float sign = std::copysign(1.0F, row[i]), a = sign * row[i], b = sign * row[i + 1];
    const float first =
        std::clamp(roundToNearest(a - (a + b - maxWeightPairMagnitude) * getShrinkFraction(i)),
                   maxWeightPairMagnitude - maxWeight, maxWeight);
    levels[i] = sign * first;
    levels[i + 1] = sign * (maxWeightPairMagnitude - first);
  }

  bool canHold(size_t i, float level) const {
    if (std::abs(level) > maxWeight)
      return false;
    if (pairRunLength <= 1)
      return true;
    const size_t offset = i % pairRunLength, partner = offset ^ 1;
    return partner >= pairRunLength ||
           computePairMagnitude(level, levels[i - offset + partner]) <= maxWeightPairMagnitude;
  }

  /// Neighbouring pixels are alike, so the errors of one kernel's taps add up. Rounding near ties
  /// the other way makes them cancel. The test is the break-even at a correlation of a half.
  void balanceKernel(int64_t channel) {
    float excess = 0;
    for (size_t i = channel; i < row.size(); i += depth)
      excess += levels[i] - row[i];
    const float sign = std::copysign(1.0F, excess);
    excess *= sign;
    while (excess > 0.5F) {
      size_t closest = channel;
      float largestError = -HUGE_VALF;
      for (size_t i = channel; i < row.size(); i += depth) {
        const float error = sign * (levels[i] - row[i]);
        closest = error > largestError ? i : closest;
        largestError = std::max(largestError, error);
      }
      if (largestError + excess <= 1 || !canHold(closest, levels[closest] - sign))
        return;
      levels[closest] -= sign;
      --excess;
    }
  }

  const PerChannelParams &input;
  ArrayRef<Moments> moments;
  /// [output, input channel, tap]
  Tensor weights;
  int64_t outputs, depth, taps, groupOutputs;
  /// The length of the runs within which weights pair up; 0 if they need not be safe.
  size_t pairRunLength = 0;
  std::vector<float> row, levels, importance, factors, means;
  double totalImportance = 0;
};

void applySchema(MutableArrayRef<double> scales, const QuantizationOptions &options) {
  if (!options.perChannelWeights)
    llvm::fill(scales, double{*llvm::max_element(scales)});
  for (double &scale : scales)
    scale = static_cast<float>(options.schema == Schema::SymmetricWithPower2Scale
                                   ? std::exp2(std::ceil(std::log2(scale)))
                                   : scale);
}

} // namespace

int64_t getInt16Limit(const Node &layer) {
  constexpr int64_t typicalWeight = 32;
  return std::clamp<int64_t>(INT32_MAX / 2 / typicalWeight / (layer.multiplyAdds() / layer.size()),
                             UINT8_MAX, INT16_MAX);
}

std::vector<double> estimateAccumulatorScales(const Node &layer, const PerChannelParams &input) {
  std::vector<double> scales = RowQuantizer(layer, input, {}).chooseScales();
  for (double &scale : scales)
    scale *= input.params.scale;
  return scales;
}

QuantizedWeights quantizeWeights(const Node &layer, const PerChannelParams &input,
                                 ArrayRef<Moments> moments, const QuantizationOptions &options) {
  RowQuantizer rows(layer, input, moments);
  const int64_t outputs = rows.outputCount(), rowSize = layer.operand(1)->size() / outputs;
  const std::vector<double> bias =
      getBias(layer) ? getBias(layer)->constant()->toDoubles() : std::vector<double>(outputs);
  // The largest input, and a limit on the bias that leaves most of I32 to the products.
  const double magnitudeLimit =
      input.params.elem == ElemType::U8 ? UINT8_MAX : getInt16Limit(layer) + 1;
  const double maxBias = magnitudeLimit * 0x1p13, maxAccumulator = 0.99 * INT32_MAX;

  QuantizedWeights result = {Tensor(ElemType::I8, {outputs, rowSize}), rows.chooseScales(), bias};
  // Filters that are zero, or nearly, still need a scale in which their bias can be represented.
  const double largestScale = *llvm::max_element(result.scales);
  const double minScale = std::max(largestScale > 0 ? largestScale * 0x1p-30 : 0x1p-20, 1e-25);
  for (auto [scale, offset] : llvm::zip_equal(result.scales, bias))
    scale =
        std::max({scale > 0 ? scale : largestScale * 0x1p-8, minScale,
                  input.params.scale > 0 ? std::abs(offset) / input.params.scale / maxBias : 0});

  constexpr int64_t maxNoiseSampleCount = 64;
  const int64_t noiseStride = ceilDiv(outputs, maxNoiseSampleCount);
  for (bool overflows = true; std::exchange(overflows, false);) {
    applySchema(result.scales, options);
    result.noise = 0;
    for (auto [output, scale] : llvm::enumerate(result.scales)) {
      rows.load(output);
      rows.round(scale, result.values.mutableValues<int8_t>().data() + output * rowSize);
      auto [meanError, magnitude] = rows.computeTotals();
      result.bias[output] = bias[output] + (options.biasCorrection ? meanError * scale : 0);
      if (output % noiseStride == 0)
        result.noise += rows.computeNoise(options.biasCorrection ? 0 : meanError) /
                        ceilDiv(outputs, noiseStride);
      const double offset =
          input.params.scale > 0 ? result.bias[output] / input.params.scale / scale : 0;
      if (const double bound = magnitude * magnitudeLimit + std::abs(offset);
          bound > maxAccumulator) {
        scale *= 1.05 * bound / maxAccumulator;
        overflows = true;
      }
    }
  }
  if (layer.is<op::MatMul>())
    result.values = result.values.transposed({1, 0});
  result.values = result.values.reshaped(layer.operand(1)->shape());
  return result;
}

} // namespace ingot::qdq
