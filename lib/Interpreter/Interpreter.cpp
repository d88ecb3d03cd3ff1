// Walks a graph, and runs its control flow.
#include "Primitives.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Graph/RandomSeed.h"
#include "ingot/Support/Error.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {
namespace {

using namespace interpreter;
using Tensors = std::vector<Tensor>;

Expected<Tensor> trimToRuntimeShape(Operands operands) {
  if (operands.size() == 1)
    return operands[0];
  TensorType real = {operands[0].elem(), operands[1].toInts()};
  assert(real.size() <= operands[0].size());
  return Tensor::fromBytes(real, operands[0].data());
}

void observe(const op::Observe &observe, const Tensor &x, Observer observer) {
  if (!observe.channelAxis)
    return observer(observe.slot, x.values<float>(), 1);
  Tensor channelsLast = splitAround(x, *observe.channelAxis).transposed({0, 2, 1});
  observer(observe.slot, channelsLast.values<float>(), channelsLast.shape().back());
}

Expected<Tensors> runLoop(const op::Loop &loop, Operands operands, Observer observer) {
  const int64_t tripCount = operands[0].get(0).asInt(), firstStacked = 1 + loop.carriedCount;
  bool keepGoing = operands[1].get(0).asInt() != 0;
  Tensors stacks;
  for (const Node *output : loop.body->outputs().drop_front(firstStacked)) {
    Shape shape = output->shape();
    shape.insert(shape.begin(), loop.maxTrips);
    stacks.emplace_back(output->elem(), shape);
  }

  // The body's inputs begin like the loop's results: a count of trips, then the carried values.
  Tensors state = operands.drop_front().vec();
  for (int64_t trip = 0;; ++trip) {
    state[0] = Tensor(Scalar(ElemType::I64, trip));
    if (trip >= tripCount || !keepGoing)
      break;
    if (!stacks.empty() && trip >= loop.maxTrips)
      return toError(RunStatus::TooManyIterations);
    Tensors outputs = INGOT_TRY(interpret(*loop.body, state, observer));
    keepGoing = outputs[0].get(0).asInt() != 0;
    std::copy_n(outputs.begin() + 1, loop.carriedCount, state.begin() + 1);
    for (auto [stack, row] : llvm::zip_equal(stacks, llvm::drop_begin(outputs, firstStacked)))
      std::copy_n(row.data(), row.type().bytes(), stack.data() + trip * row.type().bytes());
  }
  state.resize(firstStacked);
  llvm::append_range(state, stacks);
  return state;
}

/// Every result of a node: several if it hasResults(), otherwise one.
Expected<Tensors> runNode(const Node &node, Operands operands, Observer observer) {
  if (const auto *branch = node.as<op::If>())
    return interpret(operands[0].get(0).asInt() ? *branch->thenBody : *branch->elseBody,
                     operands.drop_front(), observer);
  if (const auto *loop = node.as<op::Loop>())
    return runLoop(*loop, operands, observer);
  if (const auto *suppression = node.as<op::NonMaxSuppression>())
    return computeNonMaxSuppression(*suppression, operands);
  if (const auto *result = node.as<op::Result>())
    return Tensors{operands[result->index]};
  if (node.is<op::Observe>() && observer)
    observe(*node.as<op::Observe>(), operands[0], observer);
  Expected<Tensor> value = evaluate(node, operands);
  if (!value)
    return withContext(value.takeError(),
                       node.origin.empty() ? getName(node.op()).str() : toString(node.origin));
  return Tensors{std::move(*value)};
}

class Interpreter : public Executable {
public:
  explicit Interpreter(Graph graph) : graph(std::move(graph)) {
    forEachGraph(this->graph, [](Graph &each) { each.removeDeadNodesAndSort(); });
  }

  Expected<Tensors> run(ArrayRef<Tensor> inputs, Observer observer) override {
    return interpret(graph, inputs, observer);
  }

private:
  Graph graph;
};

} // namespace

Expected<Tensor> evaluate(const Node &node, ArrayRef<Tensor> operands) {
  auto mapThree = [&](auto body) {
    SmallVector<Expr> args = makeOperandExprs(node.operands());
    return evaluateMap(body(args[0], args[1], args[2]), operands, node.shape());
  };
  using Value = Expected<Tensor>;
  return std::visit(
      Overloaded{[&](const op::Output &) -> Value { return trimToRuntimeShape(operands); },
                 [&](const op::Constant &constant) -> Value { return constant.value; },
                 [&](const op::Map &map) -> Value {
                   return evaluateMap(map.body, operands, node.shape());
                 },
                 [&](const op::Reshape &) -> Value { return operands[0].reshaped(node.shape()); },
                 [&](const op::Quantize &) -> Value { return mapThree(ingot::quantize); },
                 [&](const op::Dequantize &) -> Value { return mapThree(ingot::dequantize); },
                 [&](const op::Observe &) -> Value { return operands[0]; },
                 [&](const auto &primitive) -> Value {
                   if constexpr (requires { compute(primitive, operands, node.type()); })
                     return compute(primitive, operands, node.type());
                   llvm_unreachable("this node has a value only inside a running graph");
                 }},
      node.op());
}

Expected<std::vector<Tensor>> interpret(const Graph &graph, ArrayRef<Tensor> inputs,
                                        Observer observer) {
  struct Slot {
    Tensors results;
    int64_t usesLeft = 0;
  };
  // Only the nodes that an output needs get a slot, which is emptied after its last use.
  llvm::DenseMap<const Node *, Slot> slots;
  const std::vector<Node *> nodes = graph.nodes();
  for (const Node *output : graph.outputs())
    slots[output].usesLeft = 1;
  for (const Node *node : llvm::reverse(nodes))
    if (slots.contains(node))
      for (const Node *operand : node->operands())
        ++slots[operand].usesLeft;
  for (auto [input, value] : llvm::zip_equal(graph.inputs(), inputs)) {
    assert(input->type() == value.type());
    slots[input].results = {value};
  }

  for (const Node *node : nodes) {
    if (isRandomSeed(*node))
      slots[node].results = {Tensor(node->type())};
    if (node->is<op::Input>() || !slots.contains(node))
      continue;
    Tensors operands;
    for (const Node *operand : node->operands()) {
      Slot &slot = slots[operand];
      assert(!slot.results.empty() && "operands come before their users");
      llvm::append_range(operands, slot.results);
      if (--slot.usesLeft == 0)
        slot.results.clear();
    }
    Tensors results = INGOT_TRY(runNode(*node, operands, observer));
    slots[node].results = std::move(results);
  }

  Tensors outputs;
  for (const Node *output : graph.outputs())
    outputs.push_back(slots[output].results.front());
  return outputs;
}

std::unique_ptr<Executable> makeInterpreter(Graph graph) {
  return std::make_unique<Interpreter>(std::move(graph));
}

} // namespace ingot
