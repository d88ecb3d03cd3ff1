// Einstein summation as views, sums and matrix products.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// NumPy's einsum. Operands are contracted from left to right.
Node *buildEinsum(Builder &b, StringRef equation, ArrayRef<Node *> operands);

} // namespace ingot::importer::compose
