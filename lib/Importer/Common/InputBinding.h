// Resolves the type and shape of each input, from the model and the options.
#pragma once

#include "Common/SourceModel.h"

namespace ingot::importer {

/// The type of each input, with every symbolic dimension bound.
Expected<std::vector<TensorType>> bindInputs(const SourceGraph &graph,
                                             ArrayRef<SourceTensorInfo> inputs,
                                             const ImportOptions &options);

} // namespace ingot::importer
