#include "LiveRanges.h"

namespace ingot {

void Liveness::visitRegion(const Region &region) {
  for (const Instruction &instruction : region) {
    const size_t point = kernels.size();
    kernels.push_back(instruction.as<Kernel>());
    const bool opensScope =
        instruction.as<While>() || instruction.as<TableLoop>() || instruction.as<Fork>();
    if (opensScope)
      scopes.push_back({.start = point, .isConcurrent = instruction.as<Fork>() != nullptr});
    for (const BufferView *view : instruction.getViews())
      if (view->isIo() || view->isWorkspace())
        recordUse(view->buffer, point);
    for (const Region *nested : instruction.getRegions())
      visitRegion(*nested);
    if (!opensScope)
      continue;
    for (Buffer *buffer : scopes.pop_back_val().liveThrough)
      ranges[buffer].last = kernels.size();
    kernels.push_back(nullptr);
  }
}

/// A buffer from before a loop is live until the loop ends. Any buffer that a fork uses is live
/// throughout the fork.
void Liveness::recordUse(Buffer *buffer, size_t point) {
  const size_t first = buffer->kind == Buffer::Kind::Input ? 0 : point;
  LiveRange &range = ranges.try_emplace(buffer, LiveRange{first, point}).first->second;
  range.last = point;
  for (Scope &scope : scopes) {
    if (scope.isConcurrent)
      range.first = std::min(range.first, scope.start);
    if (scope.isConcurrent || range.first < scope.start)
      scope.liveThrough.push_back(buffer);
  }
}

} // namespace ingot
