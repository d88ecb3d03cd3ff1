// The tuner's progress lines.
#pragma once

#include "../Accuracy/Probe.h"
#include "../Accuracy/Search.h"
#include "History.h"

namespace ingot::tuning {

class TuningPrinter {
public:
  TuningPrinter(const TuningOptions &options, const Evaluator &evaluator,
                ArrayRef<LayerSummary> layers)
      : options(options), evaluator(evaluator), layers(layers) {}

  void printBaseline(double threshold) const;
  void printResumption(const History &history) const;
  void printTrial(const History &history, size_t index, accuracy::TrialStatus status,
                  size_t bestIndex) const;
  void printRanking(const accuracy::Sensitivities &sensitivities) const;
  void printResult(const History &history, size_t bestIndex, accuracy::TrialStatus status,
                   StringRef stoppedBy) const;

private:
  const TuningOptions &options;
  const Evaluator &evaluator;
  ArrayRef<LayerSummary> layers;
};

} // namespace ingot::tuning
