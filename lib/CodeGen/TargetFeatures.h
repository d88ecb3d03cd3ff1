// Separates instruction set extensions from LLVM's other features, which tune or constrain code.
#pragma once

#include "TargetSelection.h"

namespace ingot {

/// Makes LLVM select instructions for `baselineCpu` and `extensions` only. Requested removals and
/// constraints, such as -fp-armv8 and +reserve-x18, stay in force.
void restrictToBaseline(TargetSelection &selection, StringRef baselineCpu,
                        ArrayRef<std::string> extensions);

/// Every extension that LLVM may use for the selection, in alphabetical order.
std::vector<std::string> getEnabledExtensions(const TargetSelection &selection);

} // namespace ingot
