// Reading an image at coordinates that are computed at run time.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// A pixel's integer coordinate along one axis, as a float, and its interpolation weight.
struct Tap {
  Expr index, weight;
};
using Taps = SmallVector<Tap, 4>;

Taps makeNearestTaps(const Expr &coordinate);
Taps makeLinearTaps(const Expr &coordinate);
Taps makeCubicTaps(const Expr &coordinate);
/// Zeroes the weight of the taps outside [0, extent).
Taps zeroOutOfBoundsTaps(Taps taps, int64_t extent);

/// Where to read, as functions of `operands` and of an index into `shape`.
struct SamplePoints {
  SmallVector<Node *> operands;
  Shape shape;
  /// The I64 index in the batch. One that is outside it fails the run.
  Expr image;
  /// One entry for each spatial axis. Indices outside the image read its edge.
  SmallVector<Taps, 3> axes;
};

/// Combines the weighted pixels of `images` [N, spatial..., C] into [points.shape..., C].
Node *interpolate(Builder &b, Node *images, const SamplePoints &points,
                  ReductionKind reduction = ReductionKind::Sum);

} // namespace ingot::importer::compose
