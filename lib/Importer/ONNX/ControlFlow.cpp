// If and Scan.
#include "Common/Containers.h"
#include "Common/LoopBuilder.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using Values = SmallVector<Value>;

void importInlineChosenBranch(NodeContext &c) {
  c.ignoreAttribute("then_branch");
  c.ignoreAttribute("else_branch");
  const bool condition = evaluateCondition(c, c.getOperand(0));
  setGraphResults(c, c.importSubgraph(condition ? "then_branch" : "else_branch", {}));
}

struct Branch {
  Body body;
  Values values;
};

/// Makes one value an output of both branches, padded to one shape. Returns the axes whose extents
/// differ. Their runtime extents follow it as additional outputs.
Shape joinOutputs(MutableArrayRef<Branch> branches, size_t index) {
  const Value &first = branches[0].values[index], &second = branches[1].values[index];
  Shape dynamicAxes;
  for (int64_t axis : getAllAxes(first.node->rank()))
    if (first.getRuntimeExtent(axis) || second.getRuntimeExtent(axis) ||
        first.node->dim(axis) != second.node->dim(axis))
      dynamicAxes.push_back(axis);
  for (auto &[body, values] : branches) {
    Node *operand = values[index].node;
    Shape padding;
    for (int64_t axis : getAllAxes(operand->rank()))
      padding.push_back(std::max(first.node->dim(axis), second.node->dim(axis)) -
                        operand->dim(axis));
    body.output("", body.pad(operand, Shape(operand->rank(), 0), padding, Scalar()));
    for (int64_t axis : dynamicAxes)
      body.output("", buildExtent(body, values[index], axis));
  }
  return dynamicAxes;
}

/// Moves the errors of the branches to `c`. Returns whether there has been none.
bool checkBranches(NodeContext &c, MutableArrayRef<Branch> branches) {
  for (Branch &branch : branches)
    if (Error error = branch.body.takeError())
      c.fail(std::move(error));
  return !c.failed();
}

void importIf(NodeContext &c) {
  if (c.isConstant(c.getOperand(0)))
    return importInlineChosenBranch(c);
  Branch branches[] = {{c.makeBody()}, {c.makeBody()}};
  auto &[thenBranch, elseBranch] = branches;
  // Both bodies take whatever either reads, in one order.
  thenBranch.values = c.importSubgraph("then_branch", {}, &thenBranch.body);
  for (Node *outer : thenBranch.body.getCaptures())
    elseBranch.body.capture(outer);
  elseBranch.values = c.importSubgraph("else_branch", {}, &elseBranch.body);
  for (Node *outer : elseBranch.body.getCaptures())
    thenBranch.body.capture(outer);
  if (!c.require(thenBranch.values.size() == elseBranch.values.size(),
                 "its branches give {0} and {1} outputs", thenBranch.values.size(),
                 elseBranch.values.size()))
    return;
  for (auto [first, second] : llvm::zip_equal(thenBranch.values, elseBranch.values))
    unifyStructures(thenBranch.body, first, elseBranch.body, second);
  if (!checkBranches(c, branches))
    return;
  const Values prototypes = thenBranch.values;
  for (Branch &branch : branches)
    branch.values = flattenTensors(branch.values);
  if (!llvm::equal(thenBranch.values, elseBranch.values,
                   [](const Value &a, const Value &b) { return a.node->rank() == b.node->rank(); }))
    return importInlineChosenBranch(c);

  auto dynamicAxes =
      llvm::map_to_vector(getAllAxes(std::ssize(thenBranch.values)),
                          [&](size_t index) { return joinOutputs(branches, index); });
  checkBranches(c, branches);
  SmallVector<Node *> operands = {c.getOperand(0)};
  llvm::append_range(operands, thenBranch.body.getCaptures());
  SmallVector<Node *> results = c.results(
      c.add(op::If{thenBranch.body.getSharedGraph(), elseBranch.body.getSharedGraph()}, operands));
  if (c.failed())
    return;
  Values values;
  Node **next = results.begin();
  for (const Shape &axes : dynamicAxes) {
    values.emplace_back(*next++);
    for (int64_t axis : axes)
      values.back().setRuntimeExtent(axis, *next++);
  }
  setGraphResults(c, unflattenTensors(prototypes, values));
}

IterationResults importScanBody(NodeContext &c, Body &body, Node *trip, ArrayRef<Node *> arguments,
                                size_t stateCount) {
  const SmallVector<Node *> outputs = getStaticTensors(
      c, c.importSubgraph("body", Values(arguments.begin(), arguments.end()), &body, trip));
  if (!c.require(outputs.size() >= stateCount,
                 "its body gives too few outputs for {0} carried values", stateCount))
    return {};
  const auto *firstStacked = outputs.begin() + stateCount;
  return {{outputs.begin(), firstStacked}, {firstStacked, outputs.end()}};
}

