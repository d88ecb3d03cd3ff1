// IF and WHILE. Their subgraphs read only their arguments.
#include "Common/LoopBuilder.h"
#include "Operators.h"

#include "llvm/ADT/Sequence.h"

namespace ingot::importer::tflite {
namespace {

/// Imports the subgraph `name` into `body`, or if that is null, inline. Returns `outputCount`
/// nodes, which are poison values after an error.
SmallVector<Node *> callSubgraph(NodeContext &c, StringRef name, ArrayRef<Node *> arguments,
                                 Body *body, size_t outputCount) {
  SmallVector<Node *> outputs;
  for (const Value &value :
       c.importSubgraph(name, SmallVector<Value>(arguments.begin(), arguments.end()), body))
    outputs.push_back(value.node);
  if (outputs.size() != outputCount) {
    c.fail("{0} has {1} outputs, but must have {2}", name, outputs.size(), outputCount);
    Builder &b = body ? *body : static_cast<Builder &>(c);
    outputs.assign(outputCount, b.fail("{0} is invalid", name));
  }
  return outputs;
}

void setResults(NodeContext &c, ArrayRef<Node *> results) {
  for (auto [index, result] : llvm::enumerate(results))
    c.setResultWithoutCast(index, result);
}

void importIf(NodeContext &c) {
  Node *condition = c.reshape(c.getOperand(0), {});
  const SmallVector<Node *> arguments = c.getOperandsFrom(1);
  if (const std::optional<Tensor> constant = c.tryEvaluateConstant(condition))
    return setResults(c,
                      callSubgraph(c, constant->get(0).asInt() ? "then_subgraph" : "else_subgraph",
                                   arguments, nullptr, c.getResultCount()));
  auto importBranch = [&](StringRef name, Body &body) {
    auto captures = llvm::map_to_vector(arguments, [&](Node *x) { return body.capture(x); });
    for (Node *output : callSubgraph(c, name, captures, &body, c.getResultCount()))
      body.output("", output);
    if (Error error = body.takeError())
      c.fail(std::move(error));
  };
  Body thenBody = c.makeBody(), elseBody = c.makeBody();
  importBranch("then_subgraph", thenBody);
  importBranch("else_subgraph", elseBody);
  SmallVector<Node *> operands = {condition};
  llvm::append_range(operands, thenBody.getCaptures());
  setResults(
      c, c.results(c.add(op::If{thenBody.getSharedGraph(), elseBody.getSharedGraph()}, operands)));
}

/// Whether the subgraph returns its input `index` unchanged.
bool isInvariant(const SourceGraph &body, size_t index) {
  return index < body.inputs.size() && index < body.outputs.size() &&
         body.inputs[index].name == body.outputs[index].name;
}

/// TFLite carries weights through the loop too. Capturing them instead keeps them constant.
void importWhile(NodeContext &c) {
  SmallVector<Node *> values = c.getOperandsFrom(0);
  const SourceGraph &source = c.getGraphAttribute("body_subgraph");
  const auto carriedIndices = llvm::filter_to_vector(
      llvm::seq(values.size()), [&](size_t index) { return !isInvariant(source, index); });
  auto selectCarried = [&](ArrayRef<Node *> all) {
    return llvm::map_to_vector(carriedIndices, [&](size_t index) { return all[index]; });
  };
  auto buildCondition = [&](ArrayRef<Node *> arguments, Body *body) {
    return callSubgraph(c, "condition_subgraph", arguments, body, 1).front();
  };
  auto buildIteration = [&](Body &body, Node *, ArrayRef<Node *> carried) {
    SmallVector<Node *> arguments;
    for (auto [index, value] : llvm::enumerate(values))
      arguments.push_back(isInvariant(source, index) ? body.capture(value)
                                                     : carried.consume_front());
    const SmallVector<Node *> next =
        callSubgraph(c, "body_subgraph", arguments, &body, values.size());
    return IterationResults{selectCarried(next), {}, buildCondition(next, &body)};
  };
  const LoopBounds bounds = {c.scalar(ElemType::I64, INT64_MAX), 0,
                             buildCondition(values, nullptr)};
  const LoopResults loop = buildLoop(c, c, bounds, selectCarried(values), buildIteration);
  for (auto [index, result] : llvm::zip_equal(carriedIndices, loop.carried))
    values[index] = result;
  setResults(c, values);
}

} // namespace

ArrayRef<Definition> getControlFlowOperators() {
  static const Definition operators[] = {
      {"IF", importIf, PreservesHalves},
      {"WHILE", importWhile, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::tflite
