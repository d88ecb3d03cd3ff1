// When each buffer of a program is live.
#pragma once

#include "ingot/IR/Program.h"

#include "llvm/ADT/MapVector.h"

namespace ingot {

/// The program points [first, last].
struct LiveRange {
  size_t first, last;
};

/// A program point is an instruction, in the order of walk(), or the end of a loop or fork.
class Liveness {
public:
  explicit Liveness(const Program &program) { visitRegion(program.body); }

  /// Of every buffer but the constants, in the order of first use. An input is live from point 0.
  const llvm::MapVector<Buffer *, LiveRange> &getRanges() const { return ranges; }
  size_t getPointCount() const { return kernels.size(); }
  /// Returns null if the point is not a kernel.
  const Kernel *getKernelAt(size_t point) const { return kernels[point]; }

private:
  /// An enclosing loop or fork.
  struct Scope {
    size_t start;
    bool isConcurrent;
    SmallVector<Buffer *> liveThrough;
  };

  void visitRegion(const Region &region);
  void recordUse(Buffer *buffer, size_t point);

  llvm::MapVector<Buffer *, LiveRange> ranges;
  std::vector<const Kernel *> kernels;
  SmallVector<Scope> scopes;
};

} // namespace ingot
