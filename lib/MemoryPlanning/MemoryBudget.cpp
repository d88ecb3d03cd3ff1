#include "ingot/MemoryPlanning/MemoryBudget.h"

#include "ingot/IR/Verifier.h"
#include "ingot/MemoryPlanning/DepthFirstTiling.h"
#include "ingot/MemoryPlanning/MemoryPlanner.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

namespace ingot {

static Program planAndVerify(Program program) {
  planMemory(program);
  abortIfInvalid(verifyPlanned(program), "memory planning");
  return program;
}

Expected<Program> planMemoryWithinBudget(Program program, const TargetInfo &target,
                                         const MemoryBudget &budget,
                                         function_ref<Program()> lowerForSize) {
  program = planAndVerify(std::move(program));
  if (!budget.maxBytes && !target.options.minimizeRam)
    return program;

  Program untiled = program.clone();
  if (target.options.minimizeRam) {
    aliasTemporariesToOutputs(untiled);
    abortIfInvalid(verifyPlanned(untiled), "aliasing temporaries to outputs");
  }
  const int64_t ramBytes = budget.maxBytes.value_or(budget.preferredBytes),
                ioBytes = untiled.ioBytes;
  if (untiled.getRamBytes() <= ramBytes)
    return untiled;

  const int64_t workspaceBytes =
      std::max<int64_t>(ramBytes - ioBytes, 0) / Program::alignment * Program::alignment;
  DepthFirstTiler fast(program.clone(), target.hardware, /*tilesReductions=*/false);
  if (std::optional<Program> tiled = fast.takeProgramWithin(workspaceBytes))
    return std::move(*tiled);
  // Winograd and data-dependent kernels cannot be tiled, and lowering for size has none of them.
  DepthFirstTiler small(target.options.optimizeForSize ? std::move(program)
                                                       : planAndVerify(lowerForSize()),
                        target.hardware, /*tilesReductions=*/true);
  if (std::optional<Program> tiled = small.takeProgramWithin(workspaceBytes))
    return std::move(*tiled);
  if (!budget.maxBytes)
    return untiled;

  using Minimum = DepthFirstTiler::Minimum;
  const Minimum minimum =
      std::ranges::min({Minimum{untiled.workspaceBytes, untiled.peakMemoryOrigin},
                        fast.findMinimum(workspaceBytes), small.findMinimum(workspaceBytes)},
                       {}, &Minimum::workspaceBytes);
  return makeError(
      "{0} is below the minimum of {1} bytes (inputs and outputs: {2}, workspace: {3}; "
      "peak at {4}); raise the limit, shrink that layer, or quantize with {5} and {6}",
      formatOption("max-ram", Twine(ramBytes)), ioBytes + minimum.workspaceBytes, ioBytes,
      minimum.workspaceBytes, toString(minimum.peakOrigin), formatOption("load-profile"),
      formatOption("convert-placeholders"));
}

} // namespace ingot
