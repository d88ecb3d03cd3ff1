// The fused layers that ONNX Runtime's optimizer writes. Each is imported unfused.
#include "Common/Compositions/Functions.h"

#include "Common/Compositions/Matrices.h"
#include "Common/Compositions/Statistics.h"
#include "NamedActivations.h"
#include "Operators.h"
#include "WindowAttributes.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;

Node *addOptionalOperand(NodeContext &c, Node *x, size_t index) {
  return c.hasOperand(index) ? c.apply(ScalarOp::Add, {x, c.getOperand(index)}) : x;
}

template <bool Approximate> void importBiasedGelu(NodeContext &c) {
  c.setResult(c.map(addOptionalOperand(c, c.getOperand(0), 1),
                    [](const Expr &x) { return gelu(x, Approximate); }));
}

void importQuickGelu(NodeContext &c) {
  const double alpha = c.getFloatAttribute("alpha", 1.702F);
  c.setResult(c.map(c.getOperand(0), [&](const Expr &x) { return swish(x, alpha); }));
}

/// Applies the attribute `activation`, if the node has one.
void setActivatedResult(NodeContext &c, Node *x, ParameterList alphas, ParameterList betas) {
  const std::string name = c.getStringAttribute("activation", "");
  c.setResult(name.empty() ? x : c.map(x, makeActivation(c, name, alphas, betas)));
}

void importFusedConv(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1);
  Node *y = c.conv(x, weights, c.getOptionalOperand(2), readConv(c, x, weights));
  const std::vector<double> parameters = c.getFloatsAttribute("activation_params");
  setActivatedResult(c, addOptionalOperand(c, y, 3), {parameters}, {parameters, /*usedCount=*/1});
}

void importFusedGemm(NodeContext &c) {
  auto readParameters = [&](ArrayRef<StringRef> names) {
    ParameterList list;
    for (StringRef name : names)
      if (c.hasAttribute(name))
        list.values.push_back(c.getFloatAttribute(name));
    return list;
  };
  setActivatedResult(c, buildGemmFromNode(c), readParameters({"activation_alpha"}),
                     readParameters({"activation_beta", "activation_gamma"}));
}

void importFusedMatMul(NodeContext &c) {
  auto getMatrices = [&](size_t index, StringRef batchFlag, StringRef matrixFlag) {
    Node *x = c.getOperand(index);
    if (c.getBoolAttribute(batchFlag))
      x = moveAxis(c, x, 0, -2);
    return c.getBoolAttribute(matrixFlag) && x->rank() > 1 ? transposeMatrices(c, x) : x;
  };
  Node *x = getMatrices(0, "transBatchA", "transA"), *y = getMatrices(1, "transBatchB", "transB");
  c.setResult(applyToMatrices(c, x, y, [&](Node *left, Node *right) {
    return buildGemm(c, left, right, nullptr, c.getFloatAttribute("alpha", 1));
  }));
}

Node *normalizeLastAxis(NodeContext &c, Node *x, bool center, Node *scale, Node *bias) {
  const op::Normalize normalize = {c.resolveAxis(-1, x->rank()),
                                   c.getFloatAttribute("epsilon", 1e-12F), center};
  return scaleAndShift(c, c.add(normalize, x), scale, bias);
}

/// The simplified form is an RMS normalization, and has no operand for its shift.
template <bool IsSimplified> void importSkipLayerNormalization(NodeContext &c) {
  Node *sum = addOptionalOperand(c, c.getOperand(0), IsSimplified ? 3 : 4);
  sum = c.apply(ScalarOp::Add, {sum, c.getOperand(1)});
  c.setResult(normalizeLastAxis(c, sum, !IsSimplified, c.getOperand(2),
                                IsSimplified ? nullptr : c.getOptionalOperand(3)));
  c.setResult(3, sum);
}

void importEmbedLayerNormalization(NodeContext &c) {
  enum Operand : uint8_t {
    Ids,
    SegmentIds,
    Words,
    Positions,
    Segments,
    Scale,
    Bias,
    Mask,
    PositionIds
  };
  c.ignoreAttribute("mask_index_type");
  Node *ids = c.getOperand(Ids);
  c.requireRank(ids, 2, "input_ids");
  Node *positions = c.hasOperand(PositionIds)
                        ? c.gather(c.getOperand(Positions), c.getOperand(PositionIds), 0)
                        : c.slice(c.getOperand(Positions), 0, 0, ids->dim(1));
  Node *sum = c.apply(ScalarOp::Add, {c.gather(c.getOperand(Words), ids, 0), positions});
  if (c.hasOperand(SegmentIds))
    sum = c.apply(ScalarOp::Add,
                  {sum, c.gather(c.getOperand(Segments), c.getOperand(SegmentIds), 0)});
  c.setResult(normalizeLastAxis(c, sum, true, c.getOperand(Scale), c.getOptionalOperand(Bias)));

  Node *mask =
      c.hasOperand(Mask) ? c.getOperand(Mask) : c.fill(ids->shape(), Scalar(ElemType::I32, 0));
  Node *isToken = c.map(mask, [](const Expr &x) { return cast(equal(x, 1), ElemType::I32); });
  c.setResult(1, squeeze(c, c.reduce(isToken, ReductionKind::Sum, {1}), 1));
  c.setResult(2, sum);
}

} // namespace

ArrayRef<Operator> getFusedLayerOperators() {
  constexpr const char *noStatistics = "No `mean` or `inv_std_var` output";
  static const Operator operators[] = {
      {"com.microsoft.BiasGelu", 1, importBiasedGelu<false>, Elementwise},
      {"com.microsoft.EmbedLayerNormalization", 1, importEmbedLayerNormalization},
      {"com.microsoft.FastGelu", 1, importBiasedGelu<true>, Elementwise},
      {"com.microsoft.FusedConv", 1, importFusedConv},
      {"com.microsoft.FusedGemm", 1, importFusedGemm},
      {"com.microsoft.FusedMatMul", 1, importFusedMatMul},
      {"com.microsoft.Gelu", 1, importBiasedGelu<false>, Elementwise},
      {"com.microsoft.QuickGelu", 1, importQuickGelu, Elementwise},
      {"com.microsoft.SkipLayerNormalization", 1, importSkipLayerNormalization<false>, WidensHalves,
       noStatistics},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, importSkipLayerNormalization<true>,
       WidensHalves, noStatistics},
  };
  return operators;
}

} // namespace ingot::importer::onnx
