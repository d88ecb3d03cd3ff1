#include "ingot/Quantization/Quantization.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Optimizer/Coefficients.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringMap.h"

namespace ingot {

double QuantizationSummary::getMacFraction(Precision precision) const {
  double part = 0, total = 0;
  for (const LayerSummary &layer : layers) {
    total += layer.multiplyAdds;
    part += layer.precision == precision ? layer.multiplyAdds : 0;
  }
  return total == 0 ? 0 : part / total;
}

std::vector<LayerSummary> QuantizationSummary::mergeLayersByName() const {
  std::vector<LayerSummary> merged;
  llvm::StringMap<size_t> indices;
  for (const LayerSummary &layer : layers) {
    const auto [entry, isNew] = indices.try_emplace(layer.name, merged.size());
    if (isNew) {
      merged.push_back(layer);
      continue;
    }
    LayerSummary &total = merged[entry->second];
    if (layer.precision < total.precision)
      std::tie(total.precision, total.reason) = std::tie(layer.precision, layer.reason);
    total.multiplyAdds += layer.multiplyAdds;
    total.weightCount += layer.weightCount;
    total.activationCount += layer.activationCount;
    total.isPromotable |= layer.isPromotable;
    total.localNoise.activations += layer.localNoise.activations;
    total.localNoise.weights += layer.localNoise.weights;
  }
  return merged;
}

/// The parameters of a Quantize or Dequantize, if they are the same for every element.
static std::optional<QuantizedTensor> getUniformParams(const Node &node, StringRef name) {
  auto getValue = [&](size_t index) {
    const Tensor *tensor = node.operand(index)->constant();
    return tensor ? getUniformValue(*tensor) : std::nullopt;
  };
  const std::optional<Scalar> scale = getValue(1), zeroPoint = getValue(2);
  if (!scale || !zeroPoint)
    return std::nullopt;
  return QuantizedTensor{name.str(), zeroPoint->type(), static_cast<float>(scale->asDouble()),
                         zeroPoint->asInt()};
}

/// The parameters with which every Dequantize of the input reads it, if they agree.
static std::optional<QuantizedTensor> findInputParams(const Node &input) {
  std::optional<QuantizedTensor> result;
  llvm::SmallPtrSet<const Node *, 8> visited;
  for (SmallVector<const Node *> pending = {&input}; !pending.empty();) {
    const Node *node = pending.pop_back_val();
    for (const Node *user : node->users()) {
      if (llvm::is_contained(getMovedOperands(*user), node) && visited.insert(user).second)
        pending.push_back(user);
      if (!user->is<op::Dequantize>() || user->operand(0) != node)
        continue;
      const std::optional<QuantizedTensor> params = getUniformParams(*user, getIoName(input));
      if (!params ||
          (result && (params->scale != result->scale || params->zeroPoint != result->zeroPoint)))
        return std::nullopt;
      result = params;
    }
  }
  return result;
}

static std::optional<QuantizedTensor> findOutputParams(const Node &output) {
  const Node *node = output.operand(0);
  while (getMovedOperands(*node).size() == 1)
    node = node->operand(0);
  return node->is<op::Quantize>() ? getUniformParams(*node, getIoName(output)) : std::nullopt;
}

QuantizationSummary foldModelQuantization(Graph &graph, PassHook afterPass) {
  QuantizationSummary summary;
  for (const Node *input : graph.inputs())
    if (std::optional<QuantizedTensor> params = findInputParams(*input))
      summary.inputs.push_back(std::move(*params));
  for (const Node *output : graph.outputs())
    if (std::optional<QuantizedTensor> params = findOutputParams(*output))
      summary.outputs.push_back(std::move(*params));
  foldQuantization(graph, afterPass);
  summary.layers = summarizeLayers(graph).layers;
  return summary;
}

} // namespace ingot
