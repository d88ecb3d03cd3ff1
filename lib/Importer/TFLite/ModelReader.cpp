#include "ModelReader.h"

#include "Common/Limits.h"
#include "OptionReader.h"
#include "TensorReader.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace ingot::importer::tflite {
namespace {

using schema::BuiltinOperator;
using TensorDeclarations = std::vector<TensorDeclaration>;

std::string readText(const flatbuffers::String *string) {
  std::string text = string ? string->str() : "";
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

/// A unique name for each tensor. TFLite's names may be empty or repeated, in which case the
/// subgraph's inputs and outputs keep theirs, and others get their index as a suffix.
Expected<std::vector<std::string>> assignTensorNames(const schema::Subgraph &subgraph) {
  std::vector<std::string> names(getSize(subgraph.tensors()));
  Shape order = readInts(subgraph.inputs());
  order.append(readInts(subgraph.outputs()));
  order.append(getAllAxes(std::ssize(names)));
  llvm::StringSet<> usedNames;
  for (int64_t index : order) {
    const schema::Tensor *tensor = INGOT_TRY(getTable(subgraph.tensors(), index, "tensor"));
    std::string &name = names[index];
    if (!name.empty())
      continue;
    name = readText(tensor->name());
    while (name.empty() || !usedNames.insert(name).second)
      name = (name.empty() ? "tensor" : name) + "_" + std::to_string(index);
  }
  return names;
}

/// Appends the names of the tensors at `indices` to the node's `names`, and gives the node their
/// attributes.
Error connectTensors(SourceOp &node, std::vector<std::string> &names, ShapeRef indices,
                     const TensorDeclarations &tensors, std::string (*getKey)(size_t)) {
  for (auto [position, index] : llvm::enumerate(indices)) {
    if (index < -1 || index >= std::ssize(tensors))
      return makeError("the file is corrupt: it refers to tensor {0}, but has {1}", index,
                       tensors.size());
    names.push_back(index < 0 ? "" : tensors[index].info.name);
    if (index < 0)
      continue;
    for (const auto &[suffix, attribute] : tensors[index].attributes)
      node.attributes[getKey(position) + suffix] = attribute;
    if (tensors[index].isState)
      node.attributes[statefulAttribute] = int64_t{1};
  }
  return Error::success();
}

class ModelReader {
public:
  ModelReader(const schema::Model &model, StringRef bytes)
      : model(model), tensorReader(model, bytes) {}

  Expected<SourceGraph> readSubgraph(int64_t index, int64_t depth) {
    if (depth > limits::maxNestingDepth)
      return makeError("subgraphs are nested past the limit of {0} levels, or one calls itself",
                       limits::maxNestingDepth);
    const schema::Subgraph &subgraph = *INGOT_TRY(getTable(model.subgraphs(), index, "subgraph"));
    // A subgraph is read once for each call, so this also bounds the time of a deep call graph.
    entryCount += 1 + getSize(subgraph.operators()) + getSize(subgraph.tensors());
    if (entryCount > limits::maxNodeCount)
      return makeError("the model is past the limit of {0} operators and tensors",
                       limits::maxNodeCount);
    const TensorDeclarations tensors = INGOT_TRY(readTensors(subgraph));

    SourceGraph graph;
    llvm::StringSet<> definedNames;
    auto defineName = [&](StringRef name) -> Error {
      if (!definedNames.insert(name).second)
        return makeError("the file is corrupt: tensor '{0}' is defined twice", name);
      return Error::success();
    };
    for (int64_t input : readInts(subgraph.inputs()))
      INGOT_TRY(defineName(graph.inputs.emplace_back(tensors[input].info).name));
    for (int64_t output : readInts(subgraph.outputs()))
      graph.outputs.push_back(tensors[output].info);
    for (size_t position = 0; position < getSize(subgraph.operators()); ++position) {
      SourceOp node =
          INGOT_TRY(withContext(readOperator(*subgraph.operators()->Get(position), tensors, depth),
                                "operator " + std::to_string(position)));
      for (const std::string &name : node.outputs)
        if (!name.empty()) {
          INGOT_TRY(defineName(name));
          graph.producers[name] = position;
        }
      graph.nodes.push_back(std::move(node));
    }
    for (const TensorDeclaration &tensor : tensors)
      if (graph.producers.contains(tensor.info.name))
        graph.intermediates.push_back(tensor.info);
      else if (tensor.initializer && !definedNames.contains(tensor.info.name))
        graph.initializers[tensor.info.name] = *tensor.initializer;
    return graph;
  }

private:
  Expected<TensorDeclarations> readTensors(const schema::Subgraph &subgraph) {
    const std::vector<std::string> names = INGOT_TRY(assignTensorNames(subgraph));
    TensorDeclarations tensors;
    for (auto [index, name] : llvm::enumerate(names))
      tensors.push_back(
          INGOT_TRY(withContext(tensorReader.readTensor(*subgraph.tensors()->Get(index), name),
                                "tensor '" + name + "'")));
    return tensors;
  }

  Expected<SourceOp> readOperator(const schema::Operator &op, const TensorDeclarations &tensors,
                                  int64_t depth) {
    const schema::OperatorCode &code =
        *INGOT_TRY(getTable(model.operator_codes(), op.opcode_index(), "operator code"));
    const int32_t number = std::max<int32_t>(code.narrow_builtin_code(), code.builtin_code());
    const auto builtin = static_cast<BuiltinOperator>(number);
    SourceOp node;
    if (builtin == BuiltinOperator::CUSTOM) {
      node.type = readText(code.custom_code());
      node.domain = customDomain;
      if (node.type == detectionPostProcessType)
        node.attributes = INGOT_TRY(readCustomOptions(op));
    } else {
      node.type = schema::EnumNameBuiltinOperator(builtin);
      node.attributes = readBuiltinOptions(op);
    }
    if (node.type.empty())
      node.type = "OPERATOR_" + std::to_string(number);
    INGOT_TRY(connectTensors(node, node.inputs, readInts(op.inputs()), tensors, getInputKey));
    INGOT_TRY(connectTensors(node, node.outputs, readInts(op.outputs()), tensors, getOutputKey));
    node.name = node.outputs.empty() ? node.type : node.outputs.front();

    if (builtin == BuiltinOperator::IF)
      INGOT_TRY(resolveSubgraphs(node, {"then_subgraph", "else_subgraph"}, depth));
    if (builtin == BuiltinOperator::WHILE)
      INGOT_TRY(resolveSubgraphs(node, {"condition_subgraph", "body_subgraph"}, depth));
    return node;
  }

  /// Replaces the subgraph index in each of the attributes `names` by that subgraph.
  Error resolveSubgraphs(SourceOp &node, ArrayRef<const char *> names, int64_t depth) {
    for (const char *name : names) {
      Attribute &attribute = node.attributes.try_emplace(name, int64_t{0}).first->second;
      attribute = std::make_shared<const SourceGraph>(
          INGOT_TRY(readSubgraph(std::get<int64_t>(attribute), depth + 1)));
    }
    return Error::success();
  }

  const schema::Model &model;
  TensorReader tensorReader;
  size_t entryCount = 0;
};

} // namespace

Expected<SourceGraph> readMainGraph(StringRef bytes) {
  constexpr uint32_t supportedVersion = 3;
  flatbuffers::Verifier verifier(bytes.bytes_begin(),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!schema::VerifyModelBuffer(verifier))
    return makeError("this TFLite file is truncated or corrupt; download or convert it again");
  const schema::Model &model = *schema::GetModel(bytes.data());
  if (model.version() != supportedVersion)
    return makeError("the TFLite schema version is {0}, but only {1} is supported", model.version(),
                     supportedVersion);
  return ModelReader(model, bytes).readSubgraph(0, 0);
}

} // namespace ingot::importer::tflite
