#include "ingot/MemoryPlanning/DepthFirstTiling.h"

#include "SlidingAllocator.h"

#include "ingot/IR/Verifier.h"

namespace ingot {

DepthFirstTiler::DepthFirstTiler(Program planned, const HardwareInfo &hardware,
                                 bool tilesReductions)
    : program(std::move(planned)), hardware(hardware),
      alignment(std::max<int64_t>(16, hardware.vectorBytes)),
      scheduler(
          std::make_unique<TileScheduler>(makeTiledOps(program, tilesReductions), alignment)) {}

DepthFirstTiler::~DepthFirstTiler() = default;

std::optional<Program> DepthFirstTiler::takeProgramWithin(int64_t workspaceBytes) {
  if (program.workspaceBytes <= workspaceBytes)
    return std::move(program);
  Buffer &workspace = program.addWorkspaceBuffer(workspaceBytes);
  // Scheduling for a smaller limit takes more calls, but leaves gaps that save moves.
  std::optional<AllocatedSchedule> best;
  for (int64_t eighths = 8; eighths >= 4 && workspaceBytes > 0; --eighths) {
    const std::optional<std::vector<FusionGroup>> groups =
        scheduler->findGroupsWithin(workspaceBytes / 8 * eighths);
    if (!groups)
      break;
    const auto schedules = llvm::map_to_vector(
        *groups, [&](const FusionGroup &group) { return scheduler->scheduleGroup(group); });
    AllocatedSchedule candidate = allocateSchedule(schedules, workspace, alignment, hardware);
    if (!best || candidate.overhead < best->overhead)
      best = std::move(candidate);
  }
  if (!best)
    return std::nullopt;
  program.body = std::move(best->body);
  program.workspaceBytes = workspaceBytes;
  abortIfInvalid(verifyPlanned(program), "depth-first tiling");
  return std::move(program);
}

DepthFirstTiler::Minimum DepthFirstTiler::findMinimum(int64_t infeasibleBytes) {
  Minimum minimum = {program.workspaceBytes, program.peakMemoryOrigin};
  while (minimum.workspaceBytes - infeasibleBytes > Program::alignment) {
    const int64_t middle =
        roundUp((minimum.workspaceBytes + infeasibleBytes) / 2, Program::alignment);
    if (const std::optional<std::vector<FusionGroup>> groups = scheduler->findGroupsWithin(middle))
      minimum = {middle, scheduler->findPeakOrigin(*groups)};
    else
      infeasibleBytes = middle;
  }
  return minimum;
}

} // namespace ingot
