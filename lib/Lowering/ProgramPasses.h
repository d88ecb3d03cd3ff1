// Rewrites of a lowered program's epilogues.
#pragma once

#include "ingot/IR/Program.h"

namespace ingot {

/// Does the 8- and 16-bit arithmetic of each epilogue in I32, wrapping only where it can overflow.
void widenIntegers(Program &program);

/// Makes copies and fills of narrow elements move aligned words, for targets without SIMD.
void copyByWords(Program &program);

} // namespace ingot
