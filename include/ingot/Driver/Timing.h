// Measures and prints a model's run time.
#pragma once

#include "ingot/Backends/BundleInterface.h"
#include "ingot/Driver/Pipeline.h"
#include "ingot/Support/Error.h"

namespace ingot {

struct RunTimes {
  int64_t runs = 0;
  double minSeconds = 0;
  double medianSeconds = 0;

  static RunTimes fromSamples(std::vector<double> seconds);
};

/// "time: min 1.234 ms, median 1.250 ms over 10 runs"
raw_ostream &operator<<(raw_ostream &out, const RunTimes &times);

/// Random floats. Integers are 1, which is a valid index, length or mask more often than any other.
std::vector<Tensor> makeRandomInputs(const Graph &graph);

/// Calls `run` `iterations` times.
Expected<RunTimes> timeRuns(int64_t iterations, function_ref<Error()> run);

/// Generated code is timed as a program would call it, on outputs that are allocated once.
Expected<RunTimes> timeModel(Executable &executable, Backend backend,
                             const BundleSignature &signature, ArrayRef<Tensor> inputs,
                             int64_t iterations);

/// Prints a table of each kernel's measured time and estimated cycles.
void printKernelTimes(raw_ostream &out, ArrayRef<KernelTiming> kernels);

} // namespace ingot
