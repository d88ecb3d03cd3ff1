#include "Network.h"

#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Quantization/Promotion.h"
#include "ingot/Support/Error.h"

#include <chrono>

namespace ingot::accuracy {

Tensor quantizeTensor(const Tensor &x, const QuantizationParams &params) {
  return evaluateMap(quantize(Expr::operand(0, ElemType::F32), Expr(ElemType::F32, params.scale),
                              Expr(params.elem, params.zeroPoint)),
                     x, x.shape());
}

Tensor dequantizeTensor(const Tensor &q, const QuantizationParams &params) {
  return evaluateMap(dequantize(Expr::operand(0, params.elem), Expr(ElemType::F32, params.scale),
                                Expr(params.elem, params.zeroPoint)),
                     q, q.shape());
}

/// The parameters of each float input or output that became an integer.
static std::vector<std::optional<QuantizationParams>>
findConversions(ArrayRef<Node *> floatNodes, ArrayRef<QuantizedTensor> tensors) {
  std::vector<std::optional<QuantizationParams>> conversions(floatNodes.size());
  for (auto [node, params] : llvm::zip_equal(floatNodes, conversions))
    for (const QuantizedTensor &tensor : tensors)
      if (isFloat(node->elem()) && tensor.name == getIoName(*node))
        params = {tensor.elem, tensor.scale, tensor.zeroPoint};
  return conversions;
}

Expected<Network> Network::compile(const Graph &graph, const PipelineOptions &pipeline) {
  Network network;
  Graph variant = graph.clone();
  network.summary = INGOT_TRY(prepareGraph(variant, pipeline));
  network.inputParams = findConversions(graph.inputs(), network.summary.inputs);
  network.outputParams = findConversions(graph.outputs(), network.summary.outputs);
  network.executable = INGOT_TRY(makeExecutable(std::move(variant), pipeline));
  return network;
}

std::vector<Tensor> Network::convertInputs(ArrayRef<Tensor> inputs) const {
  std::vector<Tensor> converted;
  for (auto [input, params] : llvm::zip_equal(inputs, inputParams))
    converted.push_back(params ? quantizeTensor(input, *params) : input);
  return converted;
}

Expected<std::vector<Tensor>> Network::run(ArrayRef<Tensor> inputs) {
  using Clock = std::chrono::steady_clock;
  const std::vector<Tensor> converted = convertInputs(inputs);
  const Clock::time_point start = Clock::now();
  std::vector<Tensor> outputs = INGOT_TRY(executable->run(converted));
  minSeconds = std::min(minSeconds, std::chrono::duration<double>(Clock::now() - start).count());
  for (auto [output, params] : llvm::zip_equal(outputs, outputParams))
    if (params)
      output = dequantizeTensor(output, *params);
  return outputs;
}

PipelineOptions removeQuantization(PipelineOptions pipeline) {
  pipeline.profile.reset();
  pipeline.quantization = {};
  return pipeline;
}

double estimateRunCost(const Graph &graph) {
  double cost = 1;
  for (const LayerSummary &layer : summarizeLayers(graph).layers)
    cost += estimateLayerCost(layer).int8;
  return cost;
}

Backend chooseBackend(const Graph &graph, int64_t runCount, const PipelineOptions &pipeline) {
  // In the interpreter's multiply-adds, of which it does about a billion a second.
  constexpr double costPerNode = 1e4, costPerElement = 4, minCompileCost = 5e7;
  double cost = estimateRunCost(graph);
  for (const Node *node : graph.nodes()) {
    if (!node->bodies().empty())
      return pipeline.backend;
    cost += node->constant() ? 0 : costPerNode + costPerElement * node->size();
  }
  return cost * runCount < minCompileCost ? Backend::Interpreter : pipeline.backend;
}

} // namespace ingot::accuracy
