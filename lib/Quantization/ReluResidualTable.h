// SiLU, hard-swish and Gelu are each `max(x, 0) - residual(|x|)`, for a small residual that decays
// to zero. They need no float even where 8 bits are too few for x: only the residual is looked up.
#pragma once

#include "ingot/Optimizer/MapChain.h"

namespace ingot {

struct ReluResidualTable {
  /// The residual of a float function of operand 0, if it has one.
  static std::optional<ReluResidualTable> match(const Expr &function);
  /// The same for a chain that has one leaf.
  static std::optional<ReluResidualTable> match(const MapChain &chain);

  double peak() const { return 255 * unit; }
  /// An output scale below this would only resolve the table's own error.
  double minScale() const { return cellWidth / 6; }

  /// Entry i, times `unit`, is the residual for magnitudes from i to i + 1 times `cellWidth`.
  Tensor table;
  double cellWidth, unit;
};

/// For a function that has a residual table: one that is as close to it as the table is, but uses
/// only float multiplications and additions. Returns std::nullopt if the degree would be high.
std::optional<Expr> approximateByPolynomial(const Expr &function);

/// The Maps above `result` that only it needs, and that read nothing but each other and one shape.
MapChain collectUnaryFunction(Node *result);

} // namespace ingot
