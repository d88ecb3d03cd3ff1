// Float work whose result is about to be rounded by the quantizer need not be exact to the last
// bit. The model's own Quantize nodes require exact operands.
#include "../ReluResidualTable.h"
#include "Passes.h"

#include "ingot/Quantization/Requantize.h"

namespace ingot::fold {
namespace {

/// A Gelu or the like that only a per-token Quantize to U8 reads.
Node *approximateFunction(Builder &builder, Node &node) {
  auto roundsRows = [](const Node *user) {
    return isApproximateQuantize(*user) && !user->operand(1)->constant() &&
           user->elem() == ElemType::U8;
  };
  auto measuresRows = [](const Node *user) {
    return user->is<op::Reduce>() && user->tensorName.empty();
  };
  if (!node.is<op::Map>() || llvm::none_of(node.users(), roundsRows) ||
      !llvm::all_of(node.users(), [&](Node *u) { return roundsRows(u) || measuresRows(u); }))
    return nullptr;
  const MapChain chain = collectUnaryFunction(&node);
  const std::optional<Expr> approximation =
      ReluResidualTable::match(chain) ? approximateByPolynomial(chain.body) : std::nullopt;
  if (!approximation)
    return nullptr;
  builder.origin = chain.origin();
  return builder.map(chain.leaves, *approximation, node.shape());
}

/// A division or multiplication of attention's scores by a number folds into their scale.
Node *scaleScores(Builder &builder, Node &node) {
  if (!node.is<op::Map>() || node.operands().size() != 1)
    return nullptr;
  const Node &x = *node.operand(0);
  if (!x.is<op::Dequantize>() || !x.getSingleUser() || x.shape() != node.shape() ||
      !x.operand(0)->is<op::MatMul>() || x.operand(0)->operand(1)->elem() != ElemType::I16)
    return nullptr;
  const Expr &body = node.as<op::Map>()->body;
  if ((!body.is(ScalarOp::Mul) && !body.is(ScalarOp::Div)) ||
      !body->args[0].is(ScalarOp::Operand) || !body->args[1].is(ScalarOp::Literal) ||
      !std::isnormal(body->args[1]->literal.asDouble()))
    return nullptr;
  return builder.add(
      op::Dequantize{},
      {x.operand(0), foldToConstant(builder, builder.map(x.operand(1), body)), x.operand(2)});
}

} // namespace

bool approximateFloatOps(Graph &graph) {
  return rewriteNodes(graph, [](Builder &builder, Node &node) {
    Node *scaled = scaleScores(builder, node);
    return scaled ? scaled : approximateFunction(builder, node);
  });
}

} // namespace ingot::fold
