// Sequences and optionals.
#include "Common/Compositions/Indexing.h"
#include "Common/Containers.h"
#include "Common/LoopBuilder.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;

/// After an error, the sequence is empty.
Container getSequenceOperand(NodeContext &c, size_t index) {
  const Value value = c.getAnyOperand(index);
  if (!c.require(isSequence(value), "input {0} must be a sequence, not {1}", index,
                 describeKind(value)))
    return {};
  return *value.container;
}

/// An index into a sequence, counted from its start.
struct Position {
  /// An I64 scalar. Evaluating it fails the run if it is out of range.
  Node *index;
  /// Set if both the position and the length are known at compile time.
  std::optional<int64_t> staticIndex;
};

/// Resolves operand `operandIndex`, which defaults to -1. With `allowsEnd`, the length is valid.
Position readPosition(NodeContext &c, size_t operandIndex, const Container &sequence,
                      bool allowsEnd) {
  Node *position = c.scalar(ElemType::I64, -1);
  if (c.hasOperand(operandIndex)) {
    position = c.getOperand(operandIndex);
    c.require(isInteger(position->elem()) && position->size() == 1,
              "the position must be one integer, not {0}", position->type());
    position = c.cast(c.reshape(position, {}), ElemType::I64);
  }
  const std::optional<int64_t> length = getStaticLength(sequence);
  if (const std::optional<Tensor> constant = c.tryEvaluateConstant(position); constant && length) {
    const int64_t given = constant->get(0).asInt(), index = given < 0 ? given + *length : given;
    c.require(index >= 0 && index < *length + allowsEnd,
              "position {0} is outside a sequence of length {1}", given, *length);
    return {c.scalar(ElemType::I64, index), index};
  }
  Node *runtimeLength = buildLength(c, sequence);
  Node *index = c.map(position, runtimeLength,
                      [](const Expr &i, const Expr &n) { return wrapNegativeIndex(i, n); });
  Node *isValid = c.map(index, runtimeLength, [&](const Expr &i, const Expr &n) {
    return (i >= 0) & (allowsEnd ? i <= n : i < n);
  });
  return {addRuntimeCheck(c, index, isValid), std::nullopt};
}

void importSequenceEmpty(NodeContext &c) {
  readElemType(c, "dtype", ElemType::F32);
  c.setResult(makeSequence({}));
}

void importSequenceConstruct(NodeContext &c) {
  SmallVector<Value> elements;
  for (size_t index = 0; index < c.getOperandCount(); ++index)
    elements.push_back(c.getBoundedOperand(index));
  c.setResult(makeSequence(elements));
}

void importSequenceLength(NodeContext &c) { c.setResult(buildLength(c, getSequenceOperand(c, 0))); }

void importSequenceAt(NodeContext &c) {
  const Container sequence = getSequenceOperand(c, 0);
  c.require(c.hasOperand(1), "input 1 is missing");
  const Position position = readPosition(c, 1, sequence, /*allowsEnd=*/false);
  if (!c.failed())
    c.setResult(position.staticIndex ? getElement(c, sequence, *position.staticIndex)
                                     : gatherEntry(c, stackElements(c, sequence), position.index));
}

void importSequenceInsert(NodeContext &c) {
  const Container sequence = getSequenceOperand(c, 0);
  const Value element = c.getBoundedOperand(1);
  Container appended = sequence;
  appended.elements.push_back(element);
  if (!c.hasOperand(2))
    return c.setResult(makeContainer(appended));
  const Position position = readPosition(c, 2, sequence, /*allowsEnd=*/true);
  if (position.staticIndex) {
    std::vector<Value> elements = unstackElements(c, sequence);
    if (!c.failed())
      elements.insert(elements.begin() + *position.staticIndex, element);
    return c.setResult(makeSequence(elements));
  }
  const Value rows = stackElements(c, appended);
  auto getSource = [](const Expr &index, const Expr &last) {
    const Expr row = Expr::index(0);
    return select(row < index, row, select(equal(row, index), last, maximum(row - 1, 0)));
  };
  Node *sources =
      c.map(std::array{position.index, buildLength(c, sequence)}, getSource, {rows.node->dim(0)});
  c.setResult(makeContainer({.stacked = rows.withNode(c.gather(rows.node, sources, 0))}));
}

void importSequenceErase(NodeContext &c) {
  const Container sequence = getSequenceOperand(c, 0);
  const Position position = readPosition(c, 1, sequence, /*allowsEnd=*/false);
  if (position.staticIndex) {
    std::vector<Value> elements = unstackElements(c, sequence);
    if (!c.failed())
      elements.erase(elements.begin() + *position.staticIndex);
    return c.setResult(makeSequence(elements));
  }
  Value rows = stackElements(c, sequence);
  const Expr row = Expr::index(0);
  Node *sources = c.map(position.index, select(row < Expr::operand(0, ElemType::I64), row, row + 1),
                        {std::max<int64_t>(rows.node->dim(0) - 1, 0)});
  rows.node = c.gather(rows.node, sources, 0);
  // The length reads the index so that the position is checked even if no element is read.
  if (Node *length = rows.getRuntimeExtent(0))
    rows.setRuntimeExtent(0, c.map(length, position.index, [](const Expr &n, const Expr &index) {
      return select(index < n, maximum(n - 1, 0), 0);
    }));
  c.setResult(makeContainer({.stacked = rows}));
}

