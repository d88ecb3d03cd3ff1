// Tries the profile's own precisions. If they miss the target, ranks the promotions by measured
// noise and time, and searches for the cheapest that meet it.
#include "Printer.h"

#include "ingot/Driver/FileKinds.h"
#include "ingot/Driver/ProfileFiles.h"
#include "ingot/Support/FileAccessPlan.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringMap.h"

namespace ingot {

double AccuracyTarget::computeThreshold(double floatScore) const {
  if (kind == Score)
    return amount;
  return floatScore - amount * (kind == RelativeDrop ? std::abs(floatScore) : 1);
}

namespace {

using namespace accuracy;
using namespace tuning;

class Tuner {
public:
  Tuner(Evaluator &evaluator, const Probe &probe, const PipelineOptions &pipeline,
        const TuningOptions &options, History saved)
      : evaluator(evaluator), probe(probe), pipeline(pipeline), options(options),
        printer(options, evaluator, probe.getLayers()), history(std::move(saved)),
        threshold(options.target.computeThreshold(evaluator.baseline.score.value)) {
    const Profile &profile = *pipeline.profile;
    for (const LayerSummary &layer : probe.getLayers()) {
      const Precision option = pipeline.quantization.precision;
      const PrecisionChoice *choice = profile.findChoice(layer.name);
      minPrecisions.push_back(std::max(layer.precision, choice && option != Precision::Int8
                                                            ? choice->precision
                                                            : layer.precision));
    }
  }

  Expected<TuningResult> run() {
    printer.printBaseline(threshold);
    if (Error failure = search()) {
      // Whatever fails once a limit is reached, such as a metric command, fails because of it.
      if (Error limit = evaluator.deadline.check(); limit && stoppedBy.empty())
        stoppedBy = llvm::toString(std::move(limit));
      else
        llvm::consumeError(std::move(limit));
      if (stoppedBy.empty() || !bestIndex)
        return failure;
      llvm::consumeError(std::move(failure));
    }
    const Trial &best = history.trials[*bestIndex];
    printer.printResult(history, *bestIndex, getStatus(best), stoppedBy);
    return TuningResult{makeProfile(best.precisions), getStatus(best) != TrialStatus::Misses,
                        best.score.value, threshold, stoppedBy};
  }

private:
  Error search() {
    INGOT_TRY(runFirstTrial());
    if (minPrecisions.empty() ||
        getStatus(INGOT_TRY(getTrial(minPrecisions))) == TrialStatus::Meets)
      return Error::success();
    if (history.promotionOrder.empty())
      INGOT_TRY(rankPromotions());
    const SearchOptions searchOptions = {.minPrunedCost = history.trials[0].seconds / 100,
                                         .hasNoisyMetric = evaluator.metric.isCount()};
    return searchPromotions(minPrecisions, history.promotionOrder, searchOptions,
                            [&](const PrecisionAssignment &precisions) -> Expected<TrialStatus> {
                              return getStatus(INGOT_TRY(getTrial(precisions)));
                            })
        .takeError();
  }

  /// Always measured, since its outputs show whether the history still applies.
  Error runFirstTrial() {
    const PrecisionAssignment precisions = INGOT_TRY(getDefaultPrecisions());
    const Measurement first = INGOT_TRY(measure(precisions, 1));
    const std::string key = computeHistoryKey(makeProfile(minPrecisions), pipeline, options.metric,
                                              evaluator.baseline, first);
    if (history.key == key && history.matchesLayerCount(precisions.size()) &&
        !history.trials.empty()) {
      printer.printResumption(history);
      for (size_t index : llvm::seq(history.trials.size()))
        INGOT_TRY(updateBestTrial(index));
      return Error::success();
    }
    if (!history.trials.empty())
      logNote("'" + options.historyPath + "' is of other samples or settings; starting afresh");
    history = {key};
    return recordTrial(precisions, first);
  }

