#include "ingot/Driver/Profiling.h"

#include "Accuracy/Check.h"
#include "ingot/Backends/Profiler.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace ingot {
namespace {

using accuracy::SampleGroup;

/// Each shape that is checked costs a compilation per trial.
constexpr int64_t maxCheckedShapeCount = 4;

/// The bytes of one sample of each input.
std::string getSampleBytes(ArrayRef<Tensor> inputs, const Dataset &dataset, int64_t row) {
  std::string bytes;
  for (const Tensor &input : inputs) {
    const bool isBatched = input.rank() > 0 && input.shape()[0] == dataset.getBatchSize();
    const size_t size = input.bytes().size() / (isBatched ? dataset.getBatchSize() : 1);
    bytes += input.bytes().substr(isBatched ? row * size : 0, size);
  }
  return bytes;
}

/// Usually reads two samples: it stops at the first that differs.
Error checkSamplesVary(const Dataset &dataset) {
  // One sample can be enough for a trial, but many copies are a mistake in preparing the data.
  constexpr int64_t maxCopyCount = 3;
  std::string first;
  for (int64_t batch = 0; batch < dataset.getBatchCount(); ++batch) {
    const std::vector<Tensor> inputs = INGOT_TRY(dataset.readBatch(batch));
    if (batch == 0)
      first = getSampleBytes(inputs, dataset, 0);
    for (int64_t row = 0; row < dataset.getSampleCount(batch); ++row)
      if (getSampleBytes(inputs, dataset, row) != first)
        return Error::success();
  }
  const int64_t count = dataset.getSamples().size();
  if (!first.empty() && first.find_first_not_of('\0') == std::string::npos)
    return makeError("every value of the {0} sample(s) is zero, so they show no ranges; give real "
                     "inputs, typical of those that the model will receive",
                     count);
  if (count > maxCopyCount)
    return makeError("all {0} samples are identical to '{1}', so they show no more than one would; "
                     "give different inputs, typical of those that the model will receive",
                     count, dataset.getSamples().getName(0));
  return Error::success();
}

/// The groups with the most samples. Among equal ones, they are spread over the range of shapes.
std::vector<int64_t> selectCheckedGroups(ArrayRef<ModelSamples> groups) {
  std::vector<int64_t> sampleOwners;
  for (auto [index, group] : llvm::enumerate(groups))
    sampleOwners.insert(sampleOwners.end(), group.size(), index);
  return accuracy::selectEvenly(sampleOwners, maxCheckedShapeCount);
}

class ProfilingRun {
public:
  ProfilingRun(const Model &model, const PipelineOptions &options, Shard shard)
      : model(model), options(options), shard(shard), fingerprint(model.fingerprint()) {}

  /// Without `collectsStatistics`, only prepares the samples for the accuracy check.
  Error runSamples(const DatasetOptions &dataset, bool collectsStatistics) {
    const ModelSamples samples = INGOT_TRY(ModelSamples::open(model, dataset, options.import));
    const std::vector<ModelSamples> groups = INGOT_TRY(samples.splitByShape());
    if (groups.size() > 1)
      logNote("the samples have " + Twine(groups.size()) +
              " different shapes, and the model is compiled once for each");
    const std::vector<int64_t> checkedIndices = selectCheckedGroups(groups);
    Progress progress("profiling", samples.size());
    for (auto [index, groupSamples] : llvm::enumerate(groups)) {
      // A shard has few samples of each shape, so it checks the first shapes that it has.
      const bool isChecked = options.quantization.minSqnrDb > 0 &&
                             (shard.count > 1 ? std::ssize(checkedGroups) < maxCheckedShapeCount
                                              : llvm::is_contained(checkedIndices, index));
      if (!collectsStatistics && !isChecked)
        continue;
      auto [graph, groupDataset] = INGOT_TRY(groupSamples.importGraphWithDataset(options));
      SampleGroup group(std::move(graph), std::move(groupDataset));
      if (groups.size() == 1)
        INGOT_TRY(checkSamplesVary(group.dataset));
      if (index == 0 && shard.count > 1)
        datasetId = llvm::formatv("{0:x-}-{1}",
                                  llvm::xxh3_64bits(getSampleBytes(
                                      INGOT_TRY(group.dataset.readBatch(0)), group.dataset, 0)),
                                  samples.size());
      INGOT_TRY(runGroup(group, isChecked, collectsStatistics, progress));
      if (isChecked && !group.batches.empty())
        checkedGroups.push_back(std::move(group));
    }
    if (collectsStatistics && profile.sampleCount == 0)
      return makeError("{0}: the dataset has only {1} batches, so this shard is empty; use fewer "
                       "shards",
                       formatOption("shard"), nextBatch);
    return Error::success();
  }

