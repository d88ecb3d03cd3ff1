#include "ModelReader.h"

#include "Common/Limits.h"
#include "Common/NodeCount.h"
#include "Common/SourceBackedModel.h"
#include "Operators.h"
#include "TensorReader.h"
#include "ingot/Importer/OnnxTensor.h"
#include "ingot/Support/Error.h"

#include "llvm/ADT/StringSet.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>

namespace ingot::importer::onnx {
namespace {

// Fields that are newer than the oldest libonnx that we build with.
constexpr int nodeOverloadField = 8, functionDefaultsField = 11, functionOverloadField = 13;

/// The values of a string or message field, whether or not this libonnx knows it.
std::vector<std::string> readNewerField(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values;
  const auto *reflection = message.GetReflection();
  const auto &unknown = reflection->GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i)
    if (const auto &field = unknown.field(i);
        field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  if (const auto *field = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated())
      return {reflection->GetString(message, field)};
    for (int i = 0; i < reflection->FieldSize(message, field); ++i)
      values.push_back(reflection->GetRepeatedMessage(message, field, i).SerializeAsString());
  }
  return values;
}

std::string readOverload(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values = readNewerField(message, number);
  return values.empty() ? "" : values.back();
}

std::string normalizeDomain(const std::string &domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualifyName(const std::string &domain, const std::string &name) {
  return normalizeDomain(domain).empty() ? name : domain + "." + name;
}

template <typename Message> Opsets readOpsets(const Message &message) {
  Opsets opsets;
  for (const auto &opset : message.opset_import())
    opsets[normalizeDomain(opset.domain())] = opset.version();
  return opsets;
}

SourceTensorInfo readTensorInfo(const proto::ValueInfoProto &message) {
  SourceTensorInfo info = {{message.name()}};
  const proto::TypeProto &type = message.type();
  if (!type.has_tensor_type()) {
    if (type.value_case() != proto::TypeProto::VALUE_NOT_SET)
      info.unsupportedReason = "sequences, optionals, maps and sparse values are out of scope as a "
                               "model's inputs; use tensors";
    return info;
  }
  if (int code = type.tensor_type().elem_type()) {
    if (Expected<ElemType> elem = decodeOnnxElemType(code))
      info.elem = *elem;
    else
      info.unsupportedReason = llvm::toString(elem.takeError());
  }
  if (!type.tensor_type().has_shape())
    return info;
  info.dimensions.emplace();
  for (const auto &dim : type.tensor_type().shape().dim()) {
    // Some exporters write -1 for an extent that they do not know.
    bool isStatic = dim.has_dim_value() && dim.dim_value() != -1;
    // Others write a placeholder as its name, which does not make two dimensions equal.
    bool isUnnamed = llvm::is_contained<StringRef>({"?", "-1", "None"}, dim.dim_param());
    info.dimensions->push_back({isStatic ? std::optional(dim.dim_value()) : std::nullopt,
                                isUnnamed ? "" : dim.dim_param()});
  }
  return info;
}

/// The names that a graph reads but does not define.
void addFreeNames(const SourceGraph &graph, std::vector<std::string> &names) {
  llvm::StringSet<> seen(llvm::from_range, getNames(graph.inputs));
  auto add = [&](ArrayRef<std::string> used) {
    for (const std::string &name : used)
      if (!graph.producers.contains(name) && !graph.initializers.contains(name) &&
          seen.insert(name).second)
        names.push_back(name);
  };
  for (const SourceOp &node : graph.nodes) {
    add(node.inputs);
    add(node.captures);
  }
  add(getNames(graph.outputs));
}

class ModelReader {
public:
  explicit ModelReader(StringRef path) : path(path) {}

  Expected<SourceModel> read(proto::ModelProto &message) {
    collectExternalDataPaths(message, path, externalDataPaths);
    SourceModel model = {&getDialect(), INGOT_TRY(read(*message.mutable_graph())),
                         readOpsets(message)};
    for (proto::FunctionProto &function : *message.mutable_functions()) {
      std::string type = qualifyName(function.domain(), function.name());
      model.functions[{type, readOverload(function, functionOverloadField)}] =
          INGOT_TRY(withContext(read(function, model.opsets), "function '" + type + "'"));
    }
    model.filePaths = {path.str()};
    externalDataPaths.erase(path.str());
    llvm::append_range(model.filePaths, externalDataPaths);
    return model;
  }

private:
  Expected<SourceFunction> read(proto::FunctionProto &message, const Opsets &modelOpsets) {
    SourceFunction function = {.opsets = readOpsets(message)};
    function.opsets.insert(modelOpsets.begin(), modelOpsets.end());
    for (const std::string &name : message.input())
      function.body.inputs.push_back({{name}});
    for (const std::string &name : message.output())
      function.body.outputs.push_back({{name}});
    for (const std::string &bytes : readNewerField(message, functionDefaultsField)) {
      proto::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes))
        return makeError("the default of an attribute is damaged");
      collectExternalDataPaths(attribute, path, externalDataPaths);
      function.defaults[attribute.name()] = INGOT_TRY(read(attribute));
    }
    INGOT_TRY(readNodes(*message.mutable_node(), function.body));
    return function;
  }