  Expected<PrecisionAssignment> getDefaultPrecisions() const {
    Graph graph = evaluator.reference.groups[0].graph.clone();
    const QuantizationSummary summary =
        INGOT_TRY(insertQdqNodes(graph, *pipeline.profile, pipeline.quantization));
    llvm::StringMap<Precision> chosen;
    for (const LayerSummary &layer : summary.mergeLayersByName())
      chosen[layer.name] = layer.precision;
    PrecisionAssignment precisions;
    for (const LayerSummary &layer : probe.getLayers())
      precisions.push_back(chosen.at(layer.name));
    return precisions;
  }

  Error rankPromotions() {
    ArrayRef<LayerSummary> layers = probe.getLayers();
    const Trial narrow = INGOT_TRY(getTrial(minPrecisions));
    PrecisionAssignment int16Precisions = minPrecisions;
    std::ranges::replace(int16Precisions, Precision::Int8, Precision::Int16);
    const Trial wide = INGOT_TRY(getTrial(int16Precisions));
    INGOT_TRY(checkLimits());
    const Sensitivities sensitivities = INGOT_TRY(probe.measure(
        evaluator.reference, pipeline,
        {.maxRunCount = evaluator.estimateProbeRunCount(options.timeoutSeconds / 6)}));
    const std::vector<double> floatSeconds = getLayerSeconds(evaluator.baseline.kernels, layers);
    std::vector<LayerNoise> noise;
    std::vector<LayerCost> costs;
    for (auto [index, layer] : llvm::enumerate(layers)) {
      noise.push_back(sensitivities.getMeanNoise(index));
      if (minPrecisions[index] > layer.precision)
        noise.back().activations = 0;
      costs.push_back({narrow.layerSeconds[index], wide.layerSeconds[index], floatSeconds[index]});
    }
    history.promotionOrder = orderPromotions(minPrecisions, noise, costs);
    printer.printRanking(sensitivities);
    return saveHistory();
  }

  /// From the history, or else measured now.
  Expected<Trial> getTrial(const PrecisionAssignment &precisions) {
    if (auto found = std::ranges::find(history.trials, precisions, &Trial::precisions);
        found != history.trials.end())
      return *found;
    INGOT_TRY(checkLimits());
    INGOT_TRY(recordTrial(precisions, INGOT_TRY(measure(precisions, history.trials.size() + 1))));
    return history.trials.back();
  }

  Expected<Measurement> measure(const PrecisionAssignment &precisions, size_t number) {
    const Clock::time_point start = Clock::now();
    PipelineOptions variant = pipeline;
    variant.profile = makeProfile(precisions);
    Expected<Measurement> measured = evaluator.measure(variant, "trial " + Twine(number));
    lastDuration = Clock::now() - start;
    return measured;
  }

  /// Compilation cannot be interrupted, so nothing starts that is unlikely to end in time.
  Error checkLimits() {
    if (Error limit = evaluator.deadline.check(lastDuration))
      stoppedBy = llvm::toString(std::move(limit));
    else if (newTrialCount >= options.maxTrials)
      stoppedBy = formatOption("max-trials");
    return stoppedBy.empty() ? Error::success() : makeError("{0}", stoppedBy);
  }

  Error recordTrial(const PrecisionAssignment &precisions, const Measurement &measured) {
    ++newTrialCount;
    history.trials.push_back({precisions, measured.score, measured.noise, measured.seconds,
                              getLayerSeconds(measured.kernels, probe.getLayers())});
    INGOT_TRY(saveHistory());
    return updateBestTrial(history.trials.size() - 1);
  }

  Error saveHistory() const {
    return options.historyPath.empty() ? Error::success() : history.write(options.historyPath);
  }

  TrialStatus getStatus(const Trial &trial) const {
    // 0.93 - 0.01 is a little more than 0.92.
    const double slack = trial.score.value - threshold + 1e-12 * std::abs(threshold);
    return slack < 0                                            ? TrialStatus::Misses
           : slack < options.margin * trial.score.standardError ? TrialStatus::WithinMargin
                                                                : TrialStatus::Meets;
  }

