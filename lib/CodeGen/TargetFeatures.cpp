#include "TargetFeatures.h"

#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/RISCVISAInfo.h"

namespace ingot {
namespace {

constexpr StringRef x86Features[] = {
#define X86_FEATURE(ENUM, NAME) NAME,
#include "llvm/TargetParser/X86TargetParser.def"
};

/// Those that LLVM's instruction selection can use. It has no table that tells them from the rest.
constexpr StringRef arm32Extensions[] = {
    "bf16",   "dotprod",   "dsp",    "fp-armv8d16sp", "fp16fml",  "fp64",   "fullfp16",
    "hwdiv",  "hwdiv-arm", "i8mm",   "lob",           "mve",      "mve.fp", "neon",
    "thumb2", "v8",        "vfp2sp", "vfp3d16sp",     "vfp4d16sp"};

bool isExtension(const TargetSelection &selection, StringRef name) {
  const llvm::Triple &triple = selection.triple;
  if (triple.isX86())
    return llvm::is_contained(x86Features, name) && !name.starts_with("retpoline") &&
           !name.starts_with("lvi-");
  if (triple.isAArch64())
    return llvm::AArch64::targetFeatureToExtension("+" + name.str()) || name.starts_with("v8") ||
           name.starts_with("v9");
  // LLVM leaves these two set when the FPU is removed.
  if (selection.isArm32() && (name == "d32" || name == "fp16"))
    return selection.hasFeature("fpregs");
  if (selection.isArm32())
    return llvm::is_contained(arm32Extensions, name);
  if (triple.isRISCV())
    return name != "i" && llvm::RISCVISAInfo::isSupportedExtensionFeature(name);
  return true;
}

} // namespace

void restrictToBaseline(TargetSelection &selection, StringRef baselineCpu,
                        ArrayRef<std::string> extensions) {
  std::vector<std::string> features;
  for (const std::string &name : extensions)
    features.push_back("+" + name);
  for (const std::string &name : selection.requestedFeatures) {
    if (!selection.hasFeature(name))
      features.push_back("-" + name);
    else if (!isExtension(selection, name))
      features.push_back("+" + name);
  }
  selection.cpu = baselineCpu;
  selection.features = std::move(features);
}

std::vector<std::string> getEnabledExtensions(const TargetSelection &selection) {
  std::vector<std::string> names;
  for (const llvm::SubtargetFeatureKV &feature :
       selection.createSubtarget()->getEnabledProcessorFeatures())
    if (isExtension(selection, feature.Key))
      names.emplace_back(feature.Key);
  return names;
}

} // namespace ingot