Value moveValueAxis(NodeContext &c, const Value &x, int64_t from, int64_t to) {
  if (c.failed())
    return x;
  const Shape order =
      spliceShape(spliceShape(getAllAxes(x.node->rank()), from, 1, {}), to, 0, {from});
  return x.withNode(c.transpose(x.node, order), order);
}

void importSplitToSequence(NodeContext &c) {
  const Value x = c.getBoundedOperand(0);
  const int64_t axis = c.getAxisAttribute(x.node->rank(), 0), extent = x.node->dim(axis);
  const bool keepsAxis = c.getBoolAttribute("keepdims", true) || c.hasOperand(1);
  const Tensor split = c.hasOperand(1) ? c.getConstantOperand(1) : Tensor(Scalar(ElemType::I64, 1));
  if (!c.require(isInteger(split.elem()) && split.rank() <= 1,
                 "split must be an integer scalar or vector, not {0}", split.type()))
    return;
  Shape extents = split.toInts();
  const int64_t size = split.rank() == 0 ? extents[0] : 0;
  if (!c.require(split.rank() == 1 || size > 0, "split must be positive, not {0}", size) ||
      !c.require(size == 1 || !x.getRuntimeExtent(axis),
                 "axis {0} has an extent that depends on the data, so it can only be split into "
                 "parts of extent 1",
                 axis))
    return;
  Container sequence;
  if (split.rank() == 1) {
    for (Node *part : compose::split(c, x.node, axis, extents))
      sequence.elements.push_back(x.withNode(part));
    return c.setResult(makeContainer(sequence));
  }
  const int64_t count = extent / size;
  Value parts = x;
  if (keepsAxis)
    parts =
        x.withNode(reshapeAxes(c, c.slice(x.node, axis, 0, count * size), axis, 1, {count, size}),
                   spliceShape(getAllAxes(x.node->rank()), axis + 1, 0, {-1}));
  sequence.stacked = moveValueAxis(c, parts, axis, 0);
  if (extent % size != 0)
    sequence.elements.push_back(x.withNode(c.slice(x.node, axis, count * size, extent % size)));
  c.setResult(makeContainer(sequence));
}

/// The entries along axis 0 of `stacked`, concatenated along their axis `axis`.
Value concatenateEntries(NodeContext &c, const Value &stacked, int64_t axis) {
  const Value moved = moveValueAxis(c, stacked, 0, axis);
  if (!c.require(!moved.getRuntimeExtent(axis + 1),
                 "axis {0} of the elements has an extent that depends on the data", axis))
    return stacked;
  const int64_t entryExtent = moved.node->dim(axis + 1);
  Value result =
      moved.withNode(reshapeAxes(c, moved.node, axis, 2, {moved.node->dim(axis) * entryExtent}),
                     spliceShape(getAllAxes(moved.node->rank()), axis + 1, 1, {}));
  if (Node *length = stacked.getRuntimeExtent(0); length && entryExtent != 1)
    result.setRuntimeExtent(axis, c.map(length, [&](const Expr &n) { return n * entryExtent; }));
  return result;
}

void importConcatFromSequence(NodeContext &c) {
  const Container sequence = getSequenceOperand(c, 0);
  if (!checkReadable(c, sequence) || !c.require(sequence.stacked.node || !sequence.elements.empty(),
                                                "the sequence is always empty"))
    return;
  const bool addsAxis = c.getBoolAttribute("new_axis");
  const int64_t elementRank =
      sequence.stacked.node ? sequence.stacked.node->rank() - 1 : sequence.elements[0].node->rank();
  const int64_t axis = c.getAxisAttribute(elementRank + addsAxis, std::nullopt);
  SmallVector<Value> parts;
  if (sequence.stacked.node)
    parts.push_back(addsAxis ? moveValueAxis(c, sequence.stacked, 0, axis)
                             : concatenateEntries(c, sequence.stacked, axis));
  for (const Value &element : sequence.elements) {
    c.require(element.node->rank() == elementRank, "its elements have {0} and {1} dimensions",
              elementRank, element.node->rank());
    parts.push_back(addsAxis ? moveValueAxis(c, addLeadingAxis(c, element), 0, axis) : element);
  }
  if (!c.failed())
    c.setResult(concatenateValues(c, parts, axis));
}

/// One tensor for each result of the node, or after an error, none.
SmallVector<Value> importMapBody(NodeContext &c, ArrayRef<Value> arguments, Body *body,
                                 Node *iteration) {
  SmallVector<Value> outputs = c.importSubgraph("body", arguments, body, iteration);
  if (!c.require(outputs.size() == c.getResultCount() &&
                     llvm::all_of(outputs, [](const Value &output) { return output.node; }),
                 "its body must give {0} tensors", c.getResultCount()))
    return {};
  return outputs;
}

