// Resampling along one axis at a time.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// The defaults are those of ONNX's Resize.
struct Resampling {
  enum Filter : uint8_t { Nearest, Linear, Cubic };
  /// How an output coordinate maps to the input.
  enum Coordinates : uint8_t {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixelForNearest,
    CropAndResize
  };
  enum Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil };

  Filter filter = Nearest;
  Coordinates coordinates = HalfPixel;
  Rounding rounding = HalfDown;
  double cubicCoefficient = -0.75;
  bool antialias = false;
  /// Whether taps outside the input have zero weight, instead of repeating its edge.
  bool excludeOutside = false;
  /// What CropAndResize gives outside the input.
  double extrapolation = 0;
};

struct ResizedAxis {
  int64_t axis, extent;
  double scale;
  /// The part of the input that CropAndResize reads, as fractions of it.
  double start = 0, end = 1;
};

/// Whether the result is within the limits. Call this before resizing axes one at a time, since
/// each needs index tables of its own length.
bool checkResizedShape(Builder &b, const Node *x, ArrayRef<ResizedAxis> axes);
Node *resize(Builder &b, Node *x, ArrayRef<ResizedAxis> axes, const Resampling &resampling);

} // namespace ingot::importer::compose
