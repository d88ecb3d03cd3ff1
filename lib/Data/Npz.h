// NumPy's .npz format: a zip archive of .npy arrays.
#pragma once

#include "ingot/Support/Error.h"

#include "llvm/Support/MemoryBuffer.h"

#include <string>
#include <vector>

namespace ingot {

/// The names of the arrays, without ".npy". Errors name the file.
Expected<std::vector<std::string>> listNpzKeys(const std::string &path);

/// The .npy file that the archive holds for `key`. Errors name the file.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readNpzArray(const std::string &path, StringRef key);

} // namespace ingot