/// Imports the body once for each element, so the elements may differ in shape.
void mapEachElement(NodeContext &c, ArrayRef<Value> operands, int64_t length) {
  c.getGraphAttribute("body");
  std::vector<Container> results(c.getResultCount());
  for (int64_t index = 0; index < length && !c.failed(); ++index) {
    SmallVector<Value> arguments;
    for (const Value &operand : operands)
      arguments.push_back(isSequence(operand) ? getElement(c, *operand.container, index) : operand);
    for (auto [result, output] :
         llvm::zip(results, importMapBody(c, arguments, nullptr, c.scalar(ElemType::I64, index))))
      result.elements.push_back(output);
  }
  for (auto [index, result] : llvm::enumerate(results))
    c.setResult(index, makeContainer(result));
}

void mapInLoop(NodeContext &c, ArrayRef<Value> operands) {
  SmallVector<Value> tensors;
  for (const Value &operand : operands)
    tensors.push_back(isSequence(operand) ? stackElements(c, *operand.container) : operand);
  Node *length = buildExtent(c, tensors[0], 0);
  for (auto [operand, tensor] : llvm::drop_begin(llvm::zip_equal(operands, tensors)))
    if (isSequence(operand))
      length =
          addRuntimeCheck(c, length, c.apply(ScalarOp::Equal, {length, buildExtent(c, tensor, 0)}));
  if (c.failed())
    return;
  auto buildIteration = [&](Body &body, Node *trip, ArrayRef<Node *>) {
    SmallVector<Value> arguments;
    for (auto [operand, tensor] : llvm::zip_equal(operands, tensors)) {
      const Value inner = body.captureValue(tensor);
      arguments.push_back(isSequence(operand) ? gatherEntry(body, inner, trip) : inner);
    }
    return IterationResults{.stacked =
                                getStaticTensors(c, importMapBody(c, arguments, &body, trip))};
  };
  const LoopResults loop = buildLoop(c, c, {length, tensors[0].node->dim(0)}, {}, buildIteration);
  for (auto [index, rows] : llvm::enumerate(loop.stacked))
    c.setResult(index, makeContainer({.stacked = Value(rows, 0, length)}));
}

void importSequenceMap(NodeContext &c) {
  const std::optional<int64_t> length = getStaticLength(getSequenceOperand(c, 0));
  bool isStatic = length.has_value();
  SmallVector<Value> operands;
  for (size_t index = 0; index < c.getOperandCount(); ++index) {
    const Value &operand = operands.emplace_back(c.getAnyOperand(index));
    if (!isSequence(operand))
      continue;
    const std::optional<int64_t> other = getStaticLength(*operand.container);
    isStatic = isStatic && other;
    c.require(!isStatic || other == length, "its sequences have the lengths {0} and {1}",
              length.value_or(0), other.value_or(0));
  }
  if (c.failed())
    return;
  if (isStatic)
    mapEachElement(c, operands, length.value_or(0));
  else
    mapInLoop(c, operands);
}

void importOptional(NodeContext &c) {
  c.ignoreAttribute("type");
  Container optional = {.kind = Container::Kind::Optional};
  if (c.hasOperand(0))
    optional.elements = {c.getAnyOperand(0)};
  c.setResult(makeContainer(optional));
}

void importOptionalHasElement(NodeContext &c) {
  c.setResult(buildPresence(c, c.hasOperand(0) ? c.getAnyOperand(0) : Value()));
}

void importOptionalGetElement(NodeContext &c) {
  const Value value = c.getAnyOperand(0);
  if (!isOptional(value))
    return c.setResult(value);
  const Container &optional = *value.container;
  if (!c.require(!optional.elements.empty(), "the optional is always empty"))
    return;
  c.setResult(transformTensors(optional.elements[0], [&](const Value &x) {
    return optional.isPresent ? x.withNode(addRuntimeCheck(c, x.node, optional.isPresent)) : x;
  }));
}

} // namespace

ArrayRef<Operator> getSequenceOperators() {
  static const Operator operators[] = {
      {"ConcatFromSequence", 11, importConcatFromSequence, PreservesHalves},
      {"Optional", 15, importOptional, PreservesHalves},
      {"OptionalGetElement", 15, importOptionalGetElement, PreservesHalves},
      {"OptionalHasElement", 15, importOptionalHasElement, PreservesHalves},
      {"SequenceAt", 11, importSequenceAt, PreservesHalves},
      {"SequenceConstruct", 11, importSequenceConstruct, PreservesHalves},
      {"SequenceEmpty", 11, importSequenceEmpty, PreservesHalves},
      {"SequenceErase", 11, importSequenceErase, PreservesHalves},
      {"SequenceInsert", 11, importSequenceInsert, PreservesHalves},
      {"SequenceLength", 11, importSequenceLength, PreservesHalves},
      {"SequenceMap", 17, importSequenceMap, PreservesHalves},
      {"SplitToSequence", 11, importSplitToSequence, PreservesHalves,
       "`split` must be known at compile time"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
