#include "Estimate.h"

#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Calibration.h"
#include "ingot/Quantization/Promotion.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace ingot::qdq {

static constexpr double estimateMarginDb = 2;
/// An estimate adds the worst part of each source of noise, although those parts seldom coincide.
static constexpr double ioOverestimateDb = 0.5;

static StringRef getIoTypeName(ElemType elem) {
  return llvm::find_if(getIoTypeNames(), [&](auto &entry) { return entry.second == elem; })->first;
}

static std::string findUnmeasuredReason(const Graph &graph, const Profile &profile,
                                        const QuantizationOptions &options) {
  const std::string useReport =
      "measure it with " + formatOption("report") + " and " + formatOption("input-dataset");
  if (options.mode == QuantizationMode::Dynamic && !profile.accuracy)
    return "dynamic quantization has no samples; " + useReport;
  if (!profile.accuracy)
    return "the profile holds no measurement; make it again with model-profiler";
  const std::string profiledMode = profile.options.contains("quantization-mode")
                                       ? profile.options.at("quantization-mode")
                                       : "static";
  if (StringRef(profiledMode).equals_insensitive("dynamic") !=
      (options.mode == QuantizationMode::Dynamic))
    return "the profile's measurement is of " + profiledMode + " quantization; " + useReport;
  for (const Node *input : graph.inputs())
    if (!profile.inputs.empty() && llvm::none_of(profile.inputs, [&](const ProfiledInput &each) {
          return each.name == getIoName(*input);
        }))
      return "input '" + getIoName(*input).str() + "' was not an input of the profiled model; " +
             "profile the model with the same inputs";
  return "";
}

AccuracyEstimator::AccuracyEstimator(Graph &graph, const Profile &profile,
                                     const QuantizationOptions &options,
                                     const QuantizationSummary &summary)
    : profile(profile), options(options), summary(summary), layers(summary.mergeLayersByName()),
      unmeasuredReason(findUnmeasuredReason(graph, profile, options)) {
  if (!unmeasuredReason.empty())
    return;
  record = &*profile.accuracy;
  for (const Node *output : graph.outputs()) {
    const auto found =
        std::ranges::find(record->outputs, getIoName(*output), &OutputAccuracy::name);
    if (found != record->outputs.end())
      outputIndices.push_back(found - record->outputs.begin());
    else
      unmeasuredReason = "output '" + getIoName(*output).str() +
                         "' was not an output of the profiled model; profile the model with the "
                         "same outputs";
  }
  for (auto [index, output] : llvm::enumerate(record->outputs)) {
    double predicted = 0;
    for (const LayerSensitivity &layer : llvm::make_second_range(record->layers))
      predicted += (layer.localNoise * layer.gains[index]).getTotal();
    corrections.push_back(predicted > 0 ? std::min(output.noise / predicted, 1.0) : 0);
    residuals.push_back(std::max(output.noise - predicted, 0.0));
  }

  if (summary.inputs.empty() && summary.outputs.empty())
    return;
  for (const Activation &activation : listActivations(graph))
    if (auto found = profile.tensors.find(activation.key); found != profile.tensors.end())
      statistics[activation.node] = &found->second;
  for (const Node *node : llvm::concat<Node *const>(graph.inputs(), graph.outputs())) {
    const bool isInput = node->is<op::Input>();
    for (const QuantizedTensor &tensor : isInput ? summary.inputs : summary.outputs)
      if (tensor.name == getIoName(*node))
        addIoTerm(tensor, isInput ? *node : *node->operand(0), isInput);
  }
}

void AccuracyEstimator::addIoTerm(const QuantizedTensor &tensor, const Node &value, bool isInput) {
  const auto &sensitivities = isInput ? record->inputTypes : record->outputTypes;
  const auto found = sensitivities.find(tensor.name);
  if (found == sensitivities.end())
    return;
  IoTerm term = {.tensor = &tensor,
                 .isInput = isInput,
                 .noise =
                     tensor.elem == ElemType::I16 ? found->second.noise16 : found->second.noise8,
                 .int16Noise = found->second.noise16};
  // The profiler measured the unedited range under the default schema.
  TensorStatistics observed = *statistics.at(&value);
  observed.range = observed.getObservedRange();
  const double ratio =
      tensor.scale / chooseIoParams(value, observed, Schema::Asymmetric, tensor.elem).scale;
  for (double &noise : term.noise)
    noise *= ratio * ratio;
  ioTerms.push_back(std::move(term));
}

