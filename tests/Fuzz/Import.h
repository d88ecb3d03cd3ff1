#pragma once

#include "FuzzSupport.h"

#include "ingot/Importer/Importer.h"

namespace ingot::fuzz {

/// Whatever the importer accepts must be a valid graph.
inline Error importModel(ArrayRef<std::string> paths) {
  std::unique_ptr<Model> model = INGOT_TRY(Model::open(paths));
  model->fingerprint();
  model->operators();
  ImportOptions options;
  for (const IoTensorInfo &input : model->inputs())
    if (!input.dimensions)
      options.inputs.push_back({.name = input.name, .shape = Shape{2, 6, 10, 9}});
  llvm::cantFail(verify(INGOT_TRY(model->import(options))));
  return Error::success();
}

} // namespace ingot::fuzz
