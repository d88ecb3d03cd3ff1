#include "ingot/Driver/Export.h"

#include "ingot/Driver/FileKinds.h"
#include "ingot/Exporter/Exporter.h"
#include "ingot/Graph/RandomSeed.h"
#include "ingot/Support/FileAccessPlan.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

namespace ingot {

Expected<QuantizationSummary> exportModel(const Model &model, const PipelineOptions &options,
                                          StringRef name, StringRef path) {
  const std::string option = formatOption("export-onnx");
  FileAccessPlan plan;
  plan.addInputs(model.getFilePaths(), "the model");
  plan.addOutput(path, option, getExportedModelFileKind());
  INGOT_TRY(plan.check());

  Graph graph = INGOT_TRY(importGraph(model, options));
  ScopedLogStage stage("exporting the model");
  QuantizationSummary summary;
  if (options.quantizes())
    summary =
        INGOT_TRY(insertQdqNodes(graph, options.profile.value_or(Profile()), options.quantization));
  bindRandomSeed(graph, options.randomSeed);
  const std::string bytes = INGOT_TRY(withContext(exportOnnx(std::move(graph), name), option));
  INGOT_TRY(writeFile(path, getExportedModelFileKind(), [&](raw_ostream &out) { out << bytes; }));
  return summary;
}

} // namespace ingot
