// ONNX's operator table, and its rules for opsets and attributes.
#include "Operators.h"
#include "ingot/Importer/OnnxTensor.h"

namespace ingot::importer::onnx {
namespace {

/// The category of an operator that is out of scope, or "".
StringRef getExcludedCategory(const SourceOp &node) {
  StringRef type = node.type;
  if (node.domain == "ai.onnx.ml")
    return "trees, support vector machines and operators on maps or strings";
  if (StringRef(node.domain).ends_with("training"))
    return "training operators";
  if (!node.domain.empty())
    return "";
  if (type.starts_with("String") || type == "RegexFullMatch" || type == "TfIdfVectorizer")
    return "text operators";
  return type == "ImageDecoder" ? "image decoders" : "";
}

std::string getUnsupportedReason(const SourceOp &node, const Operator *definition, int64_t opset) {
  if (!definition) {
    StringRef category = getExcludedCategory(node);
    return category.empty() ? "" : category.str() + " are out of scope";
  }
  if (opset == 0)
    return "the model imports no opset for its domain";
  if (opset < definition->minOpset)
    return llvm::formatv("supported from opset {0}; upgrade the model with onnx.version_converter",
                         definition->minOpset);
  if (opset > maxOpset)
    return llvm::formatv("supported up to opset {0}; export the model for that", maxOpset);
  return "";
}

/// An operand or attribute that the operator did not read could change the result.
void validateNode(NodeContext &c) {
  if (c.getOpset() < 6) // A hint for in-place execution.
    c.ignoreAttribute("consumed_inputs");
  for (size_t index : c.getUnreadOperands())
    c.fail("it has no input {0} in opset {1}", index, c.getOpset());
  for (StringRef name : c.getUnreadAttributes())
    // By ONNX's convention, a name with two leading underscores is a tool's private annotation.
    c.require(name.starts_with("__"), "it has no attribute '{0}' in opset {1}", name, c.getOpset());
}

} // namespace

const Dialect &getDialect() {
  static const Dialect dialect = {
      .format = ModelFormat::Onnx,
      .operators =
          {
              {"Arithmetic and logic", getArithmeticOperators()},
              {"Activations", getActivationOperators()},
              {"Convolution", getConvolutionOperators()},
              {"Pooling", getPoolingOperators()},
              {"Matrices", getMatrixOperators()},
              {"Attention", getAttentionOperators()},
              {"Normalization", getNormalizationOperators()},
              {"Reductions", getReductionOperators()},
              {"Shapes", getShapeOperators()},
              {"Slicing and joining", getSlicingOperators()},
              {"Gathers and scatters", getIndexingOperators()},
              {"Selection", getSelectionOperators()},
              {"Resizing", getResizingOperators()},
              {"Losses", getLossOperators()},
              {"Quantization", getQuantizedOperators()},
              {"Operators on quantized tensors", getQLinearOperators()},
              {"Packed integers", getPackingOperators()},
              {"Constants and ranges", getGeneratorOperators()},
              {"Recurrent networks", getRecurrentOperators()},
              {"Control flow", getControlFlowOperators()},
              {"Sequences and optionals", getSequenceOperators()},
              {"Random values", getRandomOperators()},
              {"Signals", getSignalOperators()},
              {"Sampling", getSamplingOperators()},
              {"Detection", getDetectionOperators()},
              {"ONNX Runtime's fused layers", getFusedLayerOperators()},
              {"ONNX Runtime's attention", getFusedAttentionOperators()},
              {"ONNX Runtime's block-quantized weights", getBlockQuantizedOperators()},
              {"Classical machine learning", getClassicalMlOperators()},
          },
      .documentationPath = "docs/operators.md",
      .getUnsupportedReason = getUnsupportedReason,
      .validateNode = validateNode};
  return dialect;
}

ElemType readElemType(NodeContext &c, StringRef name, std::optional<ElemType> defaultType) {
  int64_t code = c.getIntAttribute(name, defaultType ? std::optional(0) : std::nullopt);
  if (code == 0 && defaultType)
    return *defaultType;
  Expected<ElemType> type = decodeOnnxElemType(code);
  return type ? *type : c.fail(type.takeError())->elem();
}

} // namespace ingot::importer::onnx