  /// Saves a trial's profile if it is the best so far, and prints the trial.
  Error updateBestTrial(size_t index) {
    auto getRankKey = [&](const Trial &trial) {
      const TrialStatus status = getStatus(trial);
      return std::tuple(status, status == TrialStatus::Meets ? 0 : trial.score.value,
                        -trial.seconds);
    };
    const Trial &trial = history.trials[index];
    if (!bestIndex || getRankKey(trial) > getRankKey(history.trials[*bestIndex])) {
      INGOT_TRY(saveProfile(makeProfile(trial.precisions), options.tunedProfilePath));
      bestIndex = index;
    }
    printer.printTrial(history, index, getStatus(trial), *bestIndex);
    return Error::success();
  }

  /// An edit or a promotion that the tuner leaves unchanged keeps its cause.
  Profile makeProfile(const PrecisionAssignment &precisions) const {
    Profile profile = *pipeline.profile;
    for (auto [layer, precision] : llvm::zip_equal(probe.getLayers(), precisions))
      if (profile.layers[layer.name] != precision)
        profile.setChoice(layer.name, {precision, PrecisionChoice::Tuner});
    return profile;
  }

  Evaluator &evaluator;
  const Probe &probe;
  const PipelineOptions &pipeline;
  const TuningOptions &options;
  TuningPrinter printer;
  History history;
  double threshold;
  /// The lowest that the profile and the options allow.
  PrecisionAssignment minPrecisions;
  /// In the history's trials.
  std::optional<size_t> bestIndex;
  int64_t newTrialCount = 0;
  Clock::duration lastDuration{};
  std::string stoppedBy;
};

Expected<TuningResult> tuneUntil(const Deadline &deadline, const Model &model,
                                 const DatasetOptions &samples, PipelineOptions pipeline,
                                 const TuningOptions &options) {
  History saved = INGOT_TRY(History::read(options.historyPath));
  auto [graph, dataset] = INGOT_TRY(importWithDataset(model, samples, pipeline));
  if (!pipeline.profile)
    pipeline.profile = {.fingerprint = model.fingerprint()};
  // With the options in it, the tuned profile alone reproduces the tuned network.
  Profile &profile = *pipeline.profile;
  pipeline.quantization = INGOT_TRY(applyStoredOptions(profile.options, pipeline.quantization));
  profile.options = storeOptions(pipeline.quantization);
  INGOT_TRY(checkEditsArePreserved(profile, options.tunedProfilePath));

  Evaluator evaluator = INGOT_TRY(
      Evaluator::create(std::move(graph), std::move(dataset), pipeline, options.metric, deadline));
  const Probe probe =
      INGOT_TRY(Probe::create(evaluator.reference.groups[0], removePromotions(pipeline)));
  return Tuner(evaluator, probe, pipeline, options, std::move(saved)).run();
}

} // namespace

Expected<TuningResult> tuneModel(const Model &model, const DatasetOptions &dataset,
                                 const PipelineOptions &pipeline, const TuningOptions &options) {
  assert(pipeline.quantizes());
  FileAccessPlan plan;
  plan.addInputs(model.getFilePaths(), "the model");
  plan.addOutput(options.tunedProfilePath, "the tuned profile", getProfileFileKind());
  plan.addOutput(options.historyPath, "the history", getTuningHistoryFileKind());
  INGOT_TRY(plan.check());
  const Deadline deadline = {Clock::now() +
                                 std::chrono::duration_cast<Clock::duration>(
                                     std::chrono::duration<double>(options.timeoutSeconds)),
                             options.isInterrupted};
  Expected<TuningResult> result = tuneUntil(deadline, model, dataset, pipeline, options);
  if (result)
    return result;
  Error limit = deadline.check();
  if (!limit)
    return result;
  llvm::consumeError(result.takeError());
  return makeError("the target was not met: {0} ended the search before its first trial, and "
                   "nothing was written; allow more time, or use fewer samples",
                   llvm::toString(std::move(limit)));
}

} // namespace ingot
