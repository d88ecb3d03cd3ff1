// Scalar functions that are not primitives, written so that they keep their precision near zero
// and do not overflow early.
#pragma once

#include "ingot/Graph/Expr.h"

namespace ingot::importer::compose {

Expr asin(const Expr &x);
Expr acos(const Expr &x);
Expr sinh(const Expr &x);
Expr cosh(const Expr &x);
Expr asinh(const Expr &x);
Expr acosh(const Expr &x);
Expr atanh(const Expr &x);

Expr log1p(const Expr &x);
Expr expm1(const Expr &x);
/// log(exp(x) + exp(y))
Expr logAddExp(const Expr &x, const Expr &y);

/// `approximate` chooses the form with tanh.
Expr gelu(const Expr &x, bool approximate);
Expr softplus(const Expr &x);
inline Expr swish(const Expr &x, double alpha = 1) {
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}
inline Expr softsign(const Expr &x) { return x / (abs(x) + 1); }
inline Expr elu(const Expr &x, double alpha) { return select(x < 0, (exp(x) - 1) * alpha, x); }
constexpr double seluAlpha = 1.67326319217681884765625, seluGamma = 1.05070102214813232421875;
inline Expr selu(const Expr &x, double alpha, double gamma) { return elu(x, alpha) * gamma; }
inline Expr leakyRelu(const Expr &x, const ExprOrNumber &slope) {
  return select(x < 0, x * slope, x);
}
inline Expr thresholdedRelu(const Expr &x, double alpha) { return select(x > alpha, x, 0); }
inline Expr hardSigmoid(const Expr &x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

inline Expr hardSwish(const Expr &x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }

} // namespace ingot::importer::compose
