// Reduces a program's workspace by dividing its kernels into tiles of a few rows, and running each
// tile only when a later one needs its result, so that large tensors never exist whole.
#pragma once

#include "ingot/IR/Program.h"
#include "ingot/IR/TargetInfo.h"

namespace ingot {

class TileScheduler;

class DepthFirstTiler {
public:
  /// `program` is planned. With `tilesReductions`, an integer reduction such as a global pool
  /// accumulates its input one tile at a time.
  DepthFirstTiler(Program program, const HardwareInfo &hardware, bool tilesReductions);
  ~DepthFirstTiler();

  /// Returns the program with a workspace of at most `workspaceBytes`, a multiple of
  /// Program::alignment, after which the tiler is unusable. Returns std::nullopt if none fits.
  std::optional<Program> takeProgramWithin(int64_t workspaceBytes);

  struct Minimum {
    int64_t workspaceBytes;
    /// Of the kernel during which the most bytes are live.
    SourceLocation peakOrigin;
  };
  /// The smallest workspace that fits, given a size that does not.
  Minimum findMinimum(int64_t infeasibleBytes);

private:
  Program program;
  const HardwareInfo &hardware;
  /// Of the live part of each buffer.
  int64_t alignment;
  std::unique_ptr<TileScheduler> scheduler;
};

} // namespace ingot
