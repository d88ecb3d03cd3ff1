// Requantization in 32-bit lanes, for a 16-bit result or several terms wider than 8 bits:
//
//     y = saturatingCast((sum of mulHigh(clamp(x, -limit, limit) << s, m) + constant) >> f)
#include "ingot/Quantization/Requantize.h"

#include "ingot/Optimizer/Coefficients.h"

namespace ingot {
namespace {

constexpr int maxFractionBits = 8, maxShift = 30;

/// One term, with a value for each channel.
struct WideTerm {
  Node *value;
  double bound;
  std::vector<double> multipliers, limits;
};

} // namespace

Node *requantizeWide(Builder &builder, const Requantization &request, ShapeRef shape) {
  const Shape channelShape = request.getChannelShape();
  if (countElements(channelShape) > Requantization::maxChannelCount)
    return nullptr;
  auto getChannels = [&](const Tensor &tensor) {
    return expandTensor(compactTensor(tensor), channelShape).toDoubles();
  };
  std::vector<double> constants = getChannels(request.constant);
  std::vector<WideTerm> terms;
  for (const Requantization::Term &term : request.terms) {
    const double bound = std::clamp<double>(computeMagnitudeBound(*term.value), 1, INT32_MAX);
    terms.push_back(
        {term.value, bound, getChannels(term.multiplier), std::vector(constants.size(), bound)});
  }

  // An accumulator's bound is far beyond its useful range. So the largest term is clamped where
  // the result saturates whatever the others are.
  const ElemType type = request.low.elem();
  const double saturation = Scalar::highest(type).asDouble() + 2;
  double maxSum = 1;
  for (auto [channel, constant] : llvm::enumerate(constants)) {
    auto getMagnitude = [&](const WideTerm &term) {
      return std::abs(term.multipliers[channel]) * term.limits[channel];
    };
    WideTerm &largest = *std::ranges::max_element(terms, {}, getMagnitude);
    double others = std::abs(constant);
    for (const WideTerm &term : terms)
      others += &term == &largest ? 0 : getMagnitude(term);
    if (getMagnitude(largest) > others + saturation)
      largest.limits[channel] =
          std::ceil((others + saturation) / std::abs(largest.multipliers[channel]));
    maxSum = std::max(maxSum, others + getMagnitude(largest) + 1);
  }
  // Keeping the sum below 2^29 also keeps every multiplier below 2^31.
  const double fractionBits = std::min<double>(maxFractionBits, 28 - std::floor(std::log2(maxSum)));
  // Each term is wrong by up to about one unit, which together must stay below half an LSB.
  if (!(std::exp2(fractionBits) >= 4.0 * terms.size()))
    return nullptr;

  MapOperands operands(builder);
  auto makeCoefficient = [&](ArrayRef<double> values) {
    return operands(convertTensor(Tensor::from(channelShape, values), ElemType::I32));
  };
  // Half an LSB turns the final floor into rounding, and each product's floor loses half a unit.
  for (double &constant : constants)
    constant = std::round((constant + 0.5) * std::exp2(fractionBits) + 0.5 * terms.size());
  Expr sum = makeCoefficient(constants);
  for (WideTerm &term : terms) {
    std::vector<double> shifts;
    for (auto [multiplier, limit] : llvm::zip_equal(term.multipliers, term.limits)) {
      shifts.push_back(maxShift - std::floor(std::log2(limit)));
      multiplier = std::round(multiplier * std::exp2(fractionBits + 32 - shifts.back()));
    }
    Expr x = cast(operands(term.value), ElemType::I32);
    if (*llvm::min_element(term.limits) < term.bound) {
      const Expr limit = makeCoefficient(term.limits);
      x = clamp(x, -limit, limit);
    }
    sum = sum + mulHigh(shiftLeft(x, makeCoefficient(shifts)), makeCoefficient(term.multipliers));
  }
  const Expr result = saturatingCast(shiftRight(sum, static_cast<int>(fractionBits)), type);
  return operands.map(request.clampResult(result, operands), shape);
}

} // namespace ingot
