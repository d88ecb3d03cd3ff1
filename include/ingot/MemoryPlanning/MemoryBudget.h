// Plans a program's memory within a limit on Program::getRamBytes().
#pragma once

#include "ingot/IR/Program.h"
#include "ingot/IR/TargetInfo.h"

namespace ingot {

struct MemoryBudget {
  /// The user's limit. It is an error if the program cannot meet it.
  std::optional<int64_t> maxBytes;
  /// Without a limit, a target with CodeGenOptions::minimizeRam meets this size if it can.
  int64_t preferredBytes = 0;
};

/// Returns the planned and verified program, tiled depth first if the budget requires that.
/// `lowerForSize` lowers the same graph with SelectionGoal::Size, and is called only if the fast
/// kernels of `program` cannot be tiled to fit.
Expected<Program> planMemoryWithinBudget(Program program, const TargetInfo &target,
                                         const MemoryBudget &budget,
                                         function_ref<Program()> lowerForSize);

} // namespace ingot