/// The part of the local noise that was present in the measured network is calibrated by that
/// measurement. Only the excess relies on the gains alone.
LayerNoise AccuracyEstimator::estimateLayerNoise(const LayerSummary &layer, size_t output) const {
  const auto found = record->layers.find(layer.name);
  if (found == record->layers.end())
    return {};
  auto calibrate = [&](double noise, double measuredNoise) {
    return corrections[output] * std::min(noise, measuredNoise) +
           std::max(noise - measuredNoise, 0.0);
  };
  const LayerNoise &measured = found->second.localNoise;
  return LayerNoise{calibrate(layer.localNoise.activations, measured.activations),
                    calibrate(layer.localNoise.weights, measured.weights)} *
         found->second.gains[output];
}

double AccuracyEstimator::estimateNoise(size_t output, bool includesPromotable) const {
  double noise = 0, measuredLayerNoise = 0, retainedLayerNoise = 0;
  for (const LayerSummary &layer : layers) {
    const bool isIncluded = includesPromotable || !layer.isPromotable;
    const double own = isIncluded ? estimateLayerNoise(layer, output).getTotal() : 0;
    noise += own;
    if (const auto found = record->layers.find(layer.name); found != record->layers.end()) {
      const double measured = (found->second.localNoise * found->second.gains[output]).getTotal();
      measuredLayerNoise += measured;
      retainedLayerNoise += std::min(own, measured);
    }
  }
  // The residual is taken to shrink with the layers' own noise.
  noise +=
      residuals[output] * (measuredLayerNoise > 0 ? retainedLayerNoise / measuredLayerNoise : 1);
  for (const IoTerm &term : ioTerms)
    noise += term.noise[output];
  return noise;
}

AccuracySummary AccuracyEstimator::summarize() const {
  AccuracySummary result = {.unmeasuredReason = unmeasuredReason};
  if (!record)
    return result;
  result.sampleCount = record->sampleCount;
  result.isEstimate = record->configuration != summary.configuration;
  for (size_t index : outputIndices) {
    const OutputAccuracy &measured = record->outputs[index];
    result.outputs.push_back(result.isEstimate ? measured.extrapolate(estimateNoise(index))
                                               : measured);
  }
  return result;
}

static std::string formatIoTypeOption(const QuantizedTensor &tensor, bool isInput, ElemType elem) {
  return formatOption(isInput ? "input-type" : "output-type",
                      tensor.name + "," + getIoTypeName(elem));
}

Error AccuracyEstimator::describeUnreachableFloor(size_t output) const {
  const OutputAccuracy &measured = record->outputs[output];
  const double noise = estimateNoise(output, /*includesPromotable=*/false);
  std::string cause = "quantization", remedy = "make the profile again";
  double largestNoise = 0;
  for (const IoTerm &term : ioTerms) {
    if (term.noise[output] <= largestNoise)
      continue;
    largestNoise = term.noise[output];
    const bool isInt16Enough =
        term.tensor->elem != ElemType::I16 &&
        term.int16Noise[output] < measured.getMaxNoise(options.minSqnrDb) / 2;
    cause = llvm::formatv("{0} '{1}' in {2}", term.isInput ? "input" : "output", term.tensor->name,
                          getIoTypeName(term.tensor->elem));
    remedy = "pass " + formatIoTypeOption(*term.tensor, term.isInput,
                                          isInt16Enough ? ElemType::I16 : ElemType::F32);
  }
  for (const LayerSummary &layer : layers) {
    const double own = estimateLayerNoise(layer, output).getTotal();
    if (layer.isPromotable || own <= largestNoise)
      continue;
    largestNoise = own;
    cause = llvm::formatv("layer '{0}' in {1}", layer.name, getName(layer.precision));
    remedy = profile.isPrecisionFixed(layer.name)
                 ? "set that layer to auto in the profile"
                 : "drop " + formatOption("quantization-precision");
  }
  return makeError("{0} leaves output '{1}' an estimated SQNR of {2:f1} dB (minimum: {3:f1} dB); "
                   "{4}, or accept the loss with {5}",
                   cause, measured.name, toDecibels(noise), options.minSqnrDb, remedy,
                   formatOption("min-sqnr", "0"));
}

