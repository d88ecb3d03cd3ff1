#include "Evaluator.h"

#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StableHashing.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::tuning {

using namespace accuracy;

Error Deadline::check(Clock::duration duration) const {
  if (isInterrupted() || TemporaryDirectory::isSignalPending())
    return makeError("an interrupt");
  return time && Clock::now() + duration >= *time ? makeError("{0}", formatOption("timeout"))
                                                  : Error::success();
}

static void addToDigest(uint64_t &digest, ArrayRef<Tensor> outputs) {
  for (const Tensor &output : outputs)
    digest = llvm::stable_hash_combine(digest, llvm::xxh3_64bits(output.bytes()));
}

Error measureTimes(Network &network, ArrayRef<Tensor> inputs, Measurement &result) {
  constexpr int runCount = 5;
  for (int run = 0; run < runCount; ++run)
    INGOT_TRY(network.run(inputs));
  result.summary = network.summary;
  result.seconds = network.minSeconds;
  result.kernels = INGOT_TRY(static_cast<JitExecutable &>(*network.executable)
                                 .timeKernels(network.convertInputs(inputs), runCount));
  return Error::success();
}

Expected<Evaluator> Evaluator::create(Graph graph, Dataset dataset, const PipelineOptions &pipeline,
                                      const MetricOptions &metric, Deadline deadline) {
  ScopedLogStage stage("measuring the float model");
  std::vector<SampleGroup> groups;
  SampleGroup &group = groups.emplace_back(std::move(graph), std::move(dataset));
  llvm::append_range(group.batches, llvm::seq(group.dataset.getBatchCount()));
  // Every trial reads all samples, and decoding an image can take longer than running it.
  group.maxCacheBytes = 128 << 20;
  Evaluator evaluator = {.deadline = deadline};
  Network network = INGOT_TRY(Network::compile(group.graph, removeQuantization(pipeline)));
  INGOT_TRY(deadline.check());
  INGOT_TRY(withContext(measureTimes(network, INGOT_TRY(group.getInputs(0)), evaluator.baseline),
                        group.dataset.getBatchName(0)));
  group.floatExecutable = std::move(network.executable);

  Reference &reference = evaluator.reference;
  reference = INGOT_TRY(Reference::create(std::move(groups), [=] { return deadline.check(); }));
  evaluator.metric = INGOT_TRY(Metric::create(reference, metric));
  Scorer scorer(evaluator.metric, reference);
  // Against itself, the float model scores 1.
  if (!evaluator.metric.comparesWithFloat())
    for (int64_t batch : reference.groups[0].batches) {
      INGOT_TRY(deadline.check());
      const std::vector<Tensor> outputs = INGOT_TRY(reference.groups[0].getFloatOutputs(batch));
      INGOT_TRY(scorer.add(batch, outputs, outputs));
    }
  evaluator.baseline.score =
      evaluator.metric.comparesWithFloat()
          ? Score{1}
          : INGOT_TRY(scorer.finish(reference.makeEmptyErrors(), deadline.time));
  return evaluator;
}

Expected<Measurement> Evaluator::measure(const PipelineOptions &pipeline, const Twine &title) {
  Measurement result;
  Scorer scorer(metric, reference);
  auto [network, errors] = INGOT_TRY(
      reference.evaluate(pipeline, title, /*allowsInterpreter=*/false,
                         [&](int64_t batch, ArrayRef<Tensor> actual, ArrayRef<Tensor> expected) {
                           addToDigest(result.digest, actual);
                           addToDigest(result.digest, expected);
                           return scorer.add(batch, actual, expected);
                         }));
  INGOT_TRY(measureTimes(network, INGOT_TRY(reference.groups[0].getInputs(0)), result));
  const size_t outputCount = reference.getOutputs().size();
  for (const ErrorStatistics &output : ArrayRef(errors.values).take_front(outputCount))
    result.noise += output.computePlainNoise() / outputCount;
  result.outputs = reference.summarize(errors);
  result.score = INGOT_TRY(scorer.finish(errors, deadline.time));
  return result;
}

int64_t Evaluator::estimateProbeRunCount(double seconds) const {
  // The probe computes each layer twice, and fuses less.
  return std::min(seconds / (2 * baseline.seconds), 1e9);
}

std::vector<double> getLayerSeconds(ArrayRef<KernelTiming> kernels, ArrayRef<LayerSummary> layers) {
  llvm::StringMap<size_t> indices;
  for (auto [index, layer] : llvm::enumerate(layers))
    indices[layer.name] = index;
  std::vector<double> seconds(layers.size());
  for (const KernelTiming &kernel : kernels) {
    auto sources = llvm::filter_to_vector(
        kernel.origin, [&](const SourceNode &source) { return indices.contains(source.name); });
    for (const SourceNode &source : sources)
      seconds[indices[source.name]] += kernel.seconds / sources.size();
  }
  return seconds;
}

} // namespace ingot::tuning
