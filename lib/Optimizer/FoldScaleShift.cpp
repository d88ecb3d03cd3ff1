#include "Passes.h"

#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Optimizer/MapChain.h"

namespace ingot::passes {
namespace {

/// Null if the weights are not constant, or so widely shared that copies would enlarge the model.
Node *scaleWeights(Builder &builder, const Node &layer, ArrayRef<double> scales) {
  constexpr size_t maxCopies = 8;
  Node *weights = layer.operand(1);
  if (llvm::all_of(scales, [](double scale) { return scale == 1; }))
    return weights;
  if (!weights->constant() || weights->users().size() > maxCopies)
    return nullptr;
  Tensor factors =
      makeTensorAlongAxis(scales, ElemType::F32, weights->rank(), getWeightChannelAxis(layer));
  return builder.constant(
      evaluateMap(Expr::operand(0, ElemType::F32) * Expr::operand(1, ElemType::F32),
                  {*weights->constant(), factors}, weights->shape()));
}

Node *fold(Builder &builder, Node &node) {
  const auto *map = node.as<op::Map>();
  if (!map || llvm::none_of(node.operands(), [](Node *x) { return isContraction(*x); }))
    return nullptr;
  std::optional<LinearForm> form = LinearForm::match(map->body, node.operands());
  Node *layer = form ? form->getSingleLeaf() : nullptr;
  if (!layer || !isContraction(*layer) || layer->getSingleUser() != &node ||
      layer->shape() != node.shape() || node.size() == 0)
    return nullptr;

  const int64_t axis = getChannelAxis(*layer, node);
  auto scales = getValuesAlongAxis(form->terms[0].coefficient, node.shape(), axis);
  auto shifts = getValuesAlongAxis(form->constant, node.shape(), axis);
  const Node *bias = getBias(*layer);
  if (!scales || !shifts || (bias && !bias->constant()))
    return nullptr;
  Node *weights = scaleWeights(builder, *layer, *scales);
  if (!weights)
    return nullptr;
  if (bias)
    for (auto [shift, scale, old] :
         llvm::zip_equal(*shifts, *scales, bias->constant()->values<float>()))
      shift += scale * old;

  builder.origin = layer->origin;
  mergeOrigin(builder.origin, node.origin);
  Node *newBias = builder.constant(makeTensorAlongAxis(*shifts, ElemType::F32, 1, 0));
  return builder.add(layer->op(), {layer->operand(0), weights, newBias});
}

} // namespace

bool foldScaleShift(Graph &graph) { return rewriteNodes(graph, fold); }

} // namespace ingot::passes
