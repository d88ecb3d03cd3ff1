#include "ingot/Support/Option.h"

namespace ingot {
namespace {

std::string formatLibraryOption(StringRef name, std::optional<StringRef> value) {
  return ("option '" + name + (value ? "=" : "") + value.value_or("") + "'").str();
}

OptionFormatter currentFormatter = formatLibraryOption;

} // namespace

void setOptionFormatter(OptionFormatter formatter) { currentFormatter = formatter; }

std::string formatOption(StringRef name) { return currentFormatter(name, std::nullopt); }

std::string formatOption(StringRef name, const Twine &value) {
  return currentFormatter(name, value.str());
}

} // namespace ingot
