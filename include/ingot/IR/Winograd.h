// Winograd's F(2x2, 3x3) and F(4x4, 3x3), on tiles of size 4 and 6.
//
// The integer form is exact. Its weight transform is scaled to integers, so a tile's results are
// 576 = 9 * 64 times too large. They may wrap: multiplying by the inverse of 9 modulo 2^32
// and shifting by 6 recovers any result of magnitude below 2^25. Transformed U8 inputs stay within
// 25,500 and transformed I8 weights within 18,432, so both fit I16.
#pragma once

#include "ingot/Graph/Expr.h"

namespace ingot::winograd {

constexpr int64_t integerResultLimit = int64_t{1} << 25;

/// F32 or I8 [O, C, 3, 3] to F32 or I16 [size, size, O, C].
Tensor transformWeights(const Tensor &weights, int64_t size);

/// Each transforms one row or column of a tile, and is applied to the columns and then the rows.
SmallVector<Expr> transformInputs(ArrayRef<Expr> line);
SmallVector<Expr> transformProducts(ArrayRef<Expr> line);

/// The convolution's result, from a fully transformed product.
Expr removeScale(const Expr &value);

} // namespace ingot::winograd
