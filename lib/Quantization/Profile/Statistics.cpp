#include "ingot/Quantization/Statistics.h"

namespace ingot {

Range Histogram::getEdges(int32_t bin) {
  if (bin == 0)
    return {0, 0};
  const int32_t bits = std::abs(bin) << droppedBits;
  const auto near = std::bit_cast<float>(bits);
  const auto far = std::bit_cast<float>(bits + (1 << droppedBits) - 1);
  return bin > 0 ? Range{near, far} : Range{-far, -near};
}

uint64_t Histogram::getCount(int32_t bin) const {
  auto entry = std::ranges::lower_bound(counts, bin, {}, &Counts::value_type::first);
  return entry != counts.end() && entry->first == bin ? entry->second : 0;
}

void Histogram::merge(const Histogram &other) {
  Counts both;
  std::ranges::merge(std::exchange(counts, {}), other.counts, std::back_inserter(both));
  for (auto [bin, count] : both) {
    if (counts.empty() || counts.back().first != bin)
      counts.emplace_back(bin, 0);
    counts.back().second += count;
  }
}

static ExactSum negate(ExactSum sum) {
  for (uint64_t &word : sum.words)
    word = ~word;
  sum.add(ExactSum{{1}});
  return sum;
}

void ExactSum::add(double term) {
  // Above the sum of squares of any finite tensor, with capacity for 2^36 such terms.
  constexpr double maxTerm = 0x1p290;
  constexpr int mantissaBits = 52, exponentBias = 1023;
  if (!(std::abs(term) >= std::ldexp(1, -fractionBits)))
    return;
  const auto bits = std::bit_cast<uint64_t>(std::min(std::abs(term), maxTerm));
  const uint64_t implicitBit = uint64_t{1} << mantissaBits;
  const int shift =
      static_cast<int>(bits >> mantissaBits) - exponentBias - mantissaBits + fractionBits;
  const int leftShift = std::max(shift, 0);
  const unsigned __int128 mantissa =
      ((bits & (implicitBit - 1)) | implicitBit) >> (leftShift - shift);
  const unsigned __int128 shifted = mantissa << (leftShift % 64);
  ExactSum magnitude;
  magnitude.words[leftShift / 64] = static_cast<uint64_t>(shifted);
  magnitude.words[leftShift / 64 + 1] = static_cast<uint64_t>(shifted >> 64);
  add(term < 0 ? negate(magnitude) : magnitude);
}

void ExactSum::add(const ExactSum &other) {
  unsigned __int128 carry = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    carry += static_cast<unsigned __int128>(words[index]) + other.words[index];
    words[index] = static_cast<uint64_t>(carry);
    carry >>= 64;
  }
}

double ExactSum::value() const {
  const ExactSum magnitude = isNegative() ? negate(*this) : *this;
  double result = 0;
  for (uint64_t word : llvm::reverse(magnitude.words))
    result = result * 0x1p64 + static_cast<double>(word);
  return std::ldexp(isNegative() ? -result : result, -fractionBits);
}

void ChannelStatistics::merge(const ChannelStatistics &other) {
  range.include(other.range);
  sum.add(other.sum);
  sumOfSquares.add(other.sumOfSquares);
}

void TensorStatistics::mergeChannels(ArrayRef<ChannelStatistics> more) {
  if (channels.empty() || more.empty())
    return llvm::append_range(channels, more);
  if (channels.size() == more.size()) {
    for (auto [channel, other] : llvm::zip_equal(channels, more))
      channel.merge(other);
    return;
  }
  for (const ChannelStatistics &channel :
       llvm::concat<const ChannelStatistics>(ArrayRef(channels).drop_front(), more))
    channels.front().merge(channel);
  channels.resize(1);
}

void TensorStatistics::merge(const TensorStatistics &other) {
  std::optional<Range> edited;
  if (isEdited() || other.isEdited())
    edited = isEdited() ? range : other.range;
  mergeChannels(other.channels);
  range = edited.value_or(getObservedRange());
  count += other.count;
  histogram.merge(other.histogram);
}

Range TensorStatistics::getObservedRange() const {
  Range all;
  for (const ChannelStatistics &channel : channels)
    all.include(channel.range);
  return all;
}

bool TensorStatistics::isConstant() const {
  // With fewer values than this, a channel can be constant by chance.
  constexpr uint64_t minValuesPerChannel = 8;
  auto isSingleValue = [](Range values) { return values.min == values.max; };
  return (count > 1 && isSingleValue(getObservedRange())) ||
         (count >= minValuesPerChannel * channels.size() &&
          llvm::all_of(channels,
                       [&](const auto &channel) { return isSingleValue(channel.range); }));
}

double TensorStatistics::mean(size_t channel) const {
  return channels[channel].sum.value() * channels.size() / count;
}

double TensorStatistics::variance(size_t channel) const {
  const double meanSquare = channels[channel].sumOfSquares.value() * channels.size() / count;
  return std::max(0.0, meanSquare - mean(channel) * mean(channel));
}

} // namespace ingot
