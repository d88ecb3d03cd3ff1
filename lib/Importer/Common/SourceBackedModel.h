// A model that is held as plain data, whichever format it was read from.
#pragma once

#include "Common/SourceModel.h"

namespace ingot::importer {

class SourceBackedModel : public Model {
public:
  explicit SourceBackedModel(SourceModel model) : model(std::move(model)) {}

  ModelFormat format() const override { return model.dialect->format; }
  std::vector<std::string> getFilePaths() const override { return model.filePaths; }
  std::string fingerprint() const override { return computeFingerprint(model); }
  std::vector<IoTensorInfo> inputs() const override {
    return {model.graph.inputs.begin(), model.graph.inputs.end()};
  }
  std::vector<IoTensorInfo> outputs() const override {
    return {model.graph.outputs.begin(), model.graph.outputs.end()};
  }
  std::vector<OperatorUse> operators() const override;
  Expected<std::vector<std::string>>
  getRequiredInputNames(const ImportOptions &options) const override;
  Expected<Graph> import(const ImportOptions &options) const override;

private:
  SourceModel model;
};

} // namespace ingot::importer
