// Verifies a TFLite file and converts it to plain data.
#pragma once

#include "Common/SourceModel.h"

namespace ingot::importer::tflite {

// TFLite stores types and quantization on tensors, and the framework gives an operator only its
// node. So a node has these attributes for each of its tensors, besides its options.

/// "input0", "output1" and so on: the prefix of one tensor's attributes.
inline std::string getInputKey(size_t index) { return "input" + std::to_string(index); }
inline std::string getOutputKey(size_t index) { return "output" + std::to_string(index); }
/// An empty tensor of the element type.
constexpr const char *typeSuffix = ".type";
/// Only for a quantized tensor. Both are scalars, or broadcast to it.
constexpr const char *scaleSuffix = ".scale", *zeroPointSuffix = ".zero_point";

/// Present if the node reads or writes a variable tensor or a resource.
constexpr const char *statefulAttribute = "is_stateful";
/// The SourceOp::domain of a custom operator.
constexpr const char *customDomain = "custom";
constexpr const char *detectionPostProcessType = "TFLite_Detection_PostProcess";

/// The first subgraph. The subgraphs that it calls are attributes of its nodes.
Expected<SourceGraph> readMainGraph(StringRef bytes);

} // namespace ingot::importer::tflite
