#include "ingot/Quantization/Requantize.h"

#include "ingot/Optimizer/Coefficients.h"

#include <numeric>

namespace ingot {
namespace {

constexpr int maxFractionBits = 7;
constexpr double maxMeanDrift = 1.0 / 64;
constexpr int byteShift = 7, maxLeftShift = 14, maxRightShift = 31;
/// A byte's term is `byte * n / byteDivisor`.
constexpr int64_t byteDivisor = 1 << (16 - byteShift);

/// What one channel should compute, in output LSBs.
struct Channel {
  double multiplier = 0;
  SmallVector<double, 2> byteMultipliers;
  double constant = 0;
};

struct FixedChannel {
  int64_t offset = 0;
  /// To the right, or if negative to the left.
  int shift = 0;
  int64_t multiplier = 0;
  SmallVector<int64_t, 2> byteMultipliers;
  int64_t constant = 0;
  /// How far the rounding threshold is from where it belongs, in output LSBs.
  double drift = 0;
};

struct Interval {
  double low = 0, high = 0;
};

/// The values that an accumulator is clamped to, so that shifting it left cannot overflow.
int64_t getLimitBeforeShift(int shift) { return INT16_MAX >> std::max(0, -shift); }

/// Chooses each channel's integers, for one number of fractional bits.
class Encoder {
public:
  Encoder(int fractionBits, std::optional<int64_t> accumulatorBound, bool isNarrow)
      : one(1 << fractionBits), bound(accumulatorBound), isNarrow(isNarrow) {}

  std::optional<FixedChannel> encode(const Channel &channel) const {
    FixedChannel fixed;
    // From here on, values are in units of the last fractional bit, and the result is a floor.
    double constant = (channel.constant + 0.5) * one;
    Interval bytes;
    for (double multiplier : channel.byteMultipliers) {
      const double exact = multiplier * one * byteDivisor;
      if (std::abs(exact) > INT16_MAX)
        return std::nullopt;
      const int64_t n = fixed.byteMultipliers.emplace_back(std::llround(exact));
      // On average over all bytes, what rounding n and flooring the product lose.
      constant +=
          ((exact - n) * 127.5 + (byteDivisor - std::gcd(n, byteDivisor)) / 2.0) / byteDivisor;
      (n < 0 ? bytes.low : bytes.high) += std::floor(255.0 * n / byteDivisor);
    }
    if (bound)
      return encodeAccumulator(fixed, channel.multiplier * one, constant, bytes);
    // The terms are whole numbers, so their unbiased threshold lies half a unit lower.
    return withConstant(fixed, std::floor(constant), bytes);
  }

private:
  /// Sets the constant, unless adding it to `terms` could overflow.
  std::optional<FixedChannel> withConstant(FixedChannel fixed, double constant,
                                           Interval terms) const {
    // Past these ends the output is saturated whatever the terms are.
    constant = std::clamp(constant, -terms.high - 1, 256 * one - terms.low);
    if (terms.low + constant < INT16_MIN || terms.high + constant > INT16_MAX ||
        std::abs(constant) > INT16_MAX)
      return std::nullopt;
    fixed.constant = std::llround(constant);
    return fixed;
  }

  /// Tries the shifts that give the multiplier most bits. Each further bit there costs one of the
  /// accumulator's.
  std::optional<FixedChannel> encodeAccumulator(const FixedChannel &fixed, double multiplier,
                                                double constant, Interval bytes) const {
    constexpr int shiftsTried = 4;
    const int largest = multiplier == 0 ? 0
                                        : std::clamp(-2 - std::ilogb(multiplier), -maxLeftShift,
                                                     isNarrow ? 0 : maxRightShift);
    std::optional<FixedChannel> best;
    double minError = HUGE_VAL;
    for (int shift = largest; shift > largest - shiftsTried && shift >= -maxLeftShift; --shift) {
      if (best && shift < 0)
        break;
      double error = 0;
      auto candidate = encodeWithShift(fixed, shift, multiplier, constant, bytes, error);
      if (candidate && error < std::min(minError, one / 2)) {
        best = candidate;
        minError = error;
      }
    }
    return best;
  }

