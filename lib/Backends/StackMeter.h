// The worst-case stack of a module, from the frame sizes that LLVM reports as it emits code.
#pragma once

#include "llvm/ADT/DenseMap.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace ingot {

class StackMeter {
public:
  /// Construct this before the module's code is emitted. No function in it is recursive.
  explicit StackMeter(llvm::Module &module);
  StackMeter(const StackMeter &) = delete;
  StackMeter &operator=(const StackMeter &) = delete;
  ~StackMeter();

  /// The stack use of the deepest call chain, in bytes.
  int64_t getMaxDepth() const;

private:
  int64_t getDepth(const llvm::Function &function) const;

  llvm::Module &module;
  llvm::DenseMap<const llvm::Function *, int64_t> frameSizes;
};

} // namespace ingot
