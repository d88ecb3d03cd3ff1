// Matrix products.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// Applies `multiply` to operands of which either may be a vector, as in NumPy's matmul.
Node *applyToMatrices(Builder &b, Node *x, Node *y, function_ref<Node *(Node *, Node *)> multiply);
Node *buildMatMul(Builder &b, Node *x, Node *y);

/// `alpha * x * y + beta * addend`. The addend may be null, and broadcasts to the product.
Node *buildGemm(Builder &b, Node *x, Node *y, Node *addend, double alpha = 1, double beta = 1);

} // namespace ingot::importer::compose