  Expected<Profile> finish(const Profile *previous) {
    profile.clearMeasurements();
    profile.constantInputs = hashConstantInputs(options.import);
    if (previous)
      INGOT_TRY(copyEdits(*previous, profile));
    profile.options.erase("min-sqnr");
    profile.options.merge(storeOptions(options.quantization));
    if (shard.count > 1)
      profile.shard = {datasetId, shard.index, shard.count};
    if (checkedGroups.empty())
      return std::move(profile);
    INGOT_TRY(checkProfileApplies(profile, model, options.import, checkedGroups[0].graph));
    PipelineOptions pipeline = options;
    pipeline.profile = std::move(profile);
    accuracy::Reference reference =
        INGOT_TRY(accuracy::Reference::create(std::move(checkedGroups)));
    INGOT_TRY(accuracy::checkAndRepairAccuracy(reference, pipeline));
    return std::move(*pipeline.profile);
  }

  Profile profile;

private:
  Error runGroup(SampleGroup &group, bool isChecked, bool collectsStatistics, Progress &progress) {
    const Dataset &dataset = group.dataset;
    // The shards take the batches of all groups in turn.
    std::vector<int64_t> batches;
    for (int64_t batch = 0; batch < dataset.getBatchCount(); ++batch)
      if (nextBatch++ % shard.count == shard.index)
        batches.push_back(batch);
      else
        progress.advance(dataset.getSampleCount(batch));
    if (batches.empty())
      return Error::success();
    if (isChecked)
      group.batches = accuracy::selectEvenly(batches, accuracy::getCheckedBatchCount(group));

    auto compile = [&](Graph graph) -> Expected<std::unique_ptr<Executable>> {
      INGOT_TRY(dumpGraph(graph, options.dump));
      return makeExecutable(std::move(graph), options);
    };
    Profiler profiler =
        INGOT_TRY(Profiler::create(group.graph.clone(), compile, dataset.getBatchSize()));
    if (collectsStatistics) {
      ScopedLogStage stage("profiling");
      progress.startClock();
      for (int64_t batch : batches) {
        const std::string name = dataset.getBatchName(batch);
        ScopedLogStage sample("running " + name);
        std::vector<Tensor> inputs = INGOT_TRY(dataset.readBatch(batch));
        std::vector<Tensor> outputs =
            INGOT_TRY(withContext(profiler.run(inputs, dataset.getSampleCount(batch)), name));
        if (llvm::binary_search(group.batches, batch))
          group.addFloatRun(batch, std::move(inputs), std::move(outputs));
        progress.advance(dataset.getSampleCount(batch));
      }
      Profile part = profiler.profile();
      part.fingerprint = fingerprint;
      for (auto [index, input] : llvm::enumerate(part.inputs))
        input.preprocessing = dataset.describePreprocessing(index);
      INGOT_TRY(profile.merge(part));
    }
    group.floatExecutable = profiler.takeExecutable();
    return Error::success();
  }

  const Model &model;
  const PipelineOptions &options;
  Shard shard;
  std::string fingerprint, datasetId;
  int64_t nextBatch = 0;
  std::vector<SampleGroup> checkedGroups;
};

} // namespace

Expected<Profile> profileModel(const Model &model, const DatasetOptions &dataset,
                               const PipelineOptions &options, Shard shard,
                               const Profile *previous) {
  ProfilingRun run(model, options, shard);
  INGOT_TRY(run.runSamples(dataset, /*collectsStatistics=*/true));
  return run.finish(previous);
}

Expected<Profile> measureProfile(const Model &model, const DatasetOptions &dataset,
                                 const PipelineOptions &givenOptions, Profile profile) {
  // The samples inherit the profile's preprocessing.
  PipelineOptions options = givenOptions;
  options.profile = profile;
  ProfilingRun run(model, options, {});
  run.profile = std::move(profile);
  INGOT_TRY(run.runSamples(dataset, /*collectsStatistics=*/false));
  return run.finish(nullptr);
}

} // namespace ingot
