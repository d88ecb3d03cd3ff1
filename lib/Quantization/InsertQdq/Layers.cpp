#include "Layers.h"

#include "Attention.h"

#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/GlobPattern.h"

#include <set>

namespace ingot {
namespace {

constexpr const char *setByModel = "as in the model";

/// Visits each Conv and MatMul, with the multiply-adds of all its runs.
void forEachLayer(const Graph &graph, int64_t runs,
                  function_ref<void(const Node &, LayerSummary)> visit) {
  for (const Node *node : graph.nodes()) {
    if (isContraction(*node))
      visit(*node, {.name = getLayerName(*node),
                    .opType = node->origin.empty() ? getName(node->op()).str()
                                                   : node->origin.front().opType,
                    .multiplyAdds = node->multiplyAdds() * runs,
                    .weightCount = node->operand(1)->constant() ? node->operand(1)->size() : 0,
                    .activationCount = (node->operand(0)->size() + node->size()) * runs});
    // A loop that may stop early is counted once.
    constexpr int64_t maxRunCount = 1 << 20;
    const Tensor *trips = node->is<op::Loop>() ? node->operand(0)->constant() : nullptr;
    const int64_t count = trips ? trips->get(0).asInt() : 1;
    for (const Graph *body : node->bodies())
      forEachLayer(*body, count > 0 && count < maxRunCount / runs ? runs * count : runs, visit);
  }
}

Precision getPrecision(const Node &input) {
  if (isFloat(input.elem()) || getByteSize(input.elem()) > 2)
    return Precision::Float;
  return getByteSize(input.elem()) == 1 ? Precision::Int8 : Precision::Int16;
}

/// Operator types that Glow, or the other model format, names differently.
constexpr std::pair<StringRef, StringRef> kindAliases[] = {{"Convolution", "Conv"},
                                                           {"Convolution", "ConvRelu"},
                                                           {"FullyConnected", "Gemm"},
                                                           {"FullyConnected", "FC"},
                                                           {"FullyConnected", "MatMul"},
                                                           {"BatchMatMul", "MatMul"},
                                                           {"AvgPool", "AveragePool"},
                                                           {"AvgPool", "GlobalAveragePool"},
                                                           {"Add", "Sum"},
                                                           {"BatchNormalization", "SpatialBN"}};

bool isOfKind(StringRef opType, StringRef kind) {
  return kind.equals_insensitive(opType) || llvm::any_of(kindAliases, [&](const auto &alias) {
           return kind.equals_insensitive(alias.first) && opType == alias.second;
         });
}

/// Why a float layer cannot be quantized. Empty if it can.
StringRef getUnquantizableReason(const Node &layer, QuantizationMode mode) {
  const Node &weights = *layer.operand(1), *bias = getBias(layer);
  auto isFinite = [](const Node &node) {
    // Counting, unlike searching, is vectorized.
    return llvm::count_if(node.constant()->values<float>(),
                          [](float value) { return !std::isfinite(value); }) == 0;
  };
  if (layer.elem() != ElemType::F32)
    return "only 32-bit float layers are quantized";
  if (layer.multiplyAdds() == 0 || layer.operand(0)->size() == 0)
    return "it is empty";
  if (weights.is<op::Dequantize>())
    return "the model quantizes its weights but not its input";
  if (layer.operand(0)->constant())
    return "its weights are the left operand";
  if (!weights.constant())
    return qdq::getUnquantizableAttentionReason(layer);
  if (bias && !bias->constant())
    return "its bias is not constant";
  if (layer.is<op::MatMul>() && weights.size() != weights.dim(-1) * weights.dim(-2))
    return "its weights are a batch of matrices";
  if (!isFinite(weights) || (bias && !isFinite(*bias)))
    return "its weights hold an infinity or a NaN";
  if (mode == QuantizationMode::Dynamic && layer.is<op::Conv>())
    return "dynamic quantization covers matrix products; use a profile for convolutions";
  return {};
}

} // namespace

Expected<qdq::NodeSet> qdq::findExcludedNodes(Graph &graph, ArrayRef<std::string> patterns) {
  NodeSet excludedNodes;
  for (const std::string &pattern : patterns) {
    // A name that is not a valid pattern still matches itself.
    auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
    bool found = false;
    std::set<std::string> kinds;
    forEachGraph(graph, [&](Graph &each) {
      for (const Node *node : each.nodes())
        for (const SourceNode &source : node->origin) {
          kinds.insert(source.opType);
          if (source.name == pattern || isOfKind(source.opType, pattern) ||
              (glob && glob->match(source.name))) {
            excludedNodes.insert(node);
            found = true;
          }
        }
    });
    if (!found)
      return makeError("{2}: '{0}' matches no node. Give a node's "
                       "name, a pattern with * or ?, or one of this model's kinds: {1}",
                       pattern, llvm::make_range(kinds.begin(), kinds.end()),
                       formatOption("keep-original-precision-for-nodes"));
  }
  return excludedNodes;
}

qdq::Layers qdq::chooseLayers(const Graph &graph, const PrecisionRequests &requests,
                              QuantizationMode mode, const NodeSet &excludedNodes) {
  Layers layers;
  forEachLayer(graph, 1, [&](const Node &node, LayerSummary summary) {
    Layer &layer = layers[&node] = {std::move(summary)};
    const Node *input = node.operand(0);
    if (input->is<op::Dequantize>() && node.operand(1)->is<op::Dequantize>())
      input = input->operand(0);
    if (Precision own = getPrecision(*input); own != Precision::Float)
      return layer.setPrecision(own, own == Precision::Int8 ? "" : setByModel);

    const PrecisionRequest &request = requests.get(layer.summary.name);
    layer.isExcluded = excludedNodes.contains(&node) ||
                       (request.precision == Precision::Float && !request.usesNoiseModel);
    if (layer.isExcluded)
      return layer.setPrecision(
          Precision::Float, excludedNodes.contains(&node)
                                ? "named in " + formatOption("keep-original-precision-for-nodes")
                                : request.reason);
    if (StringRef reason = getUnquantizableReason(node, mode); !reason.empty())
      return layer.setPrecision(Precision::Float, reason);
    layer.isQuantizable = true;
    layer.summary.isPromotable = !request.isFixed;
    layer.usesNoiseModel = request.usesNoiseModel;
    layer.form = !node.operand(1)->constant()        ? Layer::Attention
                 : mode == QuantizationMode::Dynamic ? Layer::PerToken
                                                     : Layer::Static;
    if (layer.form == Layer::Attention && request.precision != Precision::Float)
      layer.setPrecision(Precision::Int16, "it is attention");
    else if (request.precision > Precision::Int8)
      layer.setPrecision(request.precision, request.reason);
    else
      layer.setPrecision(Precision::Int8, "");
  });
  return layers;
}

QuantizationSummary summarizeLayers(const Graph &graph) {
  QuantizationSummary summary;
  forEachLayer(graph, 1, [&](const Node &node, LayerSummary layer) {
    layer.precision = getPrecision(*node.operand(0));
    if (layer.precision != Precision::Int8)
      layer.reason = setByModel;
    summary.layers.push_back(std::move(layer));
  });
  return summary;
}

} // namespace ingot
