#include "Outputs.h"

#include "ingot/Graph/NodeTraits.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace ingot::accuracy {
namespace {

using NodeSet = llvm::DenseSet<const Node *>;

bool containsLayer(const Node &node) {
  return isContraction(node) || llvm::any_of(node.bodies(), [](const Graph *body) {
           return llvm::any_of(body->nodes(), [](const Node *x) { return containsLayer(*x); });
         });
}

struct Dependences {
  explicit Dependences(const Graph &graph) {
    for (const Node *node : graph.nodes()) {
      auto readsAnyOf = [&](const NodeSet &set) {
        return llvm::any_of(node->operands(), [&](const Node *x) { return set.contains(x); });
      };
      if (!containsLayer(*node) && !readsAnyOf(approximate))
        continue;
      approximate.insert(node);
      const bool isIndexed = (node->is<op::Gather>() || node->is<op::Scatter>()) &&
                             approximate.contains(node->operand(1));
      if (!containsLayer(*node) && (isIndexed || node->is<op::ArgSort>() ||
                                    node->is<op::NonMaxSuppression>() || readsAnyOf(selected)))
        selected.insert(node);
    }
  }

  /// Nodes that quantization can change.
  NodeSet approximate;
  /// Those of them that are indexed by such a value, with no layer after that.
  NodeSet selected;
};

/// The last float tensors before `value` that vary continuously with the layers' results.
llvm::SetVector<Node *> findContinuousSources(Node *value, const Dependences &dependences) {
  llvm::SetVector<Node *> sources;
  NodeSet visited;
  for (SmallVector<Node *> pending = {value}; !pending.empty();) {
    Node *node = pending.pop_back_val();
    if (!dependences.approximate.contains(node) || !visited.insert(node).second)
      continue;
    // An ArgMax compares the scores with their own maximum, which adds nothing to them.
    const bool isExtremum =
        node != value && node->is<op::Reduce>() && !getMovedOperands(*node).empty();
    const bool isContinuous = isFloat(node->elem()) && !isExtremum;
    if (!dependences.selected.contains(node) &&
        (isContinuous || node->is<op::Result>() || node->is<op::Quantize>()))
      sources.insert(node);
    else
      llvm::append_range(pending, llvm::reverse(node->operands()));
  }
  return sources;
}

bool isSigmoid(const Node &node) {
  return node.is<op::Map>() && node.as<op::Map>()->body.is(ScalarOp::Sigmoid);
}

OutputKind classifyOutput(const Graph &graph, const Node &output) {
  if (hasRuntimeShape(output) || output.size() == 0)
    return OutputKind::Values;
  const Node *last = output.operand(0);
  while (last->is<op::Reshape>())
    last = last->operand(0);
  if (!isFloat(output.elem()))
    return last->is<op::Quantize>() ? OutputKind::Values : OutputKind::Decisions;
  const int64_t rowSize = output.rank() > 1 ? output.size() / output.dim(0) : output.size();
  if (isSigmoid(*last) && (rowSize == 1 || output.rank() == 1))
    return OutputKind::Probability;
  if (rowSize == 1 || !llvm::is_contained(output.shape(), rowSize))
    return OutputKind::Values;
  if (last->is<op::Softmax>())
    return OutputKind::Distribution;
  auto averagesImage = [](const Node *x) {
    return x->is<op::Pool>() || (x->is<op::Reduce>() && x->rank() == 4);
  };
  // A reconstruction is as large as the input.
  const bool isScores = (graph.inputs().empty() || last->size() != graph.inputs()[0]->size()) &&
                        (isContraction(*last) ||
                         (last->is<op::Map>() && llvm::any_of(last->operands(), averagesImage)));
  return isScores ? OutputKind::Scores : OutputKind::Values;
}

} // namespace

std::vector<MeasuredOutput> addMeasuredOutputs(Graph &graph) {
  graph.removeDeadNodesAndSort();
  const Dependences dependences(graph);
  std::vector<MeasuredOutput> outputs;
  for (const Node *output : std::vector<Node *>(graph.outputs())) {
    MeasuredOutput measured = {getIoName(*output).str(), classifyOutput(graph, *output)};
    const llvm::SetVector<Node *> sources = findContinuousSources(output->operand(0), dependences);
    if (sources.empty() || sources.front() == output->operand(0)) {
      measured.valueIndices = {outputs.size()};
    } else {
      for (Node *source : sources) {
        measured.valueIndices.push_back(graph.outputs().size());
        graph.add(op::Output{measured.name + "#source" + std::to_string(graph.outputs().size())},
                  source, source->type());
      }
    }
    outputs.push_back(std::move(measured));
  }
  return outputs;
}

bool containsProbabilities(const Node &node) {
  NodeSet visited;
  for (SmallVector<const Node *> pending = {&node}; !pending.empty();) {
    const Node *next = pending.pop_back_val();
    if (isSigmoid(*next) || (next->is<op::Softmax>() && !next->as<op::Softmax>()->logarithm))
      return true;
    if (visited.insert(next).second)
      llvm::append_range(pending, getMovedOperands(*next));
  }
  return false;
}

} // namespace ingot::accuracy
