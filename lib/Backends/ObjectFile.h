// Reads and edits a finished object file, through LLVM's object libraries.
#pragma once

#include "ingot/Support/LLVM.h"

#include <string>
#include <vector>

namespace ingot {

struct ObjectFileInfo {
  int64_t codeBytes = 0;
  /// Code and constants.
  int64_t readOnlyBytes = 0;
  std::vector<std::string> undefinedSymbols;
};

Expected<ObjectFileInfo> inspectObjectFile(ArrayRef<char> object);

/// The part of `object` from the data symbol `name` to the end of its section. `name` is mangled.
Expected<MutableArrayRef<char>> findSymbolData(MutableArrayRef<char> object, StringRef name);

/// A copy of an ELF object without the section `name`.
Expected<SmallVector<char, 0>> removeElfSection(ArrayRef<char> object, StringRef name);

} // namespace ingot
