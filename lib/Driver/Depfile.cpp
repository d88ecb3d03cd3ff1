#include "ingot/Driver/Depfile.h"

#include "ingot/Support/Option.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Regex.h"

namespace ingot {

static constexpr StringRef prerequisiteSeparator = " \\\n  ";

static Expected<std::string> escapePath(StringRef path) {
  std::string result;
  for (char c : path) {
    // Make would read what follows one of these as syntax, and Ninja shares no escape for them.
    if (static_cast<uint8_t>(c) < ' ' || StringRef("\\;|").contains(c))
      return makeError("{0}: the path '{1}' has a control character, '\\', ';' or '|', which a "
                       "dependency file cannot hold; rename the file",
                       formatOption("depfile"), path);
    if (c == '$')
      result += '$';
    else if (StringRef(" #:").contains(c))
      result += '\\';
    result += c;
  }
  return result;
}

/// The format has no comments that Ninja accepts, so the rule's shape identifies it.
static bool isBundleDepfile(StringRef contents) {
  static const llvm::Regex targets(R"(^(.+)\.o \1\.h:$)");
  return targets.match(contents.split(prerequisiteSeparator).first) &&
         contents.count('\n') == contents.count(prerequisiteSeparator) + 1;
}

FileKind getDepfileKind() { return {"the dependency file of an Ingot bundle", isBundleDepfile}; }

Error writeDepfile(StringRef path, StringRef stem, ArrayRef<std::string> inputPaths) {
  const std::string target = INGOT_TRY(escapePath(stem));
  std::string rule = target + ".o " + target + ".h:";
  for (StringRef inputPath : inputPaths) {
    llvm::SmallString<256> absolute(inputPath);
    INGOT_TRY(llvm::errorCodeToError(llvm::sys::fs::make_absolute(absolute)));
    rule += prerequisiteSeparator.str() + INGOT_TRY(escapePath(absolute));
  }
  return writeFile(path, getDepfileKind(), [&](raw_ostream &out) { out << rule << '\n'; });
}

} // namespace ingot
