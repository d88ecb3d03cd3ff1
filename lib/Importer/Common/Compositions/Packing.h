// Conversions between bit widths of packed unsigned integers.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// Reads the last axis of `x` as a bit stream of `fromBits` for each element, least significant bit
/// first, and splits that into `count` fields of `toBits`. Missing bits are zero. The result is U8
/// if both widths are at most 8, or else U64.
Node *repackBits(Builder &b, Node *x, int64_t fromBits, int64_t toBits, int64_t count);

} // namespace ingot::importer::compose
