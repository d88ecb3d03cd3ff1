#include "ingot/MemoryPlanning/MemoryPlanner.h"

#include "LiveRanges.h"

#include "llvm/ADT/DenseSet.h"

namespace ingot {
namespace {

/// One piece of the workspace. Each of its buffers overwrites the one before it in place.
struct Allocation {
  LiveRange range;
  int64_t bytes;
  SmallVector<Buffer *, 2> buffers;
  int64_t offset = 0;
};

int64_t getAlignment(int64_t bytes) { return bytes >= Program::alignment ? Program::alignment : 8; }

/// Whether the kernel accesses `buffer` only at the element that it is about to write.
bool canOverwrite(const Kernel &kernel, const Buffer *buffer) {
  const BufferView &output = kernel.epilogue.output;
  return llvm::all_of(kernel.getAccesses(), [&](const MemoryAccess &access) {
    const BufferView &view = *access.view;
    return view.buffer != buffer ||
           (access.canAliasOutput && getByteSize(view.elem) == getByteSize(output.elem) &&
            view.offset == output.offset && view.strides == output.strides);
  });
}

using AllocationMap = llvm::MapVector<Buffer *, Allocation>;

/// Merges the allocation of each new output with that of an operand whose last use is its kernel.
void coalesceInPlace(const Liveness &liveness, AllocationMap &allocations) {
  for (size_t point = 0; point < liveness.getPointCount(); ++point) {
    const Kernel *kernel = liveness.getKernelAt(point);
    if (!kernel || !kernel->epilogue.output.isWorkspace())
      continue;
    Allocation &written = allocations[kernel->epilogue.output.buffer];
    if (written.range.first != point)
      continue;
    for (const BufferView *operand : kernel->getViews()) {
      if (!operand->isWorkspace())
        continue;
      Allocation &read = allocations[operand->buffer];
      if (&read == &written || read.range.last != point || !canOverwrite(*kernel, operand->buffer))
        continue;
      written.range.first = read.range.first;
      written.bytes = std::max(written.bytes, read.bytes);
      written.buffers.append(std::exchange(read.buffers, {}));
      break;
    }
  }
}

/// The allocations of the workspace, largest first.
std::vector<Allocation> findAllocations(const Liveness &liveness) {
  AllocationMap byBuffer;
  for (const auto &[buffer, range] : liveness.getRanges())
    if (!buffer->isIo())
      byBuffer[buffer] = {.range = range, .bytes = buffer->bytes, .buffers = {buffer}};
  coalesceInPlace(liveness, byBuffer);
  std::vector<Allocation> allocations;
  for (const auto &[buffer, allocation] : byBuffer)
    if (!allocation.buffers.empty())
      allocations.push_back(allocation);
  llvm::stable_sort(allocations,
                    [](const Allocation &a, const Allocation &b) { return a.bytes > b.bytes; });
  return allocations;
}

/// A first-fit allocator for allocations with known live ranges.
class Arena {
public:
  explicit Arena(const Liveness &liveness) : liveAt(liveness.getPointCount()) {}

  /// Assigns the lowest offset that is free throughout the live range. Returns false if the
  /// allocation would then end beyond `capacity`.
  bool allocate(Allocation &allocation, int64_t capacity = INT64_MAX) {
    const auto [first, last] = allocation.range;
    std::vector<const Allocation *> conflicts(liveAt[first].begin(), liveAt[first].end());
    for (size_t point = first + 1; point <= last; ++point)
      llvm::copy_if(liveAt[point], std::back_inserter(conflicts),
                    [&](const Allocation *other) { return other->range.first == point; });
    llvm::sort(conflicts,
               [](const Allocation *a, const Allocation *b) { return a->offset < b->offset; });
    allocation.offset = 0;
    for (const Allocation *other : conflicts)
      if (allocation.offset + allocation.bytes > other->offset &&
          allocation.offset < other->offset + other->bytes)
        allocation.offset = roundUp(other->offset + other->bytes, getAlignment(allocation.bytes));
    if (allocation.offset + allocation.bytes > capacity)
      return false;
    for (size_t point = first; point <= last; ++point)
      liveAt[point].push_back(&allocation);
    end = std::max(end, allocation.offset + allocation.bytes);
    return true;
  }

