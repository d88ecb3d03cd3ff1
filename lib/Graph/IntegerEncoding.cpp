#include "ingot/Graph/IntegerEncoding.h"

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/NodeTraits.h"

namespace ingot {

static int64_t getSignBit(ElemType type) { return int64_t{1} << (8 * getByteSize(type) - 1); }

ElemType getSignFlippedType(ElemType type) {
  return getIntegerType(getByteSize(type), !isSignedInteger(type));
}

int64_t getSignFlipOffset(ElemType type) {
  return isSignedInteger(type) ? getSignBit(type) : -getSignBit(type);
}

Expr flipSign(const Expr &x) {
  return bitCast(x ^ getSignBit(x.type()), getSignFlippedType(x.type()));
}

bool hasNonSaturatingPairs(ArrayRef<int8_t> weights) {
  // No early exit, so that the loop vectorizes.
  bool obeysRule = true;
  for (size_t i = 0; i + 1 < weights.size(); i += 2)
    obeysRule &= computePairMagnitude<int>(weights[i], weights[i + 1]) <= maxWeightPairMagnitude;
  return obeysRule;
}

int64_t getWeightPairRunLength(const Node &contraction) {
  if (isDepthwise(contraction))
    return 0;
  const auto *conv = contraction.as<op::Conv>();
  return contraction.operand(1)->dim(getWeightInputAxis(contraction)) *
         (conv ? conv->window.kernel.back() : 1);
}

} // namespace ingot
