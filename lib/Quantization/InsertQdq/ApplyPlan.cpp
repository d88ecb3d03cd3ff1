#include "Attention.h"
#include "Weights.h"

#include "ingot/Optimizer/Coefficients.h"

namespace ingot::qdq {
namespace {

/// A Quantize or Dequantize with the scale of each channel.
Node *buildConversion(Builder &builder, const Op &op, Node *x, const PerChannelParams &channels) {
  const QuantizationParams &params = channels.params;
  std::vector<double> scales = channels.factors;
  for (double &scale : scales)
    scale *= params.scale;
  Node *scale =
      scales.empty()
          ? builder.scalar(ElemType::F32, params.scale)
          : builder.constant(makeTensorAlongAxis(scales, ElemType::F32, x->rank(), channels.axis));
  return builder.add(op, {x, scale, builder.scalar(params.elem, params.zeroPoint)});
}

Node *dequantizeConstant(Builder &builder, const Tensor &values, ArrayRef<double> scales,
                         int64_t axis) {
  Tensor scale = compactTensor(makeTensorAlongAxis(scales, ElemType::F32, values.rank(), axis));
  return builder.add(op::Dequantize{}, {builder.constant(values), builder.constant(scale),
                                        builder.scalar(values.elem(), 0)});
}

QuantizedTensor describeTensor(StringRef name, const QuantizationParams &params) {
  return {name.str(), params.elem, params.scale, params.zeroPoint};
}

/// Run-time scales have no histogram to predict from. This is typical of a normal distribution.
double getRunTimeScaleNoise(ElemType elem) { return elem == ElemType::U8 ? 1e-4 : 1e-7; }

/// The layer's only user, if that is a ReLU with or without an upper bound.
Node *findRelu(const Node &layer) {
  Node *user = layer.users().size() == 1 ? layer.users().front() : nullptr;
  if (!user || !user->is<op::Map>())
    return nullptr;
  const auto form = LinearForm::match(user->as<op::Map>()->body, user->operands());
  auto isUniformly = [](const Tensor &tensor, double expected) {
    return llvm::all_of(tensor.toDoubles(), [&](double value) { return value == expected; });
  };
  return form && form->terms.size() == 1 && form->terms[0].factors.size() == 1 && form->low == 0 &&
                 isUniformly(form->terms[0].coefficient, 1) && isUniformly(form->constant, 0)
             ? user
             : nullptr;
}

class PlanApplier {
public:
  PlanApplier(Graph &graph, const IntegerTensors &tensors, const ScaleAssignment &scales,
              QuantizationContext &context)
      : graph(graph), tensors(tensors), scales(scales), context(context) {}

  void insertTensorQdq(QuantizationSummary &summary) {
    NodeSet consumers;
    for (const auto &[node, producer] : tensors)
      consumers.insert_range(producer.consumers);
    for (const auto &[node, producer] : tensors) {
      const PerChannelParams &params = scales.byTensor.at(node);
      const SmallVector<Node *> users(node->users());
      Builder builder(graph, node->origin);
      quantized[node] = buildConversion(builder, approximateQuantize, node, params);
      Node *rounded = buildConversion(builder, op::Dequantize{}, quantized[node], params);
      llvm::cantFail(builder.takeError());
      dequantized[node] = rounded;
      for (Node *user : users)
        if (consumers.contains(user) || readsDequantized(*user, producer, context))
          user->setOperand(llvm::find(user->operands(), node) - user->operands().begin(), rounded);
      if (node->users().size() == 1)
        readAsIntegers.insert(node);
      summary.tensors.push_back(
          describeTensor(context.profiled.at(node).activation.key, params.params));
    }
  }

  void quantizeLayers() {
    for (Node *node : graph.nodes())
      if (const Layer *layer = context.findLayer(node); layer && layer->isQuantized())
        quantizeLayer(*node, context.layers[node]);
    // Deferred, as the plan identifies tensors by the nodes that are replaced.
    for (auto [from, to] : replacements)
      graph.replace(from, to);
  }

  /// Recreates all outputs, which keeps their order.
  void convertOutputs(QuantizationSummary &summary) {
    const std::vector<Node *> outputs = graph.outputs();
    graph.clearOutputs();
    for (const Node *output : outputs) {
      SmallVector<Node *> operands(output->operands());
      if (context.ioTypes.contains(output)) {
        const QuantizationParams params = getIoParams(*output, operands[0]);
        summary.outputs.push_back(describeTensor(getIoName(*output), params));
        Builder builder(graph, operands[0]->origin);
        operands[0] = getQuantized(builder, operands[0], {params});
        llvm::cantFail(builder.takeError());
      }
      graph.add(output->op(), operands, operands[0]->type())->origin = output->origin;
    }
  }

  void convertInputs(QuantizationSummary &summary) {
    for (Node *input : std::vector<Node *>(graph.inputs())) {
      Builder builder(graph, input->origin);
      const ElemType elem = context.ioTypes.lookup_or(input, input->elem());
      Node *value = builder.input(getIoName(*input), {elem, input->shape()});
      if (elem != input->elem()) {
        const QuantizationParams params = getIoParams(*input, input);
        summary.inputs.push_back(describeTensor(getIoName(*input), params));
        value = buildConversion(builder, op::Dequantize{}, value, {params});
      }
      llvm::cantFail(builder.takeError());
      graph.replace(input, value);
      graph.removeInput(input);
    }
  }

private:
  /// An 8-bit input or output shares the scale of its 8-bit tensor, which saves a requantization.
  QuantizationParams getIoParams(const Node &io, const Node *value) const {
    const ElemType elem = context.ioTypes.at(&io);
    const QuantizationParams &own = scales.byTensor.at(value).params;
    if (own.elem == ElemType::U8 && elem != ElemType::I16)
      return elem == own.elem ? own : own.flipSign();
    return chooseIoParams(*value, *context.profiled.at(value).statistics, context.options.schema,
                          elem);
  }

