// Names for the activations inside a composite operator, so that a profile can hold their ranges.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot::importer::compose {

/// Names `x` "name#role", unless it has a name or is not a float activation. Returns it.
Node *setProfileName(Node *x, StringRef name, const Twine &role);

/// Gives a role to each activation, between an operator's operands and its results, that feeds or
/// leaves a Conv or MatMul. Null entries are skipped.
void assignProfileNames(ArrayRef<Node *> results, ArrayRef<Node *> operands, StringRef name);

} // namespace ingot::importer::compose
