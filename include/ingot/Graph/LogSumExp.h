// The normalizer of a logarithmic Softmax, log(sum(exp(shifted))) with shifted = x - max(x).
//
// Each maximum adds exactly 1 to the sum, which would round away much smaller terms and make a log
// probability near 0 exactly 0. So the maxima are counted apart from the sum of the other terms.
#pragma once

#include "ingot/Graph/Expr.h"

namespace ingot {

/// log(1 + x) for a finite x. The quotient cancels the rounding error of the sum.
inline Expr log1pOfFinite(const Expr &x) {
  Expr sum = x + 1;
  return select(equal(sum, 1), x, log(sum) * (x / (sum - 1)));
}

inline Expr getMaximumTerm(const Expr &shifted) { return cast(equal(shifted, 0), shifted.type()); }
inline Expr getTailTerm(const Expr &shifted) { return select(equal(shifted, 0), 0, exp(shifted)); }

/// From the sums of getMaximumTerm() and getTailTerm().
inline Expr computeLogSumExp(const Expr &maximumCount, const Expr &tailSum) {
  return log1pOfFinite(maximumCount - 1 + tailSum);
}

} // namespace ingot
