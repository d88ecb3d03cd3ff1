// Transcendental functions in terms of arithmetic, so that a bundle needs no libm.
#pragma once

#include "ingot/Graph/Expr.h"

namespace ingot {

/// Rewrites Exp, Log, Tanh, Sigmoid, Erf, Sin, Cos, Atan, Pow, float Rem and casts to or from the
/// half types into the other operations, without branches or tables.
Expr expandMath(const Expr &expr);

} // namespace ingot
