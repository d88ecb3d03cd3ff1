// The low-level IR: fused kernels over buffers, in nested regions.
#pragma once

#include "ingot/IR/Kernel.h"

#include <deque>

namespace ingot {

struct Instruction;

/// Instructions that run in order.
using Region = std::vector<Instruction>;

/// Passes dense F32 values to the run's Observer.
struct Observation {
  int64_t slot;
  int64_t channels;
  BufferView values;
};

/// A condition is a single Bool.
struct If {
  BufferView condition;
  Region thenRegion, elseRegion;
};

/// Tests the condition before each iteration.
struct While {
  BufferView condition;
  Region body;
};

/// Regions that may run concurrently. They hold only kernels that are not parallel and cannot fail.
struct Fork {
  std::vector<Region> branches;
};

/// Kernels that repeat at different addresses. They run in order, from a loop over a table of
/// calls.
struct TableLoop {
  Region body;
};

struct Instruction {
  std::variant<Kernel, Observation, If, While, Fork, TableLoop> operation;

  template <typename T> const T *as() const { return std::get_if<T>(&operation); }
  template <typename T> T *as() { return std::get_if<T>(&operation); }

  SmallVector<const Region *, 2> getRegions() const;
  SmallVector<Region *, 2> getRegions();
  /// These three exclude the instructions in its regions.
  SmallVector<const BufferView *> getViews() const;
  SmallVector<BufferView *> getViews();
  SmallVector<MemoryAccess> getAccesses() const;
};

/// Visits the instructions in program order, each before those in its regions.
void walk(ArrayRef<Instruction> instructions, function_ref<void(const Instruction &)> visit);
void walkMutable(MutableArrayRef<Instruction> instructions,
                 function_ref<void(Instruction &)> visit);

/// The instructions in the order of walk(). An instruction's index here identifies it at run time.
std::vector<const Instruction *> flattenInstructions(ArrayRef<Instruction> instructions);

struct Program {
  /// Of the weights and the workspace.
  static constexpr int64_t alignment = 64;

  Program() = default;
  Program(Program &&) = default;
  Program &operator=(Program &&) = default;
  /// Copies the buffers and the instructions. Constants share their elements.
  Program clone() const;

  Buffer &addWorkspaceBuffer(int64_t bytes) {
    return buffers.emplace_back(Buffer{.kind = Buffer::Kind::Workspace, .bytes = bytes});
  }
  int64_t getRamBytes() const { return ioBytes + workspaceBytes; }

  /// Views point into this list, whose elements keep their addresses when the program is moved.
  std::deque<Buffer> buffers;
  Region body;
  /// The inputs come first among the I/O buffers.
  int64_t ioCount = 0, inputCount = 0;
  int64_t ioBytes = 0;
  /// The bytes of constants that optimizing for size would save.
  int64_t speedOnlyWeightBytes = 0;

  // Set by memory planning.
  /// The distinct constants that are read, by ascending offset.
  std::vector<Buffer *> weights;
  int64_t weightBytes = 0;
  int64_t workspaceBytes = 0;
  /// Of the kernel during which the most workspace is live.
  SourceLocation peakMemoryOrigin;

private:
  Program(const Program &) = default;
};

} // namespace ingot