/// Without sensitivities, each channel of an integer input must itself reach the floor.
Error AccuracyEstimator::checkUnmeasuredInputs() const {
  for (const QuantizedTensor &input : summary.inputs) {
    const auto found = profile.tensors.find(input.name);
    if (found == profile.tensors.end() || found->second.isEdited())
      continue;
    for (size_t channel = 0; channel < found->second.channels.size(); ++channel) {
      const double variance = found->second.variance(channel);
      const double noise = double{input.scale} * input.scale / 12 / variance;
      if (variance > 0 && toDecibels(noise) < options.minSqnrDb)
        return makeError("channel {0} of input '{1}' has an SQNR of {2:f1} dB in {3} (minimum: "
                         "{4:f1} dB); pass {5}, or make the profile again to measure the effect",
                         channel, input.name, toDecibels(noise), getIoTypeName(input.elem),
                         options.minSqnrDb, formatIoTypeOption(input, true, ElemType::F32));
    }
  }
  return Error::success();
}

Expected<bool> AccuracyEstimator::promoteLayers(PrecisionRequests &requests) const {
  if (options.minSqnrDb <= 0)
    return false;
  if (!record) {
    INGOT_TRY(checkUnmeasuredInputs());
    return false;
  }
  const auto promotable =
      llvm::filter_to_vector<0>(layers, std::mem_fn(&LayerSummary::isPromotable));
  for (size_t output : outputIndices) {
    const double maxNoise = record->outputs[output].getMaxNoise(options.minSqnrDb);
    double noise = estimateNoise(output), int16Noise = noise;
    SmallVector<LayerNoise> layerNoise, removableByInt16;
    for (const LayerSummary &layer : promotable) {
      const LayerNoise own = estimateLayerNoise(layer, output);
      layerNoise.push_back(own);
      removableByInt16.push_back({layer.precision == Precision::Int8 ? own.activations : 0, 0});
      int16Noise -= removableByInt16.back().activations;
    }
    // Integer inputs and outputs suggest a core without an FPU, so float is the last resort.
    const bool avoidsFloat = options.hasIntegerIo() && int16Noise < maxNoise;
    const double minNoise =
        avoidsFloat ? int16Noise : estimateNoise(output, /*includesPromotable=*/false);
    // An estimate is uncertain, so it must clear the floor by a margin where promotions allow that.
    const bool needsMargin =
        record->configuration != summary.configuration && 2 * minNoise < maxNoise;
    const double limit = needsMargin ? maxNoise * toNoise(estimateMarginDb) : maxNoise;
    // Where integer inputs and outputs cause most of the noise, promotions gain almost nothing.
    const bool isWithinOverestimate =
        avoidsFloat && !needsMargin && noise * toNoise(ioOverestimateDb) <= maxNoise;
    if (noise <= limit * (1 + 1e-6) || isWithinOverestimate)
      continue;
    if (minNoise > maxNoise)
      return describeUnreachableFloor(output);

    PrecisionAssignment precisions;
    for (const LayerSummary &layer : promotable)
      precisions.push_back(layer.precision);
    std::vector<PrecisionPromotion> order =
        orderPromotions(precisions, avoidsFloat ? removableByInt16 : layerNoise,
                        llvm::map_to_vector(promotable, estimateLayerCost));
    const double targetNoise = std::lerp(minNoise, limit, 0.8);
    const std::string reason = "output '" + record->outputs[output].name +
                               "' is estimated to miss the accuracy floor with fewer bits";
    bool changed = false;
    for (const PrecisionPromotion &promotion : order) {
      if (noise <= targetNoise || promotion.noiseRemoved <= 0)
        break;
      changed |= requests.promote(promotable[promotion.layerIndex].name,
                                  avoidsFloat ? Precision::Int16 : promotion.precision, reason);
      noise -= promotion.noiseRemoved;
    }
    if (!changed)
      return describeUnreachableFloor(output);
    return true;
  }
  return false;
}

std::string hashConfiguration(const Profile &profile, const QuantizationOptions &options,
                              const QuantizationSummary &summary) {
  std::string text;
  llvm::raw_string_ostream out(text);
  // The precisions below show the effect of the other options.
  for (const auto &[name, value] : storeOptions(options))
    if (name != "min-sqnr" && name != "quantization-precision")
      out << name << '=' << value << '\n';
  for (const LayerSummary &layer : summary.mergeLayersByName())
    out << layer.name << '=' << getName(layer.precision) << '\n';
  for (const auto &[name, tensor] : profile.tensors)
    if (tensor.isEdited())
      out << name << '=' << tensor.range.min << ',' << tensor.range.max << '\n';
  for (const QuantizedTensor &tensor :
       llvm::concat<const QuantizedTensor>(summary.inputs, summary.outputs))
    out << tensor.name << '=' << tensor.elem << '\n';
  out << llvm::join(summary.embeddingTables, "\n");
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true);
}

} // namespace ingot::qdq
