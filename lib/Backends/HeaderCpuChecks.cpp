#include "HeaderCpuChecks.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Triple.h"

namespace ingot {
namespace {

/// Where Linux and Apple's systems report a feature.
struct ArmFeature {
  StringRef name, hwcap;
  int bit;
  StringRef sysctl;
};

constexpr ArmFeature armFeatures[] = {{"dotprod", "AT_HWCAP", 20, "FEAT_DotProd"},
                                      {"i8mm", "AT_HWCAP2", 13, "FEAT_I8MM"}};

constexpr StringRef armIncludes = R"(#if defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

)";

/// NAME.so defines this as empty, and so exports the functions.
constexpr StringRef dispatchLinkage =
    "#ifndef INGOT_DISPATCH\n#define INGOT_DISPATCH static inline\n#endif\n\n";

std::string getFeatureMacro(StringRef bundleName, StringRef feature) {
  return StringRef(bundleName.str() + "_CPU_" + toIdentifier(feature)).upper();
}

std::string formatFeatureMask(StringRef bundleName, ArrayRef<std::string> features) {
  auto macros =
      llvm::map_range(features, [&](StringRef name) { return getFeatureMacro(bundleName, name); });
  return features.empty() ? "0" : "(" + llvm::join(macros, " | ") + ")";
}

void printFeatureMacros(raw_ostream &out, StringRef bundleName, ArrayRef<std::string> features) {
  for (auto [bit, feature] : llvm::enumerate(features))
    out << "#define " << getFeatureMacro(bundleName, feature) << " (UINT32_C(1) << " << bit
        << ")\n";
}

/// Statements that add the macro of each of `features` that the CPU has to the variable `result`.
void printArmQueries(raw_ostream &out, StringRef bundleName, ArrayRef<std::string> features) {
  auto queried = llvm::make_filter_range(armFeatures, [&](const ArmFeature &feature) {
    return llvm::is_contained(features, feature.name);
  });
  if (llvm::is_contained(features, "neon"))
    out << "  result |= " << getFeatureMacro(bundleName, "neon") << ";\n";
  out << "#if defined(__linux__)\n";
  for (const ArmFeature &feature : queried)
    out << llvm::formatv("  if (getauxval({0}) >> {1} & 1)\n    result |= {2};\n", feature.hwcap,
                         feature.bit, getFeatureMacro(bundleName, feature.name));
  out << "#elif defined(__APPLE__)\n";
  for (const ArmFeature &feature : queried)
    out << llvm::formatv(R"(  {{
    int present = 0;
    size_t size = sizeof present;
    if (sysctlbyname("hw.optional.arm.{0}", &present, &size, NULL, 0) == 0 && present)
      result |= {1};
  }
)",
                         feature.sysctl, getFeatureMacro(bundleName, feature.name));
  out << "#endif\n";
}

/// A function that computes the 31-bit variable `result`, initially 0, on its first call only:
/// under a hypervisor CPUID takes microseconds. Threads that race store the same value.
void printCachedFunction(raw_ostream &out, const Twine &prototype,
                         function_ref<void()> printStatements) {
  out << prototype << R"( {
  static uint32_t cache;
  const uint32_t valid = UINT32_C(1) << 31;
#if defined(__GNUC__)
  uint32_t result = __atomic_load_n(&cache, __ATOMIC_RELAXED);
#else
  uint32_t result = *(volatile uint32_t *)&cache;
#endif
  if (result)
    return result & ~valid;
)";
  printStatements();
  out << R"(#if defined(__GNUC__)
  __atomic_store_n(&cache, result | valid, __ATOMIC_RELAXED);
#else
  *(volatile uint32_t *)&cache = result | valid;
#endif
  return result;
}
)";
}

/// NAME_cpu_supported, and NAME_check_cpu, which is as cheap as a load.
void printCpuCheck(raw_ostream &out, const VariantInfo &variant, CpuCheck check) {
  constexpr StringRef comment = "/* Whether this CPU has the instructions that the code uses. */\n";
  const std::string prototype = "static inline uint32_t " + variant.name + "_check_cpu(void)";
  out << '\n';
  if (check == CpuCheck::InObject) {
    out << comment << "int " << variant.name << "_cpu_supported(void);\n\n";
    printCachedFunction(out, prototype, [&] {
      out << "  result = " << variant.name << "_cpu_supported() != 0;\n";
    });
    return;
  }
  out << armIncludes << dispatchLinkage;
  printFeatureMacros(out, variant.name, variant.features);
  printCachedFunction(out << '\n', prototype, [&] {
    printArmQueries(out, variant.name, variant.features);
    out << "  result = result == " << formatFeatureMask(variant.name, variant.features) << ";\n";
  });
  out << '\n'
      << comment
      << llvm::formatv(
             "INGOT_DISPATCH int {0}_cpu_supported(void) {{ return {0}_check_cpu() != 0; }\n",
             variant.name);
}

void printCheckedCall(raw_ostream &out, const Twine &wrapper, const Twine &callee,
                      const EntryPoint &entry, const VariantInfo &variant) {
  out << "static inline " << formatPrototype(wrapper, entry) << " {\n  return " << variant.name
      << "_check_cpu() ? " << callee << '(' << entry.formatArguments() << ") : -1;\n}\n";
}

/// Declares the entry point, and makes its name refer to a wrapper in the including file.
void printMacroRedirection(raw_ostream &out, const EntryPoint &entry, const VariantInfo &variant) {
  out << formatPrototype(entry.symbol, entry) << ";\n";
  printCheckedCall(out, entry.symbol + "_checked", entry.symbol, entry, variant);
  out << "#define " << entry.symbol << ' ' << entry.symbol << "_checked\n";
}

