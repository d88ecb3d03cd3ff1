// Loop: as a loop of the graph where its carried values keep their shapes, and otherwise unrolled.
#include "Common/Containers.h"
#include "Common/Limits.h"
#include "Common/TripCount.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using Values = SmallVector<Value>;

Values getInitialValues(NodeContext &c) {
  Values values;
  for (size_t index = 2; index < c.getOperandCount(); ++index)
    values.push_back(c.getAnyOperand(index));
  return values;
}

/// The outputs of the attribute `body`.
struct BodyOutputs {
  /// Null if the loop has no condition.
  Node *condition = nullptr;
  Values carried, scanned;
};

/// Imports one iteration into `body`, or without one, inline. After an error, nothing changes.
BodyOutputs importIteration(NodeContext &c, Body *body, Node *trip, const Values &carried) {
  // An iteration runs only while the condition holds.
  Builder &b = body ? *body : static_cast<Builder &>(c);
  Values arguments = {trip, b.scalar(ElemType::Bool, true)};
  arguments.append(carried);
  const Values outputs = c.importSubgraph("body", arguments, body, trip);
  if (!c.require(outputs.size() > carried.size(),
                 "its body gives too few outputs for {0} carried values", carried.size()) ||
      !c.require(outputs[0].node, "its body's condition is {0}", describeKind(outputs[0])))
    return {.carried = carried};
  const Value *firstScanned = outputs.begin() + 1 + carried.size();
  return {c.hasOperand(1) ? outputs[0].node : nullptr,
          {outputs.begin() + 1, firstScanned},
          {firstScanned, outputs.end()}};
}

LoopBounds readBounds(NodeContext &c) {
  return {c.hasOperand(0) ? c.getOperand(0) : c.scalar(ElemType::I64, INT64_MAX), 0,
          c.getOptionalOperand(1)};
}

/// The capacity in iterations, when the trip count has no proven bound.
int64_t computeDefaultCapacity(int64_t elementsPerTrip) {
  return std::clamp<int64_t>(limits::maxDynamicLoopElements / (elementsPerTrip + 1), 1,
                             limits::maxDynamicLoopTrips);
}

/// Builds a Loop whose scan outputs hold as many rows as it can be proved to need.
struct BoundedLoop {
  BoundedLoop(NodeContext &c, ArrayRef<Node *> initial, IterationBuilder buildIteration) {
    LoopBounds bounds = readBounds(c);
    results = buildLoop(c, c, bounds, initial, [&](Body &body, Node *trip, ArrayRef<Node *> inner) {
      IterationResults iteration = buildIteration(body, trip, inner);
      if (!iteration.stacked.empty() && !body.failed())
        bound = proveTripBound(c, bounds, initial, body.graph(), iteration);
      int64_t rowSize = 0;
      for (const Node *row : iteration.stacked)
        rowSize += row->size();
      bounds.maxTrips = bound ? bound->maxTrips : computeDefaultCapacity(rowSize);
      // The proof then defines the trip count, however the target would round a float counter.
      if (bound && bound->isExact) {
        bounds.tripCount = c.scalar(ElemType::I64, bound->maxTrips);
        bounds.condition = iteration.condition = nullptr;
      }
      return iteration;
    });
    for (Node *rows : results.stacked)
      scanned.emplace_back(rows, 0, bound && bound->isExact ? nullptr : results.trips);
  }

  std::optional<TripBound> bound;
  LoopResults results;
  Values scanned;
};

/// Appends the `count` elements of each row of a scan output [trips, count, ...] to a sequence.
Value appendRows(NodeContext &c, const Container &sequence, const Value &rows) {
  const int64_t count = rows.node->dim(1);
  Value appended = compose::reshapeAxes(c, rows.node, 0, 2, {rows.node->dim(0) * count});
  if (Node *trips = rows.getRuntimeExtent(0))
    appended.setRuntimeExtent(0, c.map(trips, [&](const Expr &n) { return n * count; }));
  if (getStaticLength(sequence) != 0)
    appended = concatenateValues(c, {stackElements(c, sequence), appended}, 0);
  return makeContainer({.stacked = appended});
}

