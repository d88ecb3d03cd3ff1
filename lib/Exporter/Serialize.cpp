#include "OnnxGraph.h"

#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include <onnx/onnx_pb.h>

namespace ingot::exporter {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

TensorProto::DataType getDataTypeCode(ElemType type) {
  constexpr TensorProto::DataType codes[] = {
      TensorProto::BOOL,   TensorProto::INT8,    TensorProto::UINT8,    TensorProto::INT16,
      TensorProto::UINT16, TensorProto::INT32,   TensorProto::UINT32,   TensorProto::INT64,
      TensorProto::UINT64, TensorProto::FLOAT16, TensorProto::BFLOAT16, TensorProto::FLOAT,
      TensorProto::DOUBLE};
  return codes[static_cast<size_t>(type)];
}

void fillMessage(::onnx::GraphProto &proto, const OnnxGraph &graph);

void fillMessage(::onnx::ValueInfoProto &proto, const OnnxValueInfo &info) {
  proto.set_name(info.name);
  auto &type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(getDataTypeCode(info.type.elem));
  auto &shape = *type.mutable_shape();
  for (int64_t extent : info.type.shape)
    if (auto *dimension = shape.add_dim(); !info.hasRuntimeShape)
      dimension->set_dim_value(extent);
}

void fillMessage(AttributeProto &proto, const Attribute &attribute) {
  auto setInteger = [&](int64_t value) {
    proto.set_i(value);
    return AttributeProto::INT;
  };
  proto.set_type(std::visit(
      Overloaded{setInteger, [&](ElemType type) { return setInteger(getDataTypeCode(type)); },
                 [&](float value) {
                   proto.set_f(value);
                   return AttributeProto::FLOAT;
                 },
                 [&](const std::string &text) {
                   proto.set_s(text);
                   return AttributeProto::STRING;
                 },
                 [&](const Shape &values) {
                   proto.mutable_ints()->Add(values.begin(), values.end());
                   return AttributeProto::INTS;
                 },
                 [&](const std::shared_ptr<OnnxGraph> &body) {
                   fillMessage(*proto.mutable_g(), *body);
                   return AttributeProto::GRAPH;
                 }},
      attribute));
}

void fillMessage(::onnx::NodeProto &proto, const OnnxNode &node) {
  proto.set_name(node.name);
  proto.set_op_type(node.opType.str());
  for (const std::string &input : node.inputs)
    proto.add_input(input);
  for (const std::string &output : node.outputs)
    proto.add_output(output);
  for (const auto &[name, value] : node.attributes) {
    AttributeProto &attribute = *proto.add_attribute();
    attribute.set_name(name.str());
    fillMessage(attribute, value);
  }
}

void fillMessage(::onnx::GraphProto &proto, const OnnxGraph &graph) {
  proto.set_name(graph.name);
  for (const OnnxValueInfo &info : graph.inputs)
    fillMessage(*proto.add_input(), info);
  for (const OnnxValueInfo &info : graph.outputs)
    fillMessage(*proto.add_output(), info);
  for (const OnnxNode &node : graph.nodes)
    fillMessage(*proto.add_node(), node);
  for (const auto &[name, value] : graph.initializers) {
    TensorProto &tensor = *proto.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(getDataTypeCode(value.elem()));
    tensor.mutable_dims()->Add(value.shape().begin(), value.shape().end());
    tensor.set_raw_data(value.bytes().str());
  }
}

} // namespace

Expected<std::string> serialize(const OnnxGraph &graph) {
  // The first versions in which QuantizeLinear has 16 bits.
  constexpr int64_t irVersion = 10, opset = 21;
  ::onnx::ModelProto model;
  model.set_ir_version(irVersion);
  model.add_opset_import()->set_version(opset);
  model.set_producer_name("Ingot");
  fillMessage(*model.mutable_graph(), graph);
  if (model.ByteSizeLong() > INT32_MAX)
    return makeError("the model has {0} bytes, and one ONNX file holds 2 GiB; quantize more of it, "
                     "or export it in parts with {1}",
                     model.ByteSizeLong(), formatOption("output-name"));
  return model.SerializeAsString();
}

} // namespace ingot::exporter
