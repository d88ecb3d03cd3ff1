#include "TestDirectory.h"
#include "ingot/Importer/Importer.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

using namespace ingot;
using namespace ingot::test;
using testing::ElementsAre;

namespace {

TEST(ModelFilePaths, ListsExternalDataOfEveryTensor) {
  TestDirectory directory;
  auto setExternalData = [&](onnx::TensorProto *tensor, const std::string &location) {
    directory.write(location, "1234");
    tensor->set_name(location);
    tensor->set_data_type(onnx::TensorProto::FLOAT);
    tensor->set_data_location(onnx::TensorProto::EXTERNAL);
    auto *entry = tensor->add_external_data();
    entry->set_key("location");
    entry->set_value(location);
    return tensor;
  };
  auto addAttribute = [](onnx::NodeProto *node, onnx::AttributeProto::AttributeType type) {
    auto *attribute = node->add_attribute();
    attribute->set_type(type);
    return attribute;
  };
  constexpr auto tensorType = onnx::AttributeProto::TENSOR, graphType = onnx::AttributeProto::GRAPH;

  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  onnx::GraphProto &graph = *model.mutable_graph();
  setExternalData(graph.add_initializer(), "data/initializer");
  setExternalData(graph.add_initializer(), "data/initializer")->set_name("same file");
  setExternalData(graph.add_initializer(), "unsupported")->set_data_type(onnx::TensorProto::STRING);
  setExternalData(addAttribute(graph.add_node(), tensorType)->mutable_t(), "attribute");
  setExternalData(addAttribute(graph.add_node(), graphType)->mutable_g()->add_initializer(),
                  "subgraph");
  onnx::FunctionProto &function = *model.add_functions();
  setExternalData(addAttribute(function.add_node(), tensorType)->mutable_t(), "function");
  onnx::AttributeProto attributeDefault;
  attributeDefault.set_type(tensorType);
  setExternalData(attributeDefault.mutable_t(), "default");
  // FunctionProto.attribute_proto is newer than libonnx 1.12.
  onnx::FunctionProto::GetReflection()->MutableUnknownFields(&function)->AddLengthDelimited(
      11, attributeDefault.SerializeAsString());
  directory.write("model.onnx", model.SerializeAsString());

  std::vector<std::string> expected;
  for (const char *name : {"model.onnx", "attribute", "data/initializer", "default", "function",
                           "subgraph", "unsupported"})
    expected.push_back(directory.path(name));
  EXPECT_EQ(unwrapOrFail(Model::open(directory.path()))->getFilePaths(), expected);
}

TEST(ModelFilePaths, ListsBothCaffe2Nets) {
  TestDirectory directory;
  std::string init = directory.write("init_net.pbtxt");
  std::string predict =
      directory.write("predict_net.pbtxt", R"(op { type: "Relu" input: "x" output: "y" })");
  directory.write("labels.txt");
  EXPECT_THAT(unwrapOrFail(Model::open(directory.path()))->getFilePaths(),
              ElementsAre(predict, init));
}

} // namespace
