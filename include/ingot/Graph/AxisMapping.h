// How each primitive maps the axes of its operands to the axes of its result. Passes that follow a
// channel or batch axis through the graph use this in place of their own case analysis.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// For each i in [0, count), index `resultStart + i` along `resultAxis` reads the operand only at
/// index `operandStart + i * operandStep` along the mapped axis.
struct AxisMapping {
  int64_t resultAxis = 0;
  int64_t count = 0;
  int64_t resultStart = 0;
  int64_t operandStart = 0;
  int64_t operandStep = 1;
};

/// Returns std::nullopt if the node mixes the indices of the axis, or broadcasts along it.
std::optional<AxisMapping> mapAxis(const Node &node, size_t operandIndex, int64_t operandAxis);

/// The result axis that has the same extent and indices as `operandAxis`, so that the node commutes
/// with slicing or permuting that axis. A Map that reads its own coordinates has none.
std::optional<int64_t> findPreservedAxis(const Node &node, size_t operandIndex,
                                         int64_t operandAxis);

/// The inverse of findPreservedAxis().
std::optional<int64_t> findSourceAxis(const Node &node, size_t operandIndex, int64_t resultAxis);

/// The channel axis of the input or the result of a Conv or MatMul.
inline int64_t getChannelAxis(const Node &contraction, const Node &tensor) {
  return contraction.is<op::Conv>() ? 1 : tensor.rank() - 1;
}

/// The output channel axis of the weights of a Conv or MatMul.
inline int64_t getWeightChannelAxis(const Node &contraction) {
  return contraction.is<op::Conv>() ? 0 : contraction.operand(1)->rank() - 1;
}

/// The input channel axis of the weights of a Conv or MatMul.
inline int64_t getWeightInputAxis(const Node &contraction) {
  return contraction.is<op::Conv>() ? 1 : contraction.operand(1)->rank() - 2;
}

} // namespace ingot
