#include "TFLiteModel.h"

#include "ChannelsFirst.h"
#include "Common/SourceBackedModel.h"
#include "ModelReader.h"
#include "Operators.h"

namespace ingot::importer::tflite {
namespace {

class TFLiteModel final : public SourceBackedModel {
public:
  using SourceBackedModel::SourceBackedModel;

  Expected<Graph> import(const ImportOptions &options) const override {
    Graph graph = INGOT_TRY(SourceBackedModel::import(options));
    forEachGraph(graph, propagateChannelsFirst);
    return graph;
  }
};

} // namespace

Expected<std::unique_ptr<Model>> openModel(llvm::MemoryBufferRef file) {
  SourceGraph graph = INGOT_TRY(readMainGraph(file.getBuffer()));
  return std::make_unique<TFLiteModel>(
      SourceModel{.dialect = &getDialect(),
                  .graph = std::move(graph),
                  .filePaths = {file.getBufferIdentifier().str()}});
}

} // namespace ingot::importer::tflite
