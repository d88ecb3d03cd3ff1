#include "Portability.h"

#include "ingot/Graph/IntegerEncoding.h"
#include "ingot/Graph/NodeTraits.h"
#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Optimizer/Coefficients.h"

namespace ingot::exporter {
namespace {

/// `x` times a constant.
Node *multiplyByConstant(Builder &builder, Node *x, const Tensor &factors) {
  const Tensor compact = compactTensor(convertTensor(factors, ElemType::F32));
  if (getUniformValue(compact) == Scalar(ElemType::F32, 1))
    return x;
  return builder.apply(ScalarOp::Mul, {x, builder.constant(compact)});
}

bool hasConstantScale(const Node &node) {
  return (node.is<op::Quantize>() || node.is<op::Dequantize>()) && node.operand(1)->constant();
}

bool isQuantizedConstant(const Node *node) {
  return node->is<op::Dequantize>() && llvm::all_of(node->operands(), std::mem_fn(&Node::constant));
}

/// Fused operators such as QLinearConv take one scale for an activation, so the factors of its
/// channels become multiplications beside the Quantize and the Dequantize.
void separateFactors(Graph &graph) {
  for (Node *q : graph.nodes()) {
    if (!q->is<op::Quantize>() || !hasConstantScale(*q) || q->operand(1)->size() <= 1 ||
        q->operand(2)->size() != 1)
      continue;
    // A Dequantize with one scale is a layer's, whose weights hold the factors.
    SmallVector<Node *> consumers;
    float commonScale = *llvm::max_element(q->operand(1)->constant()->values<float>());
    for (Node *user : q->users())
      llvm::append_range(consumers, user->is<op::Map>() ? user->users() : ArrayRef(user));
    llvm::erase_if(consumers, [](const Node *consumer) { return !hasConstantScale(*consumer); });
    for (const Node *consumer : consumers)
      if (consumer->operand(1)->size() == 1)
        commonScale = consumer->operand(1)->constant()->get(0).asDouble();

    Builder builder(graph, q->origin);
    Node *common = builder.scalar(ElemType::F32, commonScale);
    q->setOperand(0, multiplyByConstant(builder, q->operand(0),
                                        applyBinaryOp(ScalarOp::Div, *common->constant(),
                                                      *q->operand(1)->constant())));
    q->setOperand(1, common);
    for (Node *consumer : consumers)
      if (const Tensor &scales = *consumer->operand(1)->constant(); scales.size() > 1)
        graph.replace(consumer, multiplyByConstant(
                                    builder,
                                    builder.add(op::Dequantize{}, {consumer->operand(0), common,
                                                                   consumer->operand(2)}),
                                    applyBinaryOp(ScalarOp::Div, scales, *common->constant())));
    llvm::cantFail(builder.takeError());
  }
}

/// The positive constant by which a node multiplies its first operand, if that is all that it does.
const Tensor *matchConstantFactors(const Node &node) {
  const auto *map = node.as<op::Map>();
  if (!map || node.operands().size() != 2 || node.operand(0)->shape() != node.shape() ||
      !map->body.isSameAs(Expr::operand(0, ElemType::F32) * Expr::operand(1, ElemType::F32)))
    return nullptr;
  const Tensor *factors = node.operand(1)->constant();
  auto isPositive = [](float factor) { return factor > 0 && std::isfinite(factor); };
  return factors && llvm::all_of(factors->values<float>(), isPositive) ? factors : nullptr;
}

bool isRelu(const Node &node) {
  const auto *map = node.as<op::Map>();
  return map && map->body.isSameAs(maximum(Expr::operand(0, ElemType::F32), 0)) &&
         node.operand(0)->shape() == node.shape();
}

Node *scaleLayerWeights(Builder &builder, const Node &layer, ArrayRef<double> factors) {
  SmallVector<Node *> operands(layer.operands());
  if (!llvm::all_of(llvm::drop_begin(operands), isQuantizedConstant))
    return nullptr;
  int64_t axis = getWeightChannelAxis(layer);
  for (Node *&operand : llvm::drop_begin(operands)) {
    const Tensor scale = applyBinaryOp(
        ScalarOp::Mul, *operand->operand(1)->constant(),
        makeTensorAlongAxis(factors, ElemType::F64, operand->rank(), std::exchange(axis, 0)));
    operand = builder.add(op::Dequantize{}, {operand->operand(0),
                                             builder.constant(convertTensor(scale, ElemType::F32)),
                                             operand->operand(2)});
  }
  return builder.add(layer.op(), operands);
}

/// `x` times positive factors, if that takes no multiplication of its own: they go into the scales
/// of a layer's weights, or cancel earlier factors.
Node *foldFactorsInto(Builder &builder, const Node &x, const Tensor &factors) {
  if (const Tensor *earlier = matchConstantFactors(x)) {
    const Tensor product = applyBinaryOp(ScalarOp::Mul, *earlier, factors);
    auto isOne = [](double factor) { return std::abs(factor - 1) < 1e-6; };
    return llvm::all_of(product.values<double>(), isOne) ? x.operand(0) : nullptr;
  }
  if (!x.getSingleUser() || x.operands().empty())
    return nullptr;
  builder.origin = x.origin;
  if (isContraction(x)) {
    auto perChannel = getValuesAlongAxis(factors, x.shape(), getChannelAxis(x, x));
    return perChannel ? scaleLayerWeights(builder, x, *perChannel) : nullptr;
  }
  if (!isRelu(x) && !(x.is<op::Pool>() && x.as<op::Pool>()->reduction != ReductionKind::Product &&
                      getValuesAlongAxis(factors, x.shape(), 1)))
    return nullptr;
  Node *scaled = foldFactorsInto(builder, *x.operand(0), factors);
  builder.origin = x.origin;
  return scaled ? builder.add(x.op(), scaled, x.type()) : nullptr;
}

Node *absorbFactors(Builder &builder, Node &node) {
  const Tensor *factors = matchConstantFactors(node);
  return factors && node.users().front()->is<op::Quantize>()
             ? foldFactorsInto(builder, *node.operand(0), *factors)
             : nullptr;
}

/// Whether the weights break the pair rule in ONNX Runtime, which pairs them along all of K, in the
/// order [kernel position][input channel]. Its depthwise kernel, without a multiplier, is exact.
bool maySaturate(const Node &layer, Tensor weights) {

  const auto *conv = layer.as<op::Conv>();
  if (isDepthwise(layer) && conv->groups == weights.shape()[0])
    return false;
  if (weights.size() == 0)
    return false;
  const Node &weightsNode = *layer.operand(1);
  const int64_t depth = weightsNode.dim(conv ? 1 : -2),
                outer =
                    conv ? weightsNode.dim(0) : weightsNode.size() / depth / weightsNode.dim(-1);
  weights =
      weights.reshaped({outer, depth, weightsNode.size() / outer / depth}).transposed({0, 2, 1});
  const size_t run = conv ? weightsNode.size() / outer : depth;
  for (ArrayRef<int8_t> rest = weights.values<int8_t>(); !rest.empty(); rest = rest.drop_front(run))
    if (!hasNonSaturatingPairs(rest.take_front(run)))
      return true;
  return false;
}

/// Whether a runtime can fuse the layer into an 8-bit operator.
bool hasInt8Input(const Node &layer) {
  const Node &input = *layer.operand(0);
  return input.is<op::Dequantize>() && getByteSize(input.operand(0)->elem()) == 1 &&
         input.operand(1)->size() == 1;
}

/// U8 weights take an exact path.
void avoidSaturation(Graph &graph) {
  for (Node *layer : graph.nodes()) {
    if (!isContraction(*layer) || !isQuantizedConstant(layer->operand(1)))
      continue;
    const Node &weights = *layer->operand(1);
    if (!hasInt8Input(*layer) || weights.operand(0)->elem() != ElemType::I8 ||
        !maySaturate(*layer, *weights.operand(0)->constant()))
      continue;
    Builder builder(graph, layer->origin);
    auto flipConstantSign = [&](const Node *values) {
      const Expr body = flipSign(Expr::operand(0, ElemType::I8));
      return builder.constant(evaluateMap(body, *values->constant(), values->shape()));
    };
    layer->setOperand(
        1, builder.add(op::Dequantize{}, {flipConstantSign(weights.operand(0)), weights.operand(1),
                                          flipConstantSign(weights.operand(2))}));
    llvm::cantFail(builder.takeError());
  }
}

/// ONNX Runtime turns a product with a dequantized matrix into MatMulNBits, which rounds the input
/// to 8 bits in its own way. It does not rewrite weights of another rank.
void avoidSecondRounding(Graph &graph) {
  for (Node *layer : graph.nodes()) {
    if (!layer->is<op::MatMul>() || !isQuantizedConstant(layer->operand(1)) || hasInt8Input(*layer))
      continue;
    const Node &weights = *layer->operand(1);
    Shape shape = weights.shape();
    shape.insert(shape.begin(), 1);
    Builder builder(graph, layer->origin);
    Node *values = builder.constant(weights.operand(0)->constant()->reshaped(shape));
    Node *dequantized =
        builder.add(op::Dequantize{}, {values, weights.operand(1), weights.operand(2)});
    layer->setOperand(1, builder.reshape(dequantized, weights.shape()));
    llvm::cantFail(builder.takeError());
  }
}

} // namespace

void makePortable(Graph &graph) {
  graph.removeDeadNodesAndSort();
  separateFactors(graph);
  rewriteNodes(graph, absorbFactors);
  avoidSaturation(graph);
  avoidSecondRounding(graph);
  graph.removeDeadNodesAndSort();
}

} // namespace ingot::exporter
