#include "Common/Containers.h"

#include "Common/Compositions/Layout.h"
#include "Common/Limits.h"

namespace ingot::importer {
namespace {

using compose::spliceShape;

bool isEmpty(const Container &sequence) {
  return !sequence.stacked.node && sequence.elements.empty() && !sequence.unreadablePrefix;
}

Value removeLeadingAxis(const Value &stacked, Node *entry) {
  return stacked.withNode(entry, spliceShape(getAllAxes(stacked.node->rank()), 0, 1, {}));
}

/// Zeros in `b`'s graph, with the structure and upper bounds of a value of any graph.
Value makePlaceholder(Builder &b, const Value &prototype) {
  return transformTensors(prototype, [&](const Value &x) {
    return b.fill(x.node->shape(), Scalar(x.node->elem(), 0));
  });
}

Container convertToOptional(Builder &b, const Value &value) {
  Container optional = isOptional(value)
                           ? *value.container
                           : Container{.kind = Container::Kind::Optional, .elements = {value}};
  optional.isPresent = buildPresence(b, value);
  return optional;
}

void unifyOptionals(Builder &firstBuilder, Value &first, Builder &secondBuilder, Value &second) {
  Container a = convertToOptional(firstBuilder, first),
            b = convertToOptional(secondBuilder, second);
  if (a.elements.empty() && b.elements.empty())
    return;
  if (a.elements.empty())
    a.elements = {makePlaceholder(firstBuilder, b.elements[0])};
  if (b.elements.empty())
    b.elements = {makePlaceholder(secondBuilder, a.elements[0])};
  unifyStructures(firstBuilder, a.elements[0], secondBuilder, b.elements[0]);
  first = makeContainer(std::move(a));
  second = makeContainer(std::move(b));
}

void unifySequences(Builder &firstBuilder, Value &first, Builder &secondBuilder, Value &second) {
  const Container a = *first.container, b = *second.container;
  if (a.unreadablePrefix == b.unreadablePrefix && !a.stacked.node && !b.stacked.node &&
      a.elements.size() == b.elements.size())
    return;
  Value rowsOfA = isEmpty(a) ? Value() : stackElements(firstBuilder, a);
  Value rowsOfB = isEmpty(b) ? Value() : stackElements(secondBuilder, b);
  auto makeEmptyLike = [](Builder &builder, const Node *rows) {
    return builder.fill(spliceShape(rows->shape(), 0, std::min<int64_t>(rows->rank(), 1), {0}),
                        Scalar(rows->elem(), 0));
  };
  if (isEmpty(a))
    rowsOfA = makeEmptyLike(firstBuilder, rowsOfB.node);
  if (isEmpty(b))
    rowsOfB = makeEmptyLike(secondBuilder, rowsOfA.node);
  first = makeContainer({.stacked = rowsOfA});
  second = makeContainer({.stacked = rowsOfB});
}

} // namespace

Value makeContainer(Container container) {
  Value value;
  value.container = std::make_shared<const Container>(std::move(container));
  return value;
}

StringRef describeKind(const Value &value) {
  if (!value.container)
    return "a tensor";
  return isSequence(value) ? "a sequence" : "an optional";
}

Value transformTensors(const Value &value, function_ref<Value(const Value &)> transform) {
  if (!value.container)
    return value.node ? transform(value) : value;
  Container container = *value.container;
  container.isPresent = transformTensors(container.isPresent, transform).node;
  container.stacked = transformTensors(container.stacked, transform);
  for (Value &element : container.elements)
    element = transformTensors(element, transform);
  return makeContainer(std::move(container));
}

SmallVector<Value> flattenTensors(ArrayRef<Value> values) {
  SmallVector<Value> tensors;
  for (const Value &value : values)
    transformTensors(value, [&](const Value &tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

SmallVector<Value> unflattenTensors(ArrayRef<Value> prototypes, ArrayRef<Value> tensors) {
  SmallVector<Value> values;
  for (const Value &prototype : prototypes)
    values.push_back(
        transformTensors(prototype, [&](const Value &) { return tensors.consume_front(); }));
  return values;
}

void unifyStructures(Builder &firstBuilder, Value &first, Builder &secondBuilder, Value &second) {
  if (isOptional(first) || isOptional(second))
    unifyOptionals(firstBuilder, first, secondBuilder, second);
  else if (isSequence(first) && isSequence(second))
    unifySequences(firstBuilder, first, secondBuilder, second);
  else if (first.container || second.container)
    firstBuilder.fail("one value cannot be both {0} and {1}", describeKind(first),
                      describeKind(second));
}

Node *buildPresence(Builder &b, const Value &value) {
  if (!isOptional(value))
    return b.scalar(ElemType::Bool, value.isDefined());
  const Container &optional = *value.container;
  return optional.isPresent ? optional.isPresent
                            : b.scalar(ElemType::Bool, !optional.elements.empty());
}

bool checkReadable(Builder &b, const Container &sequence) {
  if (sequence.unreadablePrefix)
    b.fail("it reads a sequence that an enclosing Loop carries");
  return !b.failed();
}

std::optional<int64_t> getStaticLength(const Container &sequence) {
  if (sequence.stacked.getRuntimeExtent(0) || sequence.unreadablePrefix)
    return std::nullopt;
  return (sequence.stacked.node ? sequence.stacked.node->dim(0) : 0) +
         std::ssize(sequence.elements);
}

Node *buildLength(Builder &b, const Container &sequence) {
  if (std::optional<int64_t> length = getStaticLength(sequence);
      !checkReadable(b, sequence) || length)
    return b.scalar(ElemType::I64, length.value_or(0));
  Node *stackedCount = sequence.stacked.getRuntimeExtent(0);
  if (sequence.elements.empty())
    return stackedCount;
  return b.map(stackedCount, [&](const Expr &n) { return n + std::ssize(sequence.elements); });
}

Value getElement(Builder &b, const Container &sequence, int64_t index) {
  const Value &stacked = sequence.stacked;
  const int64_t stackedCount = stacked.node ? stacked.node->dim(0) : 0;
  if (index >= stackedCount)
    return sequence.elements[index - stackedCount];
  return removeLeadingAxis(stacked, compose::squeeze(b, b.slice(stacked.node, 0, index, 1), 0));
}

std::vector<Value> unstackElements(Builder &b, const Container &sequence) {
  const int64_t length = getStaticLength(sequence).value_or(0);
  if (length > limits::maxUnstackedElements)
    b.fail("a sequence of {0} separate tensors is past the limit of {1}", length,
           limits::maxUnstackedElements);
  std::vector<Value> elements;
  for (int64_t index = 0; index < length && !b.failed(); ++index)
    elements.push_back(getElement(b, sequence, index));
  return elements;
}

Value stackElements(Builder &b, const Container &sequence) {
  if (isEmpty(sequence))
    b.fail("the sequence is always empty");
  if (!checkReadable(b, sequence))
    return b.scalar(ElemType::F32, 0);
  SmallVector<Value> parts = flattenTensors(sequence.stacked);
  for (const Value &element : sequence.elements)
    parts.push_back(addLeadingAxis(b, element));
  auto getEntryType = [](const Value &part) {
    return TensorType{part.node->elem(), Shape(llvm::drop_begin(part.node->shape()))};
  };
  for (const Value &part : parts) {
    if (b.failed())
      break;
    if (getEntryType(part) != getEntryType(parts[0]))
      return b.fail("the sequence holds both {0} and {1}, but its elements must have one shape to "
                    "be stacked, or if its length or an index into it is computed at run time",
                    getEntryType(parts[0]), getEntryType(part));
    for (int64_t axis = 1; axis < part.node->rank(); ++axis)
      if (part.getRuntimeExtent(axis) != parts[0].getRuntimeExtent(axis))
        return b.fail("axis {0} of the sequence's elements has several extents that depend on the "
                      "data, so they cannot be stacked",
                      axis - 1);
  }
  return concatenateValues(b, parts, 0);
}

Value gatherEntry(Builder &b, const Value &stacked, Node *index) {
  Node *entry = b.gather(stacked.node, index, 0);
  return b.failed() ? entry : removeLeadingAxis(stacked, entry);
}

Value addLeadingAxis(Builder &b, const Value &element) {
  return element.withNode(compose::unsqueeze(b, element.node, 0),
                          spliceShape(getAllAxes(element.node->rank()), 0, 0, {-1}));
}

} // namespace ingot::importer
