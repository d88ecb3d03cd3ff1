// What the libFuzzer targets share. Any input may be rejected, but none may crash, hang or leak.
#pragma once

#include "ingot/Support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

namespace ingot::fuzz {

/// Each target defines this.
Error consume(StringRef bytes);

/// A temporary file, for the readers that take a path.
class InputFile {
public:
  InputFile(StringRef extension, StringRef bytes) {
    int descriptor = 0;
    llvm::cantFail(llvm::errorCodeToError(
        llvm::sys::fs::createTemporaryFile("ingot-fuzz", extension, descriptor, name)));
    llvm::raw_fd_ostream(descriptor, true) << bytes;
    remover.setFile(name);
  }

  std::string path() const { return std::string(name); }

private:
  llvm::SmallString<64> name;
  llvm::FileRemover remover;
};

} // namespace ingot::fuzz
