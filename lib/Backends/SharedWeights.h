// One block of weights for all the programs in an object.
#pragma once

#include "ingot/IR/Program.h"

#include "llvm/ADT/DenseMap.h"

namespace llvm {
class GlobalVariable;
class Module;
} // namespace llvm

namespace ingot {

class SharedWeights {
public:
  explicit SharedWeights(std::string symbol) : symbol(std::move(symbol)) {}

  /// Takes the program's constants, and redirects it to any identical ones that were added earlier.
  void add(Program &program);
  int64_t getByteSize() const { return totalBytes; }

  /// Declares the block, once every program is added.
  llvm::GlobalVariable *declare(llvm::Module &module) const;
  /// Defines the declared block as zeros, because LLVM would hold two more copies of any other
  /// initializer. `section` is empty for the default.
  void define(llvm::Module &module, StringRef section) const;
  /// Writes the weights over those zeros, in the object file that was emitted for `module`.
  Error moveIntoObject(MutableArrayRef<char> object, const llvm::Module &module);
  /// The block itself, padded with zeros to `paddedSize`.
  std::string takeBytes(int64_t paddedSize);

private:
  struct Constant {
    int64_t offset;
    Tensor contents;
  };

  void moveTo(MutableArrayRef<char> destination);

  std::string symbol;
  std::vector<Constant> constants;
  llvm::DenseMap<StringRef, int64_t> offsetByContents;
  int64_t totalBytes = 0;
};

} // namespace ingot
