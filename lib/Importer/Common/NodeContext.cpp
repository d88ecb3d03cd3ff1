#include "Common/NodeContext.h"

#include "Common/Compositions/ProfileNames.h"
#include "Common/Containers.h"
#include "Common/Limits.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::importer {

NodeContext::NodeContext(Scope &scope, const SourceOp &node, const Operator &definition,
                         ArrayRef<Value> operands)
    : Builder(scope.target, {scope.describeNode(node)}), scope(scope), node(node),
      definition(definition), operands(operands), outputs(node.outputs.size()),
      usedOperands(operands.size()) {}

Expected<SmallVector<Value>> NodeContext::run() {
  auto firstFloat = llvm::find_if(
      operands, [](const Value &value) { return value.node && isFloat(value.node->elem()); });
  if (!(definition.traits & PreservesHalves) && firstFloat != operands.end() &&
      isHalf(firstFloat->node->elem()))
    storageType = firstFloat->node->elem();

  definition.import(*this);
  if (auto *validateNode = scope.state.model.dialect->validateNode)
    validateNode(*this);
  if (definition.traits & Elementwise && !failed())
    for (Value &output : outputs)
      if (output.node)
        broadcastRuntimeExtents(*this, output, operands);
  for (Value &output : outputs) {
    if (output.node)
      mergeRuntimeExtents(*this, output, batchedOperand, 0);
    output = transformTensors(output, [&](const Value &x) { return foldStaticExtents(x); });
  }
  INGOT_TRY(takeError());

  auto getNodes = [](ArrayRef<Value> values) {
    return llvm::map_to_vector(values, [](const Value &value) { return value.node; });
  };
  // A subgraph's tensors have names of their own.
  if (getSubgraphs(node).empty())
    compose::assignProfileNames(getNodes(outputs), getNodes(operands), getFirstResultName());
  return outputs;
}

/// An extent that depends only on constants, as in NonZero of one, or whose runtime terms cancel,
/// as in n + (40 - n), becomes static.
Value NodeContext::foldStaticExtents(Value value) {
  for (int64_t axis : getAllAxes(std::ssize(value.runtimeExtents))) {
    Node *runtimeExtent = value.getRuntimeExtent(axis);
    if (!runtimeExtent || failed())
      continue;
    if (std::optional<int64_t> extent = scope.state.extentBounds.findConstantValue(runtimeExtent)) {
      value.node = slice(value.node, axis, 0, *extent);
      value.setRuntimeExtent(axis, nullptr);
    } else {
      declareBound(runtimeExtent, value.node->dim(axis));
    }
  }
  return value;
}

SmallVector<size_t> NodeContext::getUnreadOperands() const {
  SmallVector<size_t> indices;
  for (auto [index, isUsed] : llvm::enumerate(usedOperands))
    if (!isUsed && hasOperand(index))
      indices.push_back(index);
  return indices;
}

SmallVector<StringRef> NodeContext::getUnreadAttributes() const {
  SmallVector<StringRef> names;
  for (StringRef name : llvm::make_first_range(node.attributes))
    if (!usedAttributes.contains(name) && hasAttribute(name))
      names.push_back(name);
  return names;
}

bool NodeContext::requireRank(const Node *x, int64_t rank, StringRef description) {
  return require(x->rank() == rank, "{0} must have {1} dimensions, but is {2}", description, rank,
                 x->type());
}

bool NodeContext::hasOperand(size_t index) const {
  return index < operands.size() && operands[index].isDefined();
}

Value NodeContext::getAnyOperand(size_t index) {
  if (!hasOperand(index))
    return fail("input {0} is missing", index);
  usedOperands[index] = true;
  return operands[index];
}

Value NodeContext::getBoundedOperand(size_t index) {
  Value value = getAnyOperand(index);
  if (value.container)
    return fail("input '{0}' must be a tensor, not {1}", node.inputs[index], describeKind(value));
  if (definition.traits & PreservesHalves || !isHalf(value.node->elem()))
    return value;
  return value.withNode(cast(value.node, ElemType::F32));
}

