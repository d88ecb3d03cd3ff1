// TFLite's operators, by family, and what they share.
//
// A quantized operator is imported as Dequantize, its float form and Quantize, which the quantizer
// folds into integer arithmetic.
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer::tflite {

const Dialect &getDialect();

/// An operator's version only tells old runtimes that it uses newer options or types.
struct Definition : Operator {
  Definition(const char *type, void (*import)(NodeContext &), unsigned traits = WidensHalves)
      : Operator{type, 1, import, traits} {}
};

// Each family is defined in the file of its name.
ArrayRef<Definition> getControlFlowOperators();
ArrayRef<Definition> getDetectionOperators();
ArrayRef<Definition> getElementwiseOperators();
ArrayRef<Definition> getImageOperators();
ArrayRef<Definition> getIndexingOperators();
ArrayRef<Definition> getLayerOperators();
ArrayRef<Definition> getLayoutOperators();
ArrayRef<Definition> getReductionOperators();

/// The real values of an operand: dequantized, if it is quantized.
Node *getRealOperand(NodeContext &c, size_t index);
/// For an operator that copies or averages integers without rescaling them: the operand,
/// dequantized with the parameters of the first result.
Node *getCopiedOperand(NodeContext &c, size_t index);
/// The scale of an operand, or null if it is not quantized.
Node *findOperandScale(NodeContext &c, size_t index);
/// An operand's real values as a Map, which folds to a float constant if the operand is constant.
Node *getFloatOperand(NodeContext &c, size_t index);

/// The element type that the file declares for a result.
ElemType getResultType(NodeContext &c, size_t index = 0);
/// Quantizes or casts real values to what the file declares for a result.
Node *convertToResultType(NodeContext &c, Node *values, size_t index = 0);
/// Sets a result from its real values.
void setRealResult(NodeContext &c, Node *values, size_t index = 0);

/// The values of the option `activation`.
enum class Activation : uint8_t { None, Relu, ReluN1To1, Relu6 };
Node *applyActivation(Builder &b, Node *x, Activation activation);
Node *applyFusedActivation(NodeContext &c, Node *x);

/// Imports an operator whose one result has the real values that `Compute` returns.
template <Node *(*Compute)(NodeContext &)> void importWith(NodeContext &c) {
  setRealResult(c, Compute(c));
}

} // namespace ingot::importer::tflite
