#include "Attention.h"

#include "ingot/Quantization/Requantize.h"

namespace ingot::qdq {
namespace {

/// Whether a Softmax reads the node, but for scaling, masks and reshapes.
bool isAttentionLogits(const Node &node) {
  const Node *user = node.getSingleUser();
  while (user && (user->is<op::Map>() || user->is<op::Reshape>()))
    user = user->getSingleUser();
  return user && user->is<op::Softmax>();
}

/// Whether a layer computed the values, and not the caller: masked cache entries are undefined.
bool isProjected(const Node &node) {
  const Node *source = &findMainSource(node);
  while (source->is<op::Normalize>())
    source = &findMainSource(*source->operand(0));
  return isContraction(*source);
}

/// A scale that brings each matrix of `x` within `limit`.
Node *buildScale(Builder &builder, Node *x, int64_t limit, const QuantizationContext &context) {
  constexpr double minScale = 1e-15;
  if (context.options.mode == QuantizationMode::Dynamic) {
    Node *peak = builder.reduce(builder.apply(ScalarOp::Abs, x), ReductionKind::Max, {-2, -1});
    return builder.map(peak,
                       [&](const Expr &top) { return maximum(top * (1.0 / limit), minScale); });
  }
  const TensorStatistics &statistics = *context.profiled.at(x).statistics;
  const double peak = std::max(-statistics.range.min, statistics.range.max);
  const double scale =
      std::max(peak * (statistics.isEdited() ? 1 : int16Headroom) / limit, minScale);
  return builder.scalar(ElemType::F32, context.options.schema == Schema::SymmetricWithPower2Scale
                                           ? std::exp2(std::ceil(std::log2(scale)))
                                           : scale);
}

} // namespace

const Node &findMainSource(const Node &node) {
  auto variableSize = [](const Node *x) { return x->constant() ? 0 : x->size(); };
  const Node *source = &node;
  while (!source->operands().empty() && (source->is<op::Map>() || source->is<op::View>() ||
                                         source->is<op::Reshape>() || source->is<op::Concat>()))
    source = std::ranges::max(source->operands(), {}, variableSize);
  return *source;
}

StringRef getUnquantizableAttentionReason(const Node &product) {
  // Past these, I32 accumulators leave too few bits, or rounding loses 3% of a row's weight at
  // worst.
  constexpr int64_t maxHeadWidth = 512, maxSequenceLength = 2048, minRowCount = 16;
  const Node &x = *product.operand(0);
  const bool isProbabilityMatMul = isSoftmaxOutput(x);
  if (!product.is<op::MatMul>() || getBias(product) ||
      (!isProbabilityMatMul && !isAttentionLogits(product)))
    return "it multiplies two activations";
  if (x.dim(-1) > (isProbabilityMatMul ? maxSequenceLength : maxHeadWidth))
    return "it is attention whose reduction is too long for 16 bits";
  if (x.dim(-2) < minRowCount)
    return "it is attention for too few tokens to be worth converting";
  if (!isProjected(*product.operand(1)))
    return "it is attention to values from outside the model";
  return {};
}

void quantizeAttention(Builder &builder, Node &product, const QuantizationContext &context) {
  // Weights that sum to one cannot overflow, however many there are.
  const bool isProbabilityMatMul = isSoftmaxOutput(*product.operand(0));
  const auto summable = static_cast<int64_t>(std::sqrt(INT32_MAX / product.operand(0)->dim(-1)));
  const int64_t limit = isProbabilityMatMul ? INT16_MAX : std::min<int64_t>(summable, INT16_MAX);
  for (size_t index : {0, 1}) {
    Node *x = product.operand(index), *zeroPoint = builder.scalar(ElemType::I16, 0);
    Node *scale = isProbabilityMatMul && index == 0 ? builder.scalar(ElemType::F32, 1.0 / INT16_MAX)
                                                    : buildScale(builder, x, limit, context);
    Node *q = clampToLimit(builder, builder.add(approximateQuantize, {x, scale, zeroPoint}), limit);
    product.setOperand(index, builder.add(op::Dequantize{}, {q, scale, zeroPoint}));
  }
}

} // namespace ingot::qdq
