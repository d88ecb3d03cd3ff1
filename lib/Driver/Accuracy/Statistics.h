// Streaming statistics of one tensor over many runs: of its float values, and of its errors.
// Non-finite values and masks are omitted where both versions agree on them.
#pragma once

#include "ingot/Support/Tensor.h"

#include <cmath>
#include <optional>
#include <vector>

namespace ingot::accuracy {

/// Sums of squares over pairs of tensors.
struct Comparison {
  double signal = 0, noise = 0, power = 0;

  void add(ArrayRef<float> actual, ArrayRef<float> expected);
  void add(const Tensor &actual, const Tensor &expected);
  /// Noise over signal. It is always finite.
  double computeNoiseRatio() const;
  double computeCosine() const;
};

/// The mean and variance of a stream of values.
class RunningMoments {
public:
  void add(double value) {
    // Sums relative to the first value do not cancel when the mean is large.
    offset = count++ == 0 ? value : offset;
    sum += value - offset;
    squares += (value - offset) * (value - offset);
  }
  int64_t getCount() const { return count; }
  double getMean() const { return count > 0 ? offset + sum / count : 0; }
  double getVariance() const {
    return count > 0 ? std::max(0.0, squares / count - sum / count * sum / count) : 0;
  }
  double getStandardError() const { return count > 0 ? std::sqrt(getVariance() / count) : 0; }

private:
  int64_t count = 0;
  double offset = 0, sum = 0, squares = 0;
};

/// A value for each index along each axis. An axis is empty if it is too long or its extent varied.
template <typename T> using PerAxis = std::vector<std::vector<T>>;

class SignalStatistics {
public:
  explicit SignalStatistics(bool containsProbabilities)
      : containsProbabilities(containsProbabilities) {}

  void add(const Tensor &expected);

private:
  friend class ErrorStatistics;

  /// The elements at one index of one axis, such as one regression target.
  struct Part {
    RunningMoments moments;
    int64_t zeroCount = 0;
    bool isInUnitInterval = true;
  };

  bool containsProbabilities;
  Part total;
  std::optional<PerAxis<Part>> parts;
};

class ErrorStatistics {
public:
  void add(const Tensor &actual, const Tensor &expected);

  /// The noise ratio over all elements, offsets included.
  double computePlainNoise() const { return comparison.computeNoiseRatio(); }
  /// The noise ratio that the accuracy floor applies to. It is the largest of those of the whole
  /// tensor, its small parts and its worst samples, each relative to its variance. So neither an
  /// offset nor a large part can hide a destroyed small part.
  double computeStrictNoise(const SignalStatistics &signal) const;
  /// The standard error of either ratio, as a fraction of it.
  double computeRelativeError() const;

private:
  double computeAxisNoise(const SignalStatistics &signal, size_t axis) const;
  double computeWorstRowNoise(const SignalStatistics &signal) const;

  struct Row {
    float variance, meanSquaredError;
  };

  Comparison comparison;
  int64_t count = 0;
  /// Sums of squared errors.
  std::optional<PerAxis<double>> parts;
  std::vector<Row> rows;
  RunningMoments runErrors;
};

} // namespace ingot::accuracy
