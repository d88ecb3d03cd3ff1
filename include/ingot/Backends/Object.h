// Compiles graphs into the object file of a bundle.
#pragma once

#include "ingot/Backends/Compile.h"
#include "ingot/Backends/EntryPoint.h"

namespace ingot {

/// A graph for one CPU.
struct Variant {
  /// A C identifier, which prefixes the variant's symbols.
  std::string name;
  Graph graph;
  TargetOptions target;
};

struct ObjectRequest {
  /// A C identifier.
  std::string name;
  /// They have one triple, and share each weight that they pack identically.
  std::vector<Variant> variants;
  /// Selects Glow's entry point. Only with a single variant.
  std::optional<GlowLayout> glow;
  /// By default, the object format's section for constants.
  std::string weightsSection;
};

/// A compiled Variant.
struct VariantInfo {
  std::string name;
  std::string cpu;
  /// The instruction set extensions that the code needs.
  std::vector<std::string> features;
  int64_t workspaceBytes = 0;
  /// The single-threaded one is first.
  std::vector<EntryPoint> entryPoints;
};

/// How a program finds out whether its CPU can run a variant.
enum class CpuCheck : uint8_t {
  None,
  /// The object defines `int VARIANT_cpu_supported(void)`.
  InObject,
  /// The header asks the operating system.
  InHeader,
};

/// Sizes in bytes. None of them includes the undefined symbols.
struct FirmwareInfo {
  int64_t flashBytes = 0;
  /// Inputs, outputs and workspace.
  int64_t ramBytes = 0;
  int64_t stackBytes = 0;
  /// Whether the first input and the first output may start at the same address.
  bool canRunInPlace = false;
};

struct ObjectCode {
  static constexpr int64_t workspaceAlignment = 64;

  SmallVector<char, 0> bytes;
  /// The weights, if the entry point takes them as a parameter.
  std::string externalWeights;

  std::string triple;
  std::vector<VariantInfo> variants;
  CpuCheck cpuCheck = CpuCheck::None;
  /// Routines of the C compiler's support library: software arithmetic and Windows' stack probe.
  std::vector<std::string> undefinedSymbols;

  int64_t codeBytes = 0;
  int64_t weightBytes = 0;
  /// What weightBytes would be when optimizing for size.
  int64_t minWeightBytes = 0;
  /// The maximum over the variants.
  int64_t workspaceBytes = 0;
  /// Only for bare metal.
  std::optional<FirmwareInfo> firmware;

  /// The variant that needs the fewest features.
  const VariantInfo &getBaselineVariant() const;
};

/// The variants' targets replace that of `options`.
Expected<ObjectCode> compileToObject(ObjectRequest request, const CompileOptions &options);

} // namespace ingot
