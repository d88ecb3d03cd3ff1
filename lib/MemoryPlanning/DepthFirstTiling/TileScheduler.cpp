#include "TileScheduler.h"

#include <bit>

namespace ingot {

/// These bound the time of the search and the length of the program.
static constexpr size_t maxGroupSize = 256;
static constexpr int64_t maxTileCount = 256, minTileBytes = 64;

/// Schedules the tiles of one group, and tracks the live bytes.
class TileScheduler::Simulation {
public:
  /// `visit` gets each tile with the bytes that are live during it, and returns whether to
  /// continue.
  using Visitor = function_ref<bool(const ScheduledTile &, size_t opIndex, int64_t bytes)>;

  Simulation(TileScheduler &scheduler, const FusionGroup &group, Visitor visit)
      : scheduler(scheduler), group(group), visit(visit),
        liveBytes(scheduler.liveBytesBefore[group.first]) {
    for (size_t opIndex = group.first; opIndex < group.end; ++opIndex)
      members.push_back({scheduler.ops[opIndex].getTiles(group.tileBytes)});
    for (auto [memberIndex, member] : llvm::enumerate(members))
      for (auto [useIndex, use] : llvm::enumerate(member.tiles[0].uses))
        addUser(memberIndex, useIndex, use);
  }

  /// Ops without a consumer in the group advance at the same rate, since they may share inputs.
  bool run() {
    SmallVector<Member *> sinks;
    for (Member &member : members)
      if (!member.hasConsumer)
        sinks.push_back(&member);
    while (true) {
      Member *furthestBehind = *llvm::min_element(sinks, [](const Member *a, const Member *b) {
        return a->completedTiles * b->tiles.size() < b->completedTiles * a->tiles.size();
      });
      if (furthestBehind->isDone())
        break;
      if (!runNextTile(*furthestBehind))
        return false;
    }
    // A stride may leave rows that nothing reads, and later ops read the rest.
    for (Member &member : llvm::reverse(members))
      while (!member.isDone())
        if (!runNextTile(member))
          return false;
    return true;
  }

private:
  struct Member {
    ArrayRef<Tile> tiles;
    size_t completedTiles = 0;
    bool hasConsumer = false;

    bool isDone() const { return completedTiles == tiles.size(); }
    int64_t getMinRemainingByte(size_t use) const {
      return isDone() ? INT64_MAX : tiles[completedTiles].uses[use].minRemainingByte;
    }
  };
  struct BufferState {
    SmallVector<std::pair<Member *, size_t>, 4> users;
    ByteRange live;
    int64_t minByteAfterGroup;
  };

  void addUser(size_t memberIndex, size_t useIndex, const BufferUse &use) {
    auto [entry, isNew] = buffers.try_emplace(use.buffer);
    BufferState &state = entry->second;
    if (isNew) {
      state.live = scheduler.getLiveBefore(use.buffer, group.first);
      state.minByteAfterGroup = scheduler.getLiveBefore(use.buffer, group.end).begin;
    }
    for (auto [earlier, userUseIndex] : state.users)
      earlier->hasConsumer |= earlier->tiles[0].uses[userUseIndex].isExclusive;
    state.users.emplace_back(&members[memberIndex], useIndex);
  }

  /// Runs the next tile of `member`, after every earlier op's tiles that conflict with it.
  bool runNextTile(Member &member) {
    const Tile &tile = member.tiles[member.completedTiles];
    for (const BufferUse &use : tile.uses) {
      for (auto [earlier, userUseIndex] : buffers[use.buffer].users) {
        if (earlier == &member)
          break;
        const bool conflicts = use.isExclusive || earlier->tiles[0].uses[userUseIndex].isExclusive;
        while (conflicts && earlier->getMinRemainingByte(userUseIndex) < use.needed.end)
          if (!runNextTile(*earlier))
            return false;
      }
    }
    ++member.completedTiles;

    const size_t opIndex = group.first + (&member - members.data());
    ScheduledTile scheduled = {&scheduler.ops[opIndex], &tile};
    int64_t during = liveBytes;
    for (const BufferUse &use : tile.uses) {
      if (use.buffer->kind != Buffer::Kind::Workspace)
        continue;
      BufferState &state = buffers[use.buffer];
      const int64_t before = scheduler.alignRange(state.live).size();
      state.live.end = std::max(state.live.end, use.accessed.end);
      const ByteRange grown = scheduler.alignRange(state.live);
      state.live.begin = state.minByteAfterGroup;
      for (auto [user, userUseIndex] : state.users)
        state.live.begin = std::min(state.live.begin, user->getMinRemainingByte(userUseIndex));
      scheduled.live.push_back({use.buffer, grown, scheduler.alignRange(state.live)});
      during += grown.size() - before;
      liveBytes += scheduled.live.back().after.size() - before;
    }
    return visit(scheduled, opIndex, during);
  }

