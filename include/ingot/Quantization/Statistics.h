// The statistics of one tensor. Their size is independent of the number of samples, and they are
// bit-identical for any order of the samples or division into shards.
#pragma once

#include "ingot/Support/LLVM.h"

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <vector>

namespace ingot {

struct Range {
  float min = HUGE_VALF, max = -HUGE_VALF;

  bool isFinite() const { return std::isfinite(min) && std::isfinite(max); }
  void include(Range other) { *this = {std::min(min, other.min), std::max(max, other.max)}; }
  bool operator==(const Range &) const = default;
};

/// Counts over fixed edges: 32 bins to each power of two, on either side of a bin for zero.
struct Histogram {
  /// Bins are numbered in the order of their values. Bin 0 holds zeros, and -b mirrors b.
  static int32_t getBin(float value) {
    const auto bits = std::bit_cast<int32_t>(value);
    const int32_t bin = std::min((bits & INT32_MAX) >> droppedBits, lastBin);
    return bits < 0 ? -bin : bin;
  }
  static Range getEdges(int32_t bin);
  static constexpr int32_t binsPerOctave = 32, lastBin = 255 * binsPerOctave - 1;
  /// A bin is a float's exponent and the first five bits of its fraction.
  static constexpr int droppedBits = 18;

  /// The bins that are not empty and their counts, in ascending order.
  using Counts = std::vector<std::pair<int32_t, uint64_t>>;
  Counts counts;

  uint64_t getCount(int32_t bin) const;
  void merge(const Histogram &other);
  bool operator==(const Histogram &) const = default;
};

/// A fixed-point sum, which unlike a float one is associative. It spans the squares of all floats.
struct ExactSum {
  static constexpr int fractionBits = 120;

  /// A little-endian two's-complement integer.
  std::array<uint64_t, 7> words = {};

  /// NaN adds nothing, and an infinity adds a term larger than any finite one.
  void add(double term);
  void add(const ExactSum &other);
  bool isNegative() const { return static_cast<int64_t>(words.back()) < 0; }
  double value() const;
  bool operator==(const ExactSum &) const = default;
};

struct ChannelStatistics {
  Range range;
  ExactSum sum, sumOfSquares;

  void merge(const ChannelStatistics &other);
  bool operator==(const ChannelStatistics &) const = default;
};

struct TensorStatistics {
  /// The observed range, unless it was edited: then it is used unchanged, with no calibration.
  /// It is infinite if the tensor held an infinity or a NaN.
  Range range;
  /// The values seen, over all channels.
  uint64_t count = 0;
  /// One, if the tensor has no channel axis or its extent varied.
  std::vector<ChannelStatistics> channels;
  Histogram histogram;

  /// Adds one tensor, whose channel varies fastest.
  void observe(ArrayRef<float> values, int64_t channelCount);
  void merge(const TensorStatistics &other);

  Range getObservedRange() const;
  bool isEdited() const { return range != getObservedRange(); }
  /// Whether no value changed between samples, so that the range says nothing about other data.
  bool isConstant() const;
  double mean(size_t channel) const;
  double variance(size_t channel) const;
  bool operator==(const TensorStatistics &) const = default;

private:
  void mergeChannels(ArrayRef<ChannelStatistics> more);
};

} // namespace ingot
