// The attributes that convolutions and pools have in common.
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer::onnx {

enum class AutoPad : uint8_t { Explicit, Valid, SameUpper, SameLower };

AutoPad readAutoPad(NodeContext &c);

/// kernel_shape, strides, dilations and pads, checked against the [N, C, spatial...] tensor `x`.
/// Without `weights`, kernel_shape is required.
Window readExplicitWindow(NodeContext &c, const Node *x, const Node *weights = nullptr);

/// The same, with auto_pad applied.
Window readWindow(NodeContext &c, const Node *x, const Node *weights = nullptr);

op::Conv readConv(NodeContext &c, const Node *x, const Node *weights);

/// AveragePool of `x`, by the node's attributes.
Node *buildAveragePool(NodeContext &c, Node *x);

} // namespace ingot::importer::onnx
