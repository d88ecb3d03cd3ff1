// Operators on quantized tensors. Each is a float operator between Dequantize and Quantize nodes,
// the one form that the quantizer folds into integer nodes. A tensor's operands come in threes: its
// values, its scale and its zero point.
#include "Common/Compositions/Functions.h"
#include "Common/Compositions/Matrices.h"
#include "Common/Compositions/Statistics.h"
#include "Common/Compositions/Windows.h"
#include "Operators.h"
#include "WindowAttributes.h"

namespace ingot::importer::onnx {
namespace {

/// A vector of parameters runs along `axis` of `x`.
Node *alignQuantParam(Builder &b, Node *parameter, const Node *x, int64_t axis) {
  if (parameter->size() == 1)
    return b.reshape(parameter, {});
  return parameter->rank() > 1
             ? parameter
             : compose::alignAt(b, parameter, b.resolveAxis(axis, x->rank()), x->rank());
}

Node *dequantizeOperand(NodeContext &c, size_t first, int64_t axis = -1) {
  Node *x = c.getOperand(first), *zeroPoint = c.getOptionalOperand(first + 2);
  return c.add(op::Dequantize{},
               {x, alignQuantParam(c, c.getOperand(first + 1), x, axis),
                zeroPoint ? alignQuantParam(c, zeroPoint, x, axis) : c.scalar(x->elem(), 0)});
}

/// An I32 bias has the product of the scales in operands 1 and 4.
Node *dequantizeBias(NodeContext &c, size_t index, double alpha = 1) {
  if (!c.hasOperand(index))
    return nullptr;
  Node *bias = c.getOperand(index);
  Node *scale = c.map(c.getOperand(1), c.getOperand(4), [&](const Expr &x, const Expr &w) {
    return alpha == 1 ? x * w : x * w * alpha;
  });
  return c.add(op::Dequantize{},
               {bias, alignQuantParam(c, scale, bias, -1), c.scalar(ElemType::I32, 0)});
}

/// Without a zero point, the result has the type of operand `typeOperand`.
void setQuantizedResult(NodeContext &c, Node *y, size_t scale, size_t typeOperand = 0) {
  Node *zeroPoint =
      c.hasOperand(scale + 1) ? c.getOperand(scale + 1) : c.scalar(c.getStoredType(typeOperand), 0);
  c.setResult(c.add(op::Quantize{}, {y, alignQuantParam(c, c.getOperand(scale), y, -2),
                                     alignQuantParam(c, zeroPoint, y, -2)}));
}

/// Applies `layer`, which takes channels first, to the first tensor.
void applyChannelsFirst(NodeContext &c, size_t outputScale, function_ref<Node *(Node *)> layer) {
  int64_t channelAxis = c.getBoolAttribute("channels_last") ? -1 : 1;
  Node *y = layer(compose::moveAxis(c, dequantizeOperand(c, 0), channelAxis, 1));
  setQuantizedResult(c, compose::moveAxis(c, y, 1, channelAxis), outputScale);
}

void importConv(NodeContext &c) {
  applyChannelsFirst(c, 6, [&](Node *x) {
    Node *weights = dequantizeOperand(c, 3, 0);
    return c.conv(x, weights, dequantizeBias(c, 8), readConv(c, x, weights));
  });
}

void importMatMul(NodeContext &c) {
  setQuantizedResult(
      c, compose::buildMatMul(c, dequantizeOperand(c, 0, -2), dequantizeOperand(c, 3)), 6);
}

void importGemm(NodeContext &c) {
  bool transposeX = c.getBoolAttribute("transA"), transposeWeights = c.getBoolAttribute("transB");
  double alpha = c.getFloatAttribute("alpha", 1);
  Node *x = dequantizeOperand(c, 0), *weights = dequantizeOperand(c, 3, transposeWeights ? 0 : 1);
  Node *y = compose::buildGemm(c, transposeX ? compose::transposeMatrices(c, x) : x,
                               transposeWeights ? compose::transposeMatrices(c, weights) : weights,
                               dequantizeBias(c, 6, alpha), alpha);
  if (c.hasOperand(7))
    setQuantizedResult(c, y, 7);
  else
    c.setResult(y);
}

template <ScalarOp Op> void importBinary(NodeContext &c) {
  setQuantizedResult(c, c.apply(Op, {dequantizeOperand(c, 0), dequantizeOperand(c, 3)}), 6);
}

void importSigmoid(NodeContext &c) {
  setQuantizedResult(c, c.apply(ScalarOp::Sigmoid, dequantizeOperand(c, 0)), 3);
}

void importLeakyRelu(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", 0.01);
  setQuantizedResult(
      c,
      c.map(dequantizeOperand(c, 0), [&](const Expr &x) { return compose::leakyRelu(x, alpha); }),
      3);
}

void importAveragePool(NodeContext &c) {
  applyChannelsFirst(c, 3, [&](Node *x) { return buildAveragePool(c, x); });
}

void importGlobalAveragePool(NodeContext &c) {
  applyChannelsFirst(c, 3, [&](Node *x) { return compose::buildGlobalAveragePool(c, x); });
}

void importSoftmax(NodeContext &c) {
  Node *x = dequantizeOperand(c, 0);
  int64_t axis = c.getAxisAttribute(x->rank(), -1);
  setQuantizedResult(c,
                     c.getIntAttribute("opset") < 13 ? compose::buildFlattenedSoftmax(c, x, axis)
                                                     : c.add(op::Softmax{axis}, x),
                     3);
}

void importConcat(NodeContext &c) {
  SmallVector<Node *> parts;
  for (size_t first = 2; first < c.getOperandCount(); first += 3)
    parts.push_back(dequantizeOperand(c, first));
  setQuantizedResult(c, c.concat(parts, c.getIntAttribute("axis")), 0, 2);
}

void importWhere(NodeContext &c) {
  setQuantizedResult(c,
                     c.apply(ScalarOp::Select,
                             {c.getOperand(0), dequantizeOperand(c, 1), dequantizeOperand(c, 4)}),
                     7, 1);
}

} // namespace

ArrayRef<Operator> getQLinearOperators() {
  static const Operator operators[] = {
      {"QLinearConv", 10, importConv},
      {"QLinearMatMul", 10, importMatMul},
      {"com.microsoft.QGemm", 1, importGemm},
      {"com.microsoft.QLinearAdd", 1, importBinary<ScalarOp::Add>},
      {"com.microsoft.QLinearAveragePool", 1, importAveragePool},
      {"com.microsoft.QLinearConcat", 1, importConcat},
      {"com.microsoft.QLinearConv", 1, importConv},
      {"com.microsoft.QLinearGlobalAveragePool", 1, importGlobalAveragePool},
      {"com.microsoft.QLinearLeakyRelu", 1, importLeakyRelu},
      {"com.microsoft.QLinearMul", 1, importBinary<ScalarOp::Mul>},
      {"com.microsoft.QLinearSigmoid", 1, importSigmoid},
      {"com.microsoft.QLinearSoftmax", 1, importSoftmax},
      {"com.microsoft.QLinearWhere", 1, importWhere},
  };
  return operators;
}

} // namespace ingot::importer::onnx
