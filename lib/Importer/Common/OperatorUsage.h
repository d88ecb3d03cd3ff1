// Counts the operators that a model uses, and reports which of them cannot be imported.
#pragma once

#include "Common/SourceModel.h"

namespace ingot::importer {

/// The operators of the whole model, including its subgraphs and the functions that it calls.
std::vector<OperatorUse> collectOperatorUses(const SourceModel &model);

/// Fails with one error that lists every unsupported operator among `nodes`, their subgraphs and
/// the functions that they call, or if those are past the limits on node count and nesting.
Error checkSupport(const SourceModel &model, ArrayRef<const SourceOp *> nodes);

} // namespace ingot::importer
