#include "Check.h"

#include "Probe.h"
#include "Search.h"

#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringMap.h"

#include <bit>

namespace ingot::accuracy {
namespace {

/// The samples are those that set the ranges, so other data does slightly worse. A network is
/// repaired unless it clears the floor by the first margin, and then until it clears the second.
struct Margins {
  double acceptanceDb, repairDb;
};
/// A large network pays for each dB in time, and its many values make the measurement steadier.
constexpr Margins smallNetworkMargins = {1, 3}, largeNetworkMargins = {0, 1.5};
constexpr double minLargeNetworkCost = 1e7;
constexpr double minRepairedAgreement = 0.97;
/// Below this SQNR, a layer that alone costs an output 6 dB is promoted.
constexpr double dominanceThresholdDb = 30, dominantFraction = 0.75;
/// Repairing a network this small costs little, so its agreement does not excuse a low SQNR.
constexpr double minCostForAgreement = 1e6;
/// In the units of estimateLayerCost(). The probe takes about a minute at most.
constexpr double maxCheckCost = 2e11, maxProbeCost = 2e12, maxCostForCompactCode = 1e11;

struct Trial {
  QuantizationSummary summary;
  std::vector<OutputAccuracy> outputs;
};

class AccuracyChecker {
public:
  AccuracyChecker(Reference &reference, PipelineOptions &pipeline, double minSqnrDb)
      : reference(reference), profile(*pipeline.profile), pipeline(pipeline), minSqnrDb(minSqnrDb),
        runCost(estimateRunCost(reference.groups[0].graph)),
        margins(runCost < minLargeNetworkCost ? smallNetworkMargins : largeNetworkMargins) {}

  Error run() {
    promoteOutputHeads(reference, profile);
    current = INGOT_TRY(runTrial(profile));
    if (findMissingOutput(current, margins.acceptanceDb))
      INGOT_TRY(repair());
    if (const OutputAccuracy *output = findMissingOutput(current, 0))
      return makeError(
          "output '{0}' reaches only {1} (minimum: {2:f1} dB), with every layer promoted "
          "that may be. Remove the precisions and ranges that you set in the profile, "
          "or lower {3}",
          output->name, output->describe(), minSqnrDb, formatOption("min-sqnr"));
    if (sensitivities || INGOT_TRY(mayHaveDominantLayer()))
      INGOT_TRY(promoteDominantLayers());
    AccuracyRecord record = makeRecord();
    INGOT_TRY(measureIoSensitivities(reference, profile, record));
    profile.accuracy = std::move(record);
    return Error::success();
  }

private:
  Expected<Trial> runTrial(const Profile &candidate) {
    PipelineOptions variant = pipeline;
    variant.profile = candidate;
    // Compact kernels give the same integers, and compile sooner.
    if (runCost * reference.getSampleCount() < maxCostForCompactCode)
      variant.compile.target.optimizeFor = OptimizeFor::Size;
    const std::string title =
        trialCount++ == 0 ? "checking accuracy" : "accuracy trial " + std::to_string(trialCount);
    Reference::Result result =
        INGOT_TRY(reference.evaluate(std::move(variant), title, /*allowsInterpreter=*/true));
    Trial trial = {std::move(result.network.summary), reference.summarize(result.errors)};
    for (OutputAccuracy &output : trial.outputs) {
      if (runCost < minCostForAgreement * reference.groups[0].dataset.getBatchSize())
        output = {output.name, output.noise};
      logDetail(title + ": output '" + output.name + "' has " + output.describe());
    }
    return trial;
  }

  bool passes(const OutputAccuracy &output, double marginDb) const {
    return toDecibels(output.noise) >= minSqnrDb + marginDb ||
           (output.passesByAgreement(minSqnrDb) &&
            (marginDb < margins.repairDb || output.agreement >= minRepairedAgreement));
  }

  const OutputAccuracy *findMissingOutput(const Trial &trial, double marginDb) const {
    const auto found = llvm::find_if(trial.outputs, [&](auto &x) { return !passes(x, marginDb); });
    return found == trial.outputs.end() ? nullptr : &*found;
  }

  /// Measures each layer in the lowest precision that the user allows.
  Error measureSensitivities() {
    if (sensitivities)
      return Error::success();
    const PipelineOptions unpromoted = removePromotions(pipeline);
    const Probe probe = INGOT_TRY(Probe::create(reference.groups[0], unpromoted));
    int64_t valueCount = 1;
    for (const Node *output : reference.groups[0].graph.outputs())
      valueCount += output->size();
    const Sensitivities measured = INGOT_TRY(probe.measure(
        reference, unpromoted,
        {.maxRunCount = static_cast<int64_t>(maxProbeCost / runCost),
         .maxBatchCount = std::clamp<int64_t>(8192 / valueCount, runCost < 1e8 ? 32 : 4, 128)}));
    sensitivities.emplace();
    constexpr double minLocalNoise = 1e-12;
    for (auto [layer, noise] : llvm::zip_equal(probe.getLayers(), measured.noise))
      for (const LayerNoise &each : noise)
        (*sensitivities)[layer.name].push_back(
            {each.activations / std::max(layer.localNoise.activations, minLocalNoise),
             each.weights / std::max(layer.localNoise.weights, minLocalNoise)});
    return Error::success();
  }

