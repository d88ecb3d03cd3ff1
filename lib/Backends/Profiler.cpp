#include "ingot/Backends/Profiler.h"

#include "ingot/Graph/BatchAxes.h"
#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Quantization.h"

namespace ingot {
namespace {

/// An operand of a Loop that is the same in every iteration.
struct LoopInvariant {
  Graph *graph;
  Node *loop;
  size_t operandIndex;
};

/// By the input of the loop's body.
llvm::DenseMap<const Node *, LoopInvariant> findLoopInvariants(Graph &graph) {
  llvm::DenseMap<const Node *, LoopInvariant> invariants;
  forEachGraph(graph, [&](Graph &each) {
    for (Node *node : each.nodes())
      if (const auto *loop = node->as<op::Loop>())
        for (size_t index = 2 + loop->carriedCount; index < node->operands().size(); ++index)
          invariants[loop->body->inputs()[index - 1]] = {&each, node, index};
  });
  return invariants;
}

/// Inserts an Observe between an activation and its users. A loop invariant is observed before its
/// loop, or a sequence would be observed whole at every step.
void insertObserver(const Activation &activation, int64_t slot,
                    const llvm::DenseMap<const Node *, LoopInvariant> &invariants) {
  auto addObserve = [&](Graph &graph, Node *value) {
    Node *observed = graph.add(op::Observe{slot, activation.channelAxis}, value, value->type());
    observed->origin = value->origin;
    return observed;
  };
  Node *node = activation.node;
  if (const auto found = invariants.find(node); found != invariants.end()) {
    const auto [graph, loop, index] = found->second;
    return loop->setOperand(index, addObserve(*graph, loop->operand(index)));
  }
  const SmallVector<Node *> users(node->users());
  Node *observed = addObserve(*activation.graph, node);
  for (Node *user : users)
    user->setOperand(llvm::find(user->operands(), node) - user->operands().begin(), observed);
}

/// In the observed order of elements, where the channel varies fastest.
int64_t computeSampleStride(const Activation &activation, BatchAxis batch) {
  if (activation.channelAxis == batch.axis)
    return 0;
  const Node &node = *activation.node;
  const int64_t stride = batch.blockSize * computeDenseStrides(node.shape())[batch.axis];
  return activation.channelAxis && *activation.channelAxis < batch.axis
             ? stride * node.dim(*activation.channelAxis)
             : stride;
}

Error checkFinite(const Tensor &input, StringRef name) {
  if (!isFloat(input.elem()))
    return Error::success();
  const Tensor wide = convertTensor(input, ElemType::F32);
  ArrayRef<float> values = wide.values<float>();
  const auto *bad = llvm::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end())
    return Error::success();
  return makeError("element {0} of input '{1}' is {2}. Remove or repair this sample",
                   bad - values.begin(), name, std::isnan(*bad) ? "NaN" : "infinite");
}

bool hasNaN(const Tensor &tensor) {
  return tensor.elem() == ElemType::F32 &&
         llvm::any_of(tensor.values<float>(), [](float value) { return std::isnan(value); });
}

} // namespace

Expected<Profiler> Profiler::create(Graph graph, Compile compile, int64_t batchSize) {
  Profiler profiler;
  profiler.batchSize = batchSize;
  for (const Node *input : graph.inputs())
    profiler.header.inputs.push_back({getIoName(*input).str(), input->shape()});
  for (const LayerSummary &layer : summarizeLayers(graph).layers)
    profiler.header.layers[layer.name] = Precision::Auto;
  const std::vector<Activation> activations = listActivations(graph);
  const auto batchAxes = findBatchAxes(graph, batchSize);
  const auto invariants = findLoopInvariants(graph);
  for (const Activation &activation : activations) {
    insertObserver(activation, std::ssize(profiler.tensors), invariants);
    ObservedTensor &tensor = profiler.tensors.emplace_back(ObservedTensor{activation.key});
    if (const auto batch = batchAxes.find(activation.node); batch != batchAxes.end())
      tensor.sampleStride = computeSampleStride(activation, batch->second);
  }
  finishOptimizing(graph);
  profiler.executable = INGOT_TRY(compile(std::move(graph)));
  return profiler;
}

Expected<std::vector<Tensor>> Profiler::run(ArrayRef<Tensor> inputs, int64_t sampleCount) {
  for (auto [input, profiled] : llvm::zip(inputs, header.inputs))
    INGOT_TRY(checkFinite(input, profiled.name));
  auto observe = [&](int64_t slot, ArrayRef<float> values, int64_t channelCount) {
    ObservedTensor &tensor = tensors[slot];
    if (sampleCount == batchSize || tensor.sampleStride == 0)
      return tensor.statistics.observe(values, channelCount);
    std::vector<float> valid;
    for (size_t start = 0; start < values.size(); start += batchSize * tensor.sampleStride)
      llvm::append_range(valid, values.slice(start, sampleCount * tensor.sampleStride));
    tensor.statistics.observe(valid, channelCount);
  };
  std::vector<Tensor> outputs = INGOT_TRY(executable->run(inputs, observe));
  // Infinities inside a model can be deliberate, as in masks. One that causes a NaN output is not.
  if (llvm::any_of(outputs, hasNaN)) {
    auto first = llvm::find_if(tensors, [](const ObservedTensor &tensor) {
      return tensor.statistics.count > 0 && !tensor.statistics.range.isFinite();
    });
    return makeError("the model computes NaN from this sample{0}. Check its preprocessing, or "
                     "remove it",
                     first == tensors.end()
                         ? ""
                         : ", and '" + first->key + "' is the first tensor that is not finite");
  }
  header.sampleCount += sampleCount;
  return outputs;
}

Profile Profiler::profile() const {
  Profile profile = header;
  for (const ObservedTensor &tensor : tensors)
    if (tensor.statistics.count > 0)
      profile.tensors[tensor.key] = tensor.statistics;
  return profile;
}

} // namespace ingot