  /// The integers of a planned tensor with `params`, requantized if those are not its own.
  Node *getQuantized(Builder &builder, Node *x, const PerChannelParams &params) const {
    const PerChannelParams &own = scales.byTensor.at(x);
    if (own.params.elem == params.params.elem && own.params.scale == params.params.scale &&
        own.factors == params.factors)
      return quantized.at(x);
    const bool isFloat = tensors.find(x)->second.kind == IntegerProducer::Float;
    return buildConversion(builder, approximateQuantize, isFloat ? x : dequantized.at(x), params);
  }

  /// Keeps each bias so small that the ReLU's result for a zero input still rounds to zero.
  void limitBiasToZeroResult(MutableArrayRef<double> biases, Node &relu) const {
    constexpr double maxLsbFraction = 0.4;
    const PerChannelParams *params =
        readAsIntegers.contains(&relu) ? &scales.byTensor.at(&relu) : nullptr;
    for (auto [channel, bias] : llvm::enumerate(biases)) {
      double lsb = params ? params->params.scale : 0;
      if (params && !params->factors.empty())
        lsb *= params->factors.size() == biases.size() ? params->factors[channel] : 0;
      bias = std::min(bias, maxLsbFraction * lsb);
    }
  }

  void quantizeLayer(Node &layer, Layer &plan) {
    Builder builder(graph, layer.origin);
    const ElemType elem = plan.getInputType();
    LayerNoise &noise = plan.summary.localNoise;
    noise.activations = scales.activationNoise.lookup_or(&layer, getRunTimeScaleNoise(elem));
    if (plan.form == Layer::Attention) {
      quantizeAttention(builder, layer, context);
      return llvm::cantFail(builder.takeError());
    }
    Node *x = layer.operand(0);
    const PerChannelParams input =
        plan.isStatic() ? scales.byLayerInput.at(&layer) : PerChannelParams{{elem, 0}};
    std::vector<Moments> moments;
    if (plan.isStatic()) {
      moments = getMomentsAlongAxis(context.profiled.at(x), getChannelAxis(layer, *x));
      Node *q = clampToLimit(builder, getQuantized(builder, x, input), getInt16Limit(layer));
      // The weights absorb the channels' factors.
      layer.setOperand(0, buildConversion(builder, op::Dequantize{}, q, {input.params}));
    } else {
      layer.setOperand(0, quantizePerToken(builder, layer, elem, context.options.schema));
    }

    // Bias correction would turn a zero result into noise, and could make an argument negative.
    const bool keepsFloatBias = context.guards.singularArguments.contains(&layer);
    QuantizationOptions options = context.options;
    const bool preservesZero = context.guards.zeroPreservingNodes.contains(&layer);
    Node *relu = preservesZero && plan.isStatic() ? findRelu(layer) : nullptr;
    options.biasCorrection &= !keepsFloatBias && (!preservesZero || relu);
    QuantizedWeights weights = quantizeWeights(layer, input, moments, options);
    if (relu)
      limitBiasToZeroResult(weights.bias, *relu);
    noise.weights = weights.noise;
    layer.setOperand(1, dequantizeConstant(builder, weights.values, weights.scales,
                                           getWeightChannelAxis(layer)));
    if (plan.isStatic() && !keepsFloatBias)
      quantizeBias(builder, layer, std::move(weights), input.params.scale);
    llvm::cantFail(builder.takeError());
  }

  void quantizeBias(Builder &builder, Node &layer, QuantizedWeights weights, double inputScale) {
    for (auto [bias, scale] : llvm::zip_equal(weights.bias, weights.scales)) {
      scale = static_cast<float>(scale * inputScale);
      bias = std::round(bias / scale);
    }
    Node *bias = dequantizeConstant(builder, makeTensorAlongAxis(weights.bias, ElemType::I32, 1, 0),
                                    weights.scales, 0);
    if (getBias(layer))
      layer.setOperand(2, bias);
    else
      replacements.emplace_back(
          &layer, builder.add(layer.op(), {layer.operand(0), layer.operand(1), bias}));
  }

  Graph &graph;
  const IntegerTensors &tensors;
  const ScaleAssignment &scales;
  QuantizationContext &context;
  llvm::DenseMap<const Node *, Node *> quantized, dequantized;
  /// The tensors whose float values only their Quantize reads.
  NodeSet readAsIntegers;
  /// Layers that had no bias, and their replacements.
  SmallVector<std::pair<Node *, Node *>> replacements;
};

} // namespace

Node *clampToLimit(Builder &builder, Node *q, int64_t limit) {
  if (q->elem() != ElemType::I16 || limit == INT16_MAX)
    return q;
  return builder.map(q, [&](const Expr &value) { return clamp(value, -limit, limit); });
}

void applyPlan(Graph &graph, const IntegerTensors &tensors, const ScaleAssignment &scales,
               QuantizationContext &context, QuantizationSummary &summary) {
  PlanApplier applier(graph, tensors, scales, context);
  applier.insertTensorQdq(summary);
  const bool hasIntegerIo =
      llvm::any_of(tensors.keys(), [&](Node *node) { return context.ioValueTypes.contains(node); });
  if (hasIntegerIo)
    applier.convertOutputs(summary);
  applier.quantizeLayers();
  if (hasIntegerIo)
    applier.convertInputs(summary);
}

} // namespace ingot::qdq
