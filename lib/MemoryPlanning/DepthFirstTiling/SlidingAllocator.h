// Allocates live windows in a workspace of a fixed size. When one cannot grow in place, it or its
// neighbors are moved, so a schedule fits whenever its live bytes do.
#pragma once

#include "TileScheduler.h"

#include "ingot/IR/TargetInfo.h"

namespace ingot {

struct AllocatedSchedule {
  Region body;
  /// The estimated machine instructions that the calls of tiles and the moves add to a run.
  int64_t overhead = 0;
};

/// Returns the tiles of each group as instructions whose only workspace buffer is `workspace`.
AllocatedSchedule allocateSchedule(ArrayRef<std::vector<ScheduledTile>> groups, Buffer &workspace,
                                   int64_t alignment, const HardwareInfo &hardware);

} // namespace ingot
