#include "Common/Compositions/Functions.h"

#include "ingot/Graph/LogSumExp.h"

#include <cmath>
#include <numbers>

namespace ingot::importer::compose {

/// Past this, `x * x + 1` is `x * x` in any float type.
constexpr double largeThreshold = 1e9;

Expr log1p(const Expr &x) { return select(equal(x, HUGE_VAL), x, log1pOfFinite(x)); }

Expr expm1(const Expr &x) {
  // Below this, the result rounds to x in any float type, and x / 2 could underflow.
  constexpr double smallThreshold = 0x1p-54;
  Expr t = tanh(x * 0.5);
  return select(abs(x) < smallThreshold, x, select(abs(x) < 1, 2 * t / (1 - t), exp(x) - 1));
}

Expr logAddExp(const Expr &x, const Expr &y) {
  Expr larger = maximum(x, y);
  return select(equal(abs(larger), HUGE_VAL), larger, larger + log1pOfFinite(exp(-abs(x - y))));
}

static Expr copySign(const Expr &x, const Expr &magnitude) {
  return select(x < 0, -magnitude, magnitude);
}

Expr asin(const Expr &x) { return atan(x / sqrt((1 - x) * (1 + x))); }

Expr acos(const Expr &x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }

Expr sinh(const Expr &x) {
  Expr t = tanh(x * 0.5), root = exp(abs(x) * 0.5);
  return select(abs(x) < 1, 2 * t / (1 - t * t),
                copySign(x, 0.5 * root * root - 0.5 / (root * root)));
}

Expr cosh(const Expr &x) {
  Expr root = exp(abs(x) * 0.5);
  return 0.5 * root * root + 0.5 / (root * root);
}

Expr asinh(const Expr &x) {
  Expr magnitude = abs(x), square = x * x;
  return copySign(x, select(magnitude > largeThreshold, log(magnitude) + std::numbers::ln2,
                            log1pOfFinite(magnitude + square / (1 + sqrt(1 + square)))));
}

Expr acosh(const Expr &x) {
  Expr excess = x - 1;
  return select(x > largeThreshold, log(x) + std::numbers::ln2,
                log1pOfFinite(excess + sqrt(excess) * sqrt(x + 1)));
}

Expr atanh(const Expr &x) {
  Expr magnitude = abs(x);
  return copySign(x, select(equal(magnitude, 1), HUGE_VAL,
                            0.5 * log1pOfFinite(2 * magnitude / (1 - magnitude))));
}

Expr gelu(const Expr &x, bool approximate) {
  if (!approximate)
    return x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1);
  // (1 + tanh(u)) / 2 is sigmoid(2 u).
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (x * x * (scale * 0.044715) + scale));
}

Expr softplus(const Expr &x) { return maximum(x, 0) + log1pOfFinite(exp(-abs(x))); }

} // namespace ingot::importer::compose
