// Classifies images. It can also profile on them, or compile a bundle for them.
#include "Flags.h"
#include "Tool.h"
#include "ingot/Data/Labels.h"
#include "ingot/Driver/Classify.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Driver/Profiling.h"
#include "ingot/Driver/Timing.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Path.h"

#include <iostream>

using namespace ingot;

namespace {

struct Options : ToolOptions {
  DatasetOptions dataset;
  std::vector<std::string> imagePaths;
  int64_t topK = 1;
  int64_t labelOffset = 0;
  bool softmax = false;
  std::string classNamesPath;
  std::vector<std::string> expectedLabels;
  std::optional<int64_t> iterations;
  bool time = false;
  std::string profileOutputPath;
};

/// A line is one path, or several with spaces between them.
std::vector<std::string> readPathsFromStdin() {
  std::vector<std::string> paths;
  for (std::string line; std::getline(std::cin, line);) {
    SmallVector<StringRef> words;
    if (llvm::sys::fs::exists(StringRef(line).trim()))
      words = {StringRef(line).trim()};
    else
      llvm::SplitString(line, words);
    paths.insert(paths.end(), words.begin(), words.end());
  }
  return paths;
}

Error addImageSource(Options &options) {
  if (options.imagePaths == std::vector<std::string>{"-"})
    options.imagePaths = readPathsFromStdin();
  std::vector<DatasetSource> &sources = options.dataset.sources;
  if (!options.imagePaths.empty())
    sources.push_back({.files = options.imagePaths});
  if (sources.empty())
    return makeError("no images were given; name them, or pass {0} or {1}",
                     formatOption("input-image-dir", "DIR"),
                     formatOption("input-image-list-file", "FILE"));
  return Error::success();
}

/// One for each sample, or none.
Expected<std::vector<int64_t>> getExpectedLabels(const Samples &samples, int64_t classCount,
                                                 ArrayRef<std::string> outputNames,
                                                 const Options &options) {
  std::vector<int64_t> labels;
  if (options.expectedLabels.empty()) {
    if (samples.hasLabels())
      labels = INGOT_TRY(readLabels(samples));
    else if (options.labelOffset >= 0 && options.labelOffset < classCount)
      labels = inferDirectoryLabels(
          samples, classCount - options.labelOffset,
          outputNames.drop_front(outputNames.empty() ? 0 : options.labelOffset));
    INGOT_TRY(checkLabelRange(samples, labels, classCount, options.labelOffset));
    return labels;
  }
  for (const std::string &text : options.expectedLabels)
    labels.push_back(INGOT_TRY(withContext(CommandLine::parseInteger(text, INT32_MIN, INT32_MAX),
                                           formatOption("expected-labels"))));
  if (std::ssize(labels) != samples.size())
    return makeError("{0} has {1} labels for {2} images; give one for each",
                     formatOption("expected-labels"), labels.size(), samples.size());
  INGOT_TRY(checkLabelOrder(samples, labels));
  return labels;
}

/// One for each index in the output, or none.
Expected<std::vector<std::string>> readOutputNames(int64_t classCount, const Options &options) {
  if (options.classNamesPath.empty())
    return std::vector<std::string>();
  std::vector<std::string> names = INGOT_TRY(readClassNames(options.classNamesPath));
  int64_t count = names.size();
  if (count != classCount && (options.labelOffset < 0 || count != classCount - options.labelOffset))
    return makeError(
        "'{0}' has {1} names, but the model has {2} classes; write one name on each line, "
        "with no title, or pass {3} if the model has a background class",
        options.classNamesPath, count, classCount, formatOption("label-offset"));
  names.insert(names.begin(), classCount - count, "");
  return names;
}

/// Prints in Glow's format, and counts the samples whose label is among their best classes.
struct RankingPrinter {
  const Options &options;
  const Samples &samples;
  std::vector<int64_t> labels;
  std::vector<std::string> names;
  int64_t top1HitCount = 0, topKHitCount = 0;

