// The multiply-accumulate loops of Cortex-M. They use every core register, which is more than
// LLVM's register allocator can assign without spilling.
#pragma once

#include "InstructionSet.h"

namespace ingot {

std::optional<TileAssembly> assembleSmlad(const TileLoops &tile);
std::optional<TileAssembly> assembleVmladava(const TileLoops &tile);

} // namespace ingot
