#include "ingot/Graph/AxisMapping.h"

namespace ingot {
namespace {

class AxisMapper {
public:
  using Result = std::optional<AxisMapping>;

  AxisMapper(const Node &node, size_t operandIndex, int64_t axis)
      : node(node), operand(*node.operand(operandIndex)), operandIndex(operandIndex), axis(axis) {}

  Result operator()(const op::Map &) const { return mapBroadcast(); }
  Result operator()(const op::Quantize &) const { return mapBroadcast(); }
  Result operator()(const op::Dequantize &) const { return mapBroadcast(); }
  Result operator()(const op::Observe &) const { return mapTo(axis); }
  Result operator()(const op::Scan &scan) const { return keepIf(axis != scan.axis); }
  Result operator()(const op::ArgSort &sort) const { return keepIf(axis != sort.axis); }
  Result operator()(const op::Softmax &softmax) const { return keepIf(axis != softmax.axis); }
  Result operator()(const op::Normalize &norm) const { return keepIf(axis < norm.firstAxis); }
  Result operator()(const op::Pool &) const { return keepIf(axis < 2); }

  Result operator()(const op::Reduce &reduce) const {
    return keepIf(operand.dim(axis) == 1 || !llvm::is_contained(reduce.axes, axis));
  }

  Result operator()(const op::Reshape &) const {
    const Shape strides = computeDenseStrides(node.shape());
    const int64_t stride = computeDenseStrides(operand.shape())[axis];
    auto matches = [&](int64_t resultAxis) {
      return resultAxis < node.rank() && strides[resultAxis] == stride &&
             node.dim(resultAxis) == operand.dim(axis);
    };
    // Several axes of extent 1 can match, and the unchanged axis number is preferred.
    if (matches(axis))
      return mapTo(axis);
    for (int64_t resultAxis = 0; resultAxis < node.rank(); ++resultAxis)
      if (matches(resultAxis))
        return mapTo(resultAxis);
    return std::nullopt;
  }

  Result operator()(const op::View &view) const {
    std::optional<int64_t> match;
    for (auto [resultAxis, sourceAxis, step] : llvm::enumerate(view.axes, view.steps)) {
      if (sourceAxis != axis || (step == 0 && node.dim(resultAxis) > 1))
        continue;
      if (match && node.dim(*match) > 1 && node.dim(resultAxis) > 1)
        return std::nullopt;
      if (!match || node.dim(resultAxis) > 1 || (node.dim(*match) <= 1 && resultAxis == axis))
        match = resultAxis;
    }
    if (!match)
      return std::nullopt;
    return AxisMapping{.resultAxis = *match,
                       .count = node.dim(*match),
                       .operandStart = view.start[axis],
                       .operandStep = node.dim(*match) > 1 ? view.steps[*match] : 1};
  }

  Result operator()(const op::Concat &concat) const {
    AxisMapping mapping = {.resultAxis = axis, .count = operand.dim(axis)};
    if (axis == concat.axis)
      for (const Node *part : node.operands().take_front(operandIndex))
        mapping.resultStart += part->dim(axis);
    return mapping;
  }

  Result operator()(const op::Pad &pad) const {
    return AxisMapping{
        .resultAxis = axis, .count = operand.dim(axis), .resultStart = pad.before[axis]};
  }

  Result operator()(const op::Gather &gather) const {
    if (operandIndex == 1)
      return mapTo(gather.axis + axis);
    if (axis == gather.axis)
      return std::nullopt;
    return mapTo(axis < gather.axis ? axis : axis + node.operand(1)->rank() - 1);
  }

  Result operator()(const op::Scatter &) const { return keepIf(operandIndex != 1 && axis > 0); }

  Result operator()(const op::Conv &conv) const {
    if (operandIndex > 0)
      return axis == 0 ? mapTo(1) : std::nullopt;
    return keepIf(axis == 0 ||
                  (axis == 1 && conv.groups == node.dim(1) && conv.groups == operand.dim(1)));
  }

  Result operator()(const op::MatMul &) const {
    const int64_t reducedAxis = operand.rank() - 1 - static_cast<int64_t>(operandIndex);
    return operandIndex < 2 && axis == reducedAxis ? std::nullopt : mapBroadcast();
  }

  /// Leaves, outputs, control flow and NonMaxSuppression.
  template <typename Other> Result operator()(const Other &) const { return std::nullopt; }

private:
  Result mapTo(int64_t resultAxis) const {
    if (node.dim(resultAxis) != operand.dim(axis))
      return std::nullopt;
    return AxisMapping{.resultAxis = resultAxis, .count = operand.dim(axis)};
  }
  Result keepIf(bool condition) const { return condition ? mapTo(axis) : std::nullopt; }
  Result mapBroadcast() const { return mapTo(axis + node.rank() - operand.rank()); }

  const Node &node, &operand;
  size_t operandIndex;
  int64_t axis;
};

} // namespace

std::optional<AxisMapping> mapAxis(const Node &node, size_t operandIndex, int64_t operandAxis) {
  if (operandAxis < 0 || operandAxis >= node.operand(operandIndex)->rank())
    return std::nullopt;
  return std::visit(AxisMapper(node, operandIndex, operandAxis), node.op());
}

std::optional<int64_t> findPreservedAxis(const Node &node, size_t operandIndex,
                                         int64_t operandAxis) {
  const std::optional<AxisMapping> mapping = mapAxis(node, operandIndex, operandAxis);
  const auto *map = node.as<op::Map>();
  if (!mapping || mapping->operandStep != 1 || mapping->count != node.dim(mapping->resultAxis) ||
      mapping->count != node.operand(operandIndex)->dim(operandAxis) ||
      (map && map->body.contains(ScalarOp::Index)))
    return std::nullopt;
  return mapping->resultAxis;
}

std::optional<int64_t> findSourceAxis(const Node &node, size_t operandIndex, int64_t resultAxis) {
  if (findPreservedAxis(node, operandIndex, resultAxis) == resultAxis)
    return resultAxis;
  for (int64_t axis = 0; axis < node.operand(operandIndex)->rank(); ++axis)
    if (findPreservedAxis(node, operandIndex, axis) == resultAxis)
      return axis;
  return std::nullopt;
}

} // namespace ingot
