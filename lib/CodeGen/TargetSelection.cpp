#include "TargetSelection.h"

#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/ARMTargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/RISCVTargetParser.h"

#include <mutex>

namespace ingot {
namespace {

using llvm::Triple;
namespace ARM = llvm::ARM;

/// The triples that are searched, after the host's, for a CPU that is given without one.
constexpr const char *defaultTriples[] = {"x86_64-linux-gnu",    "aarch64-linux-gnu",
                                          "arm-linux-gnueabihf", "riscv64-linux-gnu",
                                          "riscv32-none-elf",    "wasm32"};

const llvm::Target *findBackend(const Triple &triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  std::string message;
  return llvm::TargetRegistry::lookupTarget(triple, message);
}

Triple parseTriple(StringRef text) { return Triple(Triple::normalize(text)); }

/// An architecture alone means bare metal, unless it is x86 or the host's: the system's C compiler
/// links those.
Triple completeTriple(StringRef text, const Triple &host) {
  Triple triple = parseTriple(text);
  if (text.contains('-'))
    return triple;
  if (triple.getArch() == host.getArch())
    return host;
  return triple.isX86() ? parseTriple(text.str() + "-linux-gnu") : triple;
}

SmallVector<StringRef> getCpuNames(const Triple &triple) {
  SmallVector<StringRef> names;
  if (triple.isRISCV())
    llvm::RISCV::fillValidCPUArchList(names, triple.isArch64Bit());
  else if (const llvm::Target *backend = findBackend(triple))
    for (const auto &cpu :
         TargetSelection{backend, triple}.createSubtarget()->getAllProcessorDescriptions())
      names.push_back(cpu.Key);
  // The processor table omits aliases, such as apple-m1.
  if (triple.isAArch64())
    llvm::AArch64::fillValidCPUArchList(names);
  return names;
}

std::string formatNearestNames(StringRef name, SmallVector<StringRef> names) {
  llvm::sort(names, [&](StringRef a, StringRef b) {
    return std::pair(name.edit_distance_insensitive(a), a) <
           std::pair(name.edit_distance_insensitive(b), b);
  });
  names.erase(llvm::unique(names), names.end());
  return llvm::join(ArrayRef(names).take_front(3), ", ");
}

bool isMicrocontroller(ARM::ArchKind arch) {
  return ARM::parseArchProfile(ARM::getArchName(arch)) == ARM::ProfileKind::M;
}

/// The triple that a CPU most often runs under.
Expected<Triple> inferTriple(StringRef cpu, const Triple &host) {
  SmallVector<Triple> candidates = {host};
  llvm::append_range(candidates, llvm::map_range(defaultTriples, parseTriple));
  SmallVector<StringRef> names;
  for (const Triple &triple : candidates) {
    llvm::append_range(names, getCpuNames(triple));
    if (!llvm::is_contained(names, cpu))
      continue;
    const TargetSelection candidate = {findBackend(triple), triple, cpu.str()};
    if (cpu.starts_with("apple-") && !triple.isOSDarwin())
      return parseTriple("arm64-apple-macos11");
    if (triple.isX86_64() && !candidate.hasFeature("64bit"))
      return parseTriple("i686-linux-gnu");
    if (candidate.isArm32() && isMicrocontroller(ARM::parseCPUArch(cpu)))
      return parseTriple("thumb-none-eabi");
    return triple;
  }
  return makeError("{0}: '{1}' is not a known CPU; the nearest names are {2}", formatOption("mcpu"),
                   cpu, formatNearestNames(cpu, names));
}

Error checkCpu(const TargetSelection &selection, const Triple &host) {
  SmallVector<StringRef> names = getCpuNames(selection.triple);
  if (llvm::is_contained(names, selection.cpu))
    return Error::success();
  const std::string nearestNames = formatNearestNames(selection.cpu, names);
  if (std::optional<Triple> cpuTriple = llvm::expectedToOptional(inferTriple(selection.cpu, host)))
    return makeError("{0}: '{1}' is a CPU for {2}, not for target {3}; omit {4}, or name a CPU "
                     "such as {5}",
                     formatOption("mcpu"), selection.cpu, cpuTriple->getArchName(),
                     selection.triple.str(), formatOption("target"), nearestNames);
  return makeError("{0}: '{1}' is not known for target {2}; the nearest names are {3}",
                   formatOption("mcpu"), selection.cpu, selection.triple.str(), nearestNames);
}

Error addFeatures(TargetSelection &selection, ArrayRef<std::string> features) {
  auto names = llvm::map_to_vector(selection.createSubtarget()->getAllProcessorFeatures(),
                                   [](const auto &feature) { return StringRef(feature.Key); });
  for (StringRef name : features) {
    const bool isRemoval = name.consume_front("-");
    name.consume_front("+");
    if (!llvm::is_contained(names, name))
      return makeError("{0}: '{1}' is not known for target {2}; the nearest names are {3}",
                       formatOption("mattr"), name, selection.triple.str(),
                       formatNearestNames(name, names));
    if (selection.triple.isX86() && (name == "64bit" || name.ends_with("bit-mode")))
      return makeError("{0}: '{1}' follows from the triple; use {2} instead", formatOption("mattr"),
                       name, formatOption("target"));
    selection.features.push_back((isRemoval ? "-" : "+") + name.str());
    selection.requestedFeatures.push_back(name.str());
  }
  return Error::success();
}

Error selectHostCpu(TargetSelection &selection, const Triple &host) {
  if (selection.triple.getArch() != host.getArch())
    return makeError("{0} is this machine's CPU, which cannot run target {1}; name a CPU",
                     formatOption("mcpu", "native"), selection.triple.str());
  selection.cpu = llvm::sys::getHostCPUName();
  // A virtual machine may hide features that the CPU's name implies.
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    selection.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(selection.features);
  return Error::success();
}

/// The features that every supported device of the triple has.
void selectBaselineCpu(TargetSelection &selection) {
  const Triple &triple = selection.triple;
  if (triple.isX86()) {
    selection.cpu = triple.isX86_64() ? "x86-64" : "pentium4";
  } else if (selection.isArm32()) {
    selection.cpu = ARM::getARMCPUForArch(triple);
    if (triple.getSubArch() == Triple::ARMSubArch_v7 && selection.isHosted())
      selection.features = {"-d32", triple.isAndroid() ? "+neon" : "+vfp3d16"};
  } else if (triple.isRISCV()) {
    selection.cpu = triple.isArch64Bit() ? "generic-rv64" : "generic-rv32";
    selection.features = {"+m", "+c"};
    if (selection.isHosted())
      llvm::append_values(selection.features, "+a", "+f", "+d");
  } else if (triple.isAArch64() && triple.isMacOSX()) {
    selection.cpu = "apple-m1";
  } else if (triple.isWasm()) {
    selection.cpu = "generic";
  }
}

/// A triple without an architecture version takes the CPU's. One with a version must not exceed it.
Error reconcileArmArchitecture(TargetSelection &selection) {
  const ARM::ArchKind arch = ARM::parseCPUArch(selection.cpu);
  if (arch == ARM::ArchKind::INVALID || selection.cpu == "generic")
    return Error::success();
  Triple cpuTriple = selection.triple;
  cpuTriple.setArchName((isMicrocontroller(arch) ? "thumb" : "arm") + ARM::getSubArch(arch).str());
  if (selection.triple.getSubArch() == Triple::NoSubArch) {
    selection.triple = cpuTriple;
    return Error::success();
  }
  const TargetSelection architecture = {selection.backend, selection.triple, "generic"};
  for (StringRef feature : {"mclass", "aclass", "thumb2", "dsp", "v7", "v8m", "v8.1m.main", "v8"})
    if (architecture.hasFeature(feature) && !selection.hasFeature(feature))
      return makeError("{0}: {1} has instructions that {2} lacks; omit {0}, or pass {3}",
                       formatOption("target"), selection.triple.str(),
                       formatOption("mcpu", selection.cpu),
                       formatOption("target", cpuTriple.str()));
  return Error::success();
}

/// The x87 unit keeps intermediate values in extended precision, which defeats the kernels'
/// rounding and range reduction.
Error checkSse2(const TargetSelection &selection) {
  if (selection.hasFeature("sse2") && !selection.hasFeature("soft-float"))
    return Error::success();
  if (TargetSelection{selection.backend, selection.triple, selection.cpu}.hasFeature("sse2"))
    return makeError("x86 code needs SSE2, which {0} disables; remove that feature from the list",
                     formatOption("mattr"));
  return makeError("x86 code needs SSE2, which CPU '{0}' lacks; pass {1} or a later CPU",
                   selection.cpu, formatOption("mcpu", "pentium4"));
}

/// As in GCC, "soft" also avoids the FPU, which the chip may lack and start-up code may leave
/// disabled, while "softfp" uses it.
Error selectArmAbi(TargetSelection &selection, const TargetOptions &options) {
  const bool isHardTriple = selection.triple.isHardFloatABI(), hasTriple = !options.triple.empty();
  if (options.floatAbi.empty())
    selection.isHardFloat = hasTriple ? isHardTriple : selection.hasFeature("fpregs");
  else
    selection.isHardFloat = options.floatAbi == "hard";
  if (hasTriple && isHardTriple && !selection.isHardFloat)
    return makeError("{0} contradicts target {1}, which passes floats in FPU registers; omit {2}, "
                     "or remove 'hf' from {3}",
                     formatOption("float-abi", options.floatAbi), selection.triple.str(),
                     formatOption("float-abi"), formatOption("target"));
  if (selection.isHardFloat && !selection.hasFeature("fpregs"))
    return makeError("the hard float ABI needs an FPU, which CPU '{0}' lacks; use {1} and a target "
                     "without 'hf', or name a CPU that has one with {2}",
                     selection.cpu, formatOption("float-abi", "soft"), formatOption("mcpu"));
  if (options.floatAbi == "soft")
    selection.features.emplace_back("-fpregs");
  if (!hasTriple && selection.isHosted())
    selection.triple.setEnvironment(selection.isHardFloat ? Triple::GNUEABIHF : Triple::GNUEABI);
  else if (!hasTriple)
    selection.triple.setEnvironment(selection.isHardFloat ? Triple::EABIHF : Triple::EABI);
  // Cores without Thumb-2 fault on an unaligned word.
  if (!selection.hasFeature("thumb2"))
    selection.features.emplace_back("+strict-align");
  return Error::success();
}

Error selectRiscVAbi(TargetSelection &selection, const TargetOptions &options) {
  const bool hasFpu = selection.hasFeature("f");
  selection.isHardFloat = options.floatAbi.empty() ? hasFpu : options.floatAbi == "hard";
  if (selection.isHardFloat && !hasFpu)
    return makeError("the hard float ABI needs an FPU, which CPU '{0}' lacks; use {1}, or add {2} "
                     "or {3}",
                     selection.cpu, formatOption("float-abi", "soft"), formatOption("mattr", "+f"),
                     formatOption("mattr", "+d"));
  selection.abi = selection.triple.isArch64Bit() ? "lp64" : "ilp32";
  if (selection.hasFeature("e"))
    selection.abi += "e";
  else if (selection.isHardFloat)
    selection.abi += selection.hasFeature("d") ? "d" : "f";
  return Error::success();
}

Error selectAbi(TargetSelection &selection, const TargetOptions &options) {
  if (!llvm::is_contained<StringRef>({"", "soft", "softfp", "hard"}, options.floatAbi))
    return makeError("{0}: '{1}' is not soft, softfp or hard", formatOption("float-abi"),
                     options.floatAbi);
  if (selection.isArm32())
    return selectArmAbi(selection, options);
  if (selection.triple.isRISCV())
    return selectRiscVAbi(selection, options);
  if (StringRef(options.floatAbi).starts_with("soft"))
    return makeError("{0} is for 32-bit Arm and RISC-V, not for target {1}; omit it",
                     formatOption("float-abi", options.floatAbi), selection.triple.str());
  return Error::success();
}

} // namespace

std::unique_ptr<llvm::MCSubtargetInfo> TargetSelection::createSubtarget() const {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      backend->createMCSubtargetInfo(triple, cpu, llvm::join(features, ",")));
}

