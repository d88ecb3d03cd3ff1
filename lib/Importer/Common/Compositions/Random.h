// Random tensors from Threefry-2x32-20, the counter-based generator of Salmon et al. (SC 2011).
// An element depends only on a key and its row-major index, so no tiling or thread count changes
// it. A key is a U64 scalar.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// The key of an independent stream, for each value of the 64-bit integer scalar `streamId`.
Node *deriveRandomKey(Builder &b, Node *key, Node *streamId);

/// Uniform in [0, 1). `type` is F32 or F64.
Node *buildUniform(Builder &b, Node *key, ShapeRef shape, ElemType type);
/// With mean 0 and variance 1. `type` is F32 or F64.
Node *buildNormal(Builder &b, Node *key, ShapeRef shape, ElemType type);

} // namespace ingot::importer::compose
