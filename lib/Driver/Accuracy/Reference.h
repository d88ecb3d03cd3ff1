// The float model's results on a set of samples, with which quantized networks are compared.
#pragma once

#include "Decisions.h"
#include "Detections.h"
#include "Network.h"
#include "Statistics.h"

#include "ingot/Data/Dataset.h"

#include <functional>

namespace ingot::accuracy {

/// Batches of one shape, and the graph for that shape. It caches a bounded number of bytes, and
/// reads or computes the rest again.
class SampleGroup {
public:
  /// `graph` is from importGraph(), and gains the outputs of addMeasuredOutputs().
  SampleGroup(Graph graph, Dataset dataset);

  Expected<std::vector<Tensor>> getInputs(int64_t batch);
  /// Like all outputs here, they have no rows for the padding of the last batch.
  Expected<std::vector<Tensor>> getFloatOutputs(int64_t batch);
  /// Caches a float run that has been done anyway.
  void addFloatRun(int64_t batch, std::vector<Tensor> inputs, std::vector<Tensor> outputs);
  std::vector<Tensor> removePadding(std::vector<Tensor> outputs, int64_t batch) const;
  /// Whether axis 0 of an output indexes the samples of a batch.
  bool hasBatchAxis(const Node &output) const;

  Graph graph;
  std::vector<MeasuredOutput> outputs;
  Dataset dataset;
  /// The indices in `dataset` of the batches to use.
  std::vector<int64_t> batches;
  std::unique_ptr<Executable> floatExecutable;
  /// Of the inputs, and separately of the outputs.
  int64_t maxCacheBytes = 32 << 20;

private:
  struct Cache {
    std::map<int64_t, std::vector<Tensor>> entries;
    int64_t byteCount = 0;

    void insert(int64_t batch, ArrayRef<Tensor> tensors, int64_t maxBytes);
  };

  Cache inputCache, outputCache;
};

/// How one network's outputs differ from the float model's.
struct OutputErrors {
  /// By graph output.
  std::vector<ErrorStatistics> values;
  /// By model output.
  std::vector<RunningMoments> agreements;
};

class Reference {
public:
  /// Runs the float model on every batch that is not cached.
  static Expected<Reference> create(std::vector<SampleGroup> groups,
                                    std::function<Error()> checkLimits = {});

  ArrayRef<MeasuredOutput> getOutputs() const { return groups[0].outputs; }
  int64_t getSampleCount() const;
  bool isClassifier(size_t output) const { return decisions[output].isClassifier(); }

  OutputErrors makeEmptyErrors() const;
  void addErrors(OutputErrors &errors, ArrayRef<Tensor> actual, ArrayRef<Tensor> expected) const;
  /// The strict noise of each model output, and the agreement of each classifier or detector.
  std::vector<OutputAccuracy> summarize(const OutputErrors &errors) const;

  using BatchVisitor =
      function_ref<Error(int64_t batch, ArrayRef<Tensor> actual, ArrayRef<Tensor> expected)>;
  struct Result {
    /// Of the first group.
    Network network;
    OutputErrors errors;
  };
  /// Compiles a variant for each group, and runs every batch.
  Expected<Result> evaluate(PipelineOptions pipeline, const Twine &title, bool allowsInterpreter,
                            BatchVisitor visit = {});

  std::vector<SampleGroup> groups;
  /// Polled between batches. An error stops the work.
  std::function<Error()> checkLimits;

private:
  std::vector<SignalStatistics> signals;
  std::vector<DecisionStatistics> decisions;
  std::optional<DetectorOutputs> detector;
};

/// Up to `count` of `values`, evenly spaced.
std::vector<int64_t> selectEvenly(ArrayRef<int64_t> values, int64_t count);

/// The statistics of each output of the graph, with nothing added yet.
std::vector<SignalStatistics> makeSignalStatistics(const Graph &graph);

} // namespace ingot::accuracy
