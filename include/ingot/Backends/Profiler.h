// The profiling backend: a float graph with observers, on any other backend.
#pragma once

#include "ingot/Graph/Executable.h"
#include "ingot/Graph/Graph.h"
#include "ingot/Quantization/Profile.h"

namespace ingot {

class Profiler {
public:
  using Compile = function_ref<Expected<std::unique_ptr<Executable>>(Graph)>;

  /// Takes a graph straight from optimize(), whose inputs hold `batchSize` samples along axis 0.
  /// `compile` receives it with Observe nodes added, ready for a backend.
  static Expected<Profiler> create(Graph graph, Compile compile, int64_t batchSize = 1);

  /// Runs one batch, adds its first `sampleCount` samples to the profile, and returns the model's
  /// outputs. An input with a NaN or an infinity is an error that names the tensor.
  Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs, int64_t sampleCount = 1);

  /// Everything so far. The caller fills in the fingerprint and each input's preprocessing. For
  /// samples of several shapes, merge the profiles of one Profiler per shape.
  Profile profile() const;

  /// The float network, for further runs that are not profiled.
  std::unique_ptr<Executable> takeExecutable() { return std::move(executable); }

private:
  struct ObservedTensor {
    std::string key;
    TensorStatistics statistics;
    /// Element i of the observed values belongs to sample `i / sampleStride % batchSize`. It is 0
    /// for a tensor that has no batch axis.
    int64_t sampleStride = 0;
  };

  Profiler() = default;

  std::unique_ptr<Executable> executable;
  /// All but the tensors.
  Profile header;
  int64_t batchSize = 1;
  /// By Observe slot.
  std::vector<ObservedTensor> tensors;
};

} // namespace ingot
