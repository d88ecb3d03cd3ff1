#include "Common/Subgraph.h"

#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::importer {

static Error makeUnknownNameError(StringRef name, StringRef kind,
                                  ArrayRef<SourceTensorInfo> candidates) {
  return makeError("the model has no {0} or tensor named '{1}'; its {0}s are '{2}'", kind, name,
                   llvm::join(getNames(candidates), "', '"));
}

Expected<Subgraph> extractSubgraph(const SourceGraph &graph, const ImportOptions &options) {
  Subgraph subgraph = {graph.inputs,
                       options.outputNames.empty() ? getNames(graph.outputs) : options.outputNames};
  if (subgraph.outputs.empty())
    return makeError("the model has no outputs; select some with {0}", formatOption("output-name"));
  for (const std::string &name : options.outputNames)
    if (!findDeclaration(graph, name))
      return makeUnknownNameError(name, "output", graph.outputs);

  llvm::StringSet<> inputNames;
  for (const std::string &name : llvm::make_first_range(options.constantInputs)) {
    if (!findDeclaration(graph, name))
      return makeUnknownNameError(name, "input", graph.inputs);
    inputNames.insert(name);
  }
  for (const InputOverride &input : options.inputs) {
    std::optional<SourceTensorInfo> info = findDeclaration(graph, input.name);
    if (!info)
      return makeUnknownNameError(input.name, "input", graph.inputs);
    if (inputNames.insert(input.name).second && !findTensorInfo(graph.inputs, input.name))
      subgraph.inputs.push_back(*info);
  }
  subgraph.nodes = INGOT_TRY(scheduleNodes(
      graph, subgraph.outputs, [&](StringRef name) { return inputNames.contains(name); }));

  bool isPartial = !options.outputNames.empty() || subgraph.inputs.size() > graph.inputs.size();
  llvm::StringSet<> readNames(llvm::from_range, subgraph.outputs);
  for (const SourceOp *node : subgraph.nodes)
    readNames.insert_range(llvm::concat<const std::string>(node->inputs, node->captures));
  std::erase_if(subgraph.inputs, [&](const SourceTensorInfo &info) {
    return options.constantInputs.contains(info.name) ||
           (isPartial && !readNames.contains(info.name));
  });
  return subgraph;
}

} // namespace ingot::importer
