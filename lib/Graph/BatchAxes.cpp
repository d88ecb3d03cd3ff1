#include "ingot/Graph/BatchAxes.h"

#include "ingot/Graph/AxisMapping.h"

namespace ingot {

using BatchAxes = llvm::DenseMap<const Node *, BatchAxis>;

static std::optional<BatchAxis> followOperand(const Node &node, size_t index, BatchAxis source,
                                              int64_t batchSize) {
  if (!node.is<op::Reshape>()) {
    const std::optional<AxisMapping> mapping = mapAxis(node, index, source.axis);
    if (!mapping || mapping->operandStep != 1 || mapping->count != node.dim(mapping->resultAxis))
      return std::nullopt;
    return BatchAxis{mapping->resultAxis, source.blockSize};
  }
  // A reshape may merge the batch with a neighbouring axis.
  const int64_t stride =
      computeDenseStrides(node.operand(0)->shape())[source.axis] * source.blockSize;
  for (auto [axis, axisStride] : llvm::enumerate(computeDenseStrides(node.shape())))
    if (axisStride > 0 && stride % axisStride == 0 &&
        node.dim(axis) % (stride / axisStride * batchSize) == 0)
      return BatchAxis{static_cast<int64_t>(axis), stride / axisStride};
  return std::nullopt;
}

static void addBatchAxes(const Graph &graph, int64_t batchSize, BatchAxes &axes) {
  for (const Node *node : graph.nodes()) {
    for (auto [index, operand] : llvm::enumerate(node->operands())) {
      if (!axes.contains(operand) || node->size() == 0)
        continue;
      if (auto axis = followOperand(*node, index, axes.at(operand), batchSize))
        axes.try_emplace(node, *axis);
    }
    // The inputs of a body correspond to the operands after the first.
    for (const Graph *body : node->bodies()) {
      for (auto [input, operand] : llvm::zip(body->inputs(), node->operands().drop_front()))
        if (axes.contains(operand))
          axes.try_emplace(input, BatchAxis(axes.at(operand)));
      addBatchAxes(*body, batchSize, axes);
    }
    // A recurrent state may start from a constant, so only its extent identifies the axis.
    if ((node->is<op::Input>() || node->is<op::Result>()) &&
        llvm::count(node->shape(), batchSize) == 1)
      axes.try_emplace(node,
                       BatchAxis{llvm::find(node->shape(), batchSize) - node->shape().begin()});
  }
}

BatchAxes findBatchAxes(const Graph &graph, int64_t batchSize) {
  BatchAxes axes;
  for (const Node *input : graph.inputs())
    if (input->rank() > 0 && input->dim(0) == batchSize)
      axes[input] = {};
  addBatchAxes(graph, batchSize, axes);
  return axes;
}

} // namespace ingot
