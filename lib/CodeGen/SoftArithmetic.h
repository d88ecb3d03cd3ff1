// Expands arithmetic that a small core lacks, so that nothing becomes a library call.
#pragma once

#include "Emitter.h"

namespace ingot {

/// Expands `x` if it is a square root or a wide product that the instruction set lacks. Its
/// arguments are already expanded.
Expr expandUnsupportedOp(const Expr &x, const InstructionSet &instructions);

/// Integer Div or Rem, one bit at a time. No divisor is 0 or -1.
Vec emitDivisionLoop(Emitter &e, ScalarOp op, Vec dividend, Vec divisor);

} // namespace ingot
