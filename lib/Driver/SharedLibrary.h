#pragma once

#include "ingot/Support/Error.h"

namespace ingot {

/// Links `object` with the C source `code`, and returns the contents of NAME.so. `compiler` is a C
/// compiler for the object's target.
Expected<std::string> linkSharedLibrary(StringRef name, StringRef object, StringRef code,
                                        StringRef compiler);

} // namespace ingot
