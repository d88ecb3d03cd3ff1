#include "ingot/Quantization/Activations.h"

#include "ingot/Optimizer/Coefficients.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace ingot {
namespace {

using Axes = llvm::DenseMap<const Node *, int64_t>;

/// The channel axis of a node that has one, both in its first operand and in its result.
std::optional<int64_t> getOwnChannelAxis(const Node &node, const Node &tensor) {
  if (node.is<op::Conv>() || node.is<op::Pool>())
    return 1;
  // The last axis of a product of activations may be a sequence, whose length varies.
  if (node.is<op::MatMul>() && node.operand(1)->constant())
    return tensor.rank() - 1;
  return std::nullopt;
}

/// Whether `axis` of an operand is also the result's channel axis. Stored profiles hold statistics
/// along the axis that this rule finds, so it must not follow a channel to another axis.
bool propagatesChannelAxis(const Node &node, size_t operandIndex, int64_t axis) {
  const Node &operand = *node.operand(operandIndex);
  if (operand.rank() != node.rank() || operand.constant())
    return false;
  // A Map's operand may broadcast along the channels.
  if (node.is<op::Map>())
    return true;
  const std::optional<AxisMapping> mapping = mapAxis(node, operandIndex, axis);
  return mapping && mapping->resultAxis == axis &&
         (node.is<op::Concat>() || node.is<op::Pad>() || node.is<op::Reduce>() ||
          node.is<op::Gather>() || node.is<op::View>());
}

Axes findChannelAxes(ArrayRef<Node *> nodes) {
  Axes axes;
  for (const Node *node : nodes) {
    if (std::optional<int64_t> axis = getOwnChannelAxis(*node, *node)) {
      axes[node] = *axis;
      // A reader's axis comes first, as that is the one along which its weights can absorb scales.
      axes[node->operand(0)] = *getOwnChannelAxis(*node, *node->operand(0));
    }
    for (auto [index, operand] : llvm::enumerate(node->operands()))
      if (axes.contains(operand) && propagatesChannelAxis(*node, index, axes.at(operand)))
        axes.try_emplace(node, axes.lookup(operand));
  }
  for (const Node *node : llvm::reverse(nodes))
    for (auto [index, operand] : llvm::enumerate(node->operands()))
      if (axes.contains(node) && propagatesChannelAxis(*node, index, axes.at(node)))
        axes.try_emplace(operand, axes.lookup(node));
  return axes;
}

bool isClamp(const Node &node) {
  using enum ScalarOp;
  const auto *map = node.as<op::Map>();
  return map && node.operands().size() == 1 &&
         llvm::all_of(map->body.postOrder(), [](const Expr &e) {
           return llvm::is_contained({Operand, Literal, Min, Max}, e->op);
         });
}

bool isActivation(const Node &node) {
  if (node.elem() != ElemType::F32 || node.size() == 0 || node.constant() || node.users().empty())
    return false;
  if (node.is<op::Dequantize>() && node.operand(0)->constant())
    return false;
  const Node *user = node.getSingleUser();
  return !(user && isClamp(*user) && (isContraction(node) || node.is<op::Map>()));
}

std::string getPreferredKey(const Node &node) {
  if (!node.tensorName.empty())
    return node.tensorName;
  if (node.is<op::Input>())
    return getIoName(node).str();
  return (node.origin.empty() ? "" : node.origin.back().name) + "#" + getName(node.op()).str();
}

} // namespace

std::vector<Activation> listActivations(Graph &graph) {
  std::vector<Activation> activations;
  llvm::StringMap<int> useCounts;
  forEachGraph(graph, [&](Graph &each) {
    each.removeDeadNodesAndSort();
    const std::vector<Node *> nodes = each.nodes();
    const Axes axes = findChannelAxes(nodes);
    for (Node *node : nodes) {
      if (!isActivation(*node))
        continue;
      std::string key = getPreferredKey(*node);
      while (int earlier = useCounts[key]++)
        key += "#" + std::to_string(earlier + 1);
      auto axis = axes.find(node);
      activations.push_back(
          {&each, node, key, axis == axes.end() ? std::nullopt : std::optional(axis->second)});
    }
  });
  return activations;
}

std::string getLayerName(const Node &layer) {
  return layer.origin.empty() ? layer.tensorName : layer.origin.front().name;
}

} // namespace ingot