  int64_t getSize() const { return roundUp(end, Program::alignment); }
  int64_t getLiveBytes(size_t point) const {
    return llvm::sum_of(
        llvm::map_range(liveAt[point], [](const Allocation *a) { return a->bytes; }));
  }

private:
  std::vector<SmallVector<const Allocation *, 4>> liveAt;
  /// A workspace is never empty, so that C can declare it as an array.
  int64_t end = 1;
};

void planWorkspace(Program &program) {
  const Liveness liveness(program);
  std::vector<Allocation> allocations = findAllocations(liveness);
  Arena arena(liveness);
  for (Allocation &allocation : allocations) {
    arena.allocate(allocation);
    for (Buffer *buffer : allocation.buffers)
      buffer->byteOffset = allocation.offset;
  }
  program.workspaceBytes = arena.getSize();
  int64_t peakBytes = -1;
  for (size_t point = 0; point < liveness.getPointCount(); ++point) {
    const Kernel *kernel = liveness.getKernelAt(point);
    if (kernel && arena.getLiveBytes(point) > peakBytes) {
      peakBytes = arena.getLiveBytes(point);
      program.peakMemoryOrigin = kernel->origin;
    }
  }
}

/// Lays out the constants in the order of first use, so that prefetching past one layer's weights
/// reaches the next layer's. Frees the contents of duplicate and unused constants.
void planWeights(Program &program) {
  llvm::DenseMap<StringRef, int64_t> offsetsByContents;
  llvm::DenseSet<const Buffer *> visited;
  walk(program.body, [&](const Instruction &instruction) {
    for (const BufferView *view : instruction.getViews()) {
      Buffer *buffer = view->buffer;
      if (!view->isConstant() || !visited.insert(buffer).second)
        continue;
      auto [entry, isNew] = offsetsByContents.try_emplace(
          buffer->contents.bytes(), roundUp(program.weightBytes, getAlignment(buffer->bytes)));
      buffer->byteOffset = entry->second;
      if (isNew) {
        program.weights.push_back(buffer);
        program.weightBytes = buffer->byteOffset + buffer->bytes;
      }
    }
  });
  const llvm::DenseSet<const Buffer *> stored(program.weights.begin(), program.weights.end());
  for (Buffer &buffer : program.buffers)
    if (!stored.contains(&buffer))
      buffer.contents = Tensor();
}

/// Whether a buffer that is live over `range` may have the address of the first input.
bool canAliasFirstInput(const Liveness &liveness, LiveRange range) {
  const auto *input = llvm::find_if(liveness.getRanges(), [](const auto &entry) {
    return entry.first->kind == Buffer::Kind::Input && entry.first->ioIndex == 0;
  });
  if (input == liveness.getRanges().end() || input->second.last < range.first)
    return true;
  const Kernel *kernel = liveness.getKernelAt(range.first);
  return input->second.last == range.first && kernel && canOverwrite(*kernel, input->first);
}

/// The alignment that the accesses of each buffer assume.
llvm::DenseMap<const Buffer *, int64_t> findAlignments(const Program &program) {
  llvm::DenseMap<const Buffer *, int64_t> alignments;
  walk(program.body, [&](const Instruction &instruction) {
    for (const MemoryAccess &access : instruction.getAccesses()) {
      const BufferView &view = *access.view;
      int64_t &alignment = alignments[view.buffer];
      alignment = std::max(alignment, access.needsFullAlignment && view.isWorkspace()
                                          ? Program::alignment
                                          : getByteSize(view.elem));
    }
  });
  return alignments;
}

} // namespace

void planMemory(Program &program) {
  planWorkspace(program);
  planWeights(program);
}

bool canRunInPlace(const Program &program) {
  const Liveness liveness(program);
  return program.inputCount > 0 && llvm::any_of(liveness.getRanges(), [&](const auto &entry) {
           return entry.first->isIo() && entry.first->ioIndex == program.inputCount &&
                  canAliasFirstInput(liveness, entry.second);
         });
}

void aliasTemporariesToOutputs(Program &program) {
  struct Assignment {
    Buffer *output;
    int64_t byteOffset;
  };
  const Liveness liveness(program);
  const llvm::DenseMap<const Buffer *, int64_t> alignments = findAlignments(program);
  std::vector<Allocation> allocations = findAllocations(liveness);
  llvm::DenseMap<const Buffer *, Assignment> assignments;
  for (const auto &[output, outputRange] : liveness.getRanges()) {
    if (output->kind != Buffer::Kind::Output)
      continue;
    Arena arena(liveness);
    auto isAligned = [&](const Buffer *buffer) {
      return alignments.at(buffer) <= alignments.at(output);
    };
    // The caller may pass the first input's memory as an output.
    for (Allocation &allocation : allocations)
      if (!assignments.contains(allocation.buffers[0]) &&
          allocation.range.last < outputRange.first &&
          llvm::all_of(allocation.buffers, isAligned) &&
          canAliasFirstInput(liveness, allocation.range) &&
          arena.allocate(allocation, output->bytes))
        for (const Buffer *buffer : allocation.buffers)
          assignments[buffer] = {output, allocation.offset};
  }

  Arena remaining(liveness);
  for (Allocation &allocation : allocations)
    if (!assignments.contains(allocation.buffers[0]))
      remaining.allocate(allocation);
  if (remaining.getSize() >= program.workspaceBytes)
    return;
  walkMutable(program.body, [&](Instruction &instruction) {
    for (BufferView *view : instruction.getViews()) {
      if (auto found = assignments.find(view->buffer); found != assignments.end()) {
        view->buffer = found->second.output;
        view->offset += found->second.byteOffset / getByteSize(view->elem);
      }
    }
  });
  planWorkspace(program);
}

} // namespace ingot