  std::optional<FixedChannel> encodeWithShift(FixedChannel fixed, int shift, double multiplier,
                                              double constant, Interval bytes,
                                              double &error) const {
    const double floorLoss = multiplier * (std::ldexp(1, std::max(shift, 0)) - 1) / 2;
    constant += floorLoss;
    const double offset = multiplier == 0 ? 0 : std::round(constant / multiplier);
    if (!isNarrow && std::abs(offset) + *bound <= INT32_MAX) {
      fixed.offset = std::llround(offset);
      constant -= offset * multiplier;
    }
    // If every accumulator but one saturates the output, a smaller multiplier does the same.
    if (fixed.byteMultipliers.empty() && std::abs(multiplier) > 2 * 256 * one && !isNarrow &&
        std::abs(constant) <= std::abs(multiplier) / 2) {
      multiplier = std::copysign(300 * one, multiplier);
      constant = std::clamp(constant, -one, 256 * one);
    }
    const double exact = std::ldexp(multiplier, 16 + shift);
    if (std::abs(exact) > INT16_MAX)
      return std::nullopt;
    fixed.shift = shift;
    // A lone term rounds its multiplier toward what rounding the constant loses. Otherwise a mean
    // of nine, whose thresholds the offset makes whole numbers, would fall just short of each.
    const bool isAlone = fixed.byteMultipliers.empty() && std::abs(constant) < one;
    const double lost = isAlone ? constant - std::round(constant) : 0;
    fixed.multiplier = std::llround(exact + std::clamp(exact * lost / (256 * one), -0.49, 0.49));

    // The term must be right wherever the output is not saturated and the accumulator can be.
    const double requiredRange =
        std::min(std::abs(multiplier) * (*bound + std::abs(fixed.offset)),
                 std::max(constant + bytes.high, 255 * one - constant - bytes.low) + 1);
    const double reach = std::ldexp(std::abs(fixed.multiplier) * getLimitBeforeShift(shift),
                                    std::max(0, -shift) - 16);
    const bool canSaturate =
        std::ldexp(*bound + std::abs(fixed.offset), -shift) > (isNarrow ? -INT16_MIN : INT16_MAX);
    if (canSaturate && reach < requiredRange)
      return std::nullopt;
    error = std::abs(floorLoss) +
            (exact == 0 ? 0 : requiredRange * std::abs(fixed.multiplier / exact - 1));
    fixed.drift = std::abs(constant - std::round(constant)) / one;
    return withConstant(fixed, std::round(constant),
                        {bytes.low - reach - 2, bytes.high + reach + 2});
  }

  double one;
  std::optional<int64_t> bound;
  /// Whether the accumulator is I16, and so stays out of 32-bit lanes: no offset, no right shift.
  bool isNarrow;
};

class Requantizer {
public:
  Requantizer(const Requantization &request, const Requantization::Term *wide)
      : request(request), wide(wide), channelShape(request.getChannelShape()) {}

  Node *build(Builder &builder, ShapeRef shape) {
    if (countElements(channelShape) > Requantization::maxChannelCount || !chooseEncoding())
      return nullptr;
    MapOperands operands(builder);
    SmallVector<Expr> terms;
    if (wide)
      terms.push_back(buildAccumulatorTerm(builder, operands));
    for (auto [index, term] : llvm::enumerate(getUInt8Terms())) {
      Expr n = operands(
          makeChannelTensor(ElemType::I16, [&](auto &c) { return c.byteMultipliers[index]; }));
      terms.push_back(mulHigh(shiftLeft(cast(operands(term->value), ElemType::I16), byteShift), n));
    }
    if (anyChannel([](auto &c) { return c.constant != 0; }))
      terms.push_back(
          operands(makeChannelTensor(ElemType::I16, [](auto &c) { return c.constant; })));
    Expr sum = std::accumulate(terms.begin() + 1, terms.end(), terms.front());
    const Expr result = saturatingCast(shiftRight(sum, fractionBits), ElemType::U8);
    return operands.map(request.clampResult(result, operands), shape);
  }

private:
  bool isNarrow() const { return wide && wide->value->elem() == ElemType::I16; }

  SmallVector<const Requantization::Term *> getUInt8Terms() const {
    return llvm::filter_to_vector(llvm::make_pointer_range(request.terms),
                                  [&](const auto *term) { return term != wide; });
  }

  std::vector<Channel> listChannels() const {
    std::vector<Channel> channels(countElements(channelShape));
    auto each = [&](const Tensor &tensor, function_ref<void(Channel &, double)> set) {
      const Tensor values = expandTensor(compactTensor(tensor), channelShape);
      for (auto [channel, value] : llvm::zip_equal(channels, values.values<double>()))
        set(channel, value);
    };
    each(request.constant, [](Channel &c, double value) { c.constant = value; });
    if (wide)
      each(wide->multiplier, [](Channel &c, double value) { c.multiplier = value; });
    for (const Requantization::Term *term : getUInt8Terms())
      each(term->multiplier, [](Channel &c, double value) { c.byteMultipliers.push_back(value); });
    return channels;
  }

