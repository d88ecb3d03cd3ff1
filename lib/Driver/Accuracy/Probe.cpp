// Builds the probe.
#include "Probe.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Requantize.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::accuracy {
namespace {

using enum LayerMode;

std::vector<Node *> listContractions(Graph &graph) {
  std::vector<Node *> found;
  forEachGraph(graph, [&](Graph &each) {
    each.removeDeadNodesAndSort();
    llvm::copy_if(each.nodes(), std::back_inserter(found),
                  [](const Node *node) { return isContraction(*node); });
  });
  return found;
}

/// The quantizer's own Quantize that a Dequantize reads, through any clamp. Null if there is none.
Node *findQuantizeBehind(const Node &node) {
  if (!node.is<op::Dequantize>())
    return nullptr;
  Node *source = node.operand(0);
  if (source->is<op::Map>() && source->operands().size() == 1)
    source = source->operand(0);
  return isApproximateQuantize(*source) ? source : nullptr;
}

/// Turns a graph from insertQdqNodes() into the probe.
class SwitchInserter {
public:
  struct Layer {
    const Node *floatLayer;
    int64_t index;
  };

  SwitchInserter(llvm::DenseMap<const Node *, Layer> layers, int64_t count)
      : layers(std::move(layers)), count(count) {}

  void run(Graph &graph) {
    const std::vector<Node *> nodes = graph.nodes();
    const llvm::DenseMap<const Node *, Attribution> attributions = attributeRoundings(nodes);
    Builder builder(graph);
    Node *modes = builder.input("modes", {ElemType::I32, {count}});
    for (Node *node : nodes) {
      builder.origin = node->origin;
      if (!node->bodies().empty())
        passToBodies(builder, *node, modes);
      else if (auto layer = layers.find(node); layer != layers.end())
        switchLayer(builder, *node, layer->second, modes);
      else if (auto attribution = attributions.find(node); attribution != attributions.end())
        redirect(*node, [&] {
          return buildSelect(builder, modes, attribution->second.index, attribution->second.mode,
                             node, findQuantizeBehind(*node)->operand(0));
        });
    }
    llvm::cantFail(builder.takeError());
  }

private:
  /// The layer whose precision decides whether a tensor is rounded, and the mode from which it is.
  struct Attribution {
    int64_t index;
    LayerMode mode;
  };

  /// A tensor is rounded for the next layers downstream. If there are several, no one
  /// of them can undo that, but a layer in float does not round its own result.
  llvm::DenseMap<const Node *, Attribution> attributeRoundings(ArrayRef<Node *> nodes) const {
    using FirstAndLast = std::pair<int64_t, int64_t>;
    llvm::DenseMap<const Node *, FirstAndLast> next;
    llvm::DenseMap<const Node *, Attribution> attributions;
    for (const Node *node : llvm::reverse(nodes)) {
      if (auto layer = layers.find(node); layer != layers.end())
        next[node] = {layer->second.index, layer->second.index};
      if (!next.contains(node))
        continue;
      const auto [first, last] = next.at(node);
      for (const Node *operand : node->operands()) {
        const FirstAndLast existing = next.lookup_or(operand, FirstAndLast(first, last));
        next[operand] = {std::min(first, existing.first), std::max(last, existing.second)};
      }
      const Node *rounding = findQuantizeBehind(*node);
      if (!rounding)
        continue;
      auto producer = layers.find(rounding->operand(0));
      attributions[node] = first != last && producer != layers.end() && rounding->getSingleUser()
                               ? Attribution{producer->second.index, Quantized}
                               : Attribution{first, QuantizedActivations};
    }
    return attributions;
  }

  /// Gives the users of `node` another value, which may itself read `node`. Integer layers continue
  /// to read it, as they fold only beside a Dequantize.
  void redirect(Node &node, function_ref<Node *()> makeValue) const {
    const SmallVector<Node *> users(node.users());
    Node *value = makeValue();
    for (Node *user : users)
      if (!node.is<op::Dequantize>() || !layers.contains(user))
        user->setOperand(llvm::find(user->operands(), &node) - user->operands().begin(), value);
  }

  static Node *buildSelect(Builder &builder, Node *modes, int64_t index, LayerMode minMode,
                           Node *rounded, Node *exact) {
    return builder.map(builder.reshape(builder.slice(modes, 0, index, 1), {}), rounded, exact,
                       [&](const Expr &mode, const Expr &a, const Expr &b) {
                         return select(mode < static_cast<int>(minMode), b, a);
                       });
  }

