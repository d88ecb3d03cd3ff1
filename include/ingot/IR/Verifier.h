// Checks the invariants of the low-level IR, in time linear in its size.
#pragma once

#include "ingot/IR/Program.h"

namespace ingot {

/// Checks that
/// - each kernel has the operands that its algorithm declares, with consistent shapes;
/// - each epilogue is well typed;
/// - each access stays within its buffer;
/// - no input or constant is written, and no other buffer is read before its first write;
/// - each region holds only the instructions that its parent allows.
Error verify(const Program &program);

/// Also checks that memory planning put each buffer within the weights or the workspace.
Error verifyPlanned(const Program &program);

/// Reports a failed verification as an internal error. `stage` names what produced the invalid IR.
void abortIfInvalid(Error verification, const Twine &stage);

} // namespace ingot
