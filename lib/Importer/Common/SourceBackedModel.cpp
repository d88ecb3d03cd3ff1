#include "Common/SourceBackedModel.h"

#include "Common/Containers.h"
#include "Common/InputBinding.h"
#include "Common/OperatorUsage.h"
#include "Common/Scope.h"
#include "Common/Subgraph.h"
#include "ingot/Graph/RandomSeed.h"

namespace ingot::importer {
namespace {

/// Bound inputs that determine a shape become constants.
void replaceFoldedInputs(Graph &graph, const ConstantFolder &constantFolder) {
  for (const auto &[input, value] : constantFolder.getFoldedInputs()) {
    graph.replace(input, Builder(graph).constant(value));
    graph.removeInput(input);
  }
}

Expected<Graph> importModel(const SourceModel &model, const ImportOptions &options) {
  Subgraph subgraph = INGOT_TRY(extractSubgraph(model.graph, options));
  INGOT_TRY(checkSupport(model, subgraph.nodes));
  std::vector<TensorType> types = INGOT_TRY(bindInputs(model.graph, subgraph.inputs, options));

  Graph graph;
  Builder builder(graph);
  ImportState state(model);
  Scope scope(state, graph);
  for (const auto &[name, value] : options.constantInputs)
    scope.define(name, builder.constant(value));
  for (auto [info, type] : llvm::zip_equal(subgraph.inputs, types)) {
    Node *input = builder.input(info.name, type);
    if (isRandomSeed(*input))
      return makeError("the input name '{0}' is reserved; rename the input", info.name);
    scope.define(info.name, input);
    auto available = options.availableInputs.find(info.name);
    if (available != options.availableInputs.end() && available->second.type() == type)
      state.constantFolder.bindInput(input, available->second);
  }

  SmallVector<Value> values = INGOT_TRY(scope.compute(subgraph.outputs));
  for (auto [name, value] : llvm::zip_equal(subgraph.outputs, values)) {
    if (value.container)
      return makeError("output '{0}' is {1}, and those are out of scope as a model's outputs; "
                       "return tensors instead",
                       name, describeKind(value));
    builder.origin = value.node->origin;
    if (value.hasRuntimeExtents())
      builder.add(op::Output{name},
                  {compactValidElements(builder, value), buildRuntimeShape(builder, value)});
    else
      builder.output(name, value.node);
  }
  INGOT_TRY(builder.takeError());
  replaceFoldedInputs(graph, state.constantFolder);
  forEachGraph(graph, [](Graph &each) { each.removeDeadNodesAndSort(); });
  return graph;
}

} // namespace

std::vector<OperatorUse> SourceBackedModel::operators() const { return collectOperatorUses(model); }

Expected<std::vector<std::string>>
SourceBackedModel::getRequiredInputNames(const ImportOptions &options) const {
  return getNames(
      INGOT_TRY(withContext(extractSubgraph(model.graph, options), model.filePaths.front()))
          .inputs);
}

Expected<Graph> SourceBackedModel::import(const ImportOptions &options) const {
  return withContext(importModel(model, options), model.filePaths.front());
}

} // namespace ingot::importer
