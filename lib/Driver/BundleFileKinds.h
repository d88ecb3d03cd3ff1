#pragma once

#include "ingot/Support/Files.h"

namespace ingot {

/// Of every file that a bundle can have. A file is recognized without the ones after it.
std::vector<StringRef> getAllBundleSuffixes();

/// The kind of the bundle file whose path is `stem` (DIRECTORY/NAME) followed by `suffix`. A file
/// with no signature of its own is recognized by the bundle files beside it.
FileKind getBundleFileKind(StringRef stem, StringRef suffix);

} // namespace ingot
