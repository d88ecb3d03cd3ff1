// The text form of the low-level IR.
#pragma once

#include "ingot/IR/Program.h"

namespace ingot {

/// The algorithm and its tile, such as "contraction vpdpbusd 6x64".
std::string describeKernel(const Kernel &kernel);

raw_ostream &operator<<(raw_ostream &out, const Program &program);

} // namespace ingot
