#include "Common/LoopBuilder.h"

#include "Common/Containers.h"

namespace ingot::importer {

SmallVector<Node *> getStaticTensors(NodeContext &c, ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [&](const Value &value) {
    if (!value.node)
      return c.fail("an output of its body must be a tensor, not {0}", describeKind(value));
    c.require(!value.hasRuntimeExtents(), "the shape of an output of its body depends on the data");
    return value.node;
  });
}

LoopResults buildLoop(NodeContext &c, Builder &outer, const LoopBounds &bounds,
                      ArrayRef<Node *> initial, IterationBuilder buildIteration) {
  Body body = c.makeBody();
  Node *trip = body.input("trip", {ElemType::I64, {}});
  auto carried = llvm::map_to_vector(initial, [&](Node *x) { return body.input("", x->type()); });
  const IterationResults next = buildIteration(body, trip, carried);
  auto toCondition = [](Builder &b, Node *condition) {
    return condition ? b.reshape(condition, {}) : b.scalar(ElemType::Bool, true);
  };
  body.output("", toCondition(body, next.condition));
  for (Node *value : llvm::concat<Node *const>(next.carried, next.stacked))
    body.output("", value);
  if (Error error = body.takeError())
    outer.fail(std::move(error));

  SmallVector<Node *> operands = {outer.reshape(bounds.tripCount, {}),
                                  toCondition(outer, bounds.condition)};
  llvm::append_range(operands, initial);
  llvm::append_range(operands, body.getCaptures());
  Node *loop =
      outer.add(op::Loop{body.getSharedGraph(), std::ssize(initial), bounds.maxTrips}, operands);
  SmallVector<Node *> results = outer.results(loop);
  results.resize(1 + initial.size() + next.stacked.size(), loop);
  auto *firstStacked = results.begin() + 1 + initial.size();
  return {results[0], {results.begin() + 1, firstStacked}, {firstStacked, results.end()}};
}

} // namespace ingot::importer
