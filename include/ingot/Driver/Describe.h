// Summarizes a model's interface, operators and cost.
#pragma once

#include "ingot/Importer/Importer.h"

#include "llvm/Support/JSON.h"

namespace ingot {

/// Prints the inputs, outputs, symbolic dimensions and operators, and then either the counts of
/// parameters and multiply-adds or the reason that the import failed.
void describeModel(raw_ostream &out, const Model &model, const ImportOptions &options);

/// The inputs, outputs and operators, as the file declares them.
llvm::json::Object describeModelAsJson(const Model &model);

} // namespace ingot
