// Chooses each layer's precision, so that a quantized model keeps its accuracy.
#include "Flags.h"
#include "MetricFlags.h"
#include "ResultFlags.h"
#include "Tool.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include <csignal>

using namespace ingot;

namespace {

struct Options : ToolOptions {
  DatasetOptions dataset;
  TuningOptions tuning;
  ResultOptions results;
};

volatile std::sig_atomic_t interrupted = 0;

void handleInterrupts(void (*handler)(int)) {
  for (int signal : {SIGINT, SIGTERM})
    std::signal(signal, handler);
}

void addAccuracyFlag(CommandLine &commandLine, StringRef spelling, StringRef help,
                     AccuracyTarget::Kind kind, AccuracyTarget &target) {
  commandLine.add(spelling, help, [kind, &target](StringRef text) -> Error {
    const double unit = text.consume_back("%") ? 0.01 : 1;
    const double minValue = kind == AccuracyTarget::Score ? -1e30 : 0;
    target = {kind, unit * INGOT_TRY(CommandLine::parseReal(text, minValue, 1e30))};
    return Error::success();
  });
}

Error checkAccuracyTarget(const CommandLine &commandLine, const TuningOptions &tuning) {
  const auto given = llvm::filter_to_vector(
      std::array<StringRef, 3>{"max-accuracy-drop", "max-relative-drop", "target-accuracy"},
      [&](StringRef name) { return commandLine.isGiven(name); });
  if (given.size() > 1)
    return makeError("{0} and {1} both set the target; keep one", formatOption(given[0]),
                     formatOption(given[1]));
  const auto [kind, amount] = tuning.target;
  const bool isFraction = tuning.metric.command.empty() || kind == AccuracyTarget::RelativeDrop;
  if (isFraction && (kind == AccuracyTarget::Score ? amount > 1 : amount >= 1))
    return makeError("{0} is a fraction of 1; for {1} percent, write {1}%", formatOption(given[0]),
                     llvm::format("%g", amount));
  if (!tuning.metric.command.empty())
    return commandLine.rejectFlags({"margin"},
                                   "with -metric-command; allow a smaller drop instead");
  return Error::success();
}

Error completeOptions(CommandLine &commandLine, Options &options) {
  if (options.dataset.sources.empty())
    return makeError("there are no samples to tune on; pass {0}",
                     formatOption("input-dataset", "PATH"));
  if (!options.pipeline.quantizes())
    return makeError("there is no profile to tune; pass {0} (model-profiler writes one) or {1}",
                     formatOption("load-profile", "FILE"),
                     formatOption("quantization-mode", "dynamic"));
  TuningOptions &tuning = options.tuning;
  if (tuning.tunedProfilePath.empty())
    return makeError("no output file was given; pass {0}",
                     formatOption("dump-tuned-profile", "FILE"));
  if (tuning.historyPath.empty()) {
    tuning.historyPath = tuning.tunedProfilePath + ".history.json";
    commandLine.getFileAccessPlan().addOutput(tuning.historyPath, "the history",
                                              getTuningHistoryFileKind());
  }
  return declareSampleFiles(commandLine, options.dataset);
}

Error run(CommandLine &commandLine, Options &options) {
  std::unique_ptr<Model> model = INGOT_TRY(options.open(commandLine));
  INGOT_TRY(completeOptions(commandLine, options));
  INGOT_TRY(checkFileAccess(commandLine));
  options.tuning.print = [](const Twine &line) {
    printResults([&](raw_ostream &out) { out << line << '\n'; });
  };
  options.tuning.isInterrupted = [] { return interrupted != 0; };
  handleInterrupts([](int) { interrupted = 1; });

  const TuningResult result =
      INGOT_TRY(tuneModel(*model, options.dataset, options.pipeline, options.tuning));
  handleInterrupts(SIG_DFL);
  options.pipeline.profile = result.profile;
  options.bundle.name = getDefaultBundleName(options.modelPaths);
  if (!interrupted)
    INGOT_TRY(
        writeResults(*model, options.results, options, options.dataset, options.tuning.metric));
  if (result.meetsTarget)
    return Error::success();
  return makeError("the target was not met: the best score is {0:f6}, and {1:f6} is needed. '{2}' "
                   "holds the precisions of that trial; {3}",
                   result.score, result.target, options.tuning.tunedProfilePath,
                   result.stoppedBy.empty() ? "lower the target"
                                            : "run the same command again to continue");
}

void addSearchFlags(CommandLine &commandLine, TuningOptions &tuning) {
  commandLine.beginGroup("Search");
  addOutputFile(commandLine, "dump-tuned-profile=FILE",
                "The YAML file to write. It always holds the best precisions so far.",
                getProfileFileKind(), tuning.tunedProfilePath);
  addAccuracyFlag(commandLine, "max-accuracy-drop=D",
                  "How far the metric may fall below float's. The default is 0.01, one point.",
                  AccuracyTarget::AbsoluteDrop, tuning.target);
  addAccuracyFlag(commandLine, "max-relative-drop=D", "The same, as a fraction of float's metric.",
                  AccuracyTarget::RelativeDrop, tuning.target);
  addAccuracyFlag(commandLine, "target-accuracy=A", "The minimum metric, whatever float's is.",
                  AccuracyTarget::Score, tuning.target);
  commandLine.addReal("margin=Z",
                      "Clear the target by Z standard errors, so that the result holds on other "
                      "samples. The default is 1.",
                      tuning.margin, 0, 10);
  commandLine.addInteger("max-trials=N", "Stop after N new trials.", tuning.maxTrials, 1,
                         INT32_MAX);
  commandLine.addReal("timeout=SECONDS", "Stop after this long. The default is 300.",
                      tuning.timeoutSeconds, 0.001, 1e8);
  addOutputFile(commandLine, "history=FILE",
                "Where trials are saved and resumed from. By default, the tuned profile's name "
                "with .history.json added.",
                getTuningHistoryFileKind(), tuning.historyPath);
  for (StringRef name : {"max-iter-per-node", "acc-drop-skip"})
    commandLine.addUnsupportedFlag(name,
                                   "the tuner chooses precisions, not ranges, within -max-trials");
  commandLine.addCheck([&] { return checkAccuracyTarget(commandLine, tuning); });
}

} // namespace

