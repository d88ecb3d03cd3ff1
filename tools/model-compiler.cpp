// Compiles a model into an object file and a header.
#include "Flags.h"
#include "MetricFlags.h"
#include "ResultFlags.h"
#include "Tool.h"
#include "ingot/Driver/Describe.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

using namespace ingot;

namespace {

struct Options : ToolOptions {
  bool describe = false;
  bool json = false;
  ResultOptions results;
  DatasetOptions dataset;
  MetricOptions metric;
};

void printDescription(const Model &model, const Options &options) {
  if (options.json) {
    const llvm::json::Object description = describeModelAsJson(model);
    printResults(
        [&](raw_ostream &out) {
          out << llvm::formatv("{0:2}\n", llvm::json::Value(llvm::json::Object(description)));
        },
        description);
    return;
  }
  ImportOptions import = options.pipeline.import;
  import.note = logNote;
  if (options.pipeline.profile)
    bindProfiledShapes(model, *options.pipeline.profile, import);
  printResults([&](raw_ostream &out) { describeModel(out, model, import); });
}

Error checkReportFlags(const CommandLine &commandLine, const Options &options) {
  if (options.results.reportPaths.empty())
    INGOT_TRY(commandLine.rejectFlags(
        {"input-dataset"}, "without " + formatOption("report", "FILE") +
                               "; to quantize from samples, run model-profiler on them"));
  if (options.dataset.sources.empty())
    for (StringRef group : {"Metric", "Images"})
      INGOT_TRY(commandLine.rejectFlags(commandLine.findGivenFlag(group),
                                        "without " + formatOption("report") + " and " +
                                            formatOption("input-dataset") + "; add those"));
  return Error::success();
}

Error run(CommandLine &commandLine, Options &options) {
  if (!options.describe)
    INGOT_TRY(
        commandLine.rejectFlags({"json"}, "without " + formatOption("describe") + "; add that"));
  std::unique_ptr<Model> model = INGOT_TRY(options.open(commandLine));
  INGOT_TRY(declareSampleFiles(commandLine, options.dataset));
  INGOT_TRY(checkFileAccess(commandLine));
  if (options.describe)
    printDescription(*model, options);

  const CompileOptions compile = getCompileOptions(options.pipeline);
  if (!options.bundleDirectory.empty() || compile.afterPass || compile.dumpIR ||
      compile.dumpLLVMIR || compile.dumpAssembly) {
    INGOT_TRY(emitBundle(commandLine, *model, options));
  } else if (!commandLine.findGivenFlag("Dumps").empty()) {
    Graph graph = INGOT_TRY(importGraph(*model, options.pipeline));
    INGOT_TRY(prepareGraph(graph, options.pipeline));
  } else if (!options.describe && options.results.empty()) {
    return makeError("no output was requested; pass {0}, or {1} to see the model",
                     formatOption("emit-bundle", "DIR"), formatOption("describe"));
  }
  return writeResults(*model, options.results, options, options.dataset, options.metric);
}

} // namespace

int main(int argc, char **argv) {
  CommandLine commandLine(
      "model-compiler",
      "Compiles an ONNX, TFLite or Caffe2 model into a bundle: an object file and a "
      "header that link into any C program, with no runtime.",
      "model-compiler -m resnet50.onnx -load-profile=p.yaml -emit-bundle=out/\n"
      "cc app.c out/resnet50.o");
  Options options;
  addModelFlags(commandLine, options);
  commandLine.add("describe",
                  "Print the model's inputs, outputs, operators, parameters and multiply-adds.",
                  options.describe);
  commandLine.add("json", "With -describe: print the inputs, outputs and operators as JSON.",
                  options.json);
  addBundleFlags(commandLine, options);
  commandLine.add("backend=CPU", "The only backend that makes bundles.", [](StringRef name) {
    return name.equals_insensitive("CPU")
               ? Error::success()
               : makeError("'{0}' cannot make a bundle; use CPU, or drop the flag", name);
  });
  addTargetFlags(commandLine, options.pipeline.compile.target, /*mayCrossCompile=*/true);
  addQuantizationFlags(commandLine, options);
  addResultFlags(commandLine, options.results, options);
  addDatasetFlags(commandLine, options.dataset);
  addMetricFlags(commandLine, options.metric);
  addImageFlags(commandLine, options.dataset);
  commandLine.addCheck([&] { return checkReportFlags(commandLine, options); });
  addDumpFlags(commandLine, options.pipeline);
  return runTool(commandLine, argc, argv, [&] { return run(commandLine, options); });
}
