// The dependency file from which Make and Ninja learn when to compile a bundle again.
#pragma once

#include "ingot/Support/Files.h"

namespace ingot {

FileKind getDepfileKind();

/// Writes the rule "`stem`.o `stem`.h: inputs", with the inputs made absolute. Fails if a path has
/// a character that the format cannot escape.
Error writeDepfile(StringRef path, StringRef stem, ArrayRef<std::string> inputPaths);

} // namespace ingot
