// Converts a pair of nets to SSA form: each value of a blob gets a unique name.
#pragma once

#include "NetReader.h"

namespace ingot::importer::caffe2 {

/// A blob's own name goes to its last value, or for an input, to the first. Its other values are
/// "name#1", "name#2" and so on, counting writes.
struct NamedGraph {
  SourceGraph graph;
  /// The value that a blob names as a subgraph input: its first one, after in-place updates.
  llvm::StringMap<std::string> firstValues;
};

Expected<NamedGraph> joinNets(Net predict, Net init);

} // namespace ingot::importer::caffe2