  /// The predicted noise that a layer of the current network causes in an output.
  LayerNoise predictNoise(const LayerSummary &layer, size_t output) const {
    const auto gains = sensitivities->find(layer.name);
    return gains == sensitivities->end() ? LayerNoise() : layer.localNoise * gains->second[output];
  }

  std::vector<LayerSummary> getPromotableLayers() const {
    std::vector<LayerSummary> layers = current.summary.mergeLayersByName();
    std::erase_if(layers, [&](const LayerSummary &layer) {
      return !layer.isPromotable || profile.isPrecisionFixed(layer.name);
    });
    return layers;
  }

  Error repair() {
    const OutputAccuracy &output = *findMissingOutput(current, margins.acceptanceDb);
    logNote(llvm::formatv("output '{0}' reaches {1} in int8, and needs {2:f1} dB with a margin; "
                          "searching for the cheapest layers to promote",
                          output.name, output.describe(), minSqnrDb));
    const Profile unrepaired = profile;
    INGOT_TRY(promoteLayers());
    const OutputAccuracy *missing = findMissingOutput(current, 0);
    if (!missing || current.summary.embeddingTables.empty())
      return Error::success();
    // The embedding tables are not probed, so they are the last resort.
    const Trial allPromoted = current;
    profile = unrepaired;
    for (const std::string &name : allPromoted.summary.embeddingTables)
      if (!profile.isPrecisionFixed(name))
        profile.setChoice(name, {Precision::Float, PrecisionChoice::MinSqnr, missing->name});
    current = INGOT_TRY(runTrial(profile));
    return findMissingOutput(current, margins.acceptanceDb) ? promoteLayers() : Error::success();
  }

  Error promoteLayers() {
    INGOT_TRY(measureSensitivities());
    const std::vector<LayerSummary> layers = getPromotableLayers();
    // Each output that misses counts relative to its own target, calibrated by the last trial.
    std::vector<LayerNoise> noise(layers.size());
    std::vector<std::pair<double, std::string>> causes(layers.size());
    double excessNoise = 0;
    for (auto [index, output] : llvm::enumerate(current.outputs)) {
      if (passes(output, margins.repairDb))
        continue;
      const double target = output.getMaxNoise(minSqnrDb) * toNoise(margins.repairDb);
      double predicted = 1e-30;
      for (const LayerSummary &layer : layers)
        predicted += predictNoise(layer, index).getTotal();
      const double weight = output.noise / predicted / target;
      for (auto [layer, total, cause] : llvm::zip_equal(layers, noise, causes)) {
        const LayerNoise own = predictNoise(layer, index) * LayerNoise{weight, weight};
        total = {total.activations + own.activations, total.weights + own.weights};
        cause = std::max(cause, {own.getTotal(), output.name});
      }
      excessNoise += std::max(output.noise / target - 1, 0.0);
    }

    PrecisionAssignment minPrecisions;
    for (const LayerSummary &layer : layers)
      minPrecisions.push_back(layer.precision);
    const std::vector<PrecisionPromotion> order =
        orderPromotions(minPrecisions, noise, llvm::map_to_vector(layers, estimateLayerCost));
    size_t estimatedCount = 0;
    for (; estimatedCount < order.size() && excessNoise > 0; ++estimatedCount)
      excessNoise -= order[estimatedCount].noiseRemoved;

    auto makeProfile = [&](const PrecisionAssignment &precisions) {
      Profile candidate = profile;
      for (auto [layer, precision, cause] : llvm::zip_equal(layers, precisions, causes))
        if (precision != layer.precision)
          candidate.setChoice(layer.name, {precision, PrecisionChoice::MinSqnr, cause.second});
      return candidate;
    };
    std::map<PrecisionAssignment, Trial> trials = {{minPrecisions, current}};
    const SearchOptions options = {.firstPromotionCount = estimatedCount,
                                   .costTolerance = 0.02 * runCost,
                                   .minPrunedCost = 0.02 * runCost,
                                   .maxRefinementCount =
                                       static_cast<int64_t>(std::clamp(1e11 / runCost, 4.0, 16.0))};
    const PrecisionAssignment best = INGOT_TRY(searchPromotions(
        minPrecisions, order, options,
        [&](const PrecisionAssignment &precisions) -> Expected<TrialStatus> {
          if (!trials.contains(precisions))
            trials[precisions] = INGOT_TRY(runTrial(makeProfile(precisions)));
          return findMissingOutput(trials.at(precisions), margins.repairDb) ? TrialStatus::Misses
                                                                            : TrialStatus::Meets;
        }));
    profile = makeProfile(best);
    current = trials.at(best);
    return Error::success();
  }

  static bool isNoisy(const OutputAccuracy &output) {
    return toDecibels(output.noise) < dominanceThresholdDb;
  }