  void add(raw_ostream &out, int64_t sample, ArrayRef<RankedClass> ranking) {
    out << " File: " << samples.getName(sample);
    bool hit = false;
    for (auto [rank, entry] : llvm::enumerate(ranking)) {
      int64_t label = entry.index - options.labelOffset;
      out << (rank == 0 ? "\t" : "\t\t\t\t\t\t") << "Label-K" << rank + 1 << ": " << label
          << llvm::format(" (probability: %.4f)", entry.score)
          << (names.empty() ? "" : " " + names[entry.index]) << '\n';
      if (!labels.empty() && labels[sample] == label) {
        hit = true;
        top1HitCount += rank == 0;
      }
    }
    topKHitCount += hit;
    if (!hit && !labels.empty())
      out << " File: " << samples.getName(sample) << " doesn't match index: " << labels[sample]
          << " in the top " << options.topK << " pairs\n";
  }

  void printAccuracy(raw_ostream &out) const {
    auto print = [&](int64_t k, int64_t hits) {
      out << llvm::formatv("Top-{0} accuracy: {1:p2} ({2} of {3})\n", k,
                           static_cast<double>(hits) / labels.size(), hits, labels.size());
    };
    print(1, top1HitCount);
    if (options.topK > 1)
      print(options.topK, topKHitCount);
  }
};

/// Returns the number of images that missed their -expected-labels.
Expected<int64_t> classifyImages(const Model &model, const Options &options) {
  auto [graph, dataset] = INGOT_TRY(importWithDataset(model, options.dataset, options.pipeline));
  int64_t classCount = INGOT_TRY(getClassCount(graph, dataset));
  RankingPrinter printer{options, dataset.getSamples()};
  printer.names = INGOT_TRY(readOutputNames(classCount, options));
  printer.labels =
      INGOT_TRY(getExpectedLabels(dataset.getSamples(), classCount, printer.names, options));
  auto signature =
      BundleSignature::fromGraph(graph, INGOT_TRY(prepareGraph(graph, options.pipeline)));
  auto executable = INGOT_TRY(makeExecutable(std::move(graph), options.pipeline));

  INGOT_TRY(classify(*executable, dataset, [&](int64_t sample, MutableArrayRef<double> scores) {
    if (options.softmax)
      applySoftmax(scores);
    printResults(
        [&](raw_ostream &out) { printer.add(out, sample, rankTopClasses(scores, options.topK)); });
  }));
  if (!printer.labels.empty() && options.expectedLabels.empty())
    printResults([&](raw_ostream &out) { printer.printAccuracy(out); });
  if (options.iterations || options.time) {
    std::vector<Tensor> inputs = INGOT_TRY(dataset.readBatch(0));
    RunTimes times = INGOT_TRY(timeModel(*executable, options.pipeline.backend, signature, inputs,
                                         options.iterations.value_or(10)));
    printResults([&](raw_ostream &out) { out << times << '\n'; });
  }
  return options.expectedLabels.empty() ? 0 : dataset.getSamples().size() - printer.topKHitCount;
}

Error emitBundleForImages(CommandLine &commandLine, const Model &model, Options &options) {
  ModelSamples samples =
      INGOT_TRY(ModelSamples::open(model, options.dataset, options.pipeline.import));
  // The header tells the user to preprocess as the profile did, so the flags must agree with that.
  if (options.pipeline.profile && !commandLine.findGivenFlag("Images").empty())
    INGOT_TRY(samples.importGraphWithDataset(options.pipeline));
  INGOT_TRY(samples.bindShapes(options.pipeline));
  return emitBundle(commandLine, model, options);
}

Error checkFlags(const CommandLine &commandLine, const Options &options) {
  bool isProfiling = !options.profileOutputPath.empty(),
       isCompiling = !options.bundleDirectory.empty();
  if (isProfiling && (isCompiling || options.pipeline.quantizes()))
    return makeError("{0} runs the float model; quantize or compile in a second command, with {1}",
                     formatOption("dump-profile"), formatOption("load-profile"));
  if (isProfiling || isCompiling)
    INGOT_TRY(commandLine.rejectFlags({"expected-labels", "labels", "label-column", "iterations"},
                                      "when no image is ranked; drop it, or " +
                                          formatOption("dump-profile") + " and " +
                                          formatOption("emit-bundle")));
  if (isCompiling)
    return options.pipeline.backend == Backend::CPU
               ? Error::success()
               : makeError("{0} cannot make a bundle; drop it",
                           formatOption("backend", "Interpreter"));
  const std::string reason = "without " + formatOption("emit-bundle", "DIR") + "; add that";
  INGOT_TRY(commandLine.rejectFlags({"target", "float-abi", "relocation-model"}, reason));
  return commandLine.rejectFlags(commandLine.findGivenFlag("Bundle"), reason);
}

Error run(CommandLine &commandLine, Options &options, int64_t &missCount) {
  std::unique_ptr<Model> model = INGOT_TRY(options.open(commandLine));
  INGOT_TRY(addImageSource(options));
  INGOT_TRY(declareSampleFiles(commandLine, options.dataset));
  INGOT_TRY(checkFileAccess(commandLine));
  StringRef path = options.modelPaths[0];
  if (!llvm::sys::fs::is_directory(path))
    path = llvm::sys::path::parent_path(path);
  printResults([&](raw_ostream &out) {
    out << "Model: " << (path.empty() ? "." : path) << "\nRunning " << options.pipeline.threads
        << " thread(s).\n";
  });

  if (!options.bundleDirectory.empty())
    return emitBundleForImages(commandLine, *model, options);
  if (!options.profileOutputPath.empty())
    return saveProfile(INGOT_TRY(profileModel(*model, options.dataset, options.pipeline)),
                       options.profileOutputPath);
  missCount = INGOT_TRY(classifyImages(*model, options));
  return Error::success();
}

void addRankingFlags(CommandLine &commandLine, Options &options) {
  commandLine.beginGroup("Ranking");
  commandLine.addInteger("topk=K", "Print the K best classes. The default is 1.", options.topK, 1,
                         INT32_MAX);
  addInputFile(commandLine, "labels|labels-file=FILE", "The names of the classes, one a line.",
               options.classNamesPath);
  commandLine.addInteger("label-offset=N", "Subtracted from each class's number.",
                         options.labelOffset, -INT32_MAX, INT32_MAX);
  commandLine.add("compute-softmax", "For a model that ends in logits.", options.softmax);
  commandLine.addList("expected-labels=LIST",
                      "A class for each image. The exit status is the number of images whose class "
                      "is not among the K best, up to 255.",
                      options.expectedLabels);
}

} // namespace

