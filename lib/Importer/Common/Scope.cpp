#include "Common/Scope.h"

#include "Common/Compositions/Random.h"
#include "Common/Containers.h"
#include "Common/Limits.h"
#include "Common/NodeContext.h"
#include "ingot/Graph/RandomSeed.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace ingot::importer {

static void findRepeatedNames(const SourceGraph &graph, llvm::StringSet<> &seen,
                              llvm::StringSet<> &repeated) {
  for (StringRef name : graph.producers.keys())
    if (!seen.insert(name).second)
      repeated.insert(name);
  for (const std::string &name : getNames(graph.inputs))
    if (!seen.insert(name).second)
      repeated.insert(name);
  for (const SourceOp &node : graph.nodes)
    for (const SourceGraph *subgraph : getSubgraphs(node))
      findRepeatedNames(*subgraph, seen, repeated);
}

ImportState::ImportState(const SourceModel &model) : model(model) {
  llvm::StringSet<> seen;
  findRepeatedNames(model.graph, seen, repeatedNames);
}

Body::Body(ImportState &state, SourceLocation origin)
    : Builder(*state.bodies.emplace_back(std::make_shared<Graph>()), std::move(origin)),
      state(state), shared(state.bodies.back()) {}

Node *Body::capture(Node *outer) {
  ConstantFolder &constantFolder = state.constantFolder;
  if (constantFolder.isConstant(outer)) {
    auto copy = [&](Node *node) {
      auto operands = llvm::map_to_vector(node->operands(), [&](Node *x) { return inner.at(x); });
      Node *copied = graph().add(node->op(), operands, node->type());
      copied->origin = node->origin;
      inner[node] = copied;
      return Error::success();
    };
    llvm::cantFail(
        constantFolder.walk(outer, [&](Node *node) { return inner.contains(node); }, copy));
  } else if (!inner.contains(outer)) {
    Node *argument = input(outer->tensorName, outer->type());
    argument->tensorName = outer->tensorName;
    constantFolder.addAlias(argument, outer);
    captured.push_back(outer);
    inner[outer] = argument;
  }
  return inner.at(outer);
}

Value Body::captureValue(const Value &outer) {
  return transformTensors(outer, [&](Value tensor) {
    tensor.node = capture(tensor.node);
    for (auto [axis, runtimeExtent] : llvm::enumerate(tensor.runtimeExtents))
      if (runtimeExtent)
        state.extentBounds.declareBound(runtimeExtent = capture(runtimeExtent),
                                        tensor.node->dim(axis));
    return tensor;
  });
}

Scope::Scope(ImportState &state, Graph &target)
    : state(state), target(target), source(state.model.graph) {}

Scope::Scope(Scope &outer, const SourceGraph &source, Body *body, const Twine &label,
             const SourceOp &owner, Node *iteration)
    : state(outer.state), target(body ? body->graph() : outer.target), source(source),
      outer(&outer), body(body), enclosingCall(outer.enclosingCall), owner(&owner),
      iteration(iteration), prefix((outer.prefix + label + "/").str()) {}

Scope::Scope(Scope &caller, const Call &call)
    : state(caller.state), target(caller.target), source(call.function.body), enclosingCall(&call),
      prefix(caller.prefix + call.node.outputs.front() + "/") {}

std::string Scope::getTensorName(StringRef name) const {
  return enclosingCall || state.repeatedNames.contains(name) ? prefix + name.str() : name.str();
}

SourceNode Scope::describeNode(const SourceOp &node) const {
  if (!enclosingCall)
    return {node.name, node.type};
  return {enclosingCall->caller.describeNode(enclosingCall->node).name + "/" + node.name,
          node.type};
}

int64_t Scope::getOpset(const SourceOp &node) const {
  return getDomainVersion(node,
                          enclosingCall ? enclosingCall->function.opsets : state.model.opsets);
}

Node *Scope::getScopeKey(Builder &b) {
  if (randomKey)
    return randomKey;
  if (outer) {
    Builder outerBuilder(outer->target, b.origin);
    randomKey = outer->buildRandomKey(outerBuilder, *owner);
    randomKey = body ? body->capture(randomKey) : randomKey;
    if (iteration)
      randomKey = compose::deriveRandomKey(b, randomKey, iteration);
  } else {
    randomKey = enclosingCall ? enclosingCall->caller.buildRandomKey(b, enclosingCall->node)
                              : addRandomSeed(target);
  }
  return randomKey;
}

Node *Scope::buildRandomKey(Builder &b, const SourceOp &node, uint64_t salt) {
  // Keys are cached, so they must not be the poison values of a builder that has failed.
  Builder keyBuilder(target, b.origin);
  // Node names may repeat, but output names are unique within a graph.
  const uint64_t streamId = llvm::xxh3_64bits(llvm::join(node.outputs, ",")) ^ salt;
  Node *key = compose::deriveRandomKey(keyBuilder, getScopeKey(keyBuilder),
                                       keyBuilder.scalar(ElemType::U64, streamId));
  state.constantFolder.markOpaque(key);
  return key;
}

