// Opens models that are written in ONNX's text syntax.
#pragma once

#include "TestDirectory.h"
#include "ingot/Driver/Pipeline.h"

namespace ingot::test {

class ModelFixture : public testing::Test {
protected:
  std::unique_ptr<Model> openTextModel(StringRef graph) const {
    const std::string text = "<ir_version: 8, opset_import: [\"\" : 17]>" + graph.str();
    return unwrapOrFail(openModel(directory.write("model.onnxtxt", text)));
  }

  TestDirectory directory;
};

} // namespace ingot::test
