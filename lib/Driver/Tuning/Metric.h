// Scores a model's outputs, against labels or against the float model's.
#pragma once

#include "../Accuracy/Reference.h"
#include "ingot/Driver/Tuning.h"
#include "ingot/Support/TemporaryDirectory.h"

#include <chrono>

namespace ingot::tuning {

using Clock = std::chrono::steady_clock;

struct Score {
  double value = 0;
  /// Of the difference from the float model's score, over other draws of as many samples.
  double standardError = 0;
};

class Metric {
public:
  static Expected<Metric> create(const accuracy::Reference &reference,
                                 const MetricOptions &options);

  /// Such as "top-1 accuracy".
  StringRef getName() const;
  /// Whether it counts samples, and so has sampling noise.
  bool isCount() const { return decisionKind.has_value(); }

  bool comparesWithFloat() const { return kind != MetricKind::Top1 && kind != MetricKind::Command; }

private:
  friend class Scorer;

  Error chooseDecisionKind(const accuracy::SampleGroup &group);
  std::vector<int64_t> predictClasses(const Tensor &output) const;

  MetricKind kind = MetricKind::R2;
  MetricOptions options;
  /// How the only output selects a class, if the metric counts classes. Values stands for one
  /// logit per sample.
  std::optional<accuracy::OutputKind> decisionKind;
  /// Indices in the output.
  std::vector<int64_t> labels;
};

/// Computes one score from a stream of batches, in memory that does not grow with them.
class Scorer {
public:
  Scorer(const Metric &metric, const accuracy::Reference &reference);

  Error add(int64_t batch, ArrayRef<Tensor> actual, ArrayRef<Tensor> expected);
  /// A command that is still running at `deadline` is killed.
  Expected<Score> finish(const accuracy::OutputErrors &errors,
                         std::optional<Clock::time_point> deadline);

private:
  struct OutputFile {
    std::unique_ptr<llvm::raw_fd_ostream> stream;
    TensorType rowType;
  };

  Error appendRow(size_t outputIndex, const Tensor &row);
  Score computeR2(const accuracy::OutputErrors &errors) const;

  const Metric &metric;
  const accuracy::Reference &reference;
  const accuracy::SampleGroup &group;
  accuracy::RunningMoments hits, hitChanges;
  std::vector<accuracy::RunningMoments> cosines;
  std::optional<TemporaryDirectory> directory;
  std::vector<OutputFile> files;
};

/// Scores 0.npy, 1.npy, ... in the subdirectory "outputs" of `directory`.
Expected<double> runMetricCommand(const MetricOptions &options, const TemporaryDirectory &directory,
                                  std::optional<Clock::time_point> deadline);

} // namespace ingot::tuning
