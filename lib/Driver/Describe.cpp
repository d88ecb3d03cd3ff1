#include "ingot/Driver/Describe.h"

#include "ingot/Backends/BundleInterface.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <set>

namespace ingot {

namespace json = llvm::json;

static void printIoTensors(raw_ostream &out, StringRef title, ArrayRef<IoTensorInfo> tensors) {
  out << title << ":\n";
  for (const IoTensorInfo &tensor : tensors)
    out << "  " << tensor.name << "  " << formatDeclaredType(tensor) << '\n';
}

static void printSymbols(raw_ostream &out, ArrayRef<IoTensorInfo> inputs) {
  std::set<std::string> symbols;
  for (const IoTensorInfo &tensor : inputs)
    for (const Dimension &dimension : tensor.dimensions.value_or(std::vector<Dimension>()))
      if (!dimension.symbol.empty())
        symbols.insert(dimension.symbol);
  if (!symbols.empty())
    out << "symbolic dimensions: " << llvm::join(symbols, ", ") << '\n';
}

static void printOperators(raw_ostream &out, ArrayRef<OperatorUse> operators) {
  out << "operators:\n";
  for (const OperatorUse &use : operators)
    out << llvm::format_decimal(use.nodeNames.size(), 7) << "  " << use.opType
        << (use.supported ? "\n" : "  (unsupported)\n");
}

static void printCosts(raw_ostream &out, Graph &graph) {
  int64_t parameters = 0, bytes = 0, multiplyAdds = 0;
  forEachGraph(graph, [&](Graph &subgraph) {
    for (const Node *node : subgraph.nodes()) {
      multiplyAdds += node->multiplyAdds();
      // The others are shapes, indices and masks.
      if (node->constant() && node->elem() != ElemType::I64 && node->elem() != ElemType::Bool) {
        parameters += node->size();
        bytes += node->type().bytes();
      }
    }
  });
  out << llvm::formatv("parameters: {0:N} in {1:N} bytes\nmultiply-adds: {2:N}\n", parameters,
                       bytes, multiplyAdds);
  out << "at these shapes:\n";
  for (const Node *tensor : llvm::concat<Node *const>(graph.inputs(), graph.outputs()))
    out << "  " << getIoName(*tensor) << "  " << tensor->type() << '\n';
}

/// Binds the dynamic dimensions, so that the costs can be counted.
static ImportOptions bindTypicalShapes(const Model &model, ImportOptions options) {
  const Shape imageShape = {1, 3, 224, 224};
  constexpr int64_t sequenceLength = 128;
  for (const IoTensorInfo &tensor : getUserInputs(model, options)) {
    auto dimensions = tensor.dimensions.value_or(std::vector<Dimension>(imageShape.size()));
    Shape shape;
    for (auto [axis, dimension] : llvm::enumerate(dimensions)) {
      bool isImage = dimensions.size() == imageShape.size();
      shape.push_back(
          dimension.extent.value_or(isImage || axis == 0 ? imageShape[axis] : sequenceLength));
    }
    getOrAddOverride(options, tensor.name).shape = shape;
  }
  return options;
}

static StringRef getFormatName(ModelFormat format) {
  switch (format) {
  case ModelFormat::Onnx:
    return "ONNX";
  case ModelFormat::Caffe2:
    return "Caffe2";
  case ModelFormat::TFLite:
    return "TFLite";
  }
  llvm_unreachable("unknown format");
}

void describeModel(raw_ostream &out, const Model &model, const ImportOptions &options) {
  out << "format: " << getFormatName(model.format()) << '\n';
  printIoTensors(out, "inputs", model.inputs());
  printIoTensors(out, "outputs", model.outputs());
  printSymbols(out, model.inputs());
  printOperators(out, model.operators());

  ScopedLogStage stage("importing the model");
  Expected<Graph> graph = model.import(bindTypicalShapes(model, options));
  if (!graph) {
    // Report the missing shape, not the failure of the guessed one.
    llvm::consumeError(graph.takeError());
    graph = model.import(options);
  }
  if (graph)
    printCosts(out, *graph);
  else
    out << "parameters and multiply-adds are unknown: " << llvm::toString(graph.takeError())
        << '\n';
}

static json::Array convertIoTensorsToJson(ArrayRef<IoTensorInfo> tensors) {
  json::Array array;
  for (const IoTensorInfo &tensor : tensors) {
    json::Object entry{{"name", toValidUtf8(tensor.name)}, {"type", nullptr}, {"shape", nullptr}};
    if (tensor.elem)
      entry["type"] = getNumpyName(*tensor.elem);
    if (tensor.dimensions)
      entry["shape"] = json::Array(llvm::map_range(*tensor.dimensions, [](const Dimension &axis) {
        return axis.extent ? json::Value(*axis.extent) : json::Value(toValidUtf8(axis.symbol));
      }));
    array.push_back(std::move(entry));
  }
  return array;
}

json::Object describeModelAsJson(const Model &model) {
  json::Array operators;
  for (const OperatorUse &use : model.operators())
    operators.push_back(json::Object{{"type", toValidUtf8(use.opType)},
                                     {"count", use.nodeNames.size()},
                                     {"supported", use.supported}});
  return json::Object{{"inputs", convertIoTensorsToJson(model.inputs())},
                      {"outputs", convertIoTensorsToJson(model.outputs())},
                      {"operators", std::move(operators)}};
}

} // namespace ingot
