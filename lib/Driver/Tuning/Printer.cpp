#include "Printer.h"

#include "ingot/Support/Log.h"

#include "llvm/ADT/Sequence.h"

namespace ingot::tuning {

using accuracy::TrialStatus;
using llvm::formatv;

void TuningPrinter::printBaseline(double threshold) const {
  const Measurement &baseline = evaluator.baseline;
  const int64_t sampleCount = evaluator.reference.getSampleCount();
  options.print(formatv("metric: {0}, on {1} samples; the target is {2:f6}",
                        evaluator.metric.getName(), sampleCount, threshold));
  options.print(
      formatv("baseline  {0:f6} float  {1,9:f3} ms", baseline.score.value, baseline.seconds * 1e3));
  if (layers.empty())
    logWarning("no layer is left to quantize, so there is nothing to tune");
  const double drop = baseline.score.value - threshold;
  if (drop < 0)
    logWarning("the target is above the float model's own score");
  else if (evaluator.metric.isCount() && drop > 0 && std::round(4 / drop) > sampleCount)
    logWarning(formatv("{0} samples are too few to measure a drop of {1:f4}, so the result may be "
                       "slower than necessary, or miss on other samples; use {2:f0} or more",
                       sampleCount, drop, 4 / drop));
}

void TuningPrinter::printResumption(const History &history) const {
  options.print(formatv("resuming from '{0}', which holds {1} trial(s)", options.historyPath,
                        history.trials.size()));
}

void TuningPrinter::printTrial(const History &history, size_t index, TrialStatus status,
                               size_t bestIndex) const {
  constexpr const char *statusNames[] = {"misses", "narrow", "meets"};
  const Trial &trial = history.trials[index], &best = history.trials[bestIndex];
  auto count = [&](Precision precision) { return llvm::count(trial.precisions, precision); };
  options.print(formatv(
      "trial {0,-3} {1:f6} {2,-6} {3,9:f3} ms {4,5:f1} dB  int8/int16/float {5}/{6}/{7}  best: "
      "trial {8}, {9:f6}, {10:f3} ms",
      index + 1, trial.score.value, statusNames[static_cast<size_t>(status)], trial.seconds * 1e3,
      toDecibels(trial.noise), count(Precision::Int8), count(Precision::Int16),
      count(Precision::Float), bestIndex + 1, best.score.value, best.seconds * 1e3));
}

void TuningPrinter::printRanking(const accuracy::Sensitivities &sensitivities) const {
  constexpr size_t maxLineCount = 10;
  auto getNoise = [&](size_t layer) { return sensitivities.getMeanNoise(layer).getTotal(); };
  auto order = llvm::to_vector(llvm::seq(layers.size()));
  std::ranges::stable_sort(order, std::greater(), getNoise);
  options.print(formatv("the most sensitive layers, by output SQNR with only that layer quantized "
                        "({0} batches):",
                        sensitivities.batchCount));
  for (size_t layer : ArrayRef(order).take_front(maxLineCount))
    options.print(formatv("  {0,5:f1} dB  {1}", toDecibels(getNoise(layer)), layers[layer].name));
}

void TuningPrinter::printResult(const History &history, size_t bestIndex, TrialStatus status,
                                StringRef stoppedBy) const {
  const Trial &trial = history.trials[bestIndex];
  if (!stoppedBy.empty())
    options.print("stopped by " + stoppedBy +
                  (options.historyPath.empty() ? "" : "; the same command resumes the search"));
  options.print(formatv("wrote {0}: trial {1}, {2:f6} against {3:f6} in float, at {4:f2} times "
                        "float's speed",
                        options.tunedProfilePath, bestIndex + 1, trial.score.value,
                        evaluator.baseline.score.value,
                        evaluator.baseline.seconds / trial.seconds));
  double total = 1e-9;
  for (const LayerSummary &layer : evaluator.baseline.summary.layers)
    total += layer.multiplyAdds;
  for (auto [layer, precision] : llvm::zip_equal(layers, trial.precisions))
    if (precision != Precision::Int8)
      options.print(formatv("  {0,-5} {1} ({2:p1} of multiply-adds)", getName(precision),
                            layer.name, layer.multiplyAdds / total));
  if (status == TrialStatus::WithinMargin)
    logWarning("the target is met by less than the sampling noise, so check the result on other "
               "samples");
}

} // namespace ingot::tuning