Node *NodeContext::rejectRuntimeExtents(size_t index) {
  return fail("the shape of input '{0}' depends on the data, which this operator does not "
              "support; end the model before it with {1}",
              node.inputs[index], formatOption("output-name", node.inputs[index]));
}

Node *NodeContext::getBatchedOperand(size_t index, int64_t axisCount) {
  const Value value = getBoundedOperand(index);
  if (std::ssize(value.runtimeExtents) > axisCount)
    return rejectRuntimeExtents(index);
  batchedOperand = value;
  return value.node;
}

Node *NodeContext::getOperand(size_t index) {
  if (index == 0 && definition.traits & PerSample)
    return getBatchedOperand(index);
  const Value value = getBoundedOperand(index);
  if (value.hasRuntimeExtents() && !(definition.traits & Elementwise))
    return rejectRuntimeExtents(index);
  return value.node;
}

Node *NodeContext::getOptionalOperand(size_t index) {
  return hasOperand(index) ? getOperand(index) : nullptr;
}

SmallVector<Node *> NodeContext::getOperandsFrom(size_t first) {
  SmallVector<Node *> nodes;
  for (size_t index = first; index < operands.size(); ++index)
    nodes.push_back(getOperand(index));
  return nodes;
}

Tensor NodeContext::evaluateConstant(Node *x, const Twine &description) {
  if (failed())
    return {};
  Expected<Tensor> value = scope.state.constantFolder.evaluateNode(x);
  if (value)
    return *value;
  fail("{0} must be known at compile time, but {1}", description.str(),
       llvm::toString(value.takeError()));
  return {};
}

std::optional<Tensor> NodeContext::tryEvaluateConstant(Node *x) {
  constexpr int64_t maxElementCount = 4096;
  if (failed() || x->size() > maxElementCount || !isConstant(x))
    return std::nullopt;
  return llvm::expectedToOptional(scope.state.constantFolder.evaluateNode(x));
}

Tensor NodeContext::getConstantOperand(size_t index) {
  Node *x = getOperand(index);
  return failed() ? Tensor() : evaluateConstant(x, "input '" + node.inputs[index] + "'");
}

SmallVector<Extent> NodeContext::getExtentsOperand(size_t index) {
  Node *vector = getOperand(index);
  if (!isDataDependent(vector) || vector->size() > limits::maxRank)
    return makeStaticExtents(getIntsOperand(index));
  SmallVector<Extent> extents;
  for (int64_t axis : getAllAxes(vector->size())) {
    Node *runtimeExtent = cast(extractElement(vector, axis), ElemType::I64);
    if (std::optional<int64_t> bound =
            isDataDependent(runtimeExtent) ? computeUpperBound(runtimeExtent) : std::nullopt)
      extents.push_back({*bound, runtimeExtent});
    else if (Tensor value = evaluateConstant(runtimeExtent, "input '" + node.inputs[index] + "'");
             !failed())
      extents.push_back({value.get(0).asInt()});
  }
  return extents;
}

Scalar NodeContext::getScalarOperand(size_t index) {
  Tensor value = getConstantOperand(index);
  if (!require(value.size() == 1, "input {0} must be one number, not {1}", index, value.type()))
    return {};
  return value.get(0);
}

std::optional<Shape> NodeContext::getIntsOperandSince(int64_t minOpset, size_t index,
                                                      StringRef name) {
  if (getOpset() >= minOpset ? !hasOperand(index) : !hasAttribute(name))
    return std::nullopt;
  return getOpset() >= minOpset ? getIntsOperand(index) : getIntsAttribute(name);
}

template <typename T>
T NodeContext::getAttribute(StringRef name, StringRef kind, std::optional<T> defaultValue) {
  usedAttributes.insert(name);
  const Attribute *found = scope.findAttribute(node, name);
  if (!found)
    require(defaultValue.has_value(), "attribute '{0}' is missing", name);
  else if (const auto *value = std::get_if<T>(found))
    return *value;
  else if (const auto *unsupportedReason = std::get_if<UnsupportedReason>(found))
    fail("attribute '{0}': {1}", name, unsupportedReason->reason);
  else
    fail("attribute '{0}' must be {1}", name, kind);
  return defaultValue.value_or(T());
}

