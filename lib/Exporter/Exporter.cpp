// Inputs, outputs, names and control flow.
#include "ingot/Exporter/Exporter.h"

#include "OnnxGraph.h"
#include "Portability.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Graph/NodeTraits.h"
#include "ingot/Graph/RandomSeed.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <limits>

namespace ingot {
namespace {

using namespace exporter;

class GraphWriter {
public:
  explicit GraphWriter(OnnxGraph &model) : w(model) {}

  Error writeModel(const Graph &graph) {
    for (const Node *info : llvm::concat<Node *const>(graph.inputs(), graph.outputs()))
      w.tensorNames.allocate(getIoName(*info));
    std::vector<std::string> arguments;
    for (const Node *input : graph.inputs()) {
      arguments.push_back(getIoName(*input).str());
      w.current->inputs.push_back({arguments.back(), input->type()});
    }
    for (const Node *output : graph.outputs())
      if (!hasRuntimeShape(*output))
        outputNames.try_emplace(output->operand(0), getIoName(*output));
    writeNodes(graph, arguments);
    for (const Node *output : graph.outputs())
      writeOutput(*output);
    if (w.failure.empty())
      return Error::success();
    return makeError(
        "{0}, which the exporter cannot write in ONNX; end the model before that node with {1}",
        w.failure, formatOption("output-name"));
  }

private:
  /// Constants are written when they are first read, because some are only read in another shape.
  std::string getValue(const Node *node) {
    std::string &value = values[node];
    if (value.empty() && node->constant())
      value = w.constant(*node->constant(), node->tensorName);
    return value;
  }

  std::vector<std::string> getValues(ArrayRef<Node *> nodes) {
    std::vector<std::string> result;
    for (const Node *node : nodes)
      result.push_back(getValue(node));
    return result;
  }

  void writeNodes(const Graph &graph, ArrayRef<std::string> arguments) {
    for (auto [input, argument] : llvm::zip_equal(graph.inputs(), arguments))
      values[input] = argument;
    for (const Node *node : graph.nodes()) {
      if (node->is<op::Input>() || node->is<op::Output>() || node->constant())
        continue;
      w.origin = node->origin;
      if (node->hasResults()) {
        std::vector<std::string> written = node->is<op::If>()     ? writeIf(*node)
                                           : node->is<op::Loop>() ? writeLoop(*node)
                                                                  : writeNonMaxSuppression(*node);
        results[node] = std::move(written);
      } else if (const auto *result = node->as<op::Result>()) {
        values[node] = results.at(node->operand(0))[result->index];
      } else {
        const size_t before = w.current->nodes.size();
        std::string value =
            writePrimitive(w, *node, [&](size_t index) { return getValue(node->operand(index)); });
        if (w.current->nodes.size() > before && w.current->nodes.back().outputs.back() == value)
          value = w.current->nodes.back().outputs.back() = choosePreferredName(*node, value);
        values[node] = value;
      }
    }
  }

  std::string choosePreferredName(const Node &node, const std::string &defaultName) {
    if (auto info = outputNames.find(&node); info != outputNames.end())
      return info->second.str();
    return node.tensorName.empty() ? defaultName : w.tensorNames.allocate(node.tensorName);
  }

  void writeOutput(const Node &output) {
    w.origin = output.origin;
    const OnnxValueInfo info = {getIoName(output).str(), output.type(), hasRuntimeShape(output)};
    const bool isRepeated = !writtenOutputs.insert(info.name).second;
    std::string value = getValue(output.operand(0));
    if (info.hasRuntimeShape) {
      const std::string shape = getValue(output.operand(1));
      value = w.slice(w.reshape(value, {output.size()}), w.add("ReduceProd", shape));
      value = w.add("Reshape", {value, shape}, {{"allowzero", int64_t{1}}});
    }
    if (value != info.name && !isRepeated) {
      w.add("Identity", value);
      w.current->nodes.back().outputs = {info.name};
    }
    w.current->outputs.push_back(info);
  }

  /// Bodies read the enclosing graph's values by name, and so have few inputs of their own.
  std::shared_ptr<OnnxGraph> writeBody(function_ref<void(OnnxGraph &)> write) {
    auto body = std::make_shared<OnnxGraph>(OnnxGraph{w.nodeNames.allocate("body")});
    llvm::SaveAndRestore enclosing(w.current, body.get());
    llvm::SaveAndRestore origin(w.origin);
    write(*body);
    return body;
  }

  /// A body's output must be made inside it.
  OnnxValueInfo writeBodyOutput(const Node *output) {
    return {w.add("Identity", getValue(output->operand(0))), output->type()};
  }

