// Rules about quantized integers that the importer, quantizer, exporter and back end all follow.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// The integer type of the same size and the opposite signedness.
ElemType getSignFlippedType(ElemType type);
/// What flipSign() adds to a value of `type`: 128 for I8, and -128 for U8.
int64_t getSignFlipOffset(ElemType type);
/// Converts to the opposite signedness by inverting the top bit, which keeps the order of values.
Expr flipSign(const Expr &x);

/// The pair rule. x86's pmaddubsw adds two U8 * I8 products in 16 bits, with saturation. It is
/// exact for any activations if the pair of weights has at most this magnitude.
constexpr int maxWeightPairMagnitude = 128;

/// The largest magnitude of `a * x + b * y` for x and y in [0, 1].
template <typename T> T computePairMagnitude(T a, T b) {
  return std::max(std::max<T>(a, 0) + std::max<T>(b, 0), -std::min<T>(a, 0) - std::min<T>(b, 0));
}

/// Whether elements 2j and 2j + 1 obey the pair rule, for every j.
bool hasNonSaturatingPairs(ArrayRef<int8_t> weights);

/// With one output channel's weights laid out as [kernel position][input channel], the length of
/// the runs within which they pair up: a kernel row, or all of K. Returns 0 for a depthwise layer,
/// whose weights are not paired.
int64_t getWeightPairRunLength(const Node &contraction);

} // namespace ingot
