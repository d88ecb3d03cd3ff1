// Extracts the part of the main graph between the inputs and outputs that the user selected.
#pragma once

#include "Common/SourceModel.h"

namespace ingot::importer {

struct Subgraph {
  /// Those that are not constants: the model's inputs in graph order, then intermediate tensors.
  std::vector<SourceTensorInfo> inputs;
  std::vector<std::string> outputs;
  std::vector<const SourceOp *> nodes;
};

/// If `options` names other outputs or an intermediate input, unread inputs are removed.
Expected<Subgraph> extractSubgraph(const SourceGraph &graph, const ImportOptions &options);

} // namespace ingot::importer