/// The final states, then the stacked outputs. Each sequence runs along its first axis.
SmallVector<Node *> scanFirstAxes(NodeContext &c, ArrayRef<Node *> states,
                                  ArrayRef<Node *> sequences) {
  const int64_t length = sequences[0]->dim(0);
  for (Node *sequence : sequences)
    c.require(sequence->dim(0) == length, "its inputs have {0} and {1} steps", length,
              sequence->dim(0));
  LoopResults loop =
      buildLoop(c, c, makeFixedBounds(c, length), states,
                [&](Body &body, Node *trip, ArrayRef<Node *> carried) {
                  SmallVector<Node *> arguments(carried);
                  for (Node *sequence : sequences)
                    arguments.push_back(body.gather(body.capture(sequence), trip, 0));
                  return importScanBody(c, body, trip, arguments, carried.size());
                });
  loop.carried.append(loop.stacked);
  return loop.carried;
}

/// An attribute with one entry for each of `count` tensors, all 0 by default.
Shape readPerTensor(NodeContext &c, StringRef name, size_t count) {
  Shape values = c.getIntsAttribute(name, Shape(count, 0));
  c.require(values.size() == count, "'{0}' must have {1} values", name, count);
  values.resize(count);
  return values;
}

SmallVector<Node *> scanAlongAxes(NodeContext &c, ArrayRef<Node *> operands, size_t sequenceCount) {
  const bool hasAxes = c.getOpset() >= 9;
  SmallVector<Node *> sequences(operands.take_back(sequenceCount));
  for (auto [sequence, axis, backward] : llvm::zip_equal(
           sequences, readPerTensor(c, "scan_input_axes", sequenceCount),
           readPerTensor(c, hasAxes ? "scan_input_directions" : "directions", sequenceCount))) {
    sequence = moveAxis(c, sequence, axis, 0);
    sequence = backward ? reverse(c, sequence, 0) : sequence;
  }
  ArrayRef<Node *> states = operands.drop_back(sequenceCount);
  SmallVector<Node *> results = scanFirstAxes(c, states, sequences);
  auto stacked = MutableArrayRef(results).drop_front(states.size());
  for (auto [rows, axis, backward] :
       llvm::zip_equal(stacked, readPerTensor(c, "scan_output_axes", stacked.size()),
                       readPerTensor(c, "scan_output_directions", stacked.size())))
    rows = moveAxis(c, backward ? reverse(c, rows, 0) : rows, 0, axis);
  return results;
}

/// In opset 8, every tensor has a leading batch axis, whose entries are scanned separately.
SmallVector<Node *> scanEachOfBatch(NodeContext &c, ArrayRef<Node *> operands,
                                    size_t sequenceCount) {
  c.require(!c.hasOperand(0), "sequence_lens is not supported; convert the model to opset 9");
  std::vector<SmallVector<Node *>> stacks;
  for (int64_t entry = 0; entry < operands[0]->dim(0) && !c.failed(); ++entry) {
    auto operand = llvm::map_to_vector(
        operands, [&](Node *all) { return squeeze(c, c.slice(all, 0, entry, 1), 0); });
    SmallVector<Node *> results = scanAlongAxes(c, operand, sequenceCount);
    stacks.resize(results.size());
    for (auto [rows, row] : llvm::zip_equal(stacks, results))
      rows.push_back(row);
  }
  return llvm::map_to_vector(stacks, [&](ArrayRef<Node *> rows) { return stack(c, rows, 0); });
}

void importScan(NodeContext &c) {
  const bool isBatched = c.getOpset() < 9;
  SmallVector<Node *> operands = c.getOperandsFrom(isBatched ? 1 : 0);
  const int64_t sequenceCount = c.getIntAttribute("num_scan_inputs");
  if (!c.require(sequenceCount >= 1 && sequenceCount <= std::ssize(operands),
                 "num_scan_inputs is {0}, but it has {1} inputs", sequenceCount, operands.size()))
    return;
  auto results = (isBatched ? scanEachOfBatch : scanAlongAxes)(c, operands, sequenceCount);
  setGraphResults(c, Values(results.begin(), results.end()));
}

} // namespace

bool evaluateCondition(NodeContext &c, Node *condition) {
  Tensor value = c.evaluateConstant(condition, "the condition");
  return c.require(value.size() == 1, "the condition must be one bool, not {0}", value.type()) &&
         value.get(0).asInt() != 0;
}

void setGraphResults(NodeContext &c, ArrayRef<Value> values) {
  if (c.require(values.size() >= c.getResultCount(), "it has {0} outputs, but its graph gives {1}",
                c.getResultCount(), values.size()))
    for (auto [index, value] : llvm::enumerate(values))
      c.setResult(index, value);
}

ArrayRef<Operator> getControlFlowOperators() {
  static const Operator operators[] = {
      {"If", 1, importIf, PreservesHalves,
       "Branches whose outputs differ in rank need a condition known at compile time"},
      {"Loop", 1, importLoop, PreservesHalves,
       "Without a provable trip count, scan outputs have a capacity of 4096 iterations or 2^24 "
       "elements. A body whose shapes change is unrolled, up to 1024 times"},
      {"Scan", 8, importScan, PreservesHalves, "No sequence_lens"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
