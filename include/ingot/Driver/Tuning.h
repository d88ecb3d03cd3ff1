// Finds the fastest assignment of int8, int16 and float layers that keeps a model's accuracy.
#pragma once

#include "ingot/Driver/Datasets.h"

namespace ingot {

enum class MetricKind : uint8_t { Top1, Agreement, Cosine, Command, R2 };

struct MetricOptions {
  /// By default Command if there is one, Top1 with labels, Agreement for another classifier, and
  /// otherwise R2.
  std::optional<MetricKind> kind;
  /// Run by the shell with one more argument, a directory of outputs. Its last line is the score.
  std::string command;
  /// If set, it scores that directory, and `command` is only the name of the metric.
  std::function<Expected<double>(StringRef outputDirectory)> callback;
  /// A class number for each sample, as .npy or text, in place of those in the dataset's list.
  std::string labelsPath;
  /// Added to each label, to give its index in the output.
  int64_t labelOffset = 0;
};

/// The minimum acceptable score.
struct AccuracyTarget {
  enum Kind : uint8_t { AbsoluteDrop, RelativeDrop, Score };

  Kind kind = AbsoluteDrop;
  double amount = 0.01;

  double computeThreshold(double floatScore) const;
};

struct TuningOptions {
  MetricOptions metric;
  AccuracyTarget target;
  /// The search goes on until the target is cleared by this many standard errors, so that the
  /// result holds on other samples.
  double margin = 1;
  /// Not counting those in the history.
  int64_t maxTrials = INT64_MAX;
  double timeoutSeconds = 300;
  /// Rewritten whenever a trial is the best so far.
  std::string tunedProfilePath;
  /// Where measurements are kept for a later run, if anywhere.
  std::string historyPath;
  /// Polled between batches.
  std::function<bool()> isInterrupted = [] { return false; };
  /// Receives each progress line.
  std::function<void(const Twine &)> print = [](const Twine &) {};
};

struct TuningResult {
  /// The one at tunedProfilePath.
  Profile profile;
  /// If not, the profile is the most accurate that was found.
  bool meetsTarget = false;
  double score = 0, target = 0;
  /// The limit that ended the search, in words, or empty if it completed.
  std::string stoppedBy;
};

/// `pipeline` has a profile, or its mode is dynamic. A layer never gets less precision than
/// `pipeline` asks for.
Expected<TuningResult> tuneModel(const Model &model, const DatasetOptions &dataset,
                                 const PipelineOptions &pipeline, const TuningOptions &options);

} // namespace ingot