  Expected<SourceGraph> read(proto::GraphProto &message) {
    SourceGraph graph;
    auto addInitializer = [&](std::string name, auto &tensor) -> Error {
      Attribute value = INGOT_TRY(withContext(takeTensor(tensor, path), "tensor '" + name + "'"));
      if (!graph.initializers.try_emplace(name, std::move(value)).second)
        return makeError("there are two initializers named '{0}'", name);
      return Error::success();
    };
    for (proto::TensorProto &tensor : *message.mutable_initializer())
      INGOT_TRY(addInitializer(tensor.name(), tensor));
    for (proto::SparseTensorProto &tensor : *message.mutable_sparse_initializer())
      INGOT_TRY(addInitializer(tensor.values().name(), tensor));
    for (const auto &input : message.input())
      if (!graph.initializers.contains(input.name()))
        graph.inputs.push_back(readTensorInfo(input));
    for (const auto &output : message.output())
      graph.outputs.push_back(readTensorInfo(output));
    for (const auto &inner : message.value_info())
      graph.intermediates.push_back(readTensorInfo(inner));
    INGOT_TRY(readNodes(*message.mutable_node(), graph));
    return graph;
  }

  Error readNodes(google::protobuf::RepeatedPtrField<proto::NodeProto> &nodes, SourceGraph &graph) {
    if (nodes.size() > limits::maxNodeCount)
      return makeError("its {0} nodes are past the limit of {1}", nodes.size(),
                       limits::maxNodeCount);
    llvm::StringSet<> inputs;
    for (const SourceTensorInfo &input : graph.inputs)
      if (!inputs.insert(input.name).second)
        return makeError("there are two inputs named '{0}'", input.name);
    for (proto::NodeProto &message : nodes) {
      SourceOp node = INGOT_TRY(read(message));
      for (const std::string &output : node.outputs)
        if (!output.empty() && (inputs.contains(output) || graph.initializers.contains(output) ||
                                !graph.producers.try_emplace(output, graph.nodes.size()).second))
          return makeError("{0} '{1}' writes '{2}', which is already defined; each tensor needs a "
                           "name of its own",
                           node.type, node.name, output);
      graph.nodes.push_back(std::move(node));
    }
    return Error::success();
  }

  Expected<SourceOp> read(proto::NodeProto &message) {
    SourceOp node = {message.name(),
                     qualifyName(message.domain(), message.op_type()),
                     normalizeDomain(message.domain()),
                     readOverload(message, nodeOverloadField),
                     {message.input().begin(), message.input().end()},
                     {message.output().begin(), message.output().end()}};
    for (const std::string &output : node.outputs)
      if (node.name.empty())
        node.name = output;
    for (proto::AttributeProto &attribute : *message.mutable_attribute())
      node.attributes[attribute.name()] = INGOT_TRY(withContext(
          read(attribute), node.type + " '" + node.name + "': attribute " + attribute.name()));
    for (const SourceGraph *graph : getSubgraphs(node))
      addFreeNames(*graph, node.captures);
    return node;
  }

  Expected<Attribute> read(proto::AttributeProto &message) {
    if (!message.ref_attr_name().empty())
      return AttributeReference{message.ref_attr_name()};
    switch (message.type()) {
    case proto::AttributeProto::INT:
      return message.i();
    case proto::AttributeProto::FLOAT:
      return double{message.f()};
    case proto::AttributeProto::STRING:
      return message.s();
    case proto::AttributeProto::INTS:
      return Shape(message.ints().begin(), message.ints().end());
    case proto::AttributeProto::FLOATS:
      return std::vector<double>(message.floats().begin(), message.floats().end());
    case proto::AttributeProto::STRINGS:
      return std::vector<std::string>(message.strings().begin(), message.strings().end());
    case proto::AttributeProto::TENSOR:
      return takeTensor(*message.mutable_t(), path);
    case proto::AttributeProto::SPARSE_TENSOR:
      return takeTensor(*message.mutable_sparse_tensor(), path);
    case proto::AttributeProto::GRAPH:
      return std::make_shared<const SourceGraph>(INGOT_TRY(read(*message.mutable_g())));
    default:
      return UnsupportedReason{"attributes of type " +
                               proto::AttributeProto::AttributeType_Name(message.type()) +
                               " are out of scope"};
    }
  }

  StringRef path;
  std::set<std::string> externalDataPaths;
};

Error parseText(StringRef text, proto::ModelProto &message) {
  text.consume_front("\xEF\xBB\xBF");
  // libonnx's parser recurses once for each brace or parenthesis, with no limit of its own.
  int64_t depth = 0;
  for (char character : text) {
    depth = std::max<int64_t>(
        depth + (character == '{' || character == '(') - (character == '}' || character == ')'), 0);
    if (depth > 2 * limits::maxNestingDepth)
      return makeError("the text is nested past the limit of {0} levels", limits::maxNestingDepth);
  }
  try {
    if (auto status = proto::OnnxParser::Parse(message, text.str().c_str()); !status.IsOK())
      return makeError("this is not ONNX's text syntax: {0}", status.ErrorMessage());
  } catch (const std::exception &) {
    return makeError("this is not ONNX's text syntax: a number is malformed or out of range");
  }
  return Error::success();
}

Error parseBinary(StringRef bytes, proto::ModelProto &message) {
  INGOT_TRY(
      checkNodeCount(bytes, *proto::ModelProto::descriptor(), *proto::NodeProto::descriptor()));
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Error::success();
  return makeError(bytes.starts_with("\x08")
                       ? "the ONNX model is truncated or damaged; download or export it again"
                       : "this is not an ONNX model; export the model to ONNX");
}

} // namespace

Expected<std::unique_ptr<Model>> openModel(StringRef path, std::unique_ptr<llvm::MemoryBuffer> file,
                                           bool isText) {
  proto::ModelProto message;
  INGOT_TRY((isText ? parseText : parseBinary)(file->getBuffer(), message));
  file.reset();
  if (!message.has_graph() || message.opset_import().empty())
    return makeError("this is not an ONNX model, or it is truncated: it has no {0}; download or "
                     "export it again",
                     message.has_graph() ? "opset" : "graph");
  return std::make_unique<SourceBackedModel>(INGOT_TRY(ModelReader(path).read(message)));
}

} // namespace ingot::importer::onnx
