// A module's machine code, linked into this process.
#pragma once

#include "ingot/CodeGen/Target.h"

namespace llvm {
class Module;
} // namespace llvm

namespace ingot {

/// The address of the function `name`, which stays loaded for as long as the pointer lives.
Expected<std::shared_ptr<void>> loadFunction(llvm::Module &module, StringRef name,
                                             const Target &target);

} // namespace ingot
