// Properties that several primitives share.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// The reduction of a Pool or Reduce. Returns std::nullopt for other nodes.
std::optional<ReductionKind> getReductionKind(const Node &node);

/// The operands whose elements the node only moves or selects among. Empty if it computes values.
/// A Pad also inserts its own value.
ArrayRef<Node *> getMovedOperands(const Node &node);

/// Whether an Output has a second operand, which gives its shape at run time.
inline bool hasRuntimeShape(const Node &output) { return output.operands().size() > 1; }

/// Whether the node is a Conv of several groups that have one input channel each.
bool isDepthwise(const Node &node);

/// Setters for the attributes that op::Conv and op::MatMul share.
void setInputZeroPoint(Op &contraction, int64_t zeroPoint);
void setInputDensities(Op &contraction, std::vector<float> densities);

} // namespace ingot
