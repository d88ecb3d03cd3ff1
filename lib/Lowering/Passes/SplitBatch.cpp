#include "FusionRules.h"
#include "Passes.h"

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/Builder.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

namespace ingot {
namespace {

/// Each sub-batch adds calls to the entry point.
constexpr int64_t maxSubBatchCount = 16;

bool isBatchedOperand(const Node &node, size_t operandIndex) {
  return findPreservedAxis(node, operandIndex, 0) == 0;
}

/// Whether each index of axis 0 depends only on that index of the batched operands.
bool isBatchSeparable(const Node &node) {
  // Only the layers of convolutional networks are split.
  const bool isImageLayer = (node.is<op::Conv>() && node.operand(1)->constant()) ||
                            node.is<op::Map>() || node.is<op::Pool>() || node.is<op::Reduce>() ||
                            node.is<op::View>() || node.is<op::Reshape>() || node.is<op::Pad>() ||
                            node.is<op::Concat>();
  if (!isImageLayer || node.rank() < 3 || node.size() == 0)
    return false;
  auto isBatched = [&](size_t index) { return isBatchedOperand(node, index); };
  const auto indices = llvm::seq(node.operands().size());
  return node.is<op::Concat>() ? llvm::all_of(indices, isBatched)
                               : llvm::any_of(indices, isBatched);
}

/// Whether the batch overflows the cache, and one image is larger than the weights.
bool isBatchSplitProfitable(const Node &node, int64_t cacheBytes) {
  if (!node.is<op::Conv>())
    return false;
  const Node *epilogue = findFusibleEpilogue(node);
  int64_t bytes = node.operand(0)->type().bytes() + (epilogue ? *epilogue : node).type().bytes();
  return bytes > cacheBytes && bytes / node.dim(0) > node.operand(1)->type().bytes();
}

/// Clones `group` for each sub-batch, and concatenates the values that are used outside it.
void cloneForSubBatches(Graph &graph, const llvm::SetVector<Node *> &group) {
  const int64_t batch = group.front()->dim(0), size = ceilDiv(batch, maxSubBatchCount);
  Builder builder(graph);
  SmallVector<llvm::DenseMap<const Node *, Node *>> subBatches;
  for (int64_t start = 0; start < batch; start += size) {
    auto &clones = subBatches.emplace_back();
    const int64_t count = std::min(size, batch - start);
    for (const Node *node : group) {
      builder.origin = node->origin;
      SmallVector<Node *> operands(node->operands());
      for (auto [index, operand] : llvm::enumerate(operands)) {
        if (!isBatchedOperand(*node, index))
          continue;
        Node *&clone = clones[operand];
        operand = clone = clone ? clone : builder.slice(operand, 0, start, count);
      }
      TensorType type = node->type();
      type.shape[0] = count;
      clones[node] = builder.add(node->op(), operands, type);
    }
  }
  // Later nodes first, so that the remaining uses are those outside the group.
  for (Node *node : llvm::reverse(group)) {
    if (node->users().empty())
      continue;
    builder.origin = node->origin;
    auto parts =
        llvm::map_to_vector(subBatches, [&](const auto &clones) { return clones.at(node); });
    graph.replace(node, builder.concat(parts, 0));
  }
  llvm::cantFail(builder.takeError());
}

} // namespace

void passes::splitBatch(Graph &graph, const TargetInfo &target) {
  llvm::SetVector<Node *> group;
  size_t profitableSize = 0;
  auto closeGroup = [&] {
    while (group.size() > profitableSize)
      group.pop_back();
    // A single layer and its epilogue have no intermediate tensor to keep in the cache.
    if (group.size() > 2)
      cloneForSubBatches(graph, group);
    group.clear();
    profitableSize = 0;
  };
  for (Node *node : graph.nodes()) {
    auto isInGroup = [&](Node *operand) { return group.contains(operand); };
    const bool canJoin =
        node->dim(0) > 1 && isBatchSeparable(*node) &&
        (group.empty() || node->dim(0) == group.front()->dim(0)) &&
        llvm::all_of(llvm::seq(node->operands().size()), [&](size_t index) {
          return !isInGroup(node->operand(index)) || isBatchedOperand(*node, index);
        });
    if (!canJoin) {
      if (llvm::any_of(node->operands(), isInGroup))
        closeGroup();
      continue;
    }
    group.insert(node);
    const Node *producer = findFusibleProducer(*node);
    if (isBatchSplitProfitable(producer ? *producer : *node, target.hardware.l2CacheBytes))
      profitableSize = group.size();
  }
  closeGroup();
  graph.removeDeadNodesAndSort();
}

} // namespace ingot
