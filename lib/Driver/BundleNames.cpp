#include "BundleNames.h"

#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot {
namespace {

#include "ReservedNames.inc"

bool containsWord(StringRef list, StringRef word) {
  SmallVector<StringRef> words;
  llvm::SplitString(list, words);
  return llvm::is_contained(words, word);
}

bool isSystemHeader(StringRef name) {
  // The file systems of macOS and Windows ignore case.
  return containsWord(systemHeaders, name.lower()) || name.ends_with("intrin");
}

bool isReservedIdentifier(StringRef name) {
  return containsWord(languageIdentifiers, name) || containsWord(libcSymbols, name);
}

/// The checks that depend on BundleOptions::name, whose remedy is another name.
Error checkNetworkName(const BundleOptions &options) {
  const std::string name = toIdentifier(options.name);
  const std::string remedy = formatOption("network-name", name + "_model");
  if (isSystemHeader(name))
    return makeError("the bundle's header '{0}.h' would shadow a system header; choose another "
                     "name, as with {1}",
                     name, remedy);
  const bool isGlow = options.api != BundleApi::Ingot;
  const std::string function = isGlow ? name : name + "_run";
  if ((!isGlow || options.entryName.empty()) && isReservedIdentifier(function))
    return makeError("the bundle's function '{0}' would collide with a keyword or a symbol of the "
                     "C library; choose another name, as with {1}",
                     function, remedy);
  return Error::success();
}

std::string getModelName(ArrayRef<std::string> modelPaths) {
  namespace path = llvm::sys::path;
  llvm::SmallString<256> absolute(modelPaths[0]);
  // If the working directory no longer exists, the path as given still names the model.
  std::ignore = llvm::sys::fs::make_absolute(absolute);
  path::remove_dots(absolute, /*remove_dot_dot=*/true);
  if (modelPaths.size() > 1)
    path::remove_filename(absolute);
  return (llvm::sys::fs::is_directory(absolute) ? path::filename(absolute) : path::stem(absolute))
      .str();
}

} // namespace

Error checkBundleNames(const BundleOptions &options) {
  INGOT_TRY(checkNetworkName(options));
  if (options.api == BundleApi::Ingot || options.entryName.empty())
    return Error::success();
  const std::string entryName = toIdentifier(options.entryName);
  StringRef suffix = entryName;
  const bool isBundleSymbol =
      suffix.consume_front(toIdentifier(options.name)) &&
      llvm::is_contained<StringRef>({"_config", "_cpu_supported", "_check_cpu"}, suffix);
  if (isBundleSymbol || isReservedIdentifier(entryName))
    return makeError("{0}: '{1}' is already a keyword, or a symbol of the C library or of the "
                     "bundle; choose another name",
                     formatOption("main-entry-name"), entryName);
  return Error::success();
}

std::string getDefaultBundleName(ArrayRef<std::string> modelPaths, BundleOptions options) {
  options.name = getModelName(modelPaths);
  return llvm::errorToBool(checkNetworkName(options)) ? options.name + "_model" : options.name;
}

} // namespace ingot
