// A model of any format as plain data. Only the readers know about file formats.
#pragma once

#include "Common/Dialect.h"

#include "llvm/ADT/StringMap.h"

#include <map>
#include <variant>

namespace ingot::importer {

struct SourceGraph;
using GraphAttribute = std::shared_ptr<const SourceGraph>;

/// Replaces a value that cannot be imported. It is an error only if the import reads the value.
struct UnsupportedReason {
  std::string reason;
};

/// In a function's body: the value of one of the call's attributes.
struct AttributeReference {
  std::string name;
};

using Attribute =
    std::variant<int64_t, double, std::string, Shape, std::vector<double>, std::vector<std::string>,
                 Tensor, GraphAttribute, AttributeReference, UnsupportedReason>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct SourceOp {
  /// An unnamed node has the name of its first output.
  std::string name;
  /// "Conv", or with a domain other than the default, "com.microsoft.QLinearAdd".
  std::string type;
  std::string domain;
  /// Selects among the implementations of `type`, such as the overloads of a function.
  std::string overload;
  /// An omitted one is "".
  std::vector<std::string> inputs, outputs;
  Attributes attributes;
  /// The names that its subgraphs read from enclosing graphs.
  std::vector<std::string> captures;
};

struct SourceTensorInfo : IoTensorInfo {
  /// Empty if the tensor's type is supported.
  std::string unsupportedReason;
};

struct SourceGraph {
  /// Excludes inputs that have an initializer.
  std::vector<SourceTensorInfo> inputs;
  std::vector<SourceTensorInfo> outputs, intermediates;
  /// Each is a Tensor or an UnsupportedReason.
  Attributes initializers;
  std::vector<SourceOp> nodes;
  /// The index of the node that computes each name.
  llvm::StringMap<size_t> producers;
};

/// The version of each domain. The default domain is "". Empty in a format without versions.
using Opsets = std::map<std::string, int64_t>;

struct SourceFunction {
  SourceGraph body;
  Attributes defaults;
  Opsets opsets;
};

struct SourceModel {
  const Dialect *dialect;
  SourceGraph graph;
  Opsets opsets;
  /// By type and overload.
  std::map<std::pair<std::string, std::string>, SourceFunction> functions;
  /// See Model::getFilePaths(). The first names the model in errors.
  std::vector<std::string> filePaths;

  const SourceFunction *findCalledFunction(const SourceOp &node) const {
    auto found = functions.find({node.type, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }
};

/// The version of the node's domain, or 0 if `opsets` lacks that domain.
int64_t getDomainVersion(const SourceOp &node, const Opsets &opsets);

/// The graphs among a node's attributes.
SmallVector<const SourceGraph *, 2> getSubgraphs(const SourceOp &node);

/// The nodes that compute `requested`, in topological order. Names that satisfy `isDefined`, or
/// that no node computes, are left for the caller to resolve. Fails on a cycle.
Expected<std::vector<const SourceOp *>> scheduleNodes(const SourceGraph &graph,
                                                      ArrayRef<std::string> requested,
                                                      function_ref<bool(StringRef)> isDefined = {});

std::vector<std::string> getNames(ArrayRef<SourceTensorInfo> tensors);
/// Returns null if no tensor has that name.
const SourceTensorInfo *findTensorInfo(ArrayRef<SourceTensorInfo> tensors, StringRef name);
/// What the file declares about a tensor. Returns std::nullopt if no tensor has that name.
std::optional<SourceTensorInfo> findDeclaration(const SourceGraph &graph, const std::string &name);

/// A hash of the operators, their connections and the weights. Stored profiles contain it, so the
/// algorithm must never change.
std::string computeFingerprint(const SourceModel &model);

} // namespace ingot::importer
