#include "ResultFlags.h"

#include "Tool.h"
#include "ingot/Driver/Export.h"
#include "ingot/Driver/Report.h"
#include "ingot/Support/Option.h"

namespace ingot {

static Error checkResultFlags(const ResultOptions &results, const ToolOptions &options) {
  if (!results.reportPaths.empty() && options.profilePath.empty() && !options.pipeline.quantizes())
    return makeError("{0} compares the quantized model with float; add {1} or {2}",
                     formatOption("report"), formatOption("load-profile", "FILE"),
                     formatOption("quantization-mode", "dynamic"));
  if (!results.onnxPath.empty() && !options.bundle.symbolValues.empty())
    return makeError("{0} writes one set of shapes; give {1} one value",
                     formatOption("export-onnx"), formatOption("onnx-define-symbol"));
  return Error::success();
}

void addResultFlags(CommandLine &commandLine, ResultOptions &results, const ToolOptions &options) {
  commandLine.beginGroup("Report and export");
  addOutputFile(commandLine, "export-onnx=FILE", "Save the quantized model as standard QDQ ONNX.",
                getExportedModelFileKind(), results.onnxPath);
  commandLine.add("report=FILE",
                  "Write a page that compares the quantized model with float, or the same data if "
                  "FILE ends in .json. Give it twice for both.",
                  [&](StringRef path) {
                    results.reportPaths.push_back(path.str());
                    commandLine.getFileAccessPlan().addOutput(path, formatOption("report"),
                                                              getReportFileKind());
                    return checkWritableFile(path);
                  });
  commandLine.addCheck([&] { return checkResultFlags(results, options); });
}

static Error writeOnnx(const Model &model, const ToolOptions &options, StringRef name,
                       StringRef path) {
  PipelineOptions pipeline = options.pipeline;
  pipeline.dump = {};
  const QuantizationSummary summary =
      INGOT_TRY(exportModel(model, pipeline, toIdentifier(name), path));
  printResults([&](raw_ostream &out) {
    out << "wrote " << path;
    if (pipeline.quantizes())
      out << llvm::formatv(": QDQ, with {0:p1} of multiply-adds in int8\n",
                           summary.getMacFraction(Precision::Int8));
    else
      out << " in the model's own precision; " << formatOption("load-profile") << " quantizes it\n";
    for (const QuantizedTensor &tensor :
         llvm::concat<const QuantizedTensor>(summary.inputs, summary.outputs))
      out << llvm::formatv("  '{0}' has scale {1:e8} and zero point {2}\n", tensor.name,
                           tensor.scale, tensor.zeroPoint);
  });
  return Error::success();
}

Error writeResults(const Model &model, const ResultOptions &results, const ToolOptions &options,
                   const DatasetOptions &dataset, const MetricOptions &metric) {
  if (!results.onnxPath.empty())
    INGOT_TRY(writeOnnx(model, options, options.bundle.name, results.onnxPath));
  if (results.reportPaths.empty())
    return Error::success();
  const Report report =
      INGOT_TRY(makeReport(model, options.pipeline, options.bundle, dataset, metric));
  for (StringRef path : results.reportPaths) {
    INGOT_TRY(writeFile(path, getReportFileKind(), [&](raw_ostream &out) {
      path.ends_with_insensitive(".json") ? report.printJson(out) : report.printHtml(out);
    }));
    printResults([&](raw_ostream &out) { out << "wrote " << path << '\n'; });
  }
  return Error::success();
}

} // namespace ingot
