#include "ingot/Lowering/Fusion.h"

#include "FusionRules.h"

namespace ingot {

bool acceptsEpilogue(const Node &node) {
  return isContraction(node) || node.is<op::Pool>() || node.is<op::Reduce>() ||
         node.is<op::Normalize>() || node.is<op::Softmax>() || node.is<op::Gather>();
}

bool isSoleElementwiseUser(const Node &map, const Node &producer) {
  return producer.getSingleUser() == &map && producer.shape() == map.shape();
}

const Node *findFusibleProducer(const Node &node) {
  if (!node.is<op::Map>())
    return nullptr;
  // The last operand runs last, so the others are complete by then.
  for (const Node *operand : llvm::reverse(node.operands()))
    if (acceptsEpilogue(*operand) && isSoleElementwiseUser(node, *operand))
      return operand;
  return nullptr;
}

const Node *findFusibleEpilogue(const Node &node) {
  const Node *user = node.getSingleUser();
  return user && findFusibleProducer(*user) == &node ? user : nullptr;
}

/// Whether `node` is a unary Map that only a Reduce reads.
static bool canBePrologue(const Node &node) {
  const auto *map = node.as<op::Map>();
  return map && node.getSingleUser() && node.getSingleUser()->is<op::Reduce>() &&
         node.operands().size() == 1 && node.operand(0)->shape() == node.shape() &&
         !map->body.contains(ScalarOp::Index);
}

FusionPlan::FusionPlan(const Graph &graph) { addGraph(graph); }

void FusionPlan::addGraph(const Graph &graph) {
  for (const Node *node : graph.nodes()) {
    if (const Node *producer = findFusibleProducer(*node)) {
      producers[node] = producer;
      epilogues[producer] = node;
    } else if (canBePrologue(*node)) {
      prologues[node->getSingleUser()] = node;
    }
    for (const Graph *body : node->bodies())
      addGraph(*body);
  }
}

bool FusionPlan::isFusedIntoUser(const Node &node) const {
  return getEpilogue(node) || (!node.users().empty() && getPrologue(*node.users()[0]) == &node);
}

int64_t computeLayerByLayerBytes(const Graph &graph, const FusionPlan &fusion) {
  auto getStoredBytes = [&](const Node *node) {
    const bool isStored =
        !node->constant() && !node->is<op::Output>() && !fusion.getEpilogue(*node);
    return isStored ? node->type().bytes() : 0;
  };
  llvm::DenseMap<const Node *, size_t> completedUses;
  int64_t liveBytes = 0, peakBytes = 0;
  auto releaseOperands = [&](const Node &user) {
    for (const Node *operand : user.operands())
      if (++completedUses[operand] == operand->users().size())
        liveBytes -= getStoredBytes(operand);
  };
  for (const Node *node : graph.nodes()) {
    peakBytes = std::max(peakBytes, liveBytes += getStoredBytes(node));
    if (const Node &root = fusion.getRoot(*node); &root != node)
      releaseOperands(root);
    if (!fusion.getEpilogue(*node))
      releaseOperands(*node);
  }
  return peakBytes;
}

} // namespace ingot
