// Documents the supported operators, from the importers' tables.
#pragma once

#include "ingot/Support/LLVM.h"

namespace ingot {

/// The Markdown of docs/operators.md.
void printOperatorPage(raw_ostream &out);

} // namespace ingot
