#include "ingot/Driver/Timing.h"

#include "ingot/Backends/IoBuffers.h"
#include "ingot/Support/Log.h"

#include "llvm/Support/Format.h"

#include <random>

namespace ingot {

RunTimes RunTimes::fromSamples(std::vector<double> seconds) {
  llvm::sort(seconds);
  size_t count = seconds.size();
  return {static_cast<int64_t>(count), seconds[0],
          (seconds[(count - 1) / 2] + seconds[count / 2]) / 2};
}

raw_ostream &operator<<(raw_ostream &out, const RunTimes &times) {
  return out << llvm::formatv("time: min {0:f4} ms, median {1:f4} ms over {2} run{3}",
                              times.minSeconds * 1e3, times.medianSeconds * 1e3, times.runs,
                              times.runs == 1 ? "" : "s");
}

std::vector<Tensor> makeRandomInputs(const Graph &graph) {
  std::mt19937 random;
  std::normal_distribution<float> normal;
  std::vector<Tensor> tensors;
  for (const Node *input : graph.inputs()) {
    Tensor &tensor = tensors.emplace_back(input->type());
    for (int64_t i = 0, size = tensor.size(); i < size; ++i)
      tensor.set(i, Scalar(ElemType::F32, isFloat(tensor.elem()) ? normal(random) : 1));
  }
  return tensors;
}

Expected<RunTimes> timeRuns(int64_t iterations, function_ref<Error()> run) {
  using Clock = std::chrono::steady_clock;
  Progress progress("timing", iterations);
  std::vector<double> seconds;
  for (int64_t i = 0; i < iterations; ++i) {
    Clock::time_point start = Clock::now();
    INGOT_TRY(run());
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    progress.advance();
  }
  return RunTimes::fromSamples(std::move(seconds));
}

Expected<RunTimes> timeModel(Executable &executable, Backend backend,
                             const BundleSignature &signature, ArrayRef<Tensor> inputs,
                             int64_t iterations) {
  if (backend == Backend::Interpreter)
    return timeRuns(iterations, [&] { return executable.run(inputs).takeError(); });
  const IoBuffers buffers(signature.slots, inputs);
  auto &code = static_cast<JitExecutable &>(executable);
  return timeRuns(iterations, [&] { return toError(code.runInPlace(buffers.getPointers())); });
}

void printKernelTimes(raw_ostream &out, ArrayRef<KernelTiming> kernels) {
  KernelTiming total = {.description = "total"};
  size_t width = StringRef("kernel").size();
  for (const KernelTiming &kernel : kernels) {
    total.seconds += kernel.seconds;
    total.estimatedCycles += kernel.estimatedCycles;
    total.multiplyAdds += kernel.multiplyAdds;
    width = std::max(width, kernel.description.size());
  }
  constexpr const char *rowFormat = "{0,9} {1,12} {2,7} {3,8} {4,8}  {5}  {6}\n";
  out << llvm::formatv(rowFormat, "ms", "est. cycles", "of time", "GMAC/s", "of peak",
                       llvm::left_justify("kernel", width), "source nodes");
  auto printRow = [&](const KernelTiming &kernel) {
    auto formatRatio = [](const char *format, double value, double divisor) {
      return value > 0 && divisor > 0 ? llvm::formatv(format, value / divisor).str() : "-";
    };
    out << llvm::formatv(
        rowFormat, formatRatio("{0:f4}", kernel.seconds, 1e-3),
        formatRatio("{0:f0}", kernel.estimatedCycles, 1),
        formatRatio("{0:p1}", kernel.seconds, total.seconds),
        formatRatio("{0:f1}", kernel.multiplyAdds, kernel.seconds * 1e9),
        formatRatio("{0:p0}", kernel.multiplyAdds, kernel.seconds * kernel.peakMacsPerSecond),
        llvm::left_justify(kernel.description, width), toString(kernel.origin));
  };
  llvm::for_each(kernels, printRow);
  printRow(total);
}

} // namespace ingot