  /// Chooses the most fractional bits that need no left shift and still round well, or otherwise
  /// the most that can be encoded.
  bool chooseEncoding() {
    const std::vector<Channel> channels = listChannels();
    std::optional<int64_t> bound;
    if (wide)
      bound = std::min<int64_t>(computeMagnitudeBound(*wide->value), INT32_MAX);
    // One term's floor composes exactly with the last shift, but each further one adds its error.
    const int minFractionBits = wide && request.terms.size() == 1 ? 1 : 2;
    for (int bits = maxFractionBits; bits >= minFractionBits; --bits) {
      const Encoder encoder(bits, bound, isNarrow());
      std::vector<FixedChannel> candidate;
      while (candidate.size() < channels.size()) {
        std::optional<FixedChannel> next = encoder.encode(channels[candidate.size()]);
        if (!next)
          break;
        candidate.push_back(*next);
      }
      if (candidate.size() < channels.size())
        continue;
      const bool shiftsLeft = llvm::any_of(candidate, [](auto &c) { return c.shift < 0; });
      // Saving the shift may cost a few outlying channels their exact rounding, but not a layer.
      double drift = 0;
      for (const FixedChannel &channel : candidate)
        drift += channel.drift;
      if (fixed.empty() || (!shiftsLeft && drift <= maxMeanDrift * candidate.size())) {
        fixed = std::move(candidate);
        fractionBits = bits;
      }
      if (!shiftsLeft)
        break;
    }
    return !fixed.empty();
  }

  Expr buildAccumulatorTerm(Builder &builder, MapOperands &operands) const {
    Node *accumulator = isNarrow() ? wide->value : builder.cast(wide->value, ElemType::I32);
    if (anyChannel([](auto &c) { return c.offset != 0; })) {
      Tensor offsets = makeChannelTensor(ElemType::I32, [](auto &c) { return c.offset; });
      accumulator = builder.apply(ScalarOp::Add, {accumulator, builder.constant(offsets)});
    }
    Expr t = operands(accumulator);
    if (anyChannel([](auto &c) { return c.shift > 0; }))
      t = shiftRight(t, operands(makeChannelTensor(ElemType::I32,
                                                   [](auto &c) { return std::max(c.shift, 0); })));
    t = saturatingCast(t, ElemType::I16);
    auto constant = [&](function_ref<int64_t(const FixedChannel &)> value) {
      return operands(makeChannelTensor(ElemType::I16, value));
    };
    if (anyChannel([](auto &c) { return c.shift < 0; })) {
      Expr limit = constant([](auto &c) { return getLimitBeforeShift(c.shift); });
      t = clamp(t, -limit, limit) * constant([](auto &c) { return 1 << std::max(0, -c.shift); });
    }
    return mulHigh(t, constant([](auto &c) { return c.multiplier; }));
  }

  bool anyChannel(function_ref<bool(const FixedChannel &)> predicate) const {
    return llvm::any_of(fixed, predicate);
  }

  Tensor makeChannelTensor(ElemType type, function_ref<int64_t(const FixedChannel &)> value) const {
    return convertTensor(Tensor::from<int64_t>(channelShape, llvm::map_to_vector<0>(fixed, value)),
                         type);
  }

  const Requantization &request;
  const Requantization::Term *wide;
  Shape channelShape;
  std::vector<FixedChannel> fixed;
  int fractionBits = 0;
};

} // namespace

Shape Requantization::getChannelShape() const {
  Shape shape = compactTensor(constant).shape();
  for (const Term &term : terms)
    shape = *broadcastShapes(shape, compactTensor(term.multiplier).shape());
  return shape;
}

Expr Requantization::clampResult(Expr result, MapOperands &operands) const {
  if (getUniformValue(low) != Scalar::lowest(low.elem()))
    result = maximum(result, operands(low));
  if (getUniformValue(high) != Scalar::highest(high.elem()))
    result = minimum(result, operands(high));
  return result;
}

Node *requantize(Builder &builder, const Requantization &request, ShapeRef shape) {
  auto isWide = [](const Requantization::Term &term) { return term.value->elem() != ElemType::U8; };
  switch (llvm::count_if(request.terms, isWide)) {
  case 0:
    if (Node *result = Requantizer(request, nullptr).build(builder, shape))
      return result;
    // A byte whose multiplier is too large for its own form can take the accumulator's.
    for (const Requantization::Term &term : request.terms)
      if (Node *result = Requantizer(request, &term).build(builder, shape))
        return result;
    return nullptr;
  case 1:
    return Requantizer(request, llvm::find_if(request.terms, isWide)).build(builder, shape);
  default:
    return nullptr;
  }
}

} // namespace ingot
