// Assigns offsets to a program's constants and temporaries.
#pragma once

#include "ingot/IR/Program.h"

namespace ingot {

/// Buffers whose live ranges are disjoint share memory, as do a kernel's output and an operand that
/// it can overwrite. Equal constants are stored once.
void planMemory(Program &program);

/// Moves temporaries of a planned program into outputs that are not yet written, if the workspace
/// then shrinks.
void aliasTemporariesToOutputs(Program &program);

/// Whether the first input and the first output may start at the same address.
bool canRunInPlace(const Program &program);

} // namespace ingot
