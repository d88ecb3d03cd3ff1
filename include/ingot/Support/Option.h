// Names an option in a message, in the spelling of the interface that the user called.
#pragma once

#include "ingot/Support/LLVM.h"

#include <optional>
#include <string>

namespace ingot {

/// Spells an option, such as "max-ram", and optionally a value for it.
using OptionFormatter = std::string (*)(StringRef name, std::optional<StringRef> value);

/// Sets the spelling for the process. The default is "option 'max-ram'" or "option 'max-ram=1024'".
void setOptionFormatter(OptionFormatter formatter);

std::string formatOption(StringRef name);
std::string formatOption(StringRef name, const Twine &value);

} // namespace ingot
