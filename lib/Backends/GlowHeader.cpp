// The header and the weight files of Glow's static and dynamic bundle APIs.
#include "HeaderCpuChecks.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot {

/// Glow's rule for tensor names, which replaces every byte of a non-ASCII character.
static std::string toGlowIdentifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !llvm::isASCII(c); }, '_');
  return toIdentifier(name);
}

GlowLayout makeGlowLayout(const BundleSignature &signature, StringRef entryName, bool hasConfig) {
  GlowLayout layout = {.entryName = toIdentifier(entryName), .hasConfig = hasConfig};
  llvm::StringSet<> usedNames = {"CONSTANT_MEM_SIZE", "MUTABLE_MEM_SIZE", "ACTIVATIONS_MEM_SIZE",
                                 "MEM_ALIGN"};
  for (const IoSlot &slot : signature.slots) {
    std::string base = toGlowIdentifier(signature.getTensor(slot).name), name = base;
    for (int suffix = 1; !usedNames.insert(name).second; ++suffix)
      name = base + "__" + std::to_string(suffix);
    layout.placeholders.push_back({name, slot.type, layout.mutableBytes});
    layout.mutableBytes += GlowLayout::getAreaSize(slot.type.bytes());
  }
  return layout;
}

static void printStaticApi(raw_ostream &out, StringRef name, const GlowLayout &layout,
                           const ObjectCode &object) {
  const std::string prefix = name.upper();
  out << R"(#ifndef GLOW_MEM_ALIGN
#define GLOW_MEM_ALIGN(size) __attribute__((aligned(size)))
#define GLOW_GET_ADDR(base, offset) ((uint8_t *)(base) + (offset))
#endif

/* Offsets in the mutable area. */
)";
  for (const GlowLayout::Placeholder &placeholder : layout.placeholders)
    out << "#define " << prefix << '_' << placeholder.name << ' ' << placeholder.offset << '\n';
  out << llvm::formatv(R"(
/* The sizes of the three areas in bytes, and their alignment. */
#define {0}_CONSTANT_MEM_SIZE {1}
#define {0}_MUTABLE_MEM_SIZE {2}
#define {0}_ACTIVATIONS_MEM_SIZE {3}
#define {0}_MEM_ALIGN {4}
)",
                       prefix, GlowLayout::getAreaSize(object.weightBytes), layout.mutableBytes,
                       GlowLayout::getAreaSize(object.workspaceBytes), GlowLayout::alignment);
}

static void printDynamicApi(raw_ostream &out, StringRef name) {
  out << R"(#ifndef GLOW_BUNDLE_CONFIG_DEFINED
#define GLOW_BUNDLE_CONFIG_DEFINED
typedef struct SymbolTableEntry {
  const char *name;
  uint64_t offset; /* bytes into the mutable area */
  uint64_t size;   /* elements */
  char kind;       /* 1: mutable */
} SymbolTableEntry;

typedef struct BundleConfig {
  uint64_t constantWeightVarsMemSize;
  uint64_t mutableWeightVarsMemSize;
  uint64_t activationsMemSize;
  uint64_t alignment;
  uint64_t numSymbols;
  const SymbolTableEntry *symbolTable;
} BundleConfig;
#endif

)";
  // Glow's users bind it to non-const references.
  out << "/* Read-only. */\nextern BundleConfig " << name << "_config;\n";
}

void printGlowHeader(raw_ostream &out, StringRef name, const BundleSignature &signature,
                     const GlowLayout &layout, const ObjectCode &object) {
  printHeaderFrame(out, name, "_GLOW_BUNDLE_" + name.upper() + "_H", object, [&] {
    out << "#ifndef GLOW_SUCCESS\n#define GLOW_SUCCESS 0\n#endif\n\n";
    if (layout.hasConfig)
      printDynamicApi(out, name);
    else
      printStaticApi(out, name, layout, object);
    for (auto [slot, placeholder] : llvm::zip_equal(signature.slots, layout.placeholders))
      printQuantizationMacros(out, name.upper() + "_" + placeholder.name,
                              signature.getTensor(slot));

    printCheckedEntryPoints(out, object.variants[0], object, [&](const EntryPoint &) {
      out << "\n/* Runs the network. constantWeight holds the bytes of " << name
          << ".weights.bin, activations is\n * scratch, and mutableWeight holds these tensors:\n "
             "*\n";
      for (auto [slot, placeholder] : llvm::zip_equal(signature.slots, layout.placeholders))
        printTensorComment(out, placeholder.name + " at offset " + Twine(placeholder.offset),
                           signature.getTensor(slot));
      out << " */\n";
    });
  });
}

void printWeightsAsText(raw_ostream &out, StringRef weights) {
  constexpr size_t bytesPerLine = 20;
  for (; !weights.empty(); weights = weights.substr(bytesPerLine)) {
    for (uint8_t byte : weights.take_front(bytesPerLine).bytes())
      out << " 0X" << llvm::hexdigit(byte >> 4) << llvm::hexdigit(byte & 15) << ',';
    out << '\n';
  }
}

} // namespace ingot
