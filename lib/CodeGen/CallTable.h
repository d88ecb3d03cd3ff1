// A long sequence of calls to a few kernels, as data: a tile then costs a few bytes and no code.
#pragma once

#include "ingot/IR/Program.h"

namespace ingot {

struct CallTable {
  /// The calls of one function on the same buffers.
  struct Site {
    /// The first of them.
    const Kernel *kernel;
    /// For each view, whether its offset differs between the calls.
    SmallVector<bool> hasVaryingOffset;
  };

  std::vector<Site> sites;
  /// For each call, its site's index and then the byte offset of each view that varies. The number
  /// of sites terminates the list.
  Tensor entries;
};

/// `getFunction` distinguishes the kernels that have different code.
CallTable buildCallTable(const TableLoop &loop,
                         function_ref<const void *(const Kernel &)> getFunction);

} // namespace ingot
