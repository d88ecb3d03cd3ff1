#include "ingot/Driver/Report.h"

#include "../Accuracy/Probe.h"
#include "../Tuning/Evaluator.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Driver/Timing.h"
#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Calibration.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/StringMap.h"

#include <numeric>

namespace ingot {
namespace {

using namespace accuracy;
using namespace tuning;

/// Calls `visit` with each bin of finite values, narrowed to what was observed.
void forEachBin(const TensorStatistics &statistics, function_ref<void(Range, double count)> visit) {
  const Range seen = statistics.getObservedRange();
  for (auto [bin, count] : statistics.histogram.counts) {
    const Range edges = Histogram::getEdges(bin);
    if (const Range within = {std::max(edges.min, seen.min), std::min(edges.max, seen.max)};
        within.isFinite() && within.min <= within.max)
      visit(within, count);
  }
}

/// Spreads each of the profile's logarithmic bins over the equal ones that it overlaps.
std::vector<double> computeLinearBins(const TensorStatistics &statistics, Range span) {
  constexpr int64_t count = 64;
  std::vector<double> bins(count);
  const double width = std::max(double{span.max} - span.min, 1e-40) / count;
  forEachBin(statistics, [&](Range edges, double values) {
    const double from = (double{edges.min} - span.min) / width;
    const double to = (double{edges.max} - span.min) / width;
    const int64_t first = std::min<int64_t>(from, count - 1),
                  last = std::min<int64_t>(to, count - 1);
    for (int64_t bin = first; bin <= last; ++bin)
      bins[bin] +=
          first == last
              ? values
              : values * (std::min(to, bin + 1.0) - std::max<double>(from, bin)) / (to - from);
  });
  return bins;
}

void estimateRounding(Report::Activation &tensor, const TensorStatistics &statistics) {
  const double scale = tensor.quantization->scale;
  double total = 0;
  Comparison sums;
  forEachBin(statistics, [&](Range edges, double count) {
    const double value = std::midpoint<double>(edges.min, edges.max);
    const double excess = std::max(tensor.chosen.min - value, value - tensor.chosen.max);
    const bool isClipped = excess > scale / 2;
    total += count;
    tensor.clippedFraction += isClipped ? count : 0;
    sums.signal += count * value * value;
    sums.noise +=
        count * (isClipped ? excess * excess : std::min(value * value, scale * scale / 12));
  });
  tensor.clippedFraction /= std::max(total, 1.0);
  tensor.estimatedSqnrDb = toDecibels(sums.computeNoiseRatio());
}

Report::Activation describeTensor(StringRef name, const TensorStatistics &statistics,
                                  const QuantizedTensor *quantization) {
  Report::Activation tensor = {name.str()};
  forEachBin(statistics, [&](Range edges, double) { tensor.observed.include(edges); });
  if (!tensor.observed.isFinite())
    tensor.observed = {0, 0};
  tensor.span = tensor.observed;
  if (quantization) {
    tensor.quantization = *quantization;
    tensor.chosen =
        QuantizationParams{quantization->elem, quantization->scale, quantization->zeroPoint}
            .range();
    tensor.span.include(tensor.chosen);
    estimateRounding(tensor, statistics);
  }
  tensor.bins = computeLinearBins(statistics, tensor.span);
  return tensor;
}

/// Returns the estimated SQNR of each layer's input, by the layer's name.
llvm::StringMap<double> addTensors(Report &report, Graph &graph, const Profile &profile,
                                   const QuantizationSummary &summary) {
  llvm::StringMap<const QuantizedTensor *> quantizations;
  for (const QuantizedTensor &quantization : summary.tensors)
    quantizations[quantization.name] = &quantization;
  llvm::StringMap<double> estimates;
  for (const Activation &activation : listActivations(graph)) {
    auto statistics = profile.tensors.find(activation.key);
    if (statistics == profile.tensors.end())
      continue;
    const Report::Activation &tensor = report.tensors.emplace_back(
        describeTensor(activation.key, statistics->second, quantizations.lookup(activation.key)));
    for (const Node *user : activation.node->users())
      if (tensor.quantization && isContraction(*user) && user->operand(0) == activation.node)
        estimates.try_emplace(getLayerName(*user), tensor.estimatedSqnrDb);
  }
  return estimates;
}

/// One for each name, as that is what a profile can change.
void addLayers(Report &report, const Measurement &baseline, const Measurement &quantized,
               const llvm::StringMap<double> &inputEstimates) {
  const std::vector<LayerSummary> layers = quantized.summary.mergeLayersByName();
  const std::vector<double> floatSeconds = getLayerSeconds(baseline.kernels, layers),
                            quantizedSeconds = getLayerSeconds(quantized.kernels, layers);
  for (auto [index, summary] : llvm::enumerate(layers)) {
    Report::Layer &layer =
        report.layers.emplace_back(Report::Layer{.summary = summary,
                                                 .floatSeconds = floatSeconds[index],
                                                 .quantizedSeconds = quantizedSeconds[index]});
    if (summary.precision == Precision::Int8 && inputEstimates.contains(summary.name))
      layer.estimatedInputSqnrDb = inputEstimates.at(summary.name);
  }
}

Error addLayerErrors(Report &report, Evaluator &evaluator, PipelineOptions pipeline) {
  constexpr double maxSeconds = 20;
  // The probe has float inputs and outputs, and the precisions of the network that is shipped.
  QuantizationOptions &quantization = pipeline.quantization;
  quantization.rowScales &= !std::exchange(quantization.convertPlaceholders, false);
  quantization.inputTypes = quantization.outputTypes = {};
  if (pipeline.profile) {
    pipeline.profile->accuracy.reset();
    for (const Report::Layer &layer : report.layers)
      pipeline.profile->setChoice(layer.summary.name,
                                  {layer.summary.precision, PrecisionChoice::Tuner});
  }
  const SampleGroup &group = evaluator.reference.groups[0];
  const Probe probe = INGOT_TRY(Probe::create(group, pipeline));
  const Sensitivities measured = INGOT_TRY(probe.measure(
      evaluator.reference, pipeline,
      {.maxRunCount = evaluator.estimateProbeRunCount(maxSeconds), .isDetailed = true}));
  for (auto [index, probed] : llvm::enumerate(probe.getLayers())) {
    Report::Layer &layer = *llvm::find_if(
        report.layers, [&](const Report::Layer &each) { return each.summary.name == probed.name; });
    const LayerNoise noise = measured.getMeanNoise(index);
    layer.isolatedSqnrDb = toDecibels(noise.getTotal());
    layer.activationSqnrDb = toDecibels(noise.activations);
    layer.weightSqnrDb = toDecibels(noise.weights);
    layer.accumulatedSqnrDb = toDecibels(measured.accumulatedNoise[index]);
  }
  if (measured.batchCount > 0 && measured.batchCount < std::ssize(group.batches))
    report.notes.push_back(llvm::formatv("The errors of layers are measured on {0} of {1} batches",
                                         measured.batchCount, group.batches.size()));
  return Error::success();
}

Error addSizes(Report &report, const Model &model, const PipelineOptions &pipeline,
               BundleOptions options) {
  options.withAssembly = options.withSharedLibrary = false;
  for (Report::Variant *variant : {&report.quantizedVariant, &report.floatVariant}) {
    const bool isFloat = variant == &report.floatVariant;
    PipelineOptions variantPipeline = isFloat ? removeQuantization(pipeline) : pipeline;
    if (isFloat)
      variantPipeline.compile.maxRam.reset();
    const ObjectCode object = INGOT_TRY(compileBundle(model, variantPipeline, options)).object;
    report.target = object.triple + ", " + object.getBaselineVariant().cpu;
    variant->codeBytes = object.codeBytes;
    variant->weightBytes = object.weightBytes;
    variant->workspaceBytes = object.workspaceBytes;
  }
  return Error::success();
}

/// The code that is measured runs on this machine.
PipelineOptions retargetToHost(PipelineOptions pipeline, const BundleOptions &bundle) {
  pipeline.compile = {.target = {.optimizeFor = pipeline.compile.target.optimizeFor}};
  for (const auto &[symbol, values] : bundle.symbolValues)
    pipeline.import.symbols[symbol] = values.front();
  return pipeline;
}

void addMeasurements(Report &report, Graph &graph, const PipelineOptions &pipeline,
                     const Measurement &baseline, const Measurement &quantized) {
  report.int8Fraction = quantized.summary.getMacFraction(Precision::Int8);
  report.notes = quantized.summary.notes;
  report.floatVariant.seconds = baseline.seconds;
  report.quantizedVariant.seconds = quantized.seconds;
  llvm::StringMap<double> inputEstimates;
  if (pipeline.profile) {
    report.profiledSampleCount = pipeline.profile->sampleCount;
    inputEstimates = addTensors(report, graph, *pipeline.profile, quantized.summary);
  }
  addLayers(report, baseline, quantized, inputEstimates);
}

/// Returns the float graph.
Expected<Graph> measureOnRandomInputs(Report &report, const Model &model,
                                      const PipelineOptions &pipeline) {
  Graph graph = INGOT_TRY(importGraph(model, pipeline));
  const std::vector<Tensor> inputs = makeRandomInputs(graph);
  Measurement baseline, quantized;
  for (Measurement *result : {&baseline, &quantized}) {
    Network network = INGOT_TRY(
        Network::compile(graph, result == &baseline ? removeQuantization(pipeline) : pipeline));
    INGOT_TRY(withContext(measureTimes(network, inputs, *result), "running on random inputs"));
  }
  addMeasurements(report, graph, pipeline, baseline, quantized);
  return graph;
}

/// Returns the float graph.
Expected<Graph> measureOnSamples(Report &report, const Model &model,
                                 const PipelineOptions &pipeline, const DatasetOptions &samples,
                                 const MetricOptions &metric) {
  auto [graph, dataset] = INGOT_TRY(importWithDataset(model, samples, pipeline));
  Evaluator evaluator =
      INGOT_TRY(Evaluator::create(graph.clone(), std::move(dataset), pipeline, metric));
  const Measurement quantized =
      INGOT_TRY(evaluator.measure(pipeline, "running the quantized model"));
  addMeasurements(report, graph, pipeline, evaluator.baseline, quantized);
  report.metric = evaluator.metric.getName();
  report.sampleCount = evaluator.reference.getSampleCount();
  report.floatVariant.score = evaluator.baseline.score.value;
  report.quantizedVariant.score = quantized.score.value;
  report.outputSqnrDb = toDecibels(quantized.noise);
  report.outputs = quantized.outputs;
  INGOT_TRY(addLayerErrors(report, evaluator, pipeline));
  return std::move(graph);
}

} // namespace

Expected<Report> makeReport(const Model &model, const PipelineOptions &pipeline,
                            const BundleOptions &bundle, const DatasetOptions &dataset,
                            const MetricOptions &metric) {
  assert(pipeline.quantizes());
  ScopedLogStage stage("making the report");
  PipelineOptions quiet = pipeline;
  quiet.dump = {};
  quiet.compile = {pipeline.compile.target, pipeline.compile.maxRam};
  quiet.import.note = logDetail;
  const PipelineOptions host = retargetToHost(quiet, bundle);
  Report report = {bundle.name};
  const Graph graph =
      INGOT_TRY(dataset.sources.empty() ? measureOnRandomInputs(report, model, host)
                                        : measureOnSamples(report, model, host, dataset, metric));
  std::ranges::stable_sort(report.layers, {}, [](const Report::Layer &layer) {
    return layer.isolatedSqnrDb.value_or(layer.estimatedInputSqnrDb.value_or(HUGE_VAL));
  });

  // Both bundles take the shapes that were measured, which the profile or the samples may have set.
  if (bundle.symbolValues.empty())
    for (const Node *input : graph.inputs())
      getOrAddOverride(quiet.import, getIoName(*input)).shape = input->shape();
  INGOT_TRY(addSizes(report, model, quiet, bundle));
  return report;
}

} // namespace ingot