  void switchLayer(Builder &builder, Node &node, const Layer &layer, Node *modes) const {
    SmallVector<Node *, 3> operands;
    for (auto [original, quantized] :
         llvm::zip_first(layer.floatLayer->operands(), node.operands())) {
      Node *q = findQuantizeBehind(*quantized);
      if (original->constant() || !q) {
        operands.push_back(original->constant() ? builder.constant(*original->constant())
                                                : quantized);
        continue;
      }
      // The layer's own Dequantize leaves the channels' factors to the integer weights.
      Node *rounded = builder.add(op::Dequantize{}, {q, q->operand(1), q->operand(2)});
      operands.push_back(
          buildSelect(builder, modes, layer.index, QuantizedActivations, rounded, q->operand(0)));
    }
    redirect(node, [&] {
      Node *floatLayer = builder.add(layer.floatLayer->op(), operands);
      return builder.add(op::Observe{layer.index},
                         buildSelect(builder, modes, layer.index, Quantized, &node, floatLayer));
    });
  }

  void passToBodies(Builder &builder, Node &control, Node *modes) {
    for (Graph *body : control.bodies())
      run(*body);
    SmallVector<Node *> operands(control.operands());
    operands.push_back(modes);
    redirect(control, [&] { return builder.add(control.op(), operands); });
  }

  llvm::DenseMap<const Node *, Layer> layers;
  int64_t count;
};

/// Replaces each output by its value before any final Softmax, keeping the order.
void exposeLogits(Graph &graph) {
  const std::vector<Node *> outputs = graph.outputs();
  graph.clearOutputs();
  for (const Node *output : outputs) {
    SmallVector<Node *> operands(output->operands());
    Node *value = operands[0];
    while (value->is<op::Reshape>())
      value = value->operand(0);
    if (value->is<op::Softmax>() && !hasRuntimeShape(*output))
      operands[0] = Builder(graph, value->origin).reshape(value->operand(0), output->shape());
    graph.add(output->op(), operands, output->type());
  }
}

} // namespace

PipelineOptions removePromotions(PipelineOptions pipeline) {
  if (pipeline.profile)
    pipeline.profile->clearMeasurements();
  if (pipeline.quantization.precision == Precision::Auto)
    pipeline.quantization.precision = Precision::Int8;
  return pipeline;
}

Expected<Probe> Probe::create(const SampleGroup &group, const PipelineOptions &pipeline) {
  ScopedLogStage stage("building the sensitivity probe");
  Graph floatGraph = group.graph.clone();
  Probe probe;
  probe.graph = group.graph.clone();
  const QuantizationSummary summary = INGOT_TRY(
      insertQdqNodes(probe.graph, pipeline.profile.value_or(Profile()), pipeline.quantization));
  exposeLogits(probe.graph);
  exposeLogits(floatGraph);
  llvm::StringMap<LayerSummary> summaries;
  for (const LayerSummary &layer : summary.mergeLayersByName())
    summaries[layer.name] = layer;

  // Quantization keeps the layers, and their order.
  llvm::StringMap<int64_t> indices;
  llvm::DenseMap<const Node *, SwitchInserter::Layer> layers;
  const std::vector<Node *> floatLayers = listContractions(floatGraph);
  const std::vector<Node *> quantizedLayers = listContractions(probe.graph);
  for (auto [original, quantized] : llvm::zip_equal(floatLayers, quantizedLayers)) {
    const std::string name = getLayerName(*quantized);
    assert(getLayerName(*original) == name && original->type() == quantized->type());
    if (original->operand(1)->is<op::Dequantize>() ||
        !quantized->operand(1)->is<op::Dequantize>() || !findQuantizeBehind(*quantized->operand(0)))
      continue;
    const auto [entry, isNew] = indices.try_emplace(name, indices.size());
    if (isNew)
      probe.layers.push_back(summaries.at(name));
    layers[quantized] = {original, entry->second};
  }
  SwitchInserter(std::move(layers), std::ssize(probe.layers)).run(probe.graph);
  forEachGraph(probe.graph, [](Graph &each) { each.removeDeadNodesAndSort(); });
  return probe;
}

} // namespace ingot::accuracy