/// The same with assembler names, for a symbol such as "run" that a macro must not capture.
void printLabelRedirection(raw_ostream &out, const EntryPoint &entry, const VariantInfo &variant,
                           const llvm::Triple &triple) {
  const bool hasUnderscore =
      triple.isOSBinFormatMachO() || (triple.isOSBinFormatCOFF() && triple.isX86_32());
  const std::string label = (hasUnderscore ? "_" : "") + entry.symbol;
  out << "#if defined(__GNUC__)\n"
      << formatPrototype(entry.symbol + "_unchecked", entry) << " __asm__(\"" << label << "\");\n"
      << "static inline " << formatPrototype(entry.symbol, entry) << " __asm__(\"" << label
      << "_checked\");\n";
  printCheckedCall(out, entry.symbol, entry.symbol + "_unchecked", entry, variant);
  printMacroRedirection(out << "#else\n", entry, variant);
  out << "#endif\n";
}

} // namespace

void printCheckedEntryPoints(raw_ostream &out, const VariantInfo &variant, const ObjectCode &object,
                             CommentPrinter printComment) {
  if (object.cpuCheck != CpuCheck::None)
    printCpuCheck(out, variant, object.cpuCheck);
  for (const EntryPoint &entry : variant.entryPoints) {
    printComment(entry);
    if (object.cpuCheck == CpuCheck::None)
      out << formatPrototype(entry.symbol, entry) << ";\n";
    else if (entry.symbol == entry.name) // Glow's has no prefix.
      printLabelRedirection(out, entry, variant, llvm::Triple(object.triple));
    else
      printMacroRedirection(out, entry, variant);
  }
}

void printFeatureDetection(raw_ostream &out, StringRef bundleName, const ObjectCode &object) {
  llvm::SetVector<StringRef> featureSet;
  for (const VariantInfo &variant : object.variants)
    featureSet.insert_range(variant.features);
  const std::vector<std::string> features(featureSet.begin(), featureSet.end());
  const bool isInObject = object.cpuCheck == CpuCheck::InObject;
  out << (isInObject ? "" : armIncludes) << dispatchLinkage
      << "/* The CPU features that some variant needs. */\n";
  printFeatureMacros(out, bundleName, features);
  if (isInObject)
    for (const VariantInfo &variant : object.variants)
      out << "int " << variant.name << "_cpu_supported(void);\n";

  out << "\n/* The features of the variants that this CPU can run. Only the first call asks the "
         "CPU. */\n";
  printCachedFunction(out, "INGOT_DISPATCH uint32_t " + bundleName + "_detect_cpu(void)", [&] {
    if (!isInObject)
      return printArmQueries(out, bundleName, features);
    for (const VariantInfo &variant : object.variants)
      out << "  if (" << variant.name
          << "_cpu_supported())\n    result |= " << formatFeatureMask(bundleName, variant.features)
          << ";\n";
  });
  out << '\n';
}

void printDispatch(raw_ostream &out, StringRef bundleName, const BundleNetwork &network,
                   const ObjectCode &object, CommentPrinter printComment) {
  std::vector<VariantInfo> variants = network.getVariants(object);
  std::ranges::sort(variants, {}, [](const VariantInfo &variant) {
    return std::pair(-std::ssize(variant.features), variant.name);
  });
  // The variants' entry points differ only in their symbols.
  ArrayRef<EntryPoint> entryPoints = variants[0].entryPoints;
  out << "\n/* The code for one CPU. */\ntypedef struct {\n  const char *cpu;\n  uint32_t "
         "features;\n";
  for (const EntryPoint &entry : entryPoints)
    out << "  " << formatPrototype("(*" + entry.name + ")", entry) << ";\n";
  out << "} " << network.name << "_variant;\n\n";
  for (const VariantInfo &variant : variants)
    for (const EntryPoint &entry : variant.entryPoints)
      out << formatPrototype(entry.symbol, entry) << ";\n";

  out << llvm::formatv(R"(
/* The variant that uses most of `features` and needs no others, or NULL. */
INGOT_DISPATCH const {0}_variant *{0}_select(uint32_t features) {{
  static const {0}_variant variants[] = {{
)",
                       network.name);
  for (const VariantInfo &variant : variants) {
    out << "    {\"" << variant.cpu << "\", " << formatFeatureMask(bundleName, variant.features);
    for (const EntryPoint &entry : variant.entryPoints)
      out << ", " << entry.symbol;
    out << "},\n";
  }
  out << llvm::formatv(R"(  };
  size_t i;
  for (i = 0; i < sizeof variants / sizeof *variants; ++i)
    if ((variants[i].features & ~features) == 0)
      return &variants[i];
  return NULL;
}

/* Whether this CPU can run some variant. If not, the functions below return -1. */
INGOT_DISPATCH int {0}_cpu_supported(void) {{ return {0}_select({1}_detect_cpu()) != NULL; }
)",
                       network.name, bundleName);
  for (const EntryPoint &entry : entryPoints) {
    printComment(entry);
    out << llvm::formatv(R"(INGOT_DISPATCH {2} {{
  const {0}_variant *variant = {0}_select({1}_detect_cpu());
  return variant ? variant->{3}({4}) : -1;
}
)",
                         network.name, bundleName,
                         formatPrototype(network.name + "_" + entry.name, entry), entry.name,
                         entry.formatArguments());
  }
}

} // namespace ingot
