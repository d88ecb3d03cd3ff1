#include "Common/SourceModel.h"

#include "ingot/Support/Error.h"

namespace ingot::importer {

SmallVector<const SourceGraph *, 2> getSubgraphs(const SourceOp &node) {
  SmallVector<const SourceGraph *, 2> graphs;
  for (const Attribute &attribute : llvm::make_second_range(node.attributes))
    if (const auto *graph = std::get_if<GraphAttribute>(&attribute))
      graphs.push_back(graph->get());
  return graphs;
}

std::vector<std::string> getNames(ArrayRef<SourceTensorInfo> tensors) {
  std::vector<std::string> names;
  for (const SourceTensorInfo &info : tensors)
    names.push_back(info.name);
  return names;
}

const SourceTensorInfo *findTensorInfo(ArrayRef<SourceTensorInfo> tensors, StringRef name) {
  const auto *found =
      llvm::find_if(tensors, [&](const SourceTensorInfo &p) { return p.name == name; });
  return found == tensors.end() ? nullptr : found;
}

std::optional<SourceTensorInfo> findDeclaration(const SourceGraph &graph, const std::string &name) {
  for (const auto *tensors : {&graph.inputs, &graph.intermediates, &graph.outputs})
    if (const SourceTensorInfo *info = findTensorInfo(*tensors, name))
      return *info;
  auto initializer = graph.initializers.find(name);
  if (initializer == graph.initializers.end())
    return graph.producers.contains(name) ? std::optional(SourceTensorInfo{{name}}) : std::nullopt;
  SourceTensorInfo info = {{name}};
  if (const auto *tensor = std::get_if<Tensor>(&initializer->second)) {
    info.elem = tensor->elem();
    info.dimensions.emplace();
    for (int64_t extent : tensor->shape())
      info.dimensions->push_back({extent});
  }
  return info;
}

int64_t getDomainVersion(const SourceOp &node, const Opsets &opsets) {
  auto found = opsets.find(node.domain);
  return found == opsets.end() ? 0 : found->second;
}

Expected<std::vector<const SourceOp *>> scheduleNodes(const SourceGraph &graph,
                                                      ArrayRef<std::string> requested,
                                                      function_ref<bool(StringRef)> isDefined) {
  enum State : uint8_t { Unvisited, InProgress, Done };
  std::vector<State> states(graph.nodes.size(), Unvisited);
  std::vector<const SourceOp *> order;
  SmallVector<std::pair<StringRef, bool>> pending;
  auto request = [&](ArrayRef<std::string> names) {
    for (StringRef name : llvm::reverse(names))
      if (graph.producers.contains(name) && !(isDefined && isDefined(name)))
        pending.emplace_back(name, false);
  };
  request(requested);
  while (!pending.empty()) {
    auto [name, inputsAreDone] = pending.pop_back_val();
    size_t index = graph.producers.at(name);
    const SourceOp &node = graph.nodes[index];
    if (inputsAreDone) {
      states[index] = Done;
      order.push_back(&node);
    } else if (states[index] == InProgress) {
      return makeError("the graph has a cycle: {0} '{1}' depends on its own output '{2}'",
                       node.type, node.name, name);
    } else if (states[index] == Unvisited) {
      states[index] = InProgress;
      pending.emplace_back(name, true);
      request(node.captures);
      request(node.inputs);
    }
  }
  return order;
}

} // namespace ingot::importer
