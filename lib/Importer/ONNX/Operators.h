// Every ONNX operator that the importer knows, by family.
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer::onnx {

constexpr int64_t maxOpset = 29;

const Dialect &getDialect();

/// An attribute that is a TensorProto.DataType code. Without a default, it is required.
ElemType readElemType(NodeContext &c, StringRef name, std::optional<ElemType> defaultType = {});

// Each family is defined in the file of its name.
ArrayRef<Operator> getActivationOperators();
ArrayRef<Operator> getArithmeticOperators();
ArrayRef<Operator> getAttentionOperators();
ArrayRef<Operator> getBlockQuantizedOperators();
ArrayRef<Operator> getClassicalMlOperators();
ArrayRef<Operator> getControlFlowOperators();
ArrayRef<Operator> getConvolutionOperators();
ArrayRef<Operator> getDetectionOperators();
ArrayRef<Operator> getFusedAttentionOperators();
ArrayRef<Operator> getFusedLayerOperators();
ArrayRef<Operator> getGeneratorOperators();
ArrayRef<Operator> getIndexingOperators();
ArrayRef<Operator> getLossOperators();
ArrayRef<Operator> getMatrixOperators();
ArrayRef<Operator> getNormalizationOperators();
ArrayRef<Operator> getPackingOperators();
ArrayRef<Operator> getPoolingOperators();
ArrayRef<Operator> getQLinearOperators();
ArrayRef<Operator> getQuantizedOperators();
ArrayRef<Operator> getRandomOperators();
ArrayRef<Operator> getRecurrentOperators();
ArrayRef<Operator> getReductionOperators();
ArrayRef<Operator> getResizingOperators();
ArrayRef<Operator> getSamplingOperators();
ArrayRef<Operator> getSelectionOperators();
ArrayRef<Operator> getSequenceOperators();
ArrayRef<Operator> getShapeOperators();
ArrayRef<Operator> getSignalOperators();
ArrayRef<Operator> getSlicingOperators();

/// The result of a node with the operands and attributes of Gemm.
Node *buildGemmFromNode(NodeContext &c);

/// The value of a condition that must be known at compile time.
bool evaluateCondition(NodeContext &c, Node *condition);
/// Makes the outputs of a graph attribute the node's results.
void setGraphResults(NodeContext &c, ArrayRef<Value> values);

// Operators that are long enough for a file of their own.
void importDequantizePacked(NodeContext &c);
void importDeterminant(NodeContext &c);
void importLinearAttention(NodeContext &c);
void importLoop(NodeContext &c);

} // namespace ingot::importer::onnx
