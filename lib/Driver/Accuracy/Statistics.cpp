#include "Statistics.h"

#include "ingot/Optimizer/Coefficients.h"

#include <map>

namespace ingot::accuracy {
namespace {

constexpr double maxNoiseRatio = 1e6;
/// With fewer values than this, a part's variance is unreliable.
constexpr int64_t minPartValueCount = 8;
/// An error of 0.003 in a probability is acceptable at 20 dB, however small the probability is.
constexpr double minProbabilityVariance = 1e-3;

Tensor toFloats(const Tensor &x) { return convertTensor(x, ElemType::F32); }

/// Whether the value is a mask, an infinity or a NaN, whose magnitude means nothing.
bool isSentinel(float value) { return !(std::abs(value) < 1e30F); }

/// A NaN in place of a number is as bad as an error can be.
double computeSquaredError(float actual, float expected) {
  if (isSentinel(expected))
    return isSentinel(actual) && std::isnan(actual) == std::isnan(expected) ? 0 : 1e70;
  const double error = double{actual} - expected;
  return std::fmin(error * error, 1e70);
}

double divideNoise(double noise, double signal) {
  return noise == 0 ? 0 : std::fmin(noise / signal, maxNoiseRatio);
}

/// Calls `visit(part, index)` for each element, once for each axis that `parts` tracks.
template <typename T, typename Visitor>
void forEachPartElement(std::optional<PerAxis<T>> &parts, ShapeRef shape, Visitor &&visit) {
  constexpr int64_t maxExtent = 4096;
  if (!parts) {
    parts.emplace();
    for (int64_t extent : shape)
      parts->emplace_back(extent > 1 && extent <= maxExtent ? extent : 0);
  }
  const Shape strides = computeDenseStrides(shape);
  const int64_t size = countElements(shape);
  for (auto [axis, alongAxis] : llvm::enumerate(*parts)) {
    // Axis 0 is usually the batch, of which the last may be incomplete.
    if (axis >= shape.size() || std::ssize(alongAxis) != shape[axis])
      alongAxis.clear();
    for (int64_t index = 0; index < size && !alongAxis.empty();)
      for (T &part : alongAxis)
        for (const int64_t end = index + strides[axis]; index < end; ++index)
          visit(part, index);
  }
}

} // namespace

void Comparison::add(ArrayRef<float> actual, ArrayRef<float> expected) {
  // Tensors whose size depends on the data are compared as if zeros followed the shorter.
  for (size_t i = 0; i < std::max(actual.size(), expected.size()); ++i) {
    const float actualValue = i < actual.size() ? actual[i] : 0;
    const float expectedValue = i < expected.size() ? expected[i] : 0;
    noise += computeSquaredError(actualValue, expectedValue);
    if (isSentinel(expectedValue))
      continue;
    signal += double{expectedValue} * expectedValue;
    power += double{actualValue} * actualValue;
  }
}

void Comparison::add(const Tensor &actual, const Tensor &expected) {
  add(toFloats(actual).values<float>(), toFloats(expected).values<float>());
}

double Comparison::computeNoiseRatio() const { return divideNoise(noise, signal); }

double Comparison::computeCosine() const {
  if (noise == 0)
    return 1;
  const double result = (signal + power - noise) / 2 / std::sqrt(signal * power);
  return std::isfinite(result) ? std::clamp(result, -1.0, 1.0) : 0;
}

void SignalStatistics::add(const Tensor &expected) {
  const Tensor floats = toFloats(expected);
  const ArrayRef<float> values = floats.values<float>();
  auto addValue = [&](Part &part, int64_t index) {
    const float value = values[index];
    if (isSentinel(value))
      return;
    part.moments.add(value);
    part.zeroCount += value == 0;
    part.isInUnitInterval &= value >= 0 && value <= 1;
  };
  for (int64_t index = 0; index < floats.size(); ++index)
    addValue(total, index);
  forEachPartElement(parts, floats.shape(), addValue);
}

void ErrorStatistics::add(const Tensor &actualTensor, const Tensor &expectedTensor) {
  const Tensor actualFloats = toFloats(actualTensor), expectedFloats = toFloats(expectedTensor);
  const ArrayRef<float> actual = actualFloats.values<float>();
  const ArrayRef<float> expected = expectedFloats.values<float>();
  const double previousNoise = comparison.noise;
  comparison.add(actual, expected);
  count += std::ssize(expected);
  runErrors.add(comparison.noise - previousNoise);
  if (actualTensor.shape() != expectedTensor.shape()) {
    parts.emplace();
    return;
  }
  forEachPartElement(parts, expectedTensor.shape(), [&](double &sum, int64_t index) {
    sum += computeSquaredError(actual[index], expected[index]);
  });

  // A row needs enough values for its own SQNR to be reliable.
  constexpr int64_t minRowSize = 64;
  const int64_t size = std::ssize(expected);
  if (size < minRowSize)
    return;
  const int64_t batch = expectedTensor.shape()[0];
  const int64_t rowSize = size / batch >= minRowSize ? size / batch : size;
  for (int64_t start = 0; start < size; start += rowSize) {
    RunningMoments moments;
    double error = 0;
    for (int64_t index = start; index < start + rowSize; ++index) {
      error += computeSquaredError(actual[index], expected[index]);
      if (!isSentinel(expected[index]))
        moments.add(expected[index]);
    }
    rows.push_back(
        {static_cast<float>(moments.getVariance()), static_cast<float>(error / rowSize)});
  }
}

double ErrorStatistics::computeAxisNoise(const SignalStatistics &signal, size_t axis) const {
  // The columns of a wide output, such as logits or an embedding, are read as one pattern, so
  // their offsets are signal too. They may hide this much of the noise, which is 15 dB.
  constexpr size_t maxIndependentParts = 32;
  constexpr double maxHiddenNoise = 30;
  const std::vector<SignalStatistics::Part> &signalParts = (*signal.parts)[axis];
  const std::vector<double> &errors = (*parts)[axis];
  if (errors.empty() || errors.size() != signalParts.size() ||
      signalParts[0].moments.getCount() < minPartValueCount)
    return 0;
  std::vector<double> variances;
  for (const SignalStatistics::Part &part : signalParts) {
    const double variance = part.moments.getVariance();
    const double offset = part.moments.getMean() - signal.total.moments.getMean();
    variances.push_back(errors.size() <= maxIndependentParts
                            ? variance
                            : std::min(variance + offset * offset, maxHiddenNoise * variance));
  }
  const double meanVariance = llvm::sum_of(variances) / variances.size();
  const double valueCount = static_cast<double>(count) / errors.size();
  double noise = divideNoise(comparison.noise / count, meanVariance);

  // Small parts of one order of magnitude are pooled. A part that is constant, or almost always
  // zero after a ReLU, has no variance to be measured against.
  struct Pool {
    double noise = 0, variance = 0, partCount = 0;
  };
  std::map<int, Pool> pools;
  for (auto [part, error, variance] : llvm::zip_equal(signalParts, errors, variances)) {
    if (signal.containsProbabilities && part.isInUnitInterval)
      variance = std::max(variance, minProbabilityVariance);
    if (variance == 0 || variance > meanVariance / 4 ||
        part.zeroCount > 0.9 * part.moments.getCount())
      continue;
    Pool &pool = pools[static_cast<int>(std::floor(std::log10(variance)))];
    pool.noise += error / valueCount;
    pool.variance += variance;
    ++pool.partCount;
  }
  // A pool of an eighth of the parts counts in full, and a smaller one in proportion.
  for (const Pool &pool : llvm::make_second_range(pools)) {
    const double weight = std::min(8 * pool.partCount / errors.size(), 1.0);
    noise = std::max(noise,
                     weight * std::min(pool.noise / pool.variance, weight < 1 ? 1 : maxNoiseRatio));
  }
  return noise;
}

double ErrorStatistics::computeWorstRowNoise(const SignalStatistics &signal) const {
  // A sample more than 40 dB below the others is silence.
  double minVariance = 1e-4 * signal.total.moments.getVariance();
  if (signal.containsProbabilities && signal.total.isInUnitInterval)
    minVariance = std::max(minVariance, minProbabilityVariance);
  std::vector<double> ratios;
  for (const Row &row : rows)
    ratios.push_back(
        divideNoise(row.meanSquaredError, std::max<double>(row.variance, minVariance)));
  if (ratios.empty())
    return 0;
  llvm::sort(ratios, std::greater());
  ratios.resize(ceilDiv(std::ssize(ratios), 10));
  return llvm::sum_of(ratios) / ratios.size();
}

double ErrorStatistics::computeStrictNoise(const SignalStatistics &signal) const {
  const RunningMoments &total = signal.total.moments;
  if (count == 0 || total.getCount() < minPartValueCount || total.getVariance() == 0)
    return computePlainNoise();
  double noise = std::max(divideNoise(comparison.noise / count, total.getVariance()),
                          computeWorstRowNoise(signal));
  for (size_t axis = 0; parts && axis < std::min(parts->size(), signal.parts->size()); ++axis)
    noise = std::max(noise, computeAxisNoise(signal, axis));
  return noise;
}

double ErrorStatistics::computeRelativeError() const {
  return runErrors.getMean() > 0 ? runErrors.getStandardError() / runErrors.getMean() : 0;
}

} // namespace ingot::accuracy