const Attribute *Scope::findAttribute(const SourceOp &node, StringRef name) const {
  auto found = node.attributes.find(name);
  if (found == node.attributes.end())
    return nullptr;
  const auto *reference = std::get_if<AttributeReference>(&found->second);
  if (!reference || !enclosingCall)
    return &found->second;
  const auto &[function, callNode, caller] = *enclosingCall;
  if (const Attribute *argument = caller.findAttribute(callNode, reference->name))
    return argument;
  found = function.defaults.find(reference->name);
  return found == function.defaults.end() ? nullptr : &found->second;
}

void Scope::define(StringRef name, Value value) {
  if (value.node && value.node->tensorName.empty())
    value.node->tensorName = getTensorName(name);
  values.try_emplace(name, std::move(value));
}

Expected<Value> Scope::lookUp(const std::string &name) {
  if (name.empty())
    return Value();
  if (!values.contains(name))
    define(name, INGOT_TRY(resolveName(name)));
  return values.at(name);
}

Expected<Value> Scope::resolveName(const std::string &name) {
  if (auto found = source.initializers.find(name); found != source.initializers.end()) {
    if (const auto *unsupportedReason = std::get_if<UnsupportedReason>(&found->second))
      return makeError("tensor '{0}': {1}", name, unsupportedReason->reason);
    return Value(Builder(target).constant(std::get<Tensor>(found->second)));
  }
  if (auto found = source.producers.find(name); found != source.producers.end()) {
    const SourceOp &producer = source.nodes[found->second];
    return makeError("'{0}' is used, but is not an output that {1} '{2}' has at inference time",
                     name, producer.type, producer.name);
  }
  if (!outer)
    return makeError("'{0}' is used, but it is not an input, an initializer or a node's output; "
                     "export the model again",
                     name);
  Value value = INGOT_TRY(outer->lookUp(name));
  return body ? body->captureValue(value) : value;
}

Expected<SmallVector<Value>> Scope::importCall(const SourceOp &node, const SourceFunction &function,
                                               ArrayRef<Value> arguments) {
  Call call = {function, node, *this};
  SmallVector<Value> padded(arguments);
  padded.resize(std::max(padded.size(), function.body.inputs.size()));
  return Scope(*this, call).call(padded);
}

Error Scope::importNode(const SourceOp &node) {
  if (++state.importedNodes > limits::maxNodeCount)
    return makeError("with its loops unrolled, the model is past the limit of {0} nodes",
                     limits::maxNodeCount);
  SmallVector<Value> operands, results;
  for (const std::string &name : node.inputs)
    operands.push_back(INGOT_TRY(lookUp(name)));
  if (const SourceFunction *function = state.model.findCalledFunction(node))
    results = INGOT_TRY(importCall(node, *function, operands));
  else
    results = INGOT_TRY(
        NodeContext(*this, node, *state.model.dialect->operators.findOperator(node.type), operands)
            .run());
  for (auto [name, result] : llvm::zip(node.outputs, results)) {
    if (name.empty() || !result.isDefined())
      continue;
    if (result.node && result.node->rank() > limits::maxRank)
      return makeError("its {0} dimensions are past the limit of {1}", result.node->rank(),
                       limits::maxRank);
    // The caller's name for a result takes precedence over the name inside the function.
    if (result.node &&
        StringRef(result.node->tensorName).starts_with(prefix + node.outputs.front() + "/") &&
        state.model.findCalledFunction(node))
      result.node->tensorName.clear();
    define(name, result);
  }
  return Error::success();
}

Expected<SmallVector<Value>> Scope::compute(ArrayRef<std::string> names) {
  auto isDefined = [&](StringRef name) { return values.contains(name); };
  for (const SourceOp *node : INGOT_TRY(scheduleNodes(source, names, isDefined))) {
    std::string label = node->type + " '" + node->name + "'";
    CrashContext crashContext("importing " + label);
    INGOT_TRY(withContext(importNode(*node), label));
  }
  SmallVector<Value> results;
  for (const std::string &name : names)
    if (!results.emplace_back(INGOT_TRY(lookUp(name))).isDefined())
      return makeError("output '{0}' has no value", name);
  return results;
}

Expected<SmallVector<Value>> Scope::call(ArrayRef<Value> arguments) {
  if (arguments.size() != source.inputs.size())
    return makeError("the graph has {0} inputs, but is given {1}", source.inputs.size(),
                     arguments.size());
  for (auto [input, argument] : llvm::zip_equal(source.inputs, arguments))
    define(input.name, argument);
  return compute(getNames(source.outputs));
}

} // namespace ingot::importer