int64_t NodeContext::getIntAttribute(StringRef name, std::optional<int64_t> defaultValue) {
  return getAttribute(name, "an integer", defaultValue);
}

double NodeContext::getFloatAttribute(StringRef name, std::optional<double> defaultValue) {
  return getAttribute(name, "a float", defaultValue);
}

std::string NodeContext::getStringAttribute(StringRef name,
                                            std::optional<std::string> defaultValue) {
  return getAttribute(name, "a string", std::move(defaultValue));
}

Shape NodeContext::getIntsAttribute(StringRef name, std::optional<Shape> defaultValue) {
  return getAttribute(name, "a list of integers", std::move(defaultValue));
}

std::vector<double> NodeContext::getFloatsAttribute(StringRef name) {
  return getAttribute(name, "a list of floats", std::optional(std::vector<double>()));
}

std::vector<std::string> NodeContext::getStringsAttribute(StringRef name) {
  return getAttribute(name, "a list of strings", std::optional(std::vector<std::string>()));
}

Tensor NodeContext::getTensorAttribute(StringRef name, std::optional<Tensor> defaultValue) {
  return getAttribute(name, "a tensor", std::move(defaultValue));
}

int64_t NodeContext::getAxisAttribute(int64_t rank, std::optional<int64_t> defaultValue,
                                      StringRef name) {
  return resolveAxis(getIntAttribute(name, defaultValue), rank);
}

size_t NodeContext::getEnumIndex(StringRef name, ArrayRef<StringRef> choices) {
  std::string text = getStringAttribute(name, choices.front().str());
  const auto *found = llvm::find(choices, text);
  if (!require(found != choices.end(), "attribute '{0}' is '{1}', but must be one of {2}", name,
               text, llvm::join(choices, ", ")))
    return 0;
  return found - choices.begin();
}

const SourceGraph &NodeContext::getGraphAttribute(StringRef name) {
  static const SourceGraph empty;
  // A graph that is passed to a function would resolve names in the wrong scope.
  auto declared = node.attributes.find(name);
  require(declared == node.attributes.end() ||
              !std::holds_alternative<AttributeReference>(declared->second),
          "graph '{0}' is an attribute of the function; inline the function with onnx.inliner",
          name);
  auto graph = getAttribute<GraphAttribute>(name, "a graph", std::nullopt);
  return failed() ? empty : *graph;
}

SmallVector<Value> NodeContext::importSubgraph(StringRef name, ArrayRef<Value> arguments,
                                               Body *body, Node *iteration) {
  const SourceGraph &source = getGraphAttribute(name);
  if (failed())
    return {};
  auto values = Scope(scope, source, body, node.name + "/" + name, node, iteration).call(arguments);
  if (values)
    return *values;
  fail(withContext(values.takeError(), name));
  return {};
}

bool NodeContext::isResultUsed(size_t index) const {
  return index < node.outputs.size() && !node.outputs[index].empty();
}

void NodeContext::setResult(size_t index, Value value) {
  if (isResultUsed(index) && value.node && value.node->elem() == ElemType::F32)
    value.node = cast(value.node, storageType);
  setResultWithoutCast(index, std::move(value));
}

void NodeContext::setResultWithoutCast(size_t index, Value value) {
  if (isResultUsed(index))
    outputs[index] = std::move(value);
}

std::string NodeContext::getFirstResultName() const {
  return scope.getTensorName(
      *llvm::find_if(node.outputs, [](StringRef name) { return !name.empty(); }));
}

Node *NodeContext::setProfileName(Node *x, const Twine &role) {
  return compose::setProfileName(x, getFirstResultName(), role);
}

} // namespace ingot::importer
