// Matrix products in float, and triangles.
#include "Common/Compositions/Einsum.h"
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Matrices.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

void importMatMul(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  Node *y = c.getOperand(1), *product = compose::buildMatMul(c, x.node, y);
  c.require(!x.hasRuntimeExtents() || (!x.getRuntimeExtent(x.node->rank() - 1) && y->rank() <= 2),
            "only the rows of a product with one matrix can depend on the data");
  c.setResult(x.withNode(product));
}

void importGemm(NodeContext &c) { c.setResult(buildGemmFromNode(c)); }

void importGroupedMatMul(NodeContext &c) {
  using namespace compose;
  Node *x = c.getOperand(0), *weights = c.getOperand(1), *groups = c.getOperand(2);
  if (!c.requireRank(x, 2, "the input") || !c.requireRank(weights, 3, "the weights") ||
      !c.require(groups->rank() == 2 && groups->dim(0) == x->dim(0),
                 "group_indices {0} must have a row for each row of {1}", groups->type(),
                 x->type()))
    return;
  if (c.getBoolAttribute("transB"))
    weights = transposeMatrices(c, weights);
  const int64_t rowCount = x->dim(0), groupCount = weights->dim(0), columnCount = weights->dim(2);
  Node *y = nullptr;
  if (groups->size() < groupCount) { // Read only the selected matrices.
    y = squeeze(c, c.matMul(reshapeAxes(c, x, 1, 0, {1, 1}), c.gather(weights, groups, 0)), 2);
  } else { // One product for all groups reads each weight once.
    Node *products = c.matMul(x, flatten(c, moveAxis(c, weights, 1, 0), 1));
    y = gatherSlices(c, c.reshape(products, {rowCount, groupCount, columnCount}),
                     unsqueeze(c, groups, 2), 1);
  }
  if (Node *bias = c.getOptionalOperand(3))
    y = c.apply(ScalarOp::Add,
                {y, c.gather(c.reshape(bias, {groupCount, columnCount}), groups, 0)});
  c.setResult(y);
}

void importEinsum(NodeContext &c) {
  c.setResult(compose::buildEinsum(c, c.getStringAttribute("equation"), c.getOperandsFrom(0)));
}

void importTrilu(NodeContext &c) {
  Node *x = c.getOperand(0);
  Node *k = c.hasOperand(1) ? c.reshape(c.getOperand(1), {}) : c.scalar(ElemType::I64, 0);
  bool upper = c.getBoolAttribute("upper", true);
  c.require(x->rank() >= 2, "{0} is not a matrix", x->type());
  c.setResult(c.map(x, k, [&](const Expr &value, const Expr &diagonal) {
    Expr offset = Expr::index(x->rank() - 1) - Expr::index(x->rank() - 2);
    return select(upper ? offset >= diagonal : offset <= diagonal, value, 0);
  }));
}

} // namespace

Node *buildGemmFromNode(NodeContext &c) {
  const bool hasIndependentRows =
      !c.getBoolAttribute("transA") && c.getBoundedOperand(0).node->rank() == 2;
  auto getMatrix = [&](size_t index, StringRef flag) {
    Node *x = index == 0 ? c.getBatchedOperand(0, hasIndependentRows ? 1 : 0) : c.getOperand(index);
    if (index == 1 || c.getOpset() < 29)
      c.requireRank(x, 2, index == 0 ? "input A" : "input B");
    return c.getBoolAttribute(flag) && x->rank() > 1 ? compose::transposeMatrices(c, x) : x;
  };
  Node *x = getMatrix(0, "transA"), *y = getMatrix(1, "transB");
  // Before opset 7, input C broadcasts only with this attribute. The result is the same.
  if (c.getOpset() < 7)
    c.ignoreAttribute("broadcast");
  return compose::applyToMatrices(c, x, y, [&](Node *left, Node *right) {
    return compose::buildGemm(c, left, right, c.getOptionalOperand(2),
                              c.getFloatAttribute("alpha", 1), c.getFloatAttribute("beta", 1));
  });
}

ArrayRef<Operator> getMatrixOperators() {
  static const Operator operators[] = {
      {"Det", 11, importDeterminant}, {"Einsum", 12, importEinsum},
      {"Gemm", 1, importGemm},        {"GroupedMatMul", 29, importGroupedMatMul},
      {"MatMul", 1, importMatMul},    {"Trilu", 14, importTrilu, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
