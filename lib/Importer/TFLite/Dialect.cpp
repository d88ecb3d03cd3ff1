// TFLite's operator table, and the quantization and activations that its operators share.
#include "ModelReader.h"
#include "Operators.h"

namespace ingot::importer::tflite {
namespace {

std::string getUnsupportedReason(const SourceOp &node, const Operator *, int64_t) {
  if (node.attributes.contains(statefulAttribute) || node.type == "CALL_ONCE")
    return "keeps state between calls, which is not supported; make the state an input and an "
           "output of the model";
  if (node.domain == customDomain && node.type != detectionPostProcessType)
    return "a custom operator, which the file does not define";
  return "";
}

struct QuantizationParams {
  Node *scale, *zeroPoint;
};

/// `key` is the prefix of a tensor's attributes.
std::optional<QuantizationParams> findParams(NodeContext &c, const std::string &key) {
  if (!c.hasAttribute(key + scaleSuffix))
    return std::nullopt;
  return QuantizationParams{c.constant(c.getTensorAttribute(key + scaleSuffix)),
                            c.constant(c.getTensorAttribute(key + zeroPointSuffix))};
}

Node *dequantizeOperand(NodeContext &c, size_t index, const std::string &key) {
  Node *x = c.getOperand(index);
  const std::optional<QuantizationParams> params = findParams(c, key);
  return params ? c.add(op::Dequantize{}, {x, params->scale, params->zeroPoint}) : x;
}

} // namespace

const Dialect &getDialect() {
  static const Dialect dialect = {.format = ModelFormat::TFLite,
                                  .operators =
                                      {
                                          {"Elementwise", getElementwiseOperators()},
                                          {"Layers", getLayerOperators()},
                                          {"Images", getImageOperators()},
                                          {"Reductions", getReductionOperators()},
                                          {"Layouts", getLayoutOperators()},
                                          {"Indexing", getIndexingOperators()},
                                          {"Control flow", getControlFlowOperators()},
                                          {"Detection", getDetectionOperators()},
                                      },
                                  .documentationPath = "docs/tflite.md",
                                  .getUnsupportedReason = getUnsupportedReason};
  return dialect;
}

Node *getRealOperand(NodeContext &c, size_t index) {
  return dequantizeOperand(c, index, getInputKey(index));
}

Node *getCopiedOperand(NodeContext &c, size_t index) {
  // The axis of per-channel parameters is not the same in the operand and in the result.
  const std::optional<QuantizationParams> params = findParams(c, getOutputKey(0));
  const bool isPerChannel = params && params->scale->rank() > 0;
  return dequantizeOperand(c, index, isPerChannel ? getInputKey(index) : getOutputKey(0));
}

Node *findOperandScale(NodeContext &c, size_t index) {
  const std::optional<QuantizationParams> params = findParams(c, getInputKey(index));
  return params ? params->scale : nullptr;
}

Node *getFloatOperand(NodeContext &c, size_t index) {
  Node *x = c.getOperand(index);
  const std::optional<QuantizationParams> params = findParams(c, getInputKey(index));
  return params ? c.map(x, params->scale, params->zeroPoint, dequantize) : x;
}

ElemType getResultType(NodeContext &c, size_t index) {
  return c.getTensorAttribute(getOutputKey(index) + typeSuffix).elem();
}

Node *convertToResultType(NodeContext &c, Node *values, size_t index) {
  const ElemType type = getResultType(c, index);
  if (const std::optional<QuantizationParams> params = findParams(c, getOutputKey(index)))
    values = c.add(op::Quantize{}, {values, params->scale, params->zeroPoint});
  else if (isFloat(type) && isFloat(values->elem()))
    values = c.cast(values, type);
  c.require(values->elem() == type,
            "output {0} is declared as {1} without a scale, but the inputs give {2}", index, type,
            values->elem());
  return values;
}

void setRealResult(NodeContext &c, Node *values, size_t index) {
  c.setResultWithoutCast(index, convertToResultType(c, values, index));
}

Node *applyActivation(Builder &b, Node *x, Activation activation) {
  switch (activation) {
  case Activation::None:
    return x;
  case Activation::Relu:
    return b.map(x, [](const Expr &value) { return maximum(value, 0); });
  case Activation::ReluN1To1:
    return b.map(x, [](const Expr &value) { return clamp(value, -1, 1); });
  case Activation::Relu6:
    return b.map(x, [](const Expr &value) { return clamp(value, 0, 6); });
  }
  return b.fail("the fused activation {0} is not supported", static_cast<int>(activation));
}

Node *applyFusedActivation(NodeContext &c, Node *x) {
  return applyActivation(c, x, static_cast<Activation>(c.getIntAttribute("activation", 0)));
}

} // namespace ingot::importer::tflite
