// The steps that an object file and the JIT share.
#pragma once

#include "ingot/Backends/Compile.h"
#include "ingot/CodeGen/CodeGen.h"

namespace ingot {

/// Lowers the graph and plans its memory. Prints the program if asked.
Expected<Program> lowerForTarget(Graph graph, const Target &target, const CompileOptions &options);

/// Optimizes the module, and prints it and its assembly if asked. Weights are defined afterwards,
/// which keeps them out of the dumps.
void optimizeAndDump(llvm::Module &module, const Target &target, const CompileOptions &options);

} // namespace ingot