  /// Trials with half of the layers in float are far cheaper than the probe. A dominant layer
  /// removes most of the noise if it is in the float half, and leaves most of it otherwise.
  Expected<bool> mayHaveDominantLayer() {
    constexpr size_t minLayerCount = 8;
    const std::vector<LayerSummary> layers = getPromotableLayers();
    if (llvm::none_of(current.outputs, isNoisy) || layers.empty())
      return false;
    if (layers.size() < minLayerCount)
      return true;
    for (int parity : {0, 1}) {
      Profile candidate = profile;
      // The parity of the index's bits has no period that repeated blocks could share.
      for (size_t index = 0; index < layers.size(); ++index)
        if (std::popcount(index) % 2 == parity)
          candidate.setChoice(layers[index].name, {Precision::Float});
      const Trial half = INGOT_TRY(runTrial(candidate));
      double maxFraction = 0;
      for (auto [before, after] : llvm::zip_equal(current.outputs, half.outputs)) {
        if (!isNoisy(before))
          continue;
        if (after.noise <= (1 - dominantFraction) * before.noise)
          return true;
        maxFraction = std::max(maxFraction, after.noise / before.noise);
      }
      if (maxFraction < dominantFraction)
        break;
    }
    return false;
  }

  /// Returns whether it promoted a layer.
  Expected<bool> promoteDominantLayer(size_t output) {
    const std::vector<LayerSummary> layers = getPromotableLayers();
    double total = 0;
    for (const LayerSummary &layer : current.summary.mergeLayersByName())
      total += predictNoise(layer, output).getTotal();
    for (const LayerSummary &layer : layers) {
      // The prediction only selects the candidates, and a trial decides.
      const LayerNoise noise = predictNoise(layer, output);
      for (auto [precision, removed] : {std::pair(Precision::Int16, noise.activations),
                                        std::pair(Precision::Float, noise.getTotal())}) {
        if (precision <= layer.precision || removed <= total / 2)
          continue;
        Profile candidate = profile;
        const PrecisionChoice *earlier = profile.findChoice(layer.name);
        candidate.setChoice(layer.name,
                            {precision, earlier ? earlier->cause : PrecisionChoice::DominantNoise,
                             current.outputs[output].name});
        Trial trial = INGOT_TRY(runTrial(candidate));
        if (trial.outputs[output].noise > (1 - dominantFraction) * current.outputs[output].noise ||
            findMissingOutput(trial, 0))
          continue;
        profile = std::move(candidate);
        current = std::move(trial);
        return true;
      }
    }
    return false;
  }

  Error promoteDominantLayers() {
    INGOT_TRY(measureSensitivities());
    for (size_t output = 0; output < current.outputs.size(); ++output)
      for (bool changed = true; changed && isNoisy(current.outputs[output]);)
        changed = INGOT_TRY(promoteDominantLayer(output));
    return Error::success();
  }

  /// Without the probe, every layer gets the one gain that explains the measured noise.
  AccuracyRecord makeRecord() const {
    AccuracyRecord record = {.sampleCount = reference.getSampleCount(),
                             .configuration = current.summary.configuration,
                             .outputs = current.outputs};
    const std::vector<LayerSummary> layers = current.summary.mergeLayersByName();
    double totalNoise = 1e-12;
    for (const LayerSummary &layer : layers)
      totalNoise += layer.localNoise.getTotal();
    std::vector<LayerNoise> uniformGains;
    for (const OutputAccuracy &output : current.outputs)
      uniformGains.push_back({output.noise / totalNoise, output.noise / totalNoise});
    for (const LayerSummary &layer : layers)
      record.layers[layer.name] = {layer.localNoise,
                                   sensitivities && sensitivities->contains(layer.name)
                                       ? sensitivities->at(layer.name)
                                       : uniformGains};
    return record;
  }

  Reference &reference;
  Profile &profile;
  const PipelineOptions &pipeline;
  double minSqnrDb, runCost;
  Margins margins;
  Trial current;
  /// LayerSensitivity::gains by layer name, once the probe has run.
  std::optional<llvm::StringMap<std::vector<LayerNoise>>> sensitivities;
  int trialCount = 0;
};

} // namespace

int64_t getCheckedBatchCount(const SampleGroup &group) {
  const Graph &graph = group.graph;
  // An image may have only one detection, so a detector needs more of them.
  const double minCount = DetectorOutputs::find(graph, group.outputs) ? 64 : 8;
  // Comparing an output value costs about as much as this many multiply-adds.
  constexpr double costPerOutputValue = 2e3, cheapCheckCost = 1e9;
  double cost = estimateRunCost(graph);
  for (const Node *output : graph.outputs())
    cost += costPerOutputValue * output->size();
  return std::max(std::clamp(maxCheckCost / cost, minCount, 128.0),
                  std::min(cheapCheckCost / cost, 1024.0));
}

Error checkAndRepairAccuracy(Reference &reference, PipelineOptions &pipeline) {
  const double minSqnrDb =
      INGOT_TRY(applyStoredOptions(pipeline.profile->options, pipeline.quantization)).minSqnrDb;
  return AccuracyChecker(reference, pipeline, minSqnrDb).run();
}

} // namespace ingot::accuracy
