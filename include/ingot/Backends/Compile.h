// Compiles an optimized graph into this process. Object.h compiles it into an object file.
#pragma once

#include "ingot/CodeGen/TargetOptions.h"
#include "ingot/Graph/Executable.h"
#include "ingot/Graph/Graph.h"

#include <functional>

namespace ingot {

struct CompileOptions {
  TargetOptions target;
  /// The maximum total size of inputs, outputs and workspace, in bytes.
  std::optional<int64_t> maxRam;
  /// For the JIT: keep the target's tiles and packing, but emit portable code for the host.
  bool emulatesTarget = false;
  /// Called after each of getLoweringPasses() that runs.
  std::function<void(StringRef pass, const Graph &)> afterPass;
  /// Each stage is printed to its stream, if it has one.
  raw_ostream *dumpIR = nullptr;
  raw_ostream *dumpLLVMIR = nullptr;
  raw_ostream *dumpAssembly = nullptr;
};

struct KernelTiming {
  /// The algorithm and tile.
  std::string description;
  SourceLocation origin;
  /// Those of the source layers, even if the algorithm performs fewer.
  int64_t multiplyAdds = 0;
  double seconds = 0;
  /// By the cost model, or 0 if it has no estimate.
  double estimatedCycles = 0;
  /// Multiply-adds per second that this machine's instructions allow for the kernel's operand
  /// types, or 0 if it does none.
  double peakMacsPerSecond = 0;
};

/// The code that a bundle would hold, loaded into this process.
class JitExecutable : public Executable {
public:
  /// Runs on the caller's memory. `slots` has a buffer for each of getIoSlots().
  virtual RunStatus runInPlace(ArrayRef<void *> slots) = 0;
  /// The minimum time of each kernel over `iterations` whole runs on one thread.
  virtual Expected<std::vector<KernelTiming>> timeKernels(ArrayRef<Tensor> inputs,
                                                          int iterations) = 0;
  virtual int64_t workspaceBytes() const = 0;
  virtual int64_t weightBytes() const = 0;
};

Expected<std::unique_ptr<JitExecutable>>
compileToJit(Graph graph, const CompileOptions &options = {}, int threads = 1);

} // namespace ingot
