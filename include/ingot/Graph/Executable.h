// The interface for running a graph, implemented by the interpreter and the JIT.
#pragma once

#include "ingot/Support/Tensor.h"

namespace ingot {

/// The status codes of a run, which bundles also return.
enum class RunStatus : uint8_t { Success = 0, IndexOutOfRange = 1, TooManyIterations = 2 };

/// Success, or an error that explains the status.
Error toError(RunStatus status);

/// Receives the tensor of an Observe node, with the channel varying fastest.
using Observer = function_ref<void(int64_t slot, ArrayRef<float> values, int64_t channels)>;

class Executable {
public:
  virtual ~Executable() = default;

  /// Inputs and outputs are in graph order, and inputs have exactly the graph's types. An output
  /// whose size depends on the data is returned in its runtime shape. One run at a time.
  virtual Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs, Observer observer = {}) = 0;
};

} // namespace ingot
