// Records the ranges of a model's activations on sample data, and checks its quantized accuracy.
#include "Flags.h"
#include "Tool.h"
#include "ingot/Driver/Profiling.h"
#include "ingot/Driver/QuantizationSummary.h"
#include "ingot/Support/Option.h"

using namespace ingot;

namespace {

struct Options : ToolOptions {
  DatasetOptions dataset;
  std::string outputPath;
  Shard shard;
  bool merge = false;
  std::vector<std::string> mergedPaths;
};

Error parseShard(StringRef text, Shard &shard) {
  auto [index, count] = text.split('/');
  if (count.empty())
    return makeError("'{0}' is not of the form I/N, as in 0/4", text);
  shard.count = INGOT_TRY(CommandLine::parseInteger(count, 1, INT32_MAX));
  // Job arrays count from 0 or from 1, and either way cover each part once.
  shard.index = INGOT_TRY(CommandLine::parseInteger(index, 0, shard.count)) % shard.count;
  return Error::success();
}

/// Opens the model if there is one, and checks every path before any work.
Expected<std::unique_ptr<Model>> openFiles(CommandLine &commandLine, Options &options) {
  const bool hasSamples = !options.dataset.sources.empty();
  if (options.outputPath.empty())
    return makeError("no output file was given; pass {0}, or see --help",
                     formatOption("dump-profile", "FILE"));
  if (!options.merge && !options.mergedPaths.empty())
    return makeError("'{0}' follows no flag; give samples as -input-dataset=DIR, or add -merge",
                     options.mergedPaths[0]);
  if (options.merge) {
    INGOT_TRY(commandLine.rejectFlags({"shard"}, "with -merge; drop it"));
    for (StringRef group : {"Samples", "Images", "Accuracy", "Running", "Dumps"})
      if (!hasSamples)
        INGOT_TRY(commandLine.rejectFlags(
            commandLine.findGivenFlag(group),
            "with -merge, unless -input-dataset gives samples to measure; drop it"));
    commandLine.getFileAccessPlan().addInputs(options.mergedPaths, "a profile to merge");
  }
  std::unique_ptr<Model> model;
  if (!options.merge || hasSamples || !options.modelPaths.empty())
    model = INGOT_TRY(options.open(commandLine));
  if (!options.merge && !hasSamples)
    return makeError("no samples were given; pass {0}", formatOption("input-dataset", "PATH"));
  INGOT_TRY(declareSampleFiles(commandLine, options.dataset));
  INGOT_TRY(checkFileAccess(commandLine));
  return model;
}

Expected<Profile> mergeAndMeasure(const CommandLine &commandLine, const Model *model,
                                  const Options &options) {
  Profile profile = INGOT_TRY(mergeProfiles(options.mergedPaths));
  if (model)
    INGOT_TRY(
        withContext(profile.checkModel(model->fingerprint()), "'" + options.mergedPaths[0] + "'"));
  if (const auto previous = INGOT_TRY(readReplacedProfile(options.outputPath, profile.fingerprint)))
    INGOT_TRY(copyEdits(*previous, profile));
  if (options.dataset.sources.empty())
    return profile;
  PipelineOptions pipeline = options.pipeline;
  if (!commandLine.isGiven("min-sqnr"))
    pipeline.quantization.minSqnrDb = INGOT_TRY(applyStoredOptions(profile.options, {})).minSqnrDb;
  return measureProfile(*model, options.dataset, pipeline, std::move(profile));
}

Expected<Profile> profileSamples(const Model &model, const Options &options) {
  const std::optional<Profile> previous =
      INGOT_TRY(readReplacedProfile(options.outputPath, model.fingerprint()));
  return profileModel(model, options.dataset, options.pipeline, options.shard,
                      previous ? &*previous : nullptr);
}

void printProfile(raw_ostream &out, const Profile &profile, StringRef path) {
  out << llvm::formatv("wrote {0}: {1} tensors over {2} samples\n", path, profile.tensors.size(),
                       profile.sampleCount);
  for (Precision precision : {Precision::Int16, Precision::Float})
    if (const int64_t count = llvm::count(llvm::make_second_range(profile.layers), precision))
      startSummaryRow(out, getName(precision))
          << count << " of " << profile.layers.size() << " layers\n";
  if (const std::optional<AccuracyRecord> &record = profile.accuracy)
    printAccuracySummary(out,
                         {record->outputs, record->sampleCount, record->configuration.empty()});
}

Error run(CommandLine &commandLine, Options &options) {
  const std::unique_ptr<Model> model = INGOT_TRY(openFiles(commandLine, options));
  const Profile profile =
      INGOT_TRY(options.merge ? mergeAndMeasure(commandLine, model.get(), options)
                              : profileSamples(*model, options));
  INGOT_TRY(saveProfile(profile, options.outputPath));
  printResults([&](raw_ostream &out) { printProfile(out, profile, options.outputPath); });
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  CommandLine commandLine("model-profiler",
                          "Runs a model on sample data, checks the accuracy of its quantized form, "
                          "and writes the profile with which model-compiler quantizes it.",
                          "model-profiler -m resnet50.onnx -input-dataset=images/ "
                          "-use-imagenet-normalization -dump-profile=p.yaml\n"
                          "model-profiler -merge part0.yaml part1.yaml -dump-profile=p.yaml");
  Options options;
  addModelFlags(commandLine, options);
  addDatasetFlags(commandLine, options.dataset, /*readsLabels=*/false);
  commandLine.add("shard=I/N", "Profile only part I of N, counting from 0 or from 1.",
                  [&](StringRef text) { return parseShard(text, options.shard); });
  commandLine.beginGroup("Profile");
  addOutputFile(commandLine, "dump-profile=FILE", "The YAML file to write.", getProfileFileKind(),
                options.outputPath);
  commandLine.add("merge",
                  "Add up the profiles that are named after the flags. With -m and the whole "
                  "-input-dataset, also measure the result.",
                  [&](StringRef paths) {
                    options.merge = true;
                    for (StringRef path : llvm::split(paths, ','))
                      if (!path.empty())
                        options.mergedPaths.push_back(path.str());
                    return Error::success();
                  });
  commandLine.acceptPositional(options.mergedPaths);
  commandLine.beginGroup("Accuracy");
  addMinSqnrFlag(commandLine, options.pipeline.quantization);
  addImageFlags(commandLine, options.dataset);
  addBackendFlags(commandLine, options.pipeline);
  addDumpFlags(commandLine, options.pipeline);
  return runTool(commandLine, argc, argv, [&] { return run(commandLine, options); });
}
