#pragma once

#include <cstdint>

namespace ingot {

/// An exact ratio, such as the part of a cache that one operand may fill.
struct Fraction {
  int64_t numerator, denominator;
};

/// Rounds down.
constexpr int64_t operator*(Fraction fraction, int64_t value) {
  return value * fraction.numerator / fraction.denominator;
}

} // namespace ingot
