// Attention multiplies activations by activations. Neither side can be equalized or made to obey
// the pair rule, and a long row's small probabilities underflow in 8 bits, so both get 16.
#pragma once

#include "Plan.h"

namespace ingot::qdq {

/// Where most of a node's values come from, looking through Maps and data movement.
const Node &findMainSource(const Node &node);

/// Why a product of two activations should stay in float. Empty if it can be quantized.
StringRef getUnquantizableAttentionReason(const Node &product);

/// Puts a Quantize and a Dequantize before both operands.
void quantizeAttention(Builder &builder, Node &product, const QuantizationContext &context);

} // namespace ingot::qdq
