#include "Passes.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Quantization/Requantize.h"

namespace ingot::fold {
namespace {

bool isNarrow(const Node &dequantize) {
  return dequantize.is<op::Dequantize>() && getByteSize(dequantize.operand(0)->elem()) <= 2;
}

/// The weights less their zero point, in I8 if they fit. Null if they may not even fit I16.
Node *centerWeights(Builder &builder, const QdqOperands &weights) {
  const ElemType type = weights.input->elem();
  const std::optional<Scalar> zeroPoint = getUniformValue(weights.zeroPoint);
  if (zeroPoint && zeroPoint->asInt() == 0 && isSignedInteger(type))
    return weights.input;
  if (zeroPoint && zeroPoint->asInt() == 128 && type == ElemType::U8)
    return buildSignFlip(builder, weights.input);
  if (getByteSize(type) > 1)
    return nullptr;
  Node *wide = foldToConstant(
      builder, builder.map(weights.input, builder.constant(weights.zeroPoint), [](Expr q, Expr z) {
        return cast(q, ElemType::I16) - cast(z, ElemType::I16);
      }));
  auto fits = [](int16_t weight) { return weight >= INT8_MIN && weight <= INT8_MAX; };
  if (wide->constant() && llvm::all_of(wide->constant()->values<int16_t>(), fits))
    return builder.constant(convertTensor(*wide->constant(), ElemType::I8));
  return wide;
}

/// The bias in units of the accumulator. Null unless it is constant, and near enough to whole
/// numbers that fit. A tiny bias may be an epsilon, so it does not count as zero.
Node *buildIntegerBias(Builder &builder, const Node &bias, ArrayRef<double> scales) {
  std::optional<Tensor> value = getConstantValue(bias);
  if (!value)
    return nullptr;
  std::vector<double> units = value->toDoubles();
  for (auto [unit, scale] : llvm::zip_equal(units, scales)) {
    unit /= scale;
    if (!(std::abs(unit) < 0x1p30) ||
        std::abs(unit - std::round(unit)) >
            std::max(1e-3 * std::min(std::abs(unit), 1.0), 1e-6 * std::abs(unit)))
      return nullptr;
    unit = std::round(unit);
  }
  return builder.constant(makeTensorAlongAxis(units, ElemType::I32, 1, 0));
}

Node *addFloatBias(Builder &builder, const Node &layer, Node *sum) {
  Node *bias = getBias(layer);
  if (!bias)
    return sum;
  if (std::optional<Tensor> value = getConstantValue(*bias))
    bias = builder.constant(*value);
  Shape shape(layer.rank(), 1);
  shape[getChannelAxis(layer, layer)] = bias->size();
  return builder.apply(ScalarOp::Add, {sum, foldToConstant(builder, builder.reshape(bias, shape))});
}

Node *buildStaticLayer(Builder &builder, const Node &layer, const QdqOperands &x, Node *weights,
                       std::vector<double> scales) {
  for (double &scale : scales)
    scale = static_cast<float>(scale * x.scale.get(0).asDouble());
  Op op = layer.op();
  setInputZeroPoint(op, x.zeroPoint.get(0).asInt());
  Node *bias = getBias(layer) ? buildIntegerBias(builder, *getBias(layer), scales) : nullptr;
  Node *accumulator =
      builder.add(op, ArrayRef<Node *>({x.input, weights, bias}).drop_back(bias ? 0 : 1));
  if (computeMagnitudeBound(*accumulator) > INT32_MAX)
    return nullptr;
  Tensor scale =
      makeTensorAlongAxis(scales, ElemType::F32, layer.rank(), getChannelAxis(layer, layer));
  Node *sum =
      QdqOperands{accumulator, compactTensor(scale), Tensor(Scalar(ElemType::I32, 0))}.build(
          builder, op::Dequantize{});
  return bias ? sum : addFloatBias(builder, layer, sum);
}

/// For a scale and zero point that belong to each row, or are known only at run time:
/// `sum((q - z) * w) = sum(q * w) - z * sum(w)`.
Node *buildRowwiseMatMul(Builder &builder, const Node &layer, Node *weights,
                         ArrayRef<double> scales) {
  const Node &x = *layer.operand(0);
  Node *scale = x.operand(1), *zeroPoint = x.operand(2);
  if (!layer.is<op::MatMul>() || scale->dim(-1) != 1 || zeroPoint->dim(-1) != 1 ||
      !weights->constant())
    return nullptr;
  Node *accumulator = builder.matMul(x.operand(0), weights);
  // With a signed zero point, `q - z` can be twice as large as q.
  const bool isCentered = zeroPoint->constant() && computeMagnitudeBound(*zeroPoint) == 0;
  if (computeMagnitudeBound(*accumulator) >
      INT32_MAX / (isSignedInteger(zeroPoint->elem()) && !isCentered ? 2 : 1))
    return nullptr;
  Node *columnSums = foldToConstant(builder, builder.reduce(weights, ReductionKind::Sum, {-2}));
  Node *columnScales = builder.constant(makeTensorAlongAxis(scales, ElemType::F32, 1, 0));
  Node *sum = builder.map(std::array{accumulator, zeroPoint, columnSums, scale, columnScales},
                          [](Expr total, Expr z, Expr columnSum, Expr row, Expr column) {
                            Expr centered = total - cast(z, ElemType::I32) * columnSum;
                            return cast(centered, ElemType::F32) * row * column;
                          });
  return addFloatBias(builder, layer, sum);
}

/// For symmetric operands whose scales belong to each matrix, and may be known only at run time.
Node *buildMatrixwiseMatMul(Builder &builder, const Node &layer) {
  const Node &x = *layer.operand(0), &y = *layer.operand(1);
  auto fits = [](const Node *side) {
    return side->operand(1)->dim(-1) * side->operand(1)->dim(-2) == 1 &&
           computeMagnitudeBound(*side->operand(2)) == 0;
  };
  if (!layer.is<op::MatMul>() || !fits(&x) || !fits(&y))
    return nullptr;
  Node *accumulator = builder.matMul(x.operand(0), y.operand(0));
  if (computeMagnitudeBound(*accumulator) > INT32_MAX)
    return nullptr;
  Node *scale = builder.apply(ScalarOp::Mul, {x.operand(1), y.operand(1)});
  return addFloatBias(
      builder, layer,
      builder.add(op::Dequantize{}, {accumulator, scale, builder.scalar(ElemType::I32, 0)}));
}

Node *foldOffset(Builder &builder, Node &node) {
  const auto *map = node.as<op::Map>();
  if (!map || node.operands().size() != 2 ||
      !map->body.isSameAs(Expr::operand(0, ElemType::I32) + Expr::operand(1, ElemType::I32)))
    return nullptr;
  Node *layer = node.operand(0);
  const Tensor *offset = node.operand(1)->constant();
  if (!offset || !isContraction(*layer) || layer->getSingleUser() != &node ||
      layer->shape() != node.shape() || node.size() == 0)
    return nullptr;
  auto offsets = getValuesAlongAxis(*offset, node.shape(), getChannelAxis(*layer, node));
  if (!offsets)
    return nullptr;
  builder.origin = layer->origin;
  Node *bias = builder.constant(makeTensorAlongAxis(*offsets, ElemType::I32, 1, 0));
  if (Node *old = getBias(*layer))
    bias = foldToConstant(builder, builder.apply(ScalarOp::Add, {old, bias}));
  return builder.add(layer->op(), {layer->operand(0), layer->operand(1), bias});
}

} // namespace

Node *buildIntegerLayer(Builder &builder, Node &layer) {
  if (!isNarrow(*layer.operand(0)) || !isNarrow(*layer.operand(1)))
    return nullptr;
  std::optional<QdqOperands> weights = QdqOperands::match<op::Dequantize>(*layer.operand(1));
  if (!weights)
    return buildMatrixwiseMatMul(builder, layer);
  auto scales =
      getValuesAlongAxis(weights->scale, weights->input->shape(), getWeightChannelAxis(layer));
  Node *centered = scales ? centerWeights(builder, *weights) : nullptr;
  if (!centered)
    return nullptr;
  std::optional<QdqOperands> x = QdqOperands::match<op::Dequantize>(*layer.operand(0));
  return x && x->isUniform() ? buildStaticLayer(builder, layer, *x, centered, *scales)
                             : buildRowwiseMatMul(builder, layer, centered, *scales);
}

bool foldOffsets(Graph &graph) { return rewriteNodes(graph, foldOffset); }

} // namespace ingot::fold
