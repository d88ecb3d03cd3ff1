// Pruning and weight decay leave channels that the next layer multiplies by zero, or by a
// negligible weight. They are removed from that layer back to their producer.
#include "Passes.h"

namespace ingot::passes {
namespace {

/// Relative to the largest weight, far below the resolution of float arithmetic.
constexpr float negligible = 1e-18F;
/// Kernels are fastest on whole vectors of channels.
constexpr int64_t channelMultiple = 16;

bool hasConstantParameters(const Node &layer) {
  return layer.elem() == ElemType::F32 && layer.multiplyAdds() > 0 &&
         llvm::all_of(layer.operands().drop_front(), [](Node *x) { return x->constant(); });
}

bool isDenseLayer(const Node &node) {
  const auto *conv = node.as<op::Conv>();
  return (conv ? conv->groups == 1 : node.is<op::MatMul>()) && hasConstantParameters(node);
}

/// The largest magnitude at each index along `axis`, as a fraction of the largest of all.
std::vector<float> computeRelativePeaks(const Tensor &weights, int64_t axis) {
  const int64_t run = computeDenseStrides(weights.shape())[axis];
  std::vector<float> peaks(weights.shape()[axis]);
  for (ArrayRef<float> rest = weights.values<float>(); !rest.empty();)
    for (float &peak : peaks) {
      for (float weight : rest.take_front(run))
        peak = std::isnan(weight) ? HUGE_VALF : std::max(peak, std::abs(weight));
      rest = rest.drop_front(run);
    }
  const float largest = *llvm::max_element(peaks);
  for (float &peak : peaks)
    peak = std::isinf(largest) ? 1 : peak == 0 ? 0 : std::max(peak / largest, negligible / 2);
  return peaks;
}

/// A tensor and its channel axis.
struct ChannelTensor {
  Node *node;
  int64_t axis;
};

/// The operand from which `tensor` is computed channel by channel, if there is one.
std::optional<ChannelTensor> findChannelwiseSource(ChannelTensor tensor) {
  const Node &node = *tensor.node;
  auto variables = llvm::filter_to_vector(node.operands(), [](Node *x) { return !x->constant(); });
  if (variables.size() != 1)
    return std::nullopt;
  Node *x = variables.front();
  // Narrowing rebuilds the node with a new type, which suffices only for these kinds.
  const bool canNarrow = node.is<op::Map>() || node.is<op::Reduce>() || node.is<op::Pool>() ||
                         node.is<op::Reshape>() ||
                         (node.is<op::Conv>() && hasConstantParameters(node));
  const size_t index = llvm::find(node.operands(), x) - node.operands().begin();
  if (!canNarrow || findPreservedAxis(node, index, tensor.axis) != tensor.axis)
    return std::nullopt;
  return ChannelTensor{x, tensor.axis};
}

class Narrower {
public:
  Narrower(Builder &builder, ShapeRef kept)
      : builder(builder), indices(builder.constant(Tensor::from({std::ssize(kept)}, kept))) {}

  /// `tensor` with only the kept channels. `source` is its narrowed operand, or null for the layer
  /// that produces the channels.
  Node *narrow(ChannelTensor tensor, Node *source) {
    const Node &node = *tensor.node;
    SmallVector<Node *> operands(node.operands());
    for (auto [index, operand] : llvm::enumerate(operands)) {
      if (isContraction(node) && index > 0)
        operand = select(operand, index == 1 ? getWeightChannelAxis(node) : 0);
      else if (source && !operand->constant())
        operand = source;
      else if (source && operand->dim(tensor.axis - node.rank()) > 1)
        operand = select(operand, tensor.axis - node.rank());
    }
    Op op = node.op();
    if (auto *depthwise = std::get_if<op::Conv>(&op); depthwise && source)
      depthwise->groups = indices->size();
    TensorType type = node.type();
    type.shape[tensor.axis] = indices->size();
    Node *result = builder.add(op, operands, type);
    result->origin = node.origin;
    result->tensorName = node.tensorName;
    return result;
  }

  Node *select(Node *constant, int64_t axis) {
    return foldToConstant(builder, builder.gather(constant, indices, axis));
  }

private:
  Builder &builder;
  Node *indices;
};

Node *dropInputChannels(Builder &builder, Node &layer) {
  if (!isDenseLayer(layer))
    return nullptr;
  SmallVector<ChannelTensor> chain = {{layer.operand(0), getChannelAxis(layer, *layer.operand(0))}};
  while (chain.back().node->getSingleUser() && !isDenseLayer(*chain.back().node)) {
    std::optional<ChannelTensor> source = findChannelwiseSource(chain.back());
    if (!source)
      return nullptr;
    chain.push_back(*source);
  }
  const Node &producer = *chain.back().node;
  if (!producer.getSingleUser() || getChannelAxis(producer, producer) != chain.back().axis)
    return nullptr;

  const std::vector<float> reads =
      computeRelativePeaks(*layer.operand(1)->constant(), getWeightInputAxis(layer));
  if (llvm::none_of(reads, [](float peak) { return peak < negligible; }))
    return nullptr;
  // A tiny weight could compensate for a huge channel, unless the producer's weights are tiny too.
  const std::vector<float> writes =
      computeRelativePeaks(*producer.operand(1)->constant(), getWeightChannelAxis(producer));
  Shape kept = getAllAxes(std::ssize(reads));
  auto *firstDead = std::partition(kept.begin(), kept.end(), [&](int64_t channel) {
    return reads[channel] >= negligible || (reads[channel] > 0 && writes[channel] >= negligible);
  });
  const int64_t count = roundUp(std::max<int64_t>(firstDead - kept.begin(), 1), channelMultiple);
  if (count >= std::ssize(kept))
    return nullptr;
  kept.resize(count);
  llvm::sort(kept);

  Narrower narrower(builder, kept);
  SmallVector<Node *> operands(layer.operands());
  operands[0] = nullptr;
  for (ChannelTensor tensor : llvm::reverse(chain))
    operands[0] = narrower.narrow(tensor, operands[0]);
  operands[1] = narrower.select(operands[1], getWeightInputAxis(layer));
  return builder.add(layer.op(), operands);
}

} // namespace

bool dropDeadChannels(Graph &graph) { return rewriteNodes(graph, dropInputChannels); }

} // namespace ingot::passes