int main(int argc, char **argv) {
  CommandLine commandLine(
      "image-classifier",
      "Classifies the images that are named after it. For a list with labels, it also prints the "
      "accuracy.",
      "image-classifier images/*.jpg -m resnet50.onnx -use-imagenet-normalization -topk=5\n"
      "image-classifier images/*.png -m resnet50 -image-mode=0to1 -dump-profile=p.yaml");
  Options options;
  commandLine.acceptPositional(options.imagePaths);
  addModelFlags(commandLine, options);
  addDatasetFlags(commandLine, options.dataset);
  addListFlags(commandLine, "input-image-dir", "input-image-list-file", options.dataset);
  commandLine.addInteger("minibatch=N",
                         "Images in each run, if the model allows; 0 is all of them.",
                         options.dataset.batchSize, 0, INT32_MAX);
  addOutputFile(commandLine, "dump-profile=FILE", "Profile on the images, instead of ranking them.",
                getProfileFileKind(), options.profileOutputPath);
  addImageFlags(commandLine, options.dataset);
  addRankingFlags(commandLine, options);
  addBackendFlags(commandLine, options.pipeline);
  commandLine.addInteger("iterations=N", "Also time N runs of the first batch.", options.iterations,
                         1, 100'000'000);
  commandLine.add("time", "The same as -iterations=10.", options.time);
  addQuantizationFlags(commandLine, options);
  addBundleFlags(commandLine, options);
  addTargetFlags(commandLine, options.pipeline.compile.target, /*mayCrossCompile=*/true);
  addDumpFlags(commandLine, options.pipeline);
  commandLine.addCheck([&] { return checkFlags(commandLine, options); });

  int64_t missCount = 0;
  int status =
      runTool(commandLine, argc, argv, [&] { return run(commandLine, options, missCount); });
  return status != 0 ? status : std::min<int64_t>(missCount, 255);
}
