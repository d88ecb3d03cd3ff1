// A few tokens of a transformer are far larger than the rest, so each row gets its own scale.
#include "../ReluResidualTable.h"
#include "Attention.h"

#include "ingot/Quantization/Requantize.h"

namespace ingot::qdq {

/// The minimum of an activation function's result, which saves searching each row for it.
static std::optional<double> findLowerBound(Node *x) {
  const MapChain chain = collectUnaryFunction(x);
  if (std::optional<LinearForm> form = LinearForm::match(chain); form && form->low == 0)
    return 0;
  const std::optional<ReluResidualTable> residual = ReluResidualTable::match(chain);
  return residual ? std::optional(-residual->peak()) : std::nullopt;
}

bool supportsPerTokenScales(Schema schema) {
  return schema == Schema::Asymmetric || schema == Schema::Symmetric;
}

void choosePerTokenLayers(QuantizationContext &context) {
  if (llvm::none_of(context.layers.keys(),
                    [](const Node *layer) { return isSoftmaxOutput(*layer->operand(0)); }))
    return;
  for (auto &[node, layer] : context.layers) {
    const Node *x = node->operand(0);
    // A norm equalizes the tokens, and leaves differences of channels, which equalization handles.
    if (layer.isStaticIn(Precision::Int8) && node->is<op::MatMul>() &&
        findMainSource(*x).is<op::MatMul>() && !context.profiled.at(x).statistics->isEdited())
      layer.form = Layer::PerToken;
  }
}

Node *quantizePerToken(Builder &builder, const Node &layer, ElemType elem, Schema schema) {
  Node *x = layer.operand(0);
  const std::optional<double> floor = findLowerBound(x);
  Node *low =
      floor ? builder.scalar(ElemType::F32, *floor) : builder.reduce(x, ReductionKind::Min, {-1});
  Node *high = builder.reduce(x, ReductionKind::Max, {-1});
  const bool isSymmetric = elem == ElemType::I16 || schema != Schema::Asymmetric;
  const double levels = elem == ElemType::I16 ? getInt16Limit(layer) : isSymmetric ? 127 : 255;
  Node *scale = builder.map(low, high, [&](const Expr &min, const Expr &max) {
    Expr span = isSymmetric ? maximum(max, -min) : maximum(max, 0) - minimum(min, 0);
    return maximum(span * (1 / levels), 1e-30);
  });
  Node *zeroPoint = isSymmetric || floor == 0
                        ? builder.scalar(elem, isSymmetric && elem == ElemType::U8 ? 128 : 0)
                        : builder.map(low, scale, [](const Expr &min, const Expr &size) {
                            return cast(roundEven(-min / size), ElemType::U8);
                          });
  Node *q = clampToLimit(builder, builder.add(approximateQuantize, {x, scale, zeroPoint}),
                         getInt16Limit(layer));
  return builder.add(op::Dequantize{}, {q, scale, zeroPoint});
}

} // namespace ingot::qdq
