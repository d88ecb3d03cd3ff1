// -report and -export-onnx: the report on a quantized model, and its export.
#pragma once

#include "Flags.h"
#include "ingot/Driver/Tuning.h"

namespace ingot {

struct ResultOptions {
  std::vector<std::string> reportPaths;
  std::string onnxPath;

  bool empty() const { return reportPaths.empty() && onnxPath.empty(); }
};

void addResultFlags(CommandLine &commandLine, ResultOptions &results, const ToolOptions &options);

/// Writes the requested files. `dataset` and `metric` are for the report.
Error writeResults(const Model &model, const ResultOptions &results, const ToolOptions &options,
                   const DatasetOptions &dataset, const MetricOptions &metric);

} // namespace ingot