  TileScheduler &scheduler;
  const FusionGroup &group;
  Visitor visit;
  int64_t liveBytes;
  std::vector<Member> members;
  llvm::DenseMap<const Buffer *, BufferState> buffers;
};

TileScheduler::TileScheduler(std::vector<TiledOp> tiledOps, int64_t alignment)
    : ops(std::move(tiledOps)), alignment(alignment), liveBytesBefore(1, 0) {
  for (auto [opIndex, op] : llvm::enumerate(ops))
    for (auto [useIndex, use] : llvm::enumerate(op.getSingleTile().uses))
      bufferUsers[use.buffer].push_back({opIndex, useIndex});
  for (auto [opIndex, op] : llvm::enumerate(ops)) {
    liveBytesBefore.push_back(liveBytesBefore.back());
    for (const BufferUse &use : op.getSingleTile().uses)
      if (use.buffer->kind == Buffer::Kind::Workspace)
        liveBytesBefore.back() += alignRange(getLiveBefore(use.buffer, opIndex + 1)).size() -
                                  alignRange(getLiveBefore(use.buffer, opIndex)).size();
  }
  findCandidateGroups();
}

ByteRange TileScheduler::alignRange(ByteRange range) const {
  if (range.begin >= range.end)
    return {};
  return {range.begin / alignment * alignment, roundUp(range.end, alignment)};
}

ByteRange TileScheduler::getLiveBefore(const Buffer *buffer, size_t opIndex) {
  ByteRange live = {INT64_MAX, 0};
  for (const BufferUser &user : bufferUsers[buffer]) {
    const ByteRange accessed = ops[user.opIndex].getSingleTile().uses[user.useIndex].accessed;
    if (user.opIndex < opIndex)
      live.end = std::max(live.end, accessed.end);
    else
      live.begin = std::min(live.begin, accessed.begin);
  }
  return live;
}

/// A group is worth extending only to a point with fewer live bytes than any since the group's
/// maximum.
void TileScheduler::findCandidateGroups() {
  candidateStarts.resize(ops.size() + 1);
  for (size_t first = 0; first < ops.size(); ++first) {
    candidateStarts[first + 1].push_back(first);
    int64_t maxLive = liveBytesBefore[first + 1], minLive = maxLive;
    for (size_t end = first + 2; end <= std::min(ops.size(), first + maxGroupSize); ++end) {
      if (liveBytesBefore[end] > maxLive) {
        maxLive = minLive = liveBytesBefore[end];
      } else if (liveBytesBefore[end] < minLive) {
        minLive = liveBytesBefore[end];
        candidateStarts[end].push_back(first);
      }
    }
  }
}

TileScheduler::Peak TileScheduler::computePeak(const FusionGroup &group, int64_t maxBytes) {
  Peak &peak = peaks[{group.first, group.end, group.tileBytes}];
  auto updatePeak = [&](const ScheduledTile &, size_t opIndex, int64_t bytes) {
    if (bytes > peak.bytes)
      peak = {bytes, opIndex};
    return bytes <= maxBytes;
  };
  if (!peak.isExact && peak.bytes <= maxBytes) {
    const bool finished = Simulation(*this, group, updatePeak).run();
    peak.isExact = finished;
  }
  return peak;
}

std::optional<std::vector<FusionGroup>> TileScheduler::findGroupsWithin(int64_t maxBytes) {
  // Dynamic programming: for each end, the fewest tiles that reach it, and the last group.
  struct Path {
    size_t tileCount;
    FusionGroup last;
  };
  std::vector<std::optional<Path>> bestPaths(ops.size() + 1);
  bestPaths[0] = Path{};
  auto fits = [&](const FusionGroup &group) {
    return computePeak(group, maxBytes).bytes <= maxBytes;
  };
  for (size_t end = 1; end <= ops.size(); ++end) {
    if (liveBytesBefore[end] > maxBytes)
      continue;
    if (const FusionGroup untiled = {end - 1, end, INT64_MAX};
        bestPaths[end - 1] && fits(untiled)) {
      bestPaths[end] = {bestPaths[end - 1]->tileCount + 1, untiled};
      continue;
    }
    for (size_t first : llvm::reverse(candidateStarts[end])) {
      if (!bestPaths[first])
        continue;
      MutableArrayRef<TiledOp> members = MutableArrayRef(ops).slice(first, end - first);
      uint64_t largest = 0;
      for (const TiledOp &op : members)
        largest = std::max<uint64_t>(largest, op.getTileableBytes());
      const auto coarsest = static_cast<int64_t>(std::bit_ceil(largest));
      for (int64_t bytes = coarsest / 2; bytes >= std::max(coarsest / maxTileCount, minTileBytes);
           bytes /= 2) {
        Path path = {bestPaths[first]->tileCount, {first, end, bytes}};
        for (TiledOp &op : members)
          path.tileCount += op.getTiles(bytes).size();
        if (bestPaths[end] && path.tileCount >= bestPaths[end]->tileCount)
          break;
        if (fits(path.last))
          bestPaths[end] = path;
      }
    }
  }
  if (!bestPaths.back())
    return std::nullopt;
  std::vector<FusionGroup> groups;
  for (size_t end = ops.size(); end > 0; end = groups.back().first)
    groups.push_back(bestPaths[end]->last);
  std::ranges::reverse(groups);
  return groups;
}

std::vector<ScheduledTile> TileScheduler::scheduleGroup(const FusionGroup &group) {
  std::vector<ScheduledTile> schedule;
  auto record = [&](const ScheduledTile &scheduled, size_t, int64_t) {
    schedule.push_back(scheduled);
    return true;
  };
  Simulation(*this, group, record).run();
  return schedule;
}

SourceLocation TileScheduler::findPeakOrigin(ArrayRef<FusionGroup> groups) {
  Peak highest;
  for (const FusionGroup &group : groups)
    if (Peak peak = computePeak(group, INT64_MAX); peak.bytes > highest.bytes)
      highest = peak;
  return ops[highest.opIndex].getOrigin();
}

} // namespace ingot
