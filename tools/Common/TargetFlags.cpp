#include "Flags.h"
#include "ingot/Support/Option.h"

namespace ingot {

void addTargetFlags(CommandLine &commandLine, TargetOptions &options, bool mayCrossCompile) {
  commandLine.beginGroup("Target");
  if (mayCrossCompile) {
    commandLine.add("target=TRIPLE",
                    "Such as aarch64-linux-gnu. By default, the usual one for -mcpu.",
                    options.triple);
    commandLine.addChoice<std::string>(
        "float-abi", "As in GCC, on Arm and RISC-V. By default hard, if there is an FPU.",
        options.floatAbi,
        {{"default", ""}, {"soft", "soft"}, {"softfp", "softfp"}, {"hard", "hard"}});
    commandLine.addChoice<bool>("relocation-model", "By default pic, but static on bare metal.",
                                options.positionIndependent, {{"static", false}, {"pic", true}});
    commandLine.addUnsupportedFlag("march", "-target names the architecture");
    commandLine.addUnsupportedFlag("mabi", "-target and -float-abi decide the ABI");
    for (StringRef name : {"code-model", "bundle-code-model"})
      commandLine.addUnsupportedFlag(name, "the target decides the code model");
  }
  commandLine.add("mcpu=CPU",
                  "Such as x86-64-v3 or cortex-a76. By default, this machine's. For a bundle, a "
                  "list gives a variant for each.",
                  options.cpu);
  commandLine.addList("mattr|target-feature=LIST", "Features to add or remove, as in +avx2,-fma.",
                      options.features);
  commandLine.addChoice<OptimizeFor>("optimize", "By default speed, but size on bare metal.",
                                     options.optimizeFor,
                                     {{"speed", OptimizeFor::Speed}, {"size", OptimizeFor::Size}});
}

void addBackendFlags(CommandLine &commandLine, PipelineOptions &options) {
  constexpr int maxThreads = 64;
  commandLine.beginGroup("Running");
  commandLine.addChoice<Backend>(
      "backend", "CPU, the default, runs a bundle's own code. Interpreter is the slow reference.",
      options.backend, {{"CPU", Backend::CPU}, {"Interpreter", Backend::Interpreter}});
  commandLine.addInteger("threads|minibatch-threads=N", "Threads for each run. The default is 1.",
                         options.threads, 1, maxThreads);
  commandLine.addCheck([&]() -> Error {
    if (options.backend == Backend::CPU)
      return Error::success();
    return commandLine.rejectFlags({"threads", "mcpu", "mattr", "optimize", "dump-ir",
                                    "dump-llvm-ir", "dump-llvm-asm", "time-layers"},
                                   "with " + formatOption("backend", "Interpreter") +
                                       "; drop one of the two");
  });
}

} // namespace ingot
