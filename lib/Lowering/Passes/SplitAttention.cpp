#include "Fraction.h"
#include "FusionRules.h"
#include "Passes.h"

#include "ingot/Graph/Builder.h"

namespace ingot {
namespace {

/// Each block adds calls to the entry point.
constexpr int64_t maxBlockCount = 128;
constexpr int64_t minBlockRows = 48;
/// The keys and values need the rest of the cache.
constexpr Fraction blockScoresInL2 = {2, 5};

/// The operand through which a Map or Softmax gets its rows from a MatMul, or null.
Node *findRowSource(const Node &node) {
  if (const auto *softmax = node.as<op::Softmax>())
    return softmax->axis == node.rank() - 1 ? node.operand(0) : nullptr;
  const auto *map = node.as<op::Map>();
  if (!map || map->body.contains(ScalarOp::Index))
    return nullptr;
  const auto *found = llvm::find_if(node.operands(), [&](const Node *operand) {
    return operand->shape() == node.shape() &&
           (operand->is<op::MatMul>() || operand->is<op::Softmax>());
  });
  return found == node.operands().end() ? nullptr : *found;
}

/// The nodes from the MatMul that computes the scores to `end`, which is the MatMul of
/// probabilities and values, or its epilogue. Empty if they do not form an attention.
SmallVector<Node *> findAttention(Node &end) {
  Node *matMul = end.is<op::Map>() ? findRowSource(end) : &end;
  if (!matMul || !matMul->is<op::MatMul>() || matMul->operand(1)->constant() ||
      findFusibleEpilogue(*matMul) != (matMul == &end ? nullptr : &end))
    return {};
  const Node &last = *matMul;
  SmallVector<Node *> chain = {matMul};
  if (matMul != &end)
    chain.push_back(&end);
  for (Node *node = last.operand(0); node && node->getSingleUser() == chain.front();
       node = findRowSource(*node)) {
    chain.insert(chain.begin(), node);
    if (node->is<op::MatMul>())
      break;
  }
  const Node &first = *chain.front();
  bool isComplete = &first != matMul && first.is<op::MatMul>() && !first.operand(1)->constant() &&
                    ShapeRef(first.shape()).drop_back() == ShapeRef(last.shape()).drop_back() &&
                    last.operand(1) != last.operand(0);
  return isComplete ? chain : SmallVector<Node *>();
}

class AttentionSplitter {
public:
  AttentionSplitter(Builder &builder, ArrayRef<Node *> chain, int64_t maxScoreBytes)
      : builder(builder), chain(chain), scores(*chain.front()), maxScoreBytes(maxScoreBytes),
        starts(scores.rank() - 1, 0), counts(ShapeRef(scores.shape()).drop_back()) {}

  /// Splits `axis`, and then later axes, until the scores of a block fit `maxScoreBytes`.
  Node *splitAxis(int64_t axis) {
    const int64_t bytes = countElements(counts) * scores.dim(-1) * getByteSize(scores.elem());
    if (bytes <= maxScoreBytes || axis == std::ssize(counts))
      return buildBlock();
    const int64_t extent = counts[axis], minSize = axis == scores.rank() - 2 ? minBlockRows : 1;
    const int64_t size =
        ceilDiv(extent, ceilDiv(extent, std::max(minSize, maxScoreBytes / (bytes / extent))));
    SmallVector<Node *> parts;
    for (starts[axis] = 0; starts[axis] < extent; starts[axis] += size) {
      counts[axis] = std::min(size, extent - starts[axis]);
      parts.push_back(splitAxis(axis + 1));
    }
    starts[axis] = 0;
    counts[axis] = extent;
    builder.origin = chain.back()->origin;
    return builder.concat(parts, axis);
  }

private:
  /// The part of an operand that the block reads. Only the first `axisCount` axes of the scores
  /// apply.
  Node *sliceOperand(Node *operand, int64_t axisCount) {
    const int64_t broadcastRank = scores.rank() - operand->rank();
    for (int64_t axis = broadcastRank; axis < axisCount; ++axis)
      if (operand->dim(axis - broadcastRank) > 1)
        operand = builder.slice(operand, axis - broadcastRank, starts[axis], counts[axis]);
    return operand;
  }

  Node *buildBlock() {
    Node *result = nullptr;
    const Node *previous = nullptr;
    for (const Node *node : chain) {
      builder.origin = node->origin;
      SmallVector<Node *> operands;
      for (auto [index, operand] : llvm::enumerate(node->operands())) {
        bool hasRows = index == 0 || !node->is<op::MatMul>();
        operands.push_back(operand == previous
                               ? result
                               : sliceOperand(operand, scores.rank() - (hasRows ? 1 : 2)));
      }
      TensorType type = {node->elem(), counts};
      type.shape.push_back(node->dim(-1));
      result = builder.add(node->op(), operands, type);
      previous = node;
    }
    return result;
  }

  Builder &builder;
  ArrayRef<Node *> chain;
  const Node &scores;
  const int64_t maxScoreBytes;
  Shape starts, counts;
};

} // namespace

void passes::splitAttention(Graph &graph, const TargetInfo &target) {
  rewriteNodes(graph, [&](Builder &builder, Node &node) -> Node * {
    SmallVector<Node *> chain = findAttention(node);
    const int64_t cacheBytes = target.hardware.l2CacheBytes,
                  scoreBytes = chain.empty() ? 0 : chain.front()->type().bytes();
    if (scoreBytes <= cacheBytes)
      return nullptr;
    const int64_t maxScoreBytes =
        std::max(blockScoresInL2 * cacheBytes, scoreBytes / maxBlockCount);
    return AttentionSplitter(builder, chain, maxScoreBytes).splitAxis(0);
  });
}

} // namespace ingot
