#include "SlidingAllocator.h"

#include <cmath>

namespace ingot {
namespace {

/// Estimated machine instructions to call a kernel, and to start each column of a contraction.
constexpr int64_t callCost = 50, columnCost = 4;
/// Starting a move costs as much as moving this many bytes.
constexpr int64_t bytesPerCall = 200;
/// The bytes that a move copies for each machine instruction.
constexpr int64_t vectorMoveRate = 5, scalarMoveRate = 2;

struct Segment {
  const Buffer *buffer;
  ByteRange live;
  int64_t offset;
  /// Where `live` will end when it next becomes empty.
  int64_t finalEnd;

  int64_t end() const { return offset + live.size(); }
};

/// Merges the gaps before segments `first` to `last`: those before `split` move down, and the
/// others up.
struct Compaction {
  size_t first, split, last;
  /// The bytes moved for each byte of the gap that will be used, then the unused bytes to break
  /// ties.
  std::pair<double, int64_t> cost = {HUGE_VAL, 0};
};

class SlidingAllocator {
public:
  SlidingAllocator(Buffer &workspace, int64_t alignment, const HardwareInfo &hardware)
      : workspace(workspace), alignment(alignment),
        bytesPerInstruction(hardware.vectorBytes ? vectorMoveRate : scalarMoveRate) {}

  void addTile(const ScheduledTile &scheduled, ShapeRef finalEnds) {
    origin = scheduled.op->getOrigin();
    for (auto [live, finalEnd] : llvm::zip_equal(scheduled.live, finalEnds))
      if (live.during.size() > 0)
        growSegment({live.buffer, live.during, 0, finalEnd});
    Instruction tileInstruction = scheduled.op->makeInstruction(*scheduled.tile);
    walkMutable(tileInstruction, [&](Instruction &instruction) {
      for (BufferView *view : instruction.getViews())
        if (view->isWorkspace())
          relocate(*view);
      const auto *kernel = instruction.as<Kernel>();
      overhead += callCost;
      if (kernel && kernel->multiplyAdds)
        overhead += columnCost * kernel->epilogue.output.shape.back();
    });
    instructions.push_back(std::move(tileInstruction));
    for (const LiveWindow &live : scheduled.live)
      shrinkSegment(live);
  }

  Region takeInstructions() { return std::exchange(instructions, {}); }
  int64_t getOverhead() const { return overhead; }

private:
  size_t findSegment(const Buffer *buffer) const {
    return llvm::find_if(segments, [&](const Segment &s) { return s.buffer == buffer; }) -
           segments.begin();
  }
  int64_t getGapBegin(size_t index) const { return index ? segments[index - 1].end() : 0; }
  int64_t getGapEnd(size_t index) const {
    return index < segments.size() ? segments[index].offset : workspace.bytes;
  }
  int64_t getGapSize(size_t index) const { return getGapEnd(index) - getGapBegin(index); }

  void relocate(BufferView &view) const {
    if (size_t index = findSegment(view.buffer); index < segments.size())
      view.offset += (segments[index].offset - segments[index].live.begin) / getByteSize(view.elem);
    view.buffer = &workspace;
  }

  void shrinkSegment(const LiveWindow &live) {
    const size_t index = findSegment(live.buffer);
    if (index == segments.size())
      return;
    segments[index].offset += live.after.begin - segments[index].live.begin;
    segments[index].live = live.after;
    if (live.after.size() == 0)
      segments.erase(segments.begin() + index);
  }

  void moveSegment(Segment &segment, int64_t to) {
    if (segment.offset == to)
      return;
    auto makeBlockView = [&](int64_t byteOffset) {
      return BufferView{&workspace, ElemType::U32, byteOffset / 4, {alignment / 4}, {1}};
    };
    instructions.push_back(
        {Kernel{.algorithm = algorithm::Move{},
                .operands = {{OperandName::SourceBegin, makeBlockView(segment.offset)},
                             {OperandName::SourceEnd, makeBlockView(segment.end())}},
                .epilogue = Epilogue::makeStore(makeBlockView(to)),
                .origin = origin}});
    overhead += callCost + segment.live.size() / bytesPerInstruction;
    segment.offset = to;
  }

  void compact(const Compaction &compaction) {
    for (size_t index = compaction.first; index < compaction.split; ++index)
      moveSegment(segments[index], getGapBegin(index));
    for (size_t index = compaction.last; index-- > compaction.split;)
      moveSegment(segments[index], getGapEnd(index + 1) - segments[index].live.size());
  }

