// The order in which tiles run, and the workspace bytes that are live while they do.
#pragma once

#include "TiledOp.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

/// The ops [first, end), interleaved in tiles of about `tileBytes`. A tile runs when another needs
/// its rows, so a tensor inside a group never exists whole. In a group of one op, the output grows
/// as the input shrinks.
struct FusionGroup {
  size_t first, end;
  int64_t tileBytes;
};

/// The bytes of a buffer from the lowest that will be accessed again to the highest accessed so
/// far. Both ends only increase.
struct LiveWindow {
  const Buffer *buffer;
  ByteRange during, after;
};

struct ScheduledTile {
  const TiledOp *op;
  const Tile *tile;
  /// For each workspace buffer that it uses.
  SmallVector<LiveWindow, 3> live;
};

class TileScheduler {
public:
  /// Live windows are widened to multiples of `alignment`.
  TileScheduler(std::vector<TiledOp> ops, int64_t alignment);

  /// The groups with the fewest tiles in which at most `maxBytes` are ever live, or std::nullopt.
  std::optional<std::vector<FusionGroup>> findGroupsWithin(int64_t maxBytes);
  std::vector<ScheduledTile> scheduleGroup(const FusionGroup &group);
  /// The origin of the op during which the most bytes are live.
  SourceLocation findPeakOrigin(ArrayRef<FusionGroup> groups);

private:
  class Simulation;
  struct BufferUser {
    size_t opIndex;
    /// Among that op's uses.
    size_t useIndex;
  };
  struct Peak {
    int64_t bytes = 0;
    size_t opIndex = 0;
    /// If not, `bytes` is a lower bound.
    bool isExact = false;
  };

  ByteRange alignRange(ByteRange range) const;
  /// Between op `opIndex` and the one before, when no group has both.
  ByteRange getLiveBefore(const Buffer *buffer, size_t opIndex);
  /// Stops simulating once more than `maxBytes` are live.
  Peak computePeak(const FusionGroup &group, int64_t maxBytes);
  void findCandidateGroups();

  std::vector<TiledOp> ops;
  int64_t alignment;
  llvm::DenseMap<const Buffer *, SmallVector<BufferUser>> bufferUsers;
  /// For each op, and for the end of the program.
  std::vector<int64_t> liveBytesBefore;
  /// For each end of a group, the first ops that are worth trying.
  std::vector<SmallVector<size_t>> candidateStarts;
  std::map<std::tuple<size_t, size_t, int64_t>, Peak> peaks;
};

} // namespace ingot
