#include "Reference.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/Sequence.h"

namespace ingot::accuracy {

SampleGroup::SampleGroup(Graph importedGraph, Dataset samples)
    : graph(std::move(importedGraph)), outputs(addMeasuredOutputs(graph)),
      dataset(std::move(samples)) {}

void SampleGroup::Cache::insert(int64_t batch, ArrayRef<Tensor> tensors, int64_t maxBytes) {
  if (byteCount >= maxBytes || !entries.try_emplace(batch, tensors).second)
    return;
  // Counts the overhead, which dominates for a tensor of a few values.
  for (const Tensor &tensor : tensors)
    byteCount += tensor.type().bytes() + int64_t{4 * Tensor::alignment};
}

Expected<std::vector<Tensor>> SampleGroup::getInputs(int64_t batch) {
  if (auto cached = inputCache.entries.find(batch); cached != inputCache.entries.end())
    return cached->second;
  std::vector<Tensor> inputs = INGOT_TRY(dataset.readBatch(batch));
  inputCache.insert(batch, inputs, maxCacheBytes);
  return inputs;
}

Expected<std::vector<Tensor>> SampleGroup::getFloatOutputs(int64_t batch) {
  if (auto cached = outputCache.entries.find(batch); cached != outputCache.entries.end())
    return cached->second;
  std::vector<Tensor> results =
      removePadding(INGOT_TRY(withContext(floatExecutable->run(INGOT_TRY(getInputs(batch))),
                                          dataset.getBatchName(batch))),
                    batch);
  outputCache.insert(batch, results, maxCacheBytes);
  return results;
}

void SampleGroup::addFloatRun(int64_t batch, std::vector<Tensor> inputs,
                              std::vector<Tensor> results) {
  inputCache.insert(batch, inputs, maxCacheBytes);
  outputCache.insert(batch, removePadding(std::move(results), batch), maxCacheBytes);
}

bool SampleGroup::hasBatchAxis(const Node &output) const {
  return !hasRuntimeShape(output) && output.rank() > 0 && output.dim(0) == dataset.getBatchSize();
}

std::vector<Tensor> SampleGroup::removePadding(std::vector<Tensor> results, int64_t batch) const {
  const int64_t rowCount = dataset.getSampleCount(batch);
  for (Tensor &result : results) {
    if (rowCount == dataset.getBatchSize() || result.rank() == 0 ||
        result.shape()[0] != dataset.getBatchSize())
      continue;
    TensorType type = result.type();
    type.shape[0] = rowCount;
    result = Tensor::fromBytes(type, result.data());
  }
  return results;
}

std::vector<int64_t> selectEvenly(ArrayRef<int64_t> values, int64_t count) {
  count = std::min(count, std::ssize(values));
  std::vector<int64_t> selected;
  for (int64_t index = 0; index < count; ++index)
    selected.push_back(values[(2 * index + 1) * std::ssize(values) / (2 * count)]);
  return selected;
}

std::vector<SignalStatistics> makeSignalStatistics(const Graph &graph) {
  std::vector<SignalStatistics> signals;
  for (const Node *output : graph.outputs())
    signals.emplace_back(containsProbabilities(*output->operand(0)));
  return signals;
}

Expected<Reference> Reference::create(std::vector<SampleGroup> groups,
                                      std::function<Error()> checkLimits) {
  // The statistics are shared, so every group must be measured by the same tensors.
  const size_t tensorCount = groups[0].graph.outputs().size();
  std::erase_if(groups, [&](const SampleGroup &group) {
    return group.graph.outputs().size() != tensorCount;
  });
  Reference reference;
  reference.groups = std::move(groups);
  reference.checkLimits = checkLimits ? std::move(checkLimits) : [] { return Error::success(); };
  reference.signals = makeSignalStatistics(reference.groups[0].graph);
  for (const MeasuredOutput &output : reference.getOutputs())
    reference.decisions.emplace_back(output.kind);
  reference.detector = DetectorOutputs::find(reference.groups[0].graph, reference.getOutputs());
  Progress progress("running the float model", reference.getSampleCount());
  for (SampleGroup &group : reference.groups)
    for (int64_t batch : group.batches) {
      INGOT_TRY(reference.checkLimits());
      const std::vector<Tensor> expected = INGOT_TRY(group.getFloatOutputs(batch));
      for (auto [signal, tensor] : llvm::zip_equal(reference.signals, expected))
        signal.add(tensor);
      for (auto [statistics, tensor] : llvm::zip_first(reference.decisions, expected))
        statistics.add(tensor);
      progress.advance(group.dataset.getSampleCount(batch));
    }
  return reference;
}

int64_t Reference::getSampleCount() const {
  int64_t count = 0;
  for (const SampleGroup &group : groups)
    for (int64_t batch : group.batches)
      count += group.dataset.getSampleCount(batch);
  return count;
}

OutputErrors Reference::makeEmptyErrors() const {
  return {std::vector<ErrorStatistics>(signals.size()),
          std::vector<RunningMoments>(decisions.size())};
}

void Reference::addErrors(OutputErrors &errors, ArrayRef<Tensor> actual,
                          ArrayRef<Tensor> expected) const {
  for (auto [index, statistics] : llvm::enumerate(errors.values))
    statistics.add(actual[index], expected[index]);
  for (auto [index, output, agreement] : llvm::enumerate(getOutputs(), errors.agreements))
    for (auto [actualClass, expectedClass] : llvm::zip(getDecisions(actual[index], output.kind),
                                                       getDecisions(expected[index], output.kind)))
      agreement.add(actualClass == expectedClass);
  if (detector)
    for (size_t index : {detector->logits, detector->boxes})
      detector->addAgreement(errors.agreements[index], actual, expected);
}

std::vector<OutputAccuracy> Reference::summarize(const OutputErrors &errors) const {
  std::vector<OutputAccuracy> result;
  for (auto [index, output] : llvm::enumerate(getOutputs())) {
    OutputAccuracy &accuracy = result.emplace_back(OutputAccuracy{output.name});
    for (size_t value : output.valueIndices)
      accuracy.noise =
          std::max(accuracy.noise, errors.values[value].computeStrictNoise(signals[value]));
    // Each detection is counted in both networks.
    if (detector && detector->contains(index)
            ? errors.agreements[index].getCount() >= 2 * minDecisionCount
            : decisions[index].isClassifier() && decisions[index].hasVariedClasses()) {
      accuracy.agreement = errors.agreements[index].getMean();
      accuracy.decisionCount = errors.agreements[index].getCount();
    }
  }
  return result;
}

Expected<Reference::Result> Reference::evaluate(PipelineOptions pipeline, const Twine &title,
                                                bool allowsInterpreter, BatchVisitor visit) {
  ScopedLogStage stage(title);
  pipeline.dump = {};
  // The added outputs are not the bundle's, and keep their type.
  for (const Node *output : groups[0].graph.outputs().drop_front(getOutputs().size()))
    if (output->elem() == ElemType::F32)
      pipeline.quantization.outputTypes[getIoName(*output).str()] = ElemType::F32;
  const Backend backend = pipeline.backend;
  Result result = {.errors = makeEmptyErrors()};
  Progress progress(title, getSampleCount());
  for (SampleGroup &group : groups) {
    INGOT_TRY(checkLimits());
    pipeline.backend = backend;
    if (allowsInterpreter)
      pipeline.backend = chooseBackend(group.graph, std::ssize(group.batches), pipeline);
    Network network = INGOT_TRY(Network::compile(group.graph, pipeline));
    progress.startClock();
    for (int64_t batch : group.batches) {
      INGOT_TRY(checkLimits());
      const std::vector<Tensor> actual =
          group.removePadding(INGOT_TRY(withContext(network.run(INGOT_TRY(group.getInputs(batch))),
                                                    group.dataset.getBatchName(batch))),
                              batch);
      const std::vector<Tensor> expected = INGOT_TRY(group.getFloatOutputs(batch));
      addErrors(result.errors, actual, expected);
      if (visit)
        INGOT_TRY(visit(batch, actual, expected));
      progress.advance(group.dataset.getSampleCount(batch));
    }
    if (&group == &groups[0])
      result.network = std::move(network);
  }
  return result;
}

} // namespace ingot::accuracy
