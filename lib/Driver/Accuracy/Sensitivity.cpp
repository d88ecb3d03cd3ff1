// Runs the probe.
#include "Probe.h"

#include "ingot/Support/Log.h"

namespace ingot::accuracy {
namespace {

using Tensors = std::vector<Tensor>;

/// The layers [begin, end), and the noise of each output when they are quantized together.
struct LayerRange {
  size_t begin, end;
  std::vector<LayerNoise> noise;
};

class ProbeRunner {
public:
  ProbeRunner(Executable &executable, Reference &reference, size_t layerCount, bool isPlain)
      : executable(executable), reference(reference), group(reference.groups[0]),
        layerCount(layerCount), isPlain(isPlain) {}

  /// The signal is measured on more batches than the noise, as its variance needs several.
  Error measureSignal(const Graph &graph, int64_t batchCount) {
    constexpr int64_t minSignalBatchCount = 8;
    signals = makeSignalStatistics(graph);
    batches = selectEvenly(group.batches, batchCount);
    std::vector<int64_t> signalBatches = batches;
    if (batchCount < minSignalBatchCount && !isPlain)
      for (int64_t batch : selectEvenly(group.batches, minSignalBatchCount))
        if (!llvm::is_contained(batches, batch))
          signalBatches.push_back(batch);
    for (int64_t batch : signalBatches) {
      Tensors outputs = INGOT_TRY(run(batch, {0, 0}, LayerMode::Float));
      for (auto [signal, output] : llvm::zip_equal(signals, outputs))
        signal.add(output);
      if (floatOutputs.size() < batches.size())
        floatOutputs.push_back(std::move(outputs));
    }
    return Error::success();
  }

  Expected<LayerRange> measureRange(size_t begin, size_t end) {
    LayerRange range = {begin, end};
    std::vector<ErrorStatistics> activations(signals.size()), weights(signals.size());
    for (auto [batch, exact] : llvm::zip_equal(batches, floatOutputs)) {
      const Tensors rounded = INGOT_TRY(run(batch, range, LayerMode::QuantizedActivations));
      const Tensors quantized = INGOT_TRY(run(batch, range, LayerMode::Quantized));
      for (size_t index = 0; index < signals.size(); ++index) {
        activations[index].add(rounded[index], exact[index]);
        weights[index].add(quantized[index], rounded[index]);
      }
    }
    auto computeNoise = [&](ArrayRef<ErrorStatistics> errors, const MeasuredOutput &output) {
      double noise = 0;
      for (size_t index : output.valueIndices)
        noise = std::max(noise, isPlain ? errors[index].computePlainNoise()
                                        : errors[index].computeStrictNoise(signals[index]));
      return noise;
    };
    for (const MeasuredOutput &output : group.outputs)
      range.noise.push_back({computeNoise(activations, output), computeNoise(weights, output)});
    return range;
  }

  Expected<std::vector<double>> measureAccumulatedNoise() {
    std::vector<Comparison> comparisons(layerCount);
    for (int64_t batch : batches) {
      std::vector<std::vector<float>> exact(layerCount), quantized(layerCount);
      for (auto *results : {&exact, &quantized})
        INGOT_TRY(run(batch, {0, results == &exact ? 0 : layerCount}, LayerMode::Quantized,
                      [&](int64_t layer, ArrayRef<float> values, int64_t) {
                        llvm::append_range((*results)[layer], values);
                      }));
      for (auto [layer, comparison] : llvm::enumerate(comparisons))
        comparison.add(quantized[layer], exact[layer]);
    }
    std::vector<double> noise;
    for (const Comparison &comparison : comparisons)
      noise.push_back(comparison.computeNoiseRatio());
    return noise;
  }

private:
  Expected<Tensors> run(int64_t batch, const LayerRange &range, LayerMode mode,
                        Observer observer = {}) {
    INGOT_TRY(reference.checkLimits());
    Tensors inputs = INGOT_TRY(group.getInputs(batch));
    const MutableArrayRef<int32_t> modes =
        inputs.emplace_back(ElemType::I32, static_cast<int64_t>(layerCount))
            .mutableValues<int32_t>();
    llvm::fill(modes.slice(range.begin, range.end - range.begin), static_cast<int32_t>(mode));
    return group.removePadding(INGOT_TRY(executable.run(inputs, observer)), batch);
  }

