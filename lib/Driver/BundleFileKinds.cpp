// Recognizes the files of an existing bundle, from this release or an earlier one.
#include "BundleFileKinds.h"

#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

namespace ingot {
namespace {

using llvm::object::SymbolRef;

std::string getBundleName(StringRef stem) { return llvm::sys::path::filename(stem).str(); }

/// Whether the file with this suffix belongs to the bundle and satisfies `predicate`.
bool testBundleFile(StringRef stem, StringRef suffix, function_ref<bool(StringRef)> predicate) {
  const FileKind kind = getBundleFileKind(stem, suffix);
  auto matches = [&](StringRef contents) { return kind.matches(contents) && predicate(contents); };
  return isFileOfKind((stem + suffix).str(), {"", matches});
}

bool doesHeaderContain(StringRef stem, const Twine &text) {
  return testBundleFile(stem, ".h", [&](StringRef header) { return header.contains(text.str()); });
}

/// The symbol of the weights, or of the entry point if the weights are external (Glow's API).
bool isBundleSymbol(StringRef stem, StringRef symbol) {
  return symbol == getBundleName(stem) + "_weights" ||
         doesHeaderContain(stem, "\nint " + symbol + "(uint8_t *constantWeight,");
}

bool isHeader(StringRef /*stem*/, StringRef contents) {
  return contents.split('\n').first.contains("a neural network compiled by Ingot");
}

bool isObject(StringRef stem, StringRef contents) {
  auto object =
      llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile({contents, stem}));
  if (!object || !(*object)->isRelocatableObject())
    return false;
  auto getName = [](const SymbolRef &symbol) {
    return llvm::expectedToOptional(symbol.getName()).value_or("");
  };
  // Where a C compiler records its source file, such as "net.c", Ingot records the bundle's name.
  for (const SymbolRef &symbol : (*object)->symbols())
    if ((*object)->isELF() && llvm::expectedToOptional(symbol.getType()) == SymbolRef::ST_File)
      return getName(symbol) == getBundleName(stem);
  return llvm::any_of((*object)->symbols(), [&](const SymbolRef &symbol) {
    const std::optional<uint32_t> flags = llvm::expectedToOptional(symbol.getFlags());
    StringRef name = getName(symbol);
    return flags && !(*flags & SymbolRef::SF_Undefined) &&
           (isBundleSymbol(stem, name) || (name.consume_front("_") && isBundleSymbol(stem, name)));
  });
}

bool isAssembly(StringRef stem, StringRef contents) {
  const std::string name = getBundleName(stem);
  if (contents.contains("\t.file\t"))
    return contents.contains("\t.file\t\"" + name + "\"\n");
  // Mach-O assembly names no source file.
  return contents.contains(".subsections_via_symbols") &&
         (contents.contains("_" + name + "_weights") ||
          doesHeaderContain(stem, name + ".weights.bin"));
}

bool isSharedLibrary(StringRef /*stem*/, StringRef contents) {
  return contents.contains('\0') && contents.contains("\"workspace_align\":");
}

bool isWeightsText(StringRef stem, StringRef contents) {
  auto acceptAll = [](StringRef) { return true; };
  return llvm::Regex("^( 0X[0-9A-F]{2},)+$").match(contents.split('\n').first) &&
         (testBundleFile(stem, ".h", acceptAll) || testBundleFile(stem, ".o", acceptAll));
}

/// Raw weights have no signature, so another file of the bundle must record their exact size.
bool isWeightsBinary(StringRef stem, StringRef contents) {
  auto hasMatchingConfig = [&](StringRef object) {
    // A BundleConfig starts with three 64-bit sizes, the weights' first, and then the alignment.
    auto encode = [](uint64_t value) {
      std::string bytes(sizeof(value), '\0');
      llvm::support::endian::write64le(bytes.data(), value);
      return bytes;
    };
    const std::string size = encode(contents.size()), alignment = encode(64);
    for (size_t at = object.find(size); at != StringRef::npos; at = object.find(size, at + 1))
      if (object.substr(at + 3 * sizeof(uint64_t)).starts_with(alignment))
        return object.contains(getBundleName(stem) + "_config");
    return false;
  };
  return doesHeaderContain(stem, "_CONSTANT_MEM_SIZE " + Twine(contents.size()) + "\n") ||
         testBundleFile(stem, ".o", hasMatchingConfig) ||
         testBundleFile(stem, ".weights.txt",
                        [&](StringRef text) { return text.count(',') == contents.size(); });
}

struct BundleFileType {
  StringRef suffix, description;
  bool (*matches)(StringRef stem, StringRef contents);
};

constexpr BundleFileType bundleFileTypes[] = {{".o", "object file", isObject},
                                              {".h", "header", isHeader},
                                              {".s", "assembly", isAssembly},
                                              {".so", "shared library", isSharedLibrary},
                                              {".weights.bin", "weights", isWeightsBinary},
                                              {".weights.txt", "weights", isWeightsText}};

} // namespace

std::vector<StringRef> getAllBundleSuffixes() {
  std::vector<StringRef> suffixes;
  for (const BundleFileType &type : bundleFileTypes)
    suffixes.push_back(type.suffix);
  return suffixes;
}

FileKind getBundleFileKind(StringRef stem, StringRef suffix) {
  const BundleFileType *type = std::ranges::find(bundleFileTypes, suffix, &BundleFileType::suffix);
  assert(type != std::end(bundleFileTypes));
  return {("the " + type->description + " of an Ingot bundle").str(),
          [type, stem = stem.str()](StringRef contents) { return type->matches(stem, contents); }};
}

} // namespace ingot
