#include "FusionRules.h"
#include "Passes.h"

#include "ingot/Graph/Builder.h"
#include "ingot/IR/BufferView.h"

namespace ingot {
namespace {

/// Beyond these limits a fused expression spills registers, and fusing takes quadratic time.
constexpr size_t maxOperations = 96;
constexpr size_t maxOperands = 12;

/// A map under construction, which lists each operand once.
class MergedMap {
public:
  Expr readOperand(Node *value) {
    if (const Tensor *constant = value->constant(); constant && constant->size() == 1)
      return Expr(constant->get(0));
    size_t index = llvm::find(operands, value) - operands.begin();
    if (index == operands.size()) {
      operands.push_back(value);
      leaves.push_back(Expr::operand(index, value->elem()));
    }
    return leaves[index];
  }

  /// The body of `map`, with `inlined` computed in place if it is an operand.
  Expr buildBody(const Node &map, const Node *inlined) {
    Expr inlinedBody = inlined ? buildBody(*inlined, nullptr) : Expr();
    return map.as<op::Map>()->body.rewrite([&](const Expr &e) {
      if (!e.is(ScalarOp::Operand))
        return e;
      Node *operand = map.operand(e->index);
      return operand == inlined ? inlinedBody : readOperand(operand);
    });
  }

  SmallVector<Node *> operands;

private:
  SmallVector<Expr> leaves;
};

Node *rebuildMap(Graph &graph, Node &map, const Node *inlined) {
  MergedMap merged;
  Expr body = merged.buildBody(map, inlined);
  SourceLocation origin = inlined ? inlined->origin : SourceLocation();
  mergeOrigin(origin, map.origin);
  Node *result = Builder(graph, origin).map(merged.operands, body, map.shape());
  graph.replace(&map, result);
  return result;
}

bool canInline(const Node &producer, const Node &map) {
  if (!producer.is<op::Map>() || !isSoleElementwiseUser(map, producer))
    return false;
  // A kernel has one algorithm, so one of the two producers would store its wide accumulators.
  if (findFusibleProducer(producer) && findFusibleProducer(map))
    return false;
  auto countOperations = [](const Node &node) {
    return node.as<op::Map>()->body.postOrder().size();
  };
  return countOperations(producer) + countOperations(map) <= maxOperations &&
         producer.operands().size() + map.operands().size() <= maxOperands;
}

/// Whether the node only reorders the elements of its operand.
bool isRearrangement(const Node &node) { return node.is<op::Reshape>() || matchTranspose(node); }

/// Whether `node` ends a chain of rearrangements that separates a map from a kernel that it could
/// join.
bool blocksFusion(const Node &node) {
  if (!isRearrangement(node))
    return false;
  const Node &source = *node.operand(0);
  return source.getSingleUser() &&
         (acceptsEpilogue(source) || source.is<op::Map>() || blocksFusion(source));
}

/// Converts `operand`, which broadcasts to the result of `rearrangement`, so that it broadcasts to
/// the operand of that node. Returns null if that is impossible.
Node *undoRearrangement(Builder &builder, Node *operand, const Node &rearrangement) {
  auto reshapeOperand = [&](ShapeRef shape) {
    const Tensor *constant = operand->constant();
    return constant ? builder.constant(constant->reshaped(shape)) : builder.reshape(operand, shape);
  };
  if (std::optional<Shape> order = matchTranspose(rearrangement)) {
    Shape shape(rearrangement.rank() - operand->rank(), 1);
    shape.append(operand->shape());
    Node *fullRank = reshapeOperand(shape);
    const Shape inverse = invertPermutation(*order);
    return fullRank->constant() ? builder.constant(fullRank->constant()->transposed(inverse))
                                : builder.transpose(fullRank, inverse);
  }
  BufferView dense = BufferView::makeDense(nullptr, operand->type(), getAllAxes(operand->rank()));
  std::optional<BufferView> view =
      dense.broadcastTo(rearrangement.shape()).tryReshape(rearrangement.operand(0)->shape());
  return view ? reshapeOperand(view->dropBroadcast().shape) : nullptr;
}

/// map(rearrange(x), ...) as rearrange(map(x, ...)), where that lets the map join x's kernel.
Node *hoistAboveRearrangement(Builder &builder, Node &map) {
  if (!map.is<op::Map>() || map.size() == 0 || findFusibleProducer(map) ||
      map.as<op::Map>()->body.contains(ScalarOp::Index))
    return nullptr;
  const auto *found = llvm::find_if(map.operands(), [&](const Node *operand) {
    return isSoleElementwiseUser(map, *operand) && blocksFusion(*operand);
  });
  if (found == map.operands().end())
    return nullptr;
  const Node &rearrangement = **found;
  SmallVector<Node *> operands;
  for (Node *operand : map.operands()) {
    // A full-size tensor in the other layout would be read with large strides.
    if (operand != &rearrangement && !rearrangement.is<op::Reshape>() &&
        operand->size() == map.size() && !operand->constant())
      return nullptr;
    operands.push_back(operand == &rearrangement
                           ? rearrangement.operand(0)
                           : undoRearrangement(builder, operand, rearrangement));
    if (!operands.back())
      return nullptr;
  }
  return builder.add(rearrangement.op(), builder.map(operands, map.as<op::Map>()->body),
                     map.type());
}

void inlineProducers(Graph &graph) {
  for (Node *node : graph.nodes()) {
    if (!node->is<op::Map>() || node->users().empty())
      continue;
    // Inlining one branch of a diamond, as in x * sigmoid(x), can make its top inlinable too.
    const Node *inlined = nullptr;
    do {
      node = rebuildMap(graph, *node, inlined);
      const auto *next = llvm::find_if(node->operands(), [&](Node *operand) {
        return node->is<op::Map>() && canInline(*operand, *node);
      });
      inlined = next == node->operands().end() ? nullptr : *next;
    } while (inlined);
  }
  graph.removeDeadNodesAndSort();
}

} // namespace

void passes::fuseMaps(Graph &graph, const TargetInfo &) {
  graph.removeDeadNodesAndSort();
  inlineProducers(graph);
  // Attention heads are a reshape and a transpose away from their projections.
  constexpr int maxHoistRounds = 3;
  for (int round = 0; round < maxHoistRounds && rewriteNodes(graph, hoistAboveRearrangement);
       ++round)
    inlineProducers(graph);
}

} // namespace ingot
