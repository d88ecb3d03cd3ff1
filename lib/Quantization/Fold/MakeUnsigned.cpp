#include "Passes.h"

#include "ingot/Graph/IntegerEncoding.h"
#include "ingot/Interpreter/Interpreter.h"

namespace ingot::fold {
namespace {

Expr makeSignFlipBody(ElemType type) { return flipSign(Expr::operand(0, type)); }

/// The operands of a Quantize or Dequantize of an I8 activation, with the zero point made U8.
template <typename Kind> std::optional<QdqOperands> matchSignedActivation(const Node &node) {
  std::optional<QdqOperands> qdq = QdqOperands::match<Kind>(node);
  if (!qdq || qdq->zeroPoint.elem() != ElemType::I8 || qdq->input->constant())
    return std::nullopt;
  qdq->zeroPoint =
      evaluateMap(makeSignFlipBody(ElemType::I8), qdq->zeroPoint, qdq->zeroPoint.shape());
  return qdq;
}

Node *rewrite(Builder &builder, Node &node) {
  if (std::optional<QdqOperands> quantize = matchSignedActivation<op::Quantize>(node))
    return buildSignFlip(builder, quantize->build(builder, node.op()));
  if (std::optional<QdqOperands> dequantize = matchSignedActivation<op::Dequantize>(node)) {
    dequantize->input = buildSignFlip(builder, dequantize->input);
    return dequantize->build(builder, node.op());
  }
  return nullptr;
}

} // namespace

Node *buildSignFlip(Builder &builder, Node *x) {
  if (const auto *map = x->as<op::Map>();
      map && map->body.isSameAs(makeSignFlipBody(getSignFlippedType(x->elem()))) &&
      x->operand(0)->shape() == x->shape())
    return x->operand(0);
  return foldToConstant(builder, builder.map(ArrayRef(x), makeSignFlipBody(x->elem())));
}

bool makeUnsigned(Graph &graph) { return rewriteNodes(graph, rewrite); }

} // namespace ingot::fold
