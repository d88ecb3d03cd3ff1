// All that the framework knows about a model format. An importer is a Dialect and a reader that
// produces a SourceModel.
#pragma once

#include "Common/OperatorTable.h"
#include "ingot/Importer/Importer.h"

namespace ingot::importer {

struct SourceOp;

struct Dialect {
  ModelFormat format;
  OperatorTable operators;
  /// The page that an error about unsupported operators refers to.
  const char *documentationPath;
  /// Returns why the format's own rules reject a node at `opset`, or "". `definition` is null if
  /// the table lacks the node's type. Optional.
  std::string (*getUnsupportedReason)(const SourceOp &node, const Operator *definition,
                                      int64_t opset) = nullptr;
  /// Runs after each operator's function, to reject what that did not read. Optional.
  void (*validateNode)(NodeContext &context) = nullptr;
};

} // namespace ingot::importer
