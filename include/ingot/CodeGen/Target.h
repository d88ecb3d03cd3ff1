// A processor to generate code for.
#pragma once

#include "ingot/CodeGen/TargetOptions.h"
#include "ingot/IR/TargetInfo.h"

#include <memory>

namespace llvm {
class TargetMachine;
class Triple;
} // namespace llvm

namespace ingot {

class InstructionSet;

class Target {
public:
  static Expected<Target> create(const TargetOptions &options);
  Target(Target &&) noexcept;
  ~Target();

  /// A target that lowers exactly as this one does, with its tiles and packing, but whose code is
  /// plain LLVM IR for the host. It tests an instruction set that the host lacks.
  Expected<Target> createEmulatedTarget() const;

  const TargetInfo &getInfo() const { return info; }
  const InstructionSet &instructions() const { return *instructionSet; }
  llvm::TargetMachine &targetMachine() const { return *llvmTarget; }
  const std::string &cpu() const { return cpuName; }
  const llvm::Triple &triple() const;
  /// Every instruction set extension that generated code may use.
  const std::vector<std::string> &features() const { return extensions; }
  /// Whether the code runs under an operating system or a WebAssembly engine.
  bool isHosted() const { return hosted; }
  /// Whether the CPU is the host's, detected because the options name none.
  bool isHostCpu() const { return hostCpu; }
  /// Fails, naming what is missing, unless this process can run the target's code.
  Error checkRunsOnHost() const;

private:
  Target();

  TargetInfo info;
  std::string cpuName;
  std::vector<std::string> extensions;
  bool hosted = false;
  bool hostCpu = false;
  std::unique_ptr<InstructionSet> instructionSet;
  std::unique_ptr<llvm::TargetMachine> llvmTarget;
};

} // namespace ingot