int main(int argc, char **argv) {
  CommandLine commandLine("model-tuner",
                          "Finds the fastest mix of int8, int16 and float layers that keeps a "
                          "model's accuracy, and writes it as a profile for model-compiler.",
                          "model-tuner -m net.onnx -load-profile=p.yaml -input-dataset=samples.npy "
                          "-max-accuracy-drop=0.01 -dump-tuned-profile=t.yaml\n"
                          "model-compiler -m net.onnx -load-profile=t.yaml -emit-bundle=out/");
  Options options;
  addModelFlags(commandLine, options);
  addDatasetFlags(commandLine, options.dataset);
  addListFlags(commandLine, "dataset-path", "dataset-file", options.dataset);
  addSearchFlags(commandLine, options.tuning);
  addMetricFlags(commandLine, options.tuning.metric);
  addImageFlags(commandLine, options.dataset);
  addQuantizationFlags(commandLine, options);
  addResultFlags(commandLine, options.results, options);
  addBackendFlags(commandLine, options.pipeline);
  commandLine.addCheck([&] {
    return options.pipeline.backend == Backend::CPU
               ? Error::success()
               : makeError("-backend=Interpreter cannot tell which mix is fastest; drop the flag");
  });
  addTargetFlags(commandLine, options.pipeline.compile.target, /*mayCrossCompile=*/false);
  return runTool(commandLine, argc, argv, [&] { return run(commandLine, options); });
}
