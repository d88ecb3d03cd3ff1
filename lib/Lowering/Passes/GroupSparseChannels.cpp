#include "Passes.h"
#include "Sparsity.h"

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Graph/NodeTraits.h"

#include "llvm/ADT/EquivalenceClasses.h"

#include <numeric>

namespace ingot {
namespace {

constexpr int64_t channelAxis = 1;
/// The 8-bit channels of one K iteration.
constexpr size_t channelsPerIteration = 4;

/// How a node relates the channels of its result to those of its operands.
struct ChannelRoles {
  /// The operands whose channel order is the result's.
  SmallVector<size_t, 2> preservedOperands;
  /// Whether it reduces over the channels of its first operand.
  bool mixesChannels = false;
  /// The index and axis of each constant operand that is indexed by the result's channel.
  SmallVector<std::pair<size_t, int64_t>, 2> perChannelConstants;
};

/// Returns std::nullopt if the node needs its channels in their original order.
std::optional<ChannelRoles> findChannelRoles(const Node &node) {
  if (node.rank() <= channelAxis || node.operands().empty())
    return std::nullopt;
  ChannelRoles roles;
  if (isContraction(node)) {
    const auto *conv = node.as<op::Conv>();
    roles.mixesChannels = findPreservedAxis(node, 0, channelAxis) != channelAxis;
    if (getChannelAxis(node, node) != channelAxis ||
        (conv && conv->groups > 1 && roles.mixesChannels) ||
        !llvm::all_of(node.operands().drop_front(), [](const Node *n) { return n->constant(); }))
      return std::nullopt;
  } else if (const auto *map = node.as<op::Map>()) {
    if (map->body.contains(ScalarOp::Index))
      return std::nullopt;
  } else if (node.operands().size() > 1 ||
             (getMovedOperands(node).empty() && !getReductionKind(node)) ||
             findPreservedAxis(node, 0, channelAxis) != channelAxis) {
    return std::nullopt;
  }

  for (auto [index, operand] : llvm::enumerate(node.operands())) {
    const std::optional<int64_t> axis = findSourceAxis(node, index, channelAxis);
    if (!axis)
      continue;
    if (operand->constant() && (index > 0 || node.is<op::Map>()))
      roles.perChannelConstants.emplace_back(index, *axis);
    else if (axis == channelAxis)
      roles.preservedOperands.push_back(index);
    else
      return std::nullopt;
  }
  return roles;
}

Tensor permuteAlongAxis(const Tensor &tensor, int64_t axis, ShapeRef order) {
  Tensor result(tensor.type());
  const int64_t bytes =
      countElements(ShapeRef(tensor.shape()).drop_front(axis + 1)) * getByteSize(tensor.elem());
  std::byte *to = result.data();
  for (const std::byte *from = tensor.data(), *end = from + tensor.type().bytes(); from < end;
       from += bytes * order.size())
    for (int64_t channel : order)
      to = std::copy_n(from + channel * bytes, bytes, to);
  return result;
}

/// Returns the channels by ascending density. Each `groupSize` adjacent channels stay together.
Shape sortChannels(ArrayRef<double> densities, int64_t groupSize) {
  Shape groups = getAllAxes(std::ssize(densities) / groupSize), order;
  auto sumDensities = [&](int64_t group) {
    return std::accumulate(&densities[group * groupSize], &densities[group * groupSize] + groupSize,
                           0.0);
  };
  llvm::sort(groups, [&](int64_t a, int64_t b) {
    return std::pair(sumDensities(a), a) < std::pair(sumDensities(b), b);
  });
  for (int64_t group : groups)
    for (int64_t member = 0; member < groupSize; ++member)
      order.push_back(group * groupSize + member);
  return order;
}

/// The new order of the channels of each tensor that has one.
llvm::DenseMap<const Node *, std::shared_ptr<Shape>> chooseOrders(const Graph &graph,
                                                                  int64_t groupSize) {
  // The tensors of one class share their order. The class of null keeps the original order.
  llvm::EquivalenceClasses<const Node *> classes;
  classes.insert(nullptr);
  SmallVector<const Node *> consumers;
  for (const Node *node : graph.nodes()) {
    classes.insert(node);
    std::optional<ChannelRoles> roles = findChannelRoles(*node);
    if (!roles) {
      classes.unionSets(nullptr, node);
      for (const Node *operand : node->operands())
        classes.unionSets(nullptr, operand);
      continue;
    }
    for (auto [index, operand] : llvm::enumerate(node->operands()))
      if (llvm::is_contained(roles->preservedOperands, index))
        classes.unionSets(node, operand);
      else if (!roles->mixesChannels)
        classes.unionSets(nullptr, operand);
    if (roles->mixesChannels && getByteSize(node->operand(0)->elem()) == 1 &&
        !getStoredDensities(*node).empty())
      consumers.push_back(node);
  }

  llvm::DenseMap<const Node *, std::vector<double>> densities;
  for (const Node *consumer : consumers) {
    ArrayRef<float> hints = getStoredDensities(*consumer);
    if (classes.isEquivalent(consumer->operand(0), nullptr) ||
        hints.size() % channelsPerIteration != 0)
      continue;
    std::vector<double> &total = densities[classes.getLeaderValue(consumer->operand(0))];
    total.resize(hints.size());
    for (auto [sum, density] : llvm::zip_equal(total, hints))
      sum += density * static_cast<double>(consumer->multiplyAdds());
  }
  llvm::DenseMap<const Node *, std::shared_ptr<Shape>> orders;
  for (const auto &[leader, total] : densities) {
    auto order = std::make_shared<Shape>(sortChannels(total, groupSize));
    for (const Node *member : classes.members(leader))
      orders[member] = order;
  }
  return orders;
}

} // namespace

void passes::groupSparseChannels(Graph &graph, const TargetInfo &target) {
  // The quantizer made each pair of weights non-saturating, so where that matters, pairs stay
  // together.
  const DotInstruction dot = target.hardware.selectDotInstruction(ElemType::U8, ElemType::I8,
                                                                  /*hasNonSaturatingPairs=*/true);
  auto orders = chooseOrders(graph, dot.saturatesPairs ? 2 : 1);
  if (orders.empty())
    return;
  rewriteNodes(graph, [&](Builder &builder, Node &node) -> Node * {
    std::optional<ChannelRoles> roles = findChannelRoles(node);
    if (!roles)
      return nullptr;
    std::shared_ptr<Shape> outputOrder = orders.lookup(&node),
                           inputOrder = orders.lookup(node.operand(0));
    SmallVector<Node *> operands(node.operands());
    auto permuteOperand = [&](size_t index, int64_t axis, const Shape &order) {
      operands[index] =
          builder.constant(permuteAlongAxis(*operands[index]->constant(), axis, order));
    };
    Op op = node.op();
    if (outputOrder)
      for (auto [index, axis] : roles->perChannelConstants)
        permuteOperand(index, axis, *outputOrder);
    if (inputOrder && roles->mixesChannels) {
      permuteOperand(1, getWeightInputAxis(node), *inputOrder);
      if (const ArrayRef<float> hints = getInputDensities(node); !hints.empty())
        setInputDensities(
            op, permuteAlongAxis(Tensor::from<float>(std::ssize(hints), hints), 0, *inputOrder)
                    .values<float>()
                    .vec());
    }
    if (ArrayRef(operands) == node.operands())
      return nullptr;
    Node *result = builder.add(std::move(op), operands, node.type());
    orders[result] = outputOrder;
    return result;
  });
}

} // namespace ingot
