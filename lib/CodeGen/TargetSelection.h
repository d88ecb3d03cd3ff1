// Resolves TargetOptions to a complete and consistent triple, CPU, feature set and ABI.
#pragma once

#include "ingot/CodeGen/TargetOptions.h"
#include "ingot/Support/LLVM.h"

#include "llvm/MC/MCSubtargetInfo.h"

namespace llvm {
class Target;
} // namespace llvm

namespace ingot {

struct TargetSelection {
  const llvm::Target *backend = nullptr;
  llvm::Triple triple;
  std::string cpu;
  /// Changes to the CPU's features, such as "+avx2", in the order in which they apply.
  std::vector<std::string> features;
  /// The names, without a sign, in TargetOptions::features.
  std::vector<std::string> requestedFeatures;
  /// Whether `cpu` was detected on the host and not named.
  bool isHostCpu = false;
  /// On Arm and RISC-V, whether floats are passed in floating-point registers.
  bool isHardFloat = false;
  /// LLVM's name for the ABI, where the triple does not determine it.
  std::string abi;

  std::unique_ptr<llvm::MCSubtargetInfo> createSubtarget() const;
  bool hasFeature(StringRef name) const;
  bool isHosted() const { return triple.getOS() != llvm::Triple::UnknownOS || triple.isWasm(); }
  bool isArm32() const { return triple.isARM() || triple.isThumb(); }
};

Expected<TargetSelection> selectTarget(const TargetOptions &options);

} // namespace ingot
