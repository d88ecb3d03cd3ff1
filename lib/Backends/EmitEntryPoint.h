// Generates the exported symbols of a bundle.
#pragma once

#include "ingot/Backends/EntryPoint.h"

namespace llvm {
class Function;
class GlobalVariable;
class Module;
} // namespace llvm

namespace ingot {

/// Defines `entry` as a call of `run`, the function of emitProgram(). `weights` is null if they are
/// a parameter.
void emitEntryPoint(const EntryPoint &entry, llvm::Function &run, llvm::GlobalVariable *weights);

/// Defines `name`_config: a BundleConfig and its symbol table, as GlowHeader.cpp declares them.
void emitGlowConfig(llvm::Module &module, StringRef name, const GlowLayout &layout,
                    int64_t weightBytes, int64_t workspaceBytes);

} // namespace ingot