  /// The cheapest way to make a gap of `minBytes`, of which `maxBytes` could be used. With a
  /// `split`, the gap is there. Without one it is anywhere, and `carriedBytes` are moved into it.
  Compaction findCheapestCompaction(int64_t minBytes, int64_t maxBytes, std::optional<size_t> split,
                                    int64_t carriedBytes) const {
    Compaction best = {};
    for (size_t first = 0; first <= split.value_or(segments.size()); ++first) {
      int64_t gapBytes = 0, movedBytes = carriedBytes ? carriedBytes + bytesPerCall : 0;
      for (size_t last = first; last <= segments.size(); ++last) {
        gapBytes += getGapSize(last);
        movedBytes += last > first ? segments[last - 1].live.size() + bytesPerCall : 0;
        if (gapBytes < minBytes || last < split.value_or(0))
          continue;
        const std::pair cost(
            static_cast<double>(movedBytes) / (std::min(gapBytes, maxBytes) - carriedBytes),
            gapBytes >= maxBytes ? gapBytes - maxBytes : workspace.bytes + maxBytes - gapBytes);
        if (cost < best.cost)
          best = {first, split.value_or(last), last, cost};
        if (gapBytes >= maxBytes || movedBytes == 0)
          break;
      }
    }
    return best;
  }

  /// An offset in the gap before `index` that leaves slack for the segment below, if that is still
  /// growing.
  int64_t chooseOffset(size_t index, const Segment &segment) const {
    const int64_t slack = getGapSize(index) - segment.live.size();
    const int64_t ownGrowth = segment.finalEnd - segment.live.end;
    const int64_t growthBelow =
        index ? segments[index - 1].finalEnd - segments[index - 1].live.end : 0;
    const int64_t reservedBelow = std::min(growthBelow, slack / 2 / alignment * alignment);
    return getGapBegin(index) + std::max(slack - ownGrowth, reservedBelow);
  }

  void growSegment(Segment grown) {
    size_t index = findSegment(grown.buffer);
    const int64_t currentBytes = index < segments.size() ? segments[index].live.size() : 0;
    const int64_t maxBytes = grown.finalEnd - grown.live.begin;
    if (currentBytes && getGapSize(index + 1) >= grown.live.size() - currentBytes) {
      segments[index].live = grown.live;
      return;
    }
    const Compaction relocation =
        findCheapestCompaction(grown.live.size(), maxBytes, std::nullopt, currentBytes);
    if (currentBytes) {
      const Compaction inPlace = findCheapestCompaction(grown.live.size() - currentBytes,
                                                        maxBytes - currentBytes, index + 1, 0);
      if (inPlace.cost <= relocation.cost) {
        assert(inPlace.cost.first < HUGE_VAL);
        compact(inPlace);
        segments[index].live = grown.live;
        return;
      }
    }
    assert(relocation.cost.first < HUGE_VAL);
    compact(relocation);
    grown.offset = chooseOffset(relocation.split, grown);
    segments.insert(segments.begin() + relocation.split, grown);
    if (currentBytes) {
      index += relocation.split <= index;
      moveSegment(segments[index], grown.offset);
      segments.erase(segments.begin() + index);
    }
  }

  Buffer &workspace;
  int64_t alignment, bytesPerInstruction;
  /// By ascending offset.
  std::vector<Segment> segments;
  SourceLocation origin;
  Region instructions;
  int64_t overhead = 0;
};

} // namespace

AllocatedSchedule allocateSchedule(ArrayRef<std::vector<ScheduledTile>> groups, Buffer &workspace,
                                   int64_t alignment, const HardwareInfo &hardware) {
  // For each tile, in reverse order: the Segment::finalEnd of its live windows.
  std::vector<Shape> finalEnds;
  llvm::DenseMap<const Buffer *, int64_t> currentFinalEnds;
  for (const std::vector<ScheduledTile> &schedule : llvm::reverse(groups)) {
    for (const ScheduledTile &scheduled : llvm::reverse(schedule)) {
      finalEnds.push_back(llvm::map_to_vector<6>(scheduled.live, [&](const LiveWindow &live) {
        return live.after.size() ? currentFinalEnds[live.buffer]
                                 : currentFinalEnds[live.buffer] = live.during.end;
      }));
    }
  }

  SlidingAllocator allocator(workspace, alignment, hardware);
  Region body;
  for (const std::vector<ScheduledTile> &schedule : groups) {
    bool isTableOpen = false;
    for (const ScheduledTile &scheduled : schedule) {
      allocator.addTile(scheduled, finalEnds.back());
      finalEnds.pop_back();
      // A table holds only kernels.
      const bool belongsInTable = schedule.size() > 1 && scheduled.op->isKernel();
      if (belongsInTable && !isTableOpen)
        body.push_back({TableLoop{}});
      isTableOpen = belongsInTable;
      llvm::move(allocator.takeInstructions(),
                 std::back_inserter(isTableOpen ? body.back().as<TableLoop>()->body : body));
    }
  }
  return {.body = std::move(body), .overhead = allocator.getOverhead()};
}

} // namespace ingot
