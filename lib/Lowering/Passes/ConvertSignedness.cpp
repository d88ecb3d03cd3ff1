// Flips the signedness of whole chains of 8-bit tensors, for a target that multiplies only the
// other type. The flips fuse with the maps at both ends of a chain, so they add no pass over
// memory.
#include "Passes.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Graph/IntegerEncoding.h"
#include "ingot/Graph/NodeTraits.h"

#include "llvm/ADT/DenseSet.h"

namespace ingot {
namespace {

class SignednessConverter {
public:
  SignednessConverter(const Graph &graph, const HardwareInfo &hardware) : hardware(hardware) {
    SmallVector<const Node *> worklist;
    for (const Node *node : graph.nodes())
      if (needsFlippedInput(*node))
        worklist.push_back(node->operand(0));
    while (!worklist.empty()) {
      const Node *node = worklist.pop_back_val();
      if (!chainNodes.insert(node).second)
        continue;
      llvm::append_range(worklist, getMovedOperands(*node));
      llvm::copy_if(node->users(), std::back_inserter(worklist), [&](const Node *user) {
        return llvm::is_contained(getMovedOperands(*user), node);
      });
    }
  }

  /// A node of a chain becomes its flipped form and a map that restores it. Users that can read the
  /// flipped form do so, and the restoring map stays only for the others.
  Node *rewrite(Builder &b, Node &node) {
    if (node.is<op::Map>())
      return rewriteMap(b, node);
    if (needsFlippedInput(node) || (chainNodes.contains(&node) && !getMovedOperands(node).empty()))
      return rewriteWithFlippedOperands(b, node);
    if (getReductionKind(node) == ReductionKind::Sum && restoringMaps.contains(node.operand(0)))
      return rewriteSum(b, node);
    return nullptr;
  }

private:
  bool needsFlippedInput(const Node &node) const {
    if (!isContraction(node))
      return false;
    // The new zero point can be folded into the bias only if the weights are constant.
    const ElemType input = node.operand(0)->elem(), weight = node.operand(1)->elem();
    return getByteSize(input) == 1 && node.operand(1)->constant() &&
           !hardware.hasDotInstruction(input, weight) &&
           hardware.hasDotInstruction(getSignFlippedType(input), weight);
  }

  Node *getFlipped(Builder &b, Node *node) {
    Node *&flipped = flippedNodes[node];
    return flipped = flipped ? flipped : b.map(node, flipSign);
  }

  Node *addRestoringMap(Builder &b, Node *flipped) {
    Node *result = b.map(flipped, flipSign);
    flippedNodes[result] = flipped;
    restoringMaps.insert(result);
    return result;
  }

  Node *rewriteMap(Builder &b, Node &map) {
    SmallVector<Node *> operands(map.operands());
    SmallVector<Expr> reads = makeOperandExprs(operands);
    for (auto [index, operand] : llvm::enumerate(operands)) {
      if (restoringMaps.contains(operand)) {
        operand = getFlipped(b, operand);
        reads[index] = flipSign(Expr::operand(index, operand->elem()));
      }
    }
    Expr body = map.as<op::Map>()->body.substitute(reads);
    if (chainNodes.contains(&map))
      return addRestoringMap(b, b.map(operands, flipSign(body), map.shape()));
    return llvm::equal(operands, map.operands()) ? nullptr : b.map(operands, body, map.shape());
  }

  Node *rewriteWithFlippedOperands(Builder &b, Node &node) {
    const ElemType from = node.operand(0)->elem(), to = getSignFlippedType(from);
    const size_t movedCount = getMovedOperands(node).size();
    SmallVector<Node *> operands(node.operands());
    for (Node *&operand : MutableArrayRef(operands).take_front(std::max<size_t>(movedCount, 1)))
      operand = getFlipped(b, operand);
    Op op = node.op();
    if (isContraction(node))
      setInputZeroPoint(op, getInputZeroPoint(node) + getSignFlipOffset(from));
    else if (auto *pad = std::get_if<op::Pad>(&op))
      pad->value = Scalar(to, pad->value.asInt() + getSignFlipOffset(from));
    Node *result = b.add(op, operands, {to, node.shape()});
    return movedCount == 0 ? result : addRestoringMap(b, result);
  }

  Node *rewriteSum(Builder &b, Node &node) {
    Node *x = node.operand(0);
    const auto *pool = node.as<op::Pool>();
    if (node.size() == 0 || (pool && pool->window.hasPadding()))
      return nullptr;
    const int64_t termCount = pool ? countElements(pool->window.kernel) : x->size() / node.size();
    return b.map(b.add(node.op(), getFlipped(b, x)),
                 [&](const Expr &sum) { return sum - termCount * getSignFlipOffset(x->elem()); });
  }

  const HardwareInfo &hardware;
  llvm::DenseSet<const Node *> chainNodes, restoringMaps;
  llvm::DenseMap<const Node *, Node *> flippedNodes;
};

} // namespace

void passes::convertSignedness(Graph &graph, const TargetInfo &target) {
  SignednessConverter converter(graph, target.hardware);
  rewriteNodes(graph, [&](Builder &b, Node &node) { return converter.rewrite(b, node); });
}

} // namespace ingot