/// For a loop that carries tensors, and sequences to which it only appends. The appended elements
/// become scan outputs, so an iteration's cost does not grow with the sequence.
Values buildAppendingLoop(NodeContext &c) {
  Values values = getInitialValues(c), tensors;
  llvm::copy_if(values, std::back_inserter(tensors), std::not_fn(isSequence));
  SmallVector<Value *> grownSequences;
  auto buildIteration = [&](Body &body, Node *trip, ArrayRef<Node *> inner) {
    Values carried;
    for (const Value &value : values)
      carried.push_back(isSequence(value) ? makeContainer({.unreadablePrefix = &value})
                                          : Value(inner.consume_front()));
    const BodyOutputs outputs = importIteration(c, &body, trip, carried);
    Values nextTensors, rows;
    for (auto [value, next] : llvm::zip_equal(values, outputs.carried)) {
      if (!isSequence(value)) {
        nextTensors.push_back(next);
      } else if (c.require(isSequence(next) && next.container->unreadablePrefix == &value,
                           "its body replaces a carried sequence") &&
                 !next.container->elements.empty()) {
        grownSequences.push_back(&value);
        rows.push_back(stackElements(body, {.elements = next.container->elements}));
      }
    }
    rows.append(outputs.scanned);
    return IterationResults{getStaticTensors(c, nextTensors), getStaticTensors(c, rows),
                            outputs.condition};
  };
  const SmallVector<Node *> initial = getStaticTensors(c, tensors);
  if (c.failed())
    return {};
  const BoundedLoop loop(c, initial, buildIteration);
  if (c.failed())
    return {};
  ArrayRef<Node *> finalTensors = loop.results.carried;
  for (Value &value : values)
    if (!isSequence(value))
      value = finalTensors.consume_front();
  ArrayRef<Value> scanned = loop.scanned;
  for (Value *sequence : grownSequences)
    *sequence = appendRows(c, *sequence->container, scanned.consume_front());
  llvm::append_range(values, scanned);
  return values;
}

/// For a loop whose trip count is known at compile time. Its shapes may change in any way.
Values buildUnrolledLoop(NodeContext &c) {
  const int64_t tripCount = c.hasOperand(0) ? c.getScalarOperand(0).asInt() : INT64_MAX;
  BodyOutputs iteration = {c.getOptionalOperand(1), getInitialValues(c), {}};
  std::vector<SmallVector<Node *>> stacks;
  for (int64_t trip = 0; trip < tripCount; ++trip) {
    if ((iteration.condition && !evaluateCondition(c, iteration.condition)) ||
        !c.require(trip < limits::maxUnrolledTrips, "it is past the limit of {0} iterations",
                   limits::maxUnrolledTrips))
      break;
    iteration = importIteration(c, nullptr, c.scalar(ElemType::I64, trip), iteration.carried);
    stacks.resize(iteration.scanned.size());
    for (auto [rows, row] : llvm::zip_equal(stacks, getStaticTensors(c, iteration.scanned)))
      rows.push_back(row);
  }
  for (ArrayRef<Node *> rows : stacks)
    iteration.carried.push_back(compose::stack(c, rows, 0));
  return iteration.carried;
}

/// The sequence that a value is or holds, or null.
const Container *findSequence(const Value &value) {
  if (isOptional(value) && !value.container->elements.empty())
    return findSequence(value.container->elements[0]);
  return isSequence(value) ? value.container.get() : nullptr;
}

/// Applies `transform` to the sequence that a value is or holds, and makes the result its stack.
Value replaceStack(const Value &value, function_ref<Value(const Container &)> transform) {
  const Container *sequence = findSequence(value);
  if (!sequence || (!sequence->stacked.node && sequence->elements.empty()))
    return value;
  const Value replacement = makeContainer({.stacked = transform(*sequence)});
  if (isSequence(value))
    return replacement;
  Container optional = *value.container;
  optional.elements = {replacement};
  return makeContainer(optional);
}

/// The upper bound of the length of the sequence that a value is or holds, or 0.
int64_t getMaxLength(const Value &value) {
  const Container *sequence = findSequence(value);
  if (!sequence)
    return 0;
  return (sequence->stacked.node ? sequence->stacked.node->dim(0) : 0) +
         std::ssize(sequence->elements);
}

/// The nodes that carry `values`, which have the structure of `prototypes`: each tensor at its
/// prototype's bounds, followed by the extents that depend on the data.
SmallVector<Node *> packCarried(Builder &b, ArrayRef<Value> prototypes, ArrayRef<Value> values) {
  SmallVector<Node *> nodes;
  for (auto [prototype, tensor] : llvm::zip(flattenTensors(prototypes), flattenTensors(values))) {
    const Value resized = fitToBounds(b, tensor, prototype);
    nodes.push_back(resized.node);
    llvm::copy_if(resized.runtimeExtents, std::back_inserter(nodes), std::identity());
  }
  return nodes;
}

/// The inverse of packCarried().
Values unpackCarried(NodeContext &c, ArrayRef<Value> prototypes, ArrayRef<Node *> nodes) {
  Values tensors = flattenTensors(prototypes);
  for (Value &tensor : tensors) {
    tensor.node = nodes.consume_front();
    for (auto [axis, runtimeExtent] : llvm::enumerate(tensor.runtimeExtents))
      if (runtimeExtent)
        c.declareBound(runtimeExtent = nodes.consume_front(), tensor.node->dim(axis));
  }
  return unflattenTensors(prototypes, tensors);
}