  Executable &executable;
  Reference &reference;
  SampleGroup &group;
  size_t layerCount;
  bool isPlain;
  std::vector<int64_t> batches;
  std::vector<Tensors> floatOutputs;
  std::vector<SignalStatistics> signals;
};

/// The range of several layers that causes the largest fraction of any output's noise, or null.
LayerRange *findNoisiestRange(MutableArrayRef<LayerRange> ranges) {
  LayerRange *noisiest = nullptr;
  double maxFraction = 0;
  for (size_t output = 0; output < ranges[0].noise.size(); ++output) {
    double total = 0;
    for (const LayerRange &range : ranges)
      total += range.noise[output].getTotal();
    for (LayerRange &range : ranges)
      if (range.end - range.begin > 1 && range.noise[output].getTotal() > maxFraction * total) {
        maxFraction = range.noise[output].getTotal() / total;
        noisiest = &range;
      }
  }
  return noisiest;
}

/// Divides the noise of a range among its layers in proportion to their local noise.
void attributeNoise(const LayerRange &range, ArrayRef<LayerSummary> layers, Sensitivities &result) {
  constexpr double minNoise = 1e-12;
  LayerNoise total;
  for (const LayerSummary &layer : layers.slice(range.begin, range.end - range.begin)) {
    total.activations += layer.localNoise.activations + minNoise;
    total.weights += layer.localNoise.weights + minNoise;
  }
  for (size_t index = range.begin; index < range.end; ++index) {
    const LayerNoise &own = layers[index].localNoise;
    const LayerNoise fraction = {(own.activations + minNoise) / total.activations,
                                 (own.weights + minNoise) / total.weights};
    for (const LayerNoise &noise : range.noise)
      result.noise[index].push_back(noise * fraction);
  }
}

} // namespace

LayerNoise Sensitivities::getMeanNoise(size_t layer) const {
  LayerNoise mean;
  for (const LayerNoise &each : noise[layer]) {
    mean.activations += each.activations / noise[layer].size();
    mean.weights += each.weights / noise[layer].size();
  }
  return mean;
}

Expected<Sensitivities> Probe::measure(Reference &reference, const PipelineOptions &pipeline,
                                       const ProbeOptions &options) const {
  ScopedLogStage stage("measuring the sensitivity of each layer");
  constexpr int64_t runsPerRange = 2, minRangeCount = 12, maxOutputBytes = 128 << 20;
  const int64_t layerCount = std::ssize(layers);
  if (layerCount == 0)
    return Sensitivities();
  int64_t outputBytes = 1;
  for (const Node *output : graph.outputs())
    outputBytes += output->type().bytes();
  const int64_t batchCount = std::max<int64_t>(
      1, std::min({options.maxRunCount / (runsPerRange * layerCount), options.maxBatchCount,
                   maxOutputBytes / outputBytes, std::ssize(reference.groups[0].batches)}));
  const int64_t maxRangeCount = std::max(options.maxRunCount / runsPerRange, minRangeCount);
  const bool measuresEachLayer = options.isDetailed || maxRangeCount >= layerCount;
  const int64_t rangeCount = measuresEachLayer ? layerCount : maxRangeCount;

  PipelineOptions floatPipeline = removeQuantization(pipeline);
  floatPipeline.dump = {};
  floatPipeline.backend = chooseBackend(graph, runsPerRange * rangeCount * batchCount, pipeline);
  INGOT_TRY(reference.checkLimits());
  const Network network = INGOT_TRY(Network::compile(graph, floatPipeline));
  ProbeRunner runner(*network.executable, reference, layers.size(), options.isDetailed);
  INGOT_TRY(runner.measureSignal(graph, batchCount));

  Progress progress("ranking layers", rangeCount);
  std::vector<LayerRange> ranges;
  const int64_t initialCount = measuresEachLayer ? layerCount : rangeCount / 3;
  for (int64_t index = 0; index < initialCount; ++index, progress.advance())
    ranges.push_back(INGOT_TRY(runner.measureRange(index * layerCount / initialCount,
                                                   (index + 1) * layerCount / initialCount)));
  // The remaining runs bisect the ranges that matter most.
  for (int64_t count = initialCount; count + 2 <= rangeCount; count += 2, progress.advance(2)) {
    LayerRange *range = findNoisiestRange(ranges);
    if (!range)
      break;
    const size_t middle = (range->begin + range->end) / 2, end = range->end;
    *range = INGOT_TRY(runner.measureRange(range->begin, middle));
    ranges.push_back(INGOT_TRY(runner.measureRange(middle, end)));
  }

  Sensitivities result = {.batchCount = batchCount};
  result.noise.resize(layers.size());
  for (const LayerRange &range : ranges)
    attributeNoise(range, layers, result);
  if (options.isDetailed)
    result.accumulatedNoise = INGOT_TRY(runner.measureAccumulatedNoise());
  return result;
}

} // namespace ingot::accuracy