bool TargetSelection::hasFeature(StringRef name) const {
  return createSubtarget()->checkFeatures("+" + name.str());
}

Expected<TargetSelection> selectTarget(const TargetOptions &options) {
  const Triple host(llvm::sys::getProcessTriple());
  TargetSelection selection = {.triple = host,
                               .cpu = options.cpu,
                               .isHostCpu = options.cpu == "native" ||
                                            (options.triple.empty() && options.cpu.empty())};
  const Triple &triple = selection.triple;
  if (!options.triple.empty())
    selection.triple = completeTriple(options.triple, host);
  else if (!selection.isHostCpu)
    selection.triple = INGOT_TRY(inferTriple(options.cpu, host));
  selection.backend = findBackend(triple);
  if (!selection.backend || !triple.isLittleEndian() || triple.isArch16Bit() || triple.isGPU())
    return makeError("{0}: '{1}' is not a little-endian 32- or 64-bit CPU target of LLVM; try one "
                     "such as x86_64-linux-gnu or aarch64-linux-gnu, or pass {2} alone",
                     formatOption("target"), options.triple, formatOption("mcpu"));

  if (selection.isHostCpu)
    INGOT_TRY(selectHostCpu(selection, host));
  else if (selection.cpu.empty() || (triple.isRISCV() && selection.cpu == "generic"))
    selectBaselineCpu(selection);
  else
    INGOT_TRY(checkCpu(selection, host));
  // Every current engine has it.
  if (triple.isWasm() && selection.cpu == "generic")
    selection.features.emplace_back("+simd128");
  if (triple.isX86() && selection.cpu == "generic")
    selection.features.emplace_back("+sse2");
  if (selection.isArm32())
    INGOT_TRY(reconcileArmArchitecture(selection));
  INGOT_TRY(addFeatures(selection, options.features));
  if (triple.isX86())
    INGOT_TRY(checkSse2(selection));
  INGOT_TRY(selectAbi(selection, options));
  return selection;
}

} // namespace ingot
