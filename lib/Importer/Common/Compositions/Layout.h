// Compositions that only rearrange elements. Like all compositions, they are independent of
// the model format, and report errors through the builder.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// A constant I64 vector.
Node *makeIntVector(Builder &b, ShapeRef values);

/// The product of the extents of the axes from `first` up to `end`.
int64_t multiplyExtents(const Node *x, int64_t first, int64_t end);
/// `shape` with `count` axes, from `axis` on, replaced by `extents`.
Shape spliceShape(ShapeRef shape, int64_t axis, int64_t count, ShapeRef extents);
/// The extents of an [N, C, spatial...] tensor after the first two.
Shape getSpatialExtents(const Node *x);

/// Reshapes `count` axes, from `axis` on, into `extents`.
Node *reshapeAxes(Builder &b, Node *x, int64_t axis, int64_t count, ShapeRef extents);
/// Inserts an axis of extent 1.
Node *unsqueeze(Builder &b, Node *x, int64_t axis);
/// Removes an axis of extent 1.
Node *squeeze(Builder &b, Node *x, int64_t axis);
/// A matrix whose rows are the axes before `axis`, which may be the rank itself.
Node *flatten(Builder &b, Node *x, int64_t axis);
/// The shape that a Reshape requests: -1 is inferred and, unless `keepZeros`, 0 copies an extent.
Shape resolveReshape(Builder &b, const Node *x, ShapeRef shape, bool keepZeros = false);
/// Reshapes `x` so that, in a broadcast of `rank` axes, its first axis is `axis`.
Node *alignAt(Builder &b, Node *x, int64_t axis, int64_t rank);

/// The `broadcast=1` rule of Caffe2 and early ONNX: `x` has one element, or starts at `axis` of the
/// other operand's `rank` axes. With an axis of -1, it matches the trailing axes.
Node *alignForLegacyBroadcast(Builder &b, Node *x, int64_t axis, int64_t rank);

Node *moveAxis(Builder &b, Node *x, int64_t from, int64_t to);
/// Transposes each matrix of a batch.
Node *transposeMatrices(Builder &b, Node *x);
Node *reverse(Builder &b, Node *x, int64_t axis);

/// Joins tensors of one shape along a new axis.
Node *stack(Builder &b, ArrayRef<Node *> parts, int64_t axis);
/// Consecutive parts of the given extents, which must add up to that of the axis.
SmallVector<Node *> split(Builder &b, Node *x, int64_t axis, ShapeRef extents);
/// Repeats each entry along `axis`, so that [a, b] becomes [a, a, b, b].
Node *repeatEach(Builder &b, Node *x, int64_t axis, int64_t repeatCount);
/// Repeats the whole of `axis`, so that [a, b] becomes [a, b, a, b].
Node *tile(Builder &b, Node *x, int64_t axis, int64_t repeatCount);
/// The entries at constant indices along `axis`: a view if they are regular, or else a gather.
Node *take(Builder &b, Node *x, int64_t axis, ShapeRef indices);

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };
/// Negative amounts crop. Only the constant mode uses `value`.
Node *pad(Builder &b, Node *x, ShapeRef before, ShapeRef after, PadMode mode, Scalar value = {});
/// The constant mode, with a scalar that is known only at run time.
Node *padWithRuntimeValue(Builder &b, Node *x, ShapeRef before, ShapeRef after, Node *value);

} // namespace ingot::importer::compose
