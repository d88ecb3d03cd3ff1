#include "Common/OperatorUsage.h"

#include "Common/Limits.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::importer {
namespace {

/// Empty if the node is supported.
std::string getUnsupportedReason(const Dialect &dialect, const SourceOp &node, int64_t opset) {
  const Operator *definition = dialect.operators.findOperator(node.type);
  std::string reason =
      dialect.getUnsupportedReason ? dialect.getUnsupportedReason(node, definition, opset) : "";
  return reason.empty() && !definition ? "not implemented" : reason;
}

class OperatorCollector {
public:
  struct Entry {
    std::vector<std::string> nodeNames;
    int64_t opset = 0;
    std::string unsupportedReason;
  };
  /// Of a node once every function in it is expanded. Both saturate just past their limits.
  struct Size {
    int64_t nodes = 0, depth = 0;

    void add(Size other) {
      nodes = std::min(nodes + other.nodes, limits::maxNodeCount + 1);
      depth = std::max(depth, other.depth);
    }
  };

  explicit OperatorCollector(const SourceModel &model) : model(model) {}

  Size visit(const SourceOp &node, const Opsets &opsets, int64_t level) {
    Size innerSize;
    if (const SourceFunction *function = model.findCalledFunction(node)) {
      // A function that calls itself finds this entry, and so is nested too deeply.
      if (functionSizes.try_emplace(function, Size{0, limits::maxNestingDepth}).second)
        functionSizes[function] = visit(function->body, function->opsets, level + 1);
      innerSize = functionSizes[function];
    } else {
      Entry &entry = entries[node.type];
      entry.nodeNames.push_back(node.name);
      if (entry.unsupportedReason.empty()) {
        entry.opset = getDomainVersion(node, opsets);
        entry.unsupportedReason = getUnsupportedReason(*model.dialect, node, entry.opset);
      }
    }
    for (const SourceGraph *graph : getSubgraphs(node))
      innerSize.add(visit(*graph, opsets, level + 1));
    return {innerSize.nodes + 1, innerSize.depth};
  }

  Size visit(const SourceGraph &graph, const Opsets &opsets, int64_t level) {
    Size size;
    if (level <= limits::maxNestingDepth)
      for (const SourceOp &node : graph.nodes)
        size.add(visit(node, opsets, level));
    return {size.nodes, size.depth + 1};
  }

  std::map<std::string, Entry> entries;

private:
  const SourceModel &model;
  std::map<const SourceFunction *, Size> functionSizes;
};

} // namespace

std::vector<OperatorUse> collectOperatorUses(const SourceModel &model) {
  OperatorCollector collector(model);
  collector.visit(model.graph, model.opsets, 0);
  std::vector<OperatorUse> uses;
  for (auto &[type, entry] : collector.entries)
    uses.push_back({type, std::move(entry.nodeNames), entry.unsupportedReason.empty()});
  return uses;
}

Error checkSupport(const SourceModel &model, ArrayRef<const SourceOp *> nodes) {
  OperatorCollector collector(model);
  OperatorCollector::Size size;
  for (const SourceOp *node : nodes)
    size.add(collector.visit(*node, model.opsets, 0));
  if (size.depth > limits::maxNestingDepth)
    return makeError("subgraphs and function calls are nested past the limit of {0} levels, or a "
                     "function calls itself",
                     limits::maxNestingDepth);
  if (size.nodes > limits::maxNodeCount)
    return makeError("with its functions expanded, the model is past the limit of {0} nodes",
                     limits::maxNodeCount);

  constexpr size_t maxListedNames = 3;

  std::string lines;
  for (const auto &[type, entry] : collector.entries) {
    if (entry.unsupportedReason.empty())
      continue;
    std::string opset =
        model.opsets.empty() ? "" : llvm::formatv(" (opset {0})", entry.opset).str();
    size_t count = entry.nodeNames.size();
    lines += llvm::formatv("  {0}{1}, {2} node{3}: '{4}'{5}: {6}\n", type, opset, count,
                           count == 1 ? "" : "s",
                           llvm::join(ArrayRef(entry.nodeNames).take_front(maxListedNames), "', '"),
                           count > maxListedNames ? ", ..." : "", entry.unsupportedReason);
  }
  if (lines.empty())
    return Error::success();
  return makeError("the model uses unsupported operators:\n{0}Export it without them, or exclude "
                   "them with {1} and {2}. {3} lists what is supported.",
                   lines, formatOption("model-input"), formatOption("output-name"),
                   model.dialect->documentationPath);
}

} // namespace ingot::importer
