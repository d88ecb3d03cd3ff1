#pragma once

#include "Panels.h"

namespace ingot {

/// Adds all of a tile's products to its scalar `accumulators`, which are in row-major order.
/// Returns false if the instruction set has no assembly for such a tile.
bool emitAssembledTile(const Panel &panel, ArrayRef<TileRow> rows, ArrayRef<Variable> accumulators);

} // namespace ingot
