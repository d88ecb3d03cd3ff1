#include "Common/TripCount.h"

#include "Common/Limits.h"
#include "ingot/Interpreter/Interpreter.h"

#include "llvm/ADT/DenseSet.h"

namespace ingot::importer {
namespace {

/// The operands of a tree of logical Ands, or else `condition` itself.
SmallVector<Node *> splitConjunction(Node *condition) {
  llvm::SmallDenseSet<Node *> seen;
  SmallVector<Node *> terms, pending = {condition};
  while (!pending.empty()) {
    Node *node = pending.pop_back_val();
    if (!node || !seen.insert(node).second)
      continue;
    const auto *map = node->as<op::Map>();
    auto isOperand = [](const Expr &e) { return e.is(ScalarOp::Operand); };
    if (map && map->body.is(ScalarOp::And) && llvm::all_of(map->body->args, isOperand))
      for (const Expr &argument : map->body->args)
        pending.push_back(node->operand(argument->index));
    else if (node->is<op::Reshape>())
      pending.push_back(node->operand(0));
    else
      terms.push_back(node);
  }
  return terms;
}

/// Runs the nodes of a loop body that depend only on constants and the iteration number.
class CounterSimulator {
public:
  CounterSimulator(NodeContext &c, ArrayRef<Node *> initial, const Graph &body,
                   ArrayRef<Node *> next)
      : c(c), body(body) {
    for (auto [input, first, update] : llvm::zip(body.inputs().drop_front(), initial, next))
      carried[input] = {first, update};
  }

  /// Adds a term of the condition. Returns false, and changes nothing, if it depends on the data.
  bool addTerm(Node *term) {
    llvm::DenseSet<const Node *> reached = needed;
    SmallVector<Node *> pending = {term};
    while (!pending.empty()) {
      Node *node = pending.pop_back_val();
      if (!reached.insert(node).second || node == body.inputs()[0])
        continue;
      if (node->hasResults())
        return false;
      llvm::append_range(pending, node->operands());
      if (!node->is<op::Input>())
        continue;
      const Carried value = carried.lookup(node);
      std::optional<Tensor> first = value.initial && value.next->type() == node->type()
                                        ? c.tryEvaluateConstant(value.initial)
                                        : std::nullopt;
      if (!first)
        return false;
      values[node] = *first;
      pending.push_back(value.next);
    }
    needed = std::move(reached);
    terms.push_back(term);
    return true;
  }

  /// The number of iterations until a term is false, or `limit` if that is less. Returns
  /// std::nullopt if finding it takes too long, or if an iteration fails.
  std::optional<int64_t> countTrips(int64_t limit) {
    if (terms.empty())
      return limit;
    // Interpreting a node of one element takes as long as about this many further elements.
    constexpr int64_t nodeOverhead = 64;
    std::vector<Node *> nodes = body.nodes();
    std::erase_if(nodes, [&](Node *x) { return !needed.contains(x) || x->is<op::Input>(); });
    int64_t work = 0;
    for (int64_t trip = 0; trip < limit; ++trip) {
      values[body.inputs()[0]] = Tensor(Scalar(ElemType::I64, trip));
      work += nodeOverhead;
      for (const Node *node : nodes)
        work += nodeOverhead + node->size() + node->multiplyAdds();
      if (work > limits::maxFoldingWork || !evaluateNodes(nodes))
        return std::nullopt;
      if (llvm::any_of(terms, [&](Node *term) { return values.at(term).get(0).asInt() == 0; }))
        return trip + 1;
      advanceCarriedValues();
    }
    return limit;
  }

private:
  struct Carried {
    Node *initial = nullptr, *next = nullptr;
  };

  bool evaluateNodes(ArrayRef<Node *> nodes) {
    for (const Node *node : nodes) {
      auto operands = llvm::map_to_vector(node->operands(), [&](Node *x) { return values.at(x); });
      std::optional<Tensor> value = llvm::expectedToOptional(evaluate(*node, operands));
      if (!value)
        return false;
      values[node] = std::move(*value);
    }
    return true;
  }

  void advanceCarriedValues() {
    SmallVector<std::pair<const Node *, Tensor>> updates;
    for (const auto &[input, value] : carried)
      if (needed.contains(input))
        updates.emplace_back(input, values.at(value.next));
    for (auto &[input, value] : updates)
      values[input] = std::move(value);
  }

  NodeContext &c;
  const Graph &body;
  llvm::DenseMap<const Node *, Carried> carried;
  llvm::DenseSet<const Node *> needed;
  llvm::DenseMap<const Node *, Tensor> values;
  SmallVector<Node *> terms;
};

/// Returns std::nullopt unless the node is one constant integer or bool.
std::optional<int64_t> tryEvaluateInteger(NodeContext &c, Node *x) {
  const std::optional<Tensor> value = x->size() == 1 ? c.tryEvaluateConstant(x) : std::nullopt;
  return value ? std::optional(value->get(0).asInt()) : std::nullopt;
}

} // namespace

std::optional<TripBound> proveTripBound(NodeContext &c, const LoopBounds &bounds,
                                        ArrayRef<Node *> initial, const Graph &body,
                                        const IterationResults &iteration) {
  if (c.failed() || bounds.tripCount->size() != 1)
    return std::nullopt;
  const std::optional<int64_t> starts =
      bounds.condition ? tryEvaluateInteger(c, bounds.condition) : 1;
  if (starts == 0)
    return TripBound{0, true};
  const std::optional<int64_t> tripCount = tryEvaluateInteger(c, bounds.tripCount);
  const int64_t limit = tripCount ? std::max<int64_t>(*tripCount, 0)
                                  : c.computeUpperBound(bounds.tripCount).value_or(INT64_MAX);

  bool isExact = starts && tripCount;
  CounterSimulator simulator(c, initial, body, iteration.carried);
  for (Node *term : splitConjunction(iteration.condition))
    if (tryEvaluateInteger(c, term) != 1 && (term->size() != 1 || !simulator.addTerm(term)))
      isExact = false;
  const std::optional<int64_t> trips = simulator.countTrips(limit);
  const TripBound bound = {trips.value_or(limit), isExact && trips};
  // Exporters write "no limit" as the largest 32-bit or 64-bit integer.
  return bound.isExact || bound.maxTrips < INT32_MAX ? std::optional(bound) : std::nullopt;
}

} // namespace ingot::importer
