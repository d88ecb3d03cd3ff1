#include "ingot/CodeGen/Target.h"

#include "InstructionSet.h"
#include "TargetFeatures.h"

#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

namespace ingot {

static std::unique_ptr<InstructionSet> makeInstructionSet(const llvm::MCSubtargetInfo &subtarget) {
  const llvm::Triple &triple = subtarget.getTargetTriple();
  if (triple.isX86())
    return makeX86(subtarget);
  if (triple.isAArch64())
    return makeNeon(subtarget);
  if (triple.isARM() || triple.isThumb())
    return subtarget.checkFeatures("+mclass") ? makeCortexM(subtarget) : makeNeon(subtarget);
  if (triple.isRISCV())
    return makeRiscV(subtarget);
  if (triple.isWasm())
    return makeWebAssembly(subtarget);
  return std::make_unique<InstructionSet>(subtarget, ArrayRef<StringRef>());
}

static llvm::TargetMachine *makeTargetMachine(const TargetSelection &selection,
                                              std::optional<bool> positionIndependent) {
  const llvm::Triple &triple = selection.triple;
  llvm::TargetOptions settings;
  settings.MCOptions.ABIName = selection.abi;
  if (selection.isArm32())
    settings.FloatABIType = selection.isHardFloat ? llvm::FloatABI::Hard : llvm::FloatABI::Soft;
  // Without an FPU, LLVM's AArch64 backend would fuse multiply-adds into calls to libm's fma.
  if (triple.isAArch64() && llvm::is_contained(selection.features, "-fp-armv8"))
    settings.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Boards map their memory outside the range of the small code model's absolute addresses.
  std::optional<llvm::CodeModel::Model> codeModel;
  if (triple.isRISCV64() && !selection.isHosted())
    codeModel = llvm::CodeModel::Medium;
  return selection.backend->createTargetMachine(
      triple, selection.cpu, llvm::join(selection.features, ","), settings,
      positionIndependent.value_or(selection.isHosted() && !triple.isWasm()) ? llvm::Reloc::PIC_
                                                                             : llvm::Reloc::Static,
      codeModel, llvm::CodeGenOptLevel::Default);
}

Target::Target() = default;
Target::Target(Target &&) noexcept = default;
Target::~Target() = default;

Expected<Target> Target::create(const TargetOptions &options) {
  TargetSelection selection = INGOT_TRY(selectTarget(options));
  Target target;
  target.cpuName = selection.cpu;
  target.instructionSet = makeInstructionSet(*selection.createSubtarget());
  target.hosted = selection.isHosted();
  target.hostCpu = selection.isHostCpu;
  target.extensions = target.instructionSet->features();
  if (StringRef baseline = target.instructionSet->getBaselineCpu(); !baseline.empty())
    restrictToBaseline(selection, baseline, target.extensions);
  else
    for (const std::string &name : getEnabledExtensions(selection))
      if (!llvm::is_contained(target.extensions, name))
        target.extensions.push_back(name);
  const bool optimizeForSize =
      options.optimizeFor ? *options.optimizeFor == OptimizeFor::Size : !target.hosted;
  target.info = {.hardware = target.instructionSet->getHardwareInfo(),
                 .costs = target.instructionSet->getCostParameters(),
                 .options = {.optimizeForSize = optimizeForSize,
                             .useThreads = target.hosted,
                             .minimizeRam = optimizeForSize && !target.hosted}};
  target.llvmTarget.reset(makeTargetMachine(selection, options.positionIndependent));
  return target;
}

Expected<Target> Target::createEmulatedTarget() const {
  Target emulated = INGOT_TRY(create({}));
  emulated.info = info;
  emulated.instructionSet = std::make_unique<InstructionSet>();
  return emulated;
}

const llvm::Triple &Target::triple() const { return llvmTarget->getTargetTriple(); }

Error Target::checkRunsOnHost() const {
  Target host = INGOT_TRY(create({}));
  if (triple().getArch() != host.triple().getArch() || triple().getOS() != host.triple().getOS())
    return makeError("code for {0} cannot run on this machine, which is {1}; omit {2} and {3}",
                     triple().str(), host.triple().str(), formatOption("target"),
                     formatOption("mcpu"));
  std::vector<std::string> missing = features();
  std::erase_if(missing, [&](StringRef name) { return llvm::is_contained(host.features(), name); });
  if (!missing.empty())
    return makeError("this machine's CPU lacks {0}; omit {1} and {2}", llvm::join(missing, ", "),
                     formatOption("mcpu"), formatOption("mattr"));
  return Error::success();
}

} // namespace ingot