/// The initial values in the structure that every iteration keeps, with each sequence in a buffer
/// of its final capacity. A trial import of the first iteration shows how the values grow.
Values allocateCarriedValues(NodeContext &c) {
  Values values = getInitialValues(c);
  Body trial = c.makeBody();
  Node *trip = trial.input("trip", {ElemType::I64, {}});
  Values carried;
  for (const Value &value : values)
    carried.push_back(value.node && !value.hasRuntimeExtents() ? trial.input("", value.node->type())
                                                               : trial.captureValue(value));
  BodyOutputs first = importIteration(c, &trial, trip, carried);

  // The trial's condition holds only for the first values of the containers, so it proves nothing.
  const std::optional<TripBound> bound = proveTripBound(c, readBounds(c), {}, trial.graph(), {});
  for (auto [value, next] : llvm::zip_equal(values, first.carried)) {
    const int64_t growth = std::max<int64_t>(getMaxLength(next) - getMaxLength(value), 1);
    next = replaceStack(next, [&](const Container &all) { return stackElements(trial, all); });
    unifyStructures(c, value, trial, next);
    value = replaceStack(value, [&](const Container &sequence) -> Value {
      Value rows = stackElements(c, sequence);
      if (c.failed())
        return rows;
      Shape padding(rows.node->rank(), 0);
      const int64_t rowSize = growth * compose::multiplyExtents(rows.node, 1, rows.node->rank());
      padding[0] =
          growth * (bound && bound->maxTrips < INT32_MAX ? bound->maxTrips
                                                         : computeDefaultCapacity(rowSize));
      rows.setRuntimeExtent(0, buildExtent(c, rows, 0));
      return rows.withNode(c.pad(rows.node, Shape(padding.size(), 0), padding, {}));
    });
  }
  if (Error error = trial.takeError())
    c.fail(std::move(error));
  return values;
}

/// Only a sequence's length may outgrow its bound, as its buffer is checked at run time.
void checkShapesFit(NodeContext &c, const Value &current, const Value &next) {
  const Container *sequence = findSequence(current);
  for (auto [before, after] : llvm::zip(flattenTensors(current), flattenTensors(next))) {
    const bool isStack = sequence && sequence->stacked.node == before.node;
    for (int64_t axis = isStack ? 1 : 0; axis < before.node->rank(); ++axis)
      c.require(after.node->dim(axis) <= before.node->dim(axis) &&
                    (before.getRuntimeExtent(axis) || !after.getRuntimeExtent(axis)),
                "its body changes the shape of a carried tensor from {0} to at most {1}",
                before.node->type(), after.node->type());
  }
}

/// For a loop that carries optionals, data-dependent extents, or sequences that its body reads.
Values buildBufferedLoop(NodeContext &c) {
  const Values prototypes = allocateCarriedValues(c);
  const SmallVector<Node *> initial = packCarried(c, prototypes, prototypes);
  if (c.failed())
    return {};
  const BoundedLoop loop(c, initial, [&](Body &body, Node *trip, ArrayRef<Node *> inner) {
    Values carried = unpackCarried(c, prototypes, inner);
    BodyOutputs outputs = importIteration(c, &body, trip, carried);
    for (auto [current, next] : llvm::zip_equal(carried, outputs.carried)) {
      const size_t tensorCount = flattenTensors(current).size();
      unifyStructures(body, current, body, next);
      c.require(flattenTensors(current).size() == tensorCount,
                "a carried value is empty after the first iteration, so its shape is unknown");
      checkShapesFit(c, current, next);
    }
    return IterationResults{packCarried(body, prototypes, outputs.carried),
                            getStaticTensors(c, outputs.scanned), outputs.condition};
  });
  if (c.failed())
    return {};
  Values values = unpackCarried(c, prototypes, loop.results.carried);
  values.append(loop.scanned);
  return values;
}

} // namespace

void importLoop(NodeContext &c) {
  const bool carriesOnlyStaticTensors = llvm::all_of(getInitialValues(c), [](const Value &value) {
    return value.node && !value.hasRuntimeExtents();
  });
  if (c.failed())
    return;
  Values values = buildAppendingLoop(c);
  if (c.failed()) {
    std::string loopError = llvm::toString(c.takeError());
    values = buildUnrolledLoop(c);
    const std::string unrollError = llvm::toString(c.takeError());
    if (!unrollError.empty() && !carriesOnlyStaticTensors) {
      values = buildBufferedLoop(c);
      loopError = llvm::toString(c.takeError());
    }
    if (!unrollError.empty() && !loopError.empty())
      c.fail("{0}{1}", loopError,
             StringRef(unrollError).starts_with("body")
                 ? ""
                 : "; nor can it be unrolled: " + unrollError);
  }
  setGraphResults(c, values);
}

} // namespace ingot::importer::onnx
