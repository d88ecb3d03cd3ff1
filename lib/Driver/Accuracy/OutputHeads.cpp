#include "Check.h"

#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Promotion.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::accuracy {

using OutputByNode = llvm::DenseMap<const Node *, const MeasuredOutput *>;

/// The layers that reach only the outputs in `heads`, and through no layer outside it.
static std::vector<std::pair<const Node *, const MeasuredOutput *>>
findNextHeads(const Graph &graph, OutputByNode heads) {
  std::vector<std::pair<const Node *, const MeasuredOutput *>> layers;
  const std::vector<Node *> nodes = graph.nodes();
  for (const Node *node : llvm::reverse(nodes)) {
    if (heads.contains(node) || node->users().empty() || !node->bodies().empty() ||
        !llvm::all_of(node->users(), [&](const Node *user) { return heads.contains(user); }))
      continue;
    const MeasuredOutput *output = heads.at(node->users().front());
    if (!isContraction(*node))
      heads[node] = output;
    else if (node->operand(1)->constant())
      layers.emplace_back(node, output);
  }
  return layers;
}

void promoteOutputHeads(const Reference &reference, Profile &profile) {
  constexpr int maxHeadDepth = 3;
  constexpr double maxFraction = 0.02;
  const Graph &graph = reference.groups[0].graph;
  // Both time and size are limited, as a dense head can have few multiply-adds but many weights.
  double costBudget = 0, weightBudget = 0;
  llvm::StringMap<LayerSummary> layers;
  for (const LayerSummary &layer : summarizeLayers(graph).mergeLayersByName()) {
    costBudget += maxFraction * estimateLayerCost(layer).int8;
    weightBudget += maxFraction * layer.weightCount;
    layers[layer.name] = layer;
  }
  auto getCost = [&](const auto &candidate) {
    return estimateLayerCost(layers.at(getLayerName(*candidate.first))).int8;
  };

  OutputByNode heads;
  for (auto [index, output] : llvm::enumerate(reference.getOutputs())) {
    if (reference.isClassifier(index))
      continue;
    heads[graph.outputs()[index]] = &output;
    for (size_t value : output.valueIndices)
      heads[graph.outputs()[value]] = &output;
  }
  for (int depth = 0; depth < maxHeadDepth; ++depth) {
    auto candidates = findNextHeads(graph, heads);
    std::ranges::stable_sort(candidates, {}, getCost);
    for (const auto &candidate : candidates) {
      const LayerSummary &layer = layers.at(getLayerName(*candidate.first));
      if (getCost(candidate) > costBudget || layer.weightCount > weightBudget ||
          layer.precision != Precision::Float || profile.isPrecisionFixed(layer.name) ||
          candidate.first->operand(1)->is<op::Dequantize>())
        continue;
      costBudget -= getCost(candidate);
      weightBudget -= layer.weightCount;
      heads.insert(candidate);
      profile.setChoice(layer.name,
                        {Precision::Float, PrecisionChoice::OutputHead, candidate.second->name});
    }
  }
}

} // namespace ingot::accuracy
