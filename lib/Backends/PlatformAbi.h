// What an operating system's toolchain expects of every object in a program.
#pragma once

#include "ingot/CodeGen/Target.h"

namespace llvm {
class Module;
} // namespace llvm

namespace ingot {

/// Requests unwind tables and control-flow protection for the module's functions, if the target is
/// hosted.
void applyPlatformAbi(llvm::Module &module, const Target &target);

} // namespace ingot