  std::vector<std::string> writeIf(const Node &node) {
    const std::vector<std::string> arguments = getValues(node.operands().drop_front());
    auto writeBranch = [&](const Graph *branch) {
      return writeBody([&](OnnxGraph &body) {
        writeNodes(*branch, arguments);
        for (const Node *output : branch->outputs())
          body.outputs.push_back(writeBodyOutput(output));
      });
    };
    const auto branches = node.bodies();
    return w.addWithResults(
        "If", getValue(node.operand(0)), branches[0]->outputs().size(),
        {{"then_branch", writeBranch(branches[0])}, {"else_branch", writeBranch(branches[1])}});
  }

  /// ONNX's Loop gives no trip count, so one more value is carried, ahead of the others.
  std::vector<std::string> writeLoop(const Node &node) {
    const op::Loop &loop = *node.as<op::Loop>();
    const TensorType counter = {ElemType::I64, {}};
    std::vector<std::string> operands = getValues(node.operands());
    auto body = writeBody([&](OnnxGraph &body) {
      auto addInput = [&](StringRef name, const TensorType &type) {
        return body.inputs.emplace_back(OnnxValueInfo{w.tensorNames.allocate(name), type}).name;
      };
      std::vector<std::string> arguments = {addInput("iteration", counter)};
      addInput("condition", {ElemType::Bool, {}});
      const std::string trips =
          w.add("Add", {addInput("trips", counter), w.scalar(counter.elem, 1)});
      for (const Node *carried : loop.body->inputs().slice(1, loop.carriedCount))
        arguments.push_back(addInput("carried", carried->type()));
      llvm::append_range(arguments, llvm::drop_begin(operands, 2 + loop.carriedCount));
      writeNodes(*loop.body, arguments);
      for (const Node *output : loop.body->outputs())
        body.outputs.push_back(writeBodyOutput(output));
      body.outputs.insert(body.outputs.begin() + 1, {trips, counter});
    });
    operands.resize(2 + loop.carriedCount);
    operands.insert(operands.begin() + 2, w.scalar(counter.elem, 0));
    std::vector<std::string> written =
        w.addWithResults("Loop", operands, loop.body->outputs().size(), {{"body", body}});
    if (!isTripCountExact(node))
      for (size_t index = 1 + loop.carriedCount; index < written.size(); ++index)
        written[index] =
            padRows(written[index], loop.body->outputs()[index]->type(), loop.maxTrips);
    return written;
  }

  std::vector<std::string> writeNonMaxSuppression(const Node &node) {
    const op::NonMaxSuppression &nms = *node.as<op::NonMaxSuppression>();
    const Node &scores = *node.operand(1);
    std::vector<std::string> operands = getValues(node.operands());
    for (std::string &limit : llvm::drop_begin(operands, 2))
      limit = w.reshape(limit, {1});
    if (const Tensor *scoreThreshold = node.operand(4)->constant();
        scoreThreshold && std::isnan(scoreThreshold->get(0).asDouble())) {
      // Only a threshold makes other runtimes skip the NaN scores of invalid boxes. Scores of
      // -infinity are raised above it.
      const std::string lowest = w.scalar(ElemType::F32, std::numeric_limits<float>::lowest());
      operands[1] = w.add("Where", {w.add("Less", {operands[1], lowest}), lowest, operands[1]});
      operands[4] = w.reshape(w.scalar(ElemType::F32, -HUGE_VAL), {1});
    }
    const std::string rows =
        w.add("NonMaxSuppression", operands, {{"center_point_box", int64_t{nms.centered}}});
    return {w.add("Gather", {w.add("Shape", rows), w.scalar(ElemType::I64, 0)}),
            padRows(rows, {ElemType::I64, {3}}, scores.dim(0) * scores.dim(1) * nms.capacity)};
  }

  static bool isTripCountExact(const Node &node) {
    const op::Loop &loop = *node.as<op::Loop>();
    auto equals = [](const Node *value, int64_t requested) {
      return value->constant() && value->constant()->get(0).asInt() == requested;
    };
    return equals(node.operand(0), loop.maxTrips) && equals(node.operand(1), 1) &&
           equals(loop.body->outputs()[0]->operand(0), 1);
  }

  std::string padRows(const std::string &rows, TensorType type, int64_t count) {
    type.shape.insert(type.shape.begin(), count);
    const std::string zeros =
        w.add("Expand", {w.scalar(type.elem, 0), w.makeIntVector(type.shape)});
    return w.slice(w.add("Concat", {rows, zeros}, {{"axis", int64_t{0}}}), w.makeIntVector(count));
  }

  Writer w;
  llvm::DenseMap<const Node *, std::string> values;
  /// The results of each node that has several.
  llvm::DenseMap<const Node *, std::vector<std::string>> results;
  llvm::DenseMap<const Node *, StringRef> outputNames;
  llvm::StringSet<> writtenOutputs;
};

} // namespace

Expected<std::string> exportOnnx(Graph graph, StringRef name) {
  bindRandomSeed(graph, 0); // No effect if the caller has bound it.
  forEachGraph(graph, makePortable);
  OnnxGraph model = {name.str()};
  INGOT_TRY(GraphWriter(model).writeModel(graph));
  return serialize(model);
}

} // namespace ingot
