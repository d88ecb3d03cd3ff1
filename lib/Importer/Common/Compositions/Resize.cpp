#include "Common/Compositions/Resize.h"

#include "Common/Compositions/Layout.h"
#include "Common/Limits.h"

#include <cmath>

namespace ingot::importer::compose {
namespace {

double computeSourceCoordinate(int64_t index, int64_t inputExtent, const ResizedAxis &target,
                               Resampling::Coordinates coordinates) {
  double x = index, last = inputExtent - 1, exactExtent = target.scale * inputExtent;
  double halfPixel = (x + 0.5) / target.scale - 0.5;
  switch (coordinates) {
  case Resampling::HalfPixel:
    return halfPixel;
  case Resampling::HalfPixelSymmetric:
    return inputExtent / 2.0 * (1 - target.extent / exactExtent) + halfPixel;
  case Resampling::PytorchHalfPixel:
    return target.extent > 1 ? halfPixel : 0;
  case Resampling::AlignCorners:
    return target.extent > 1 ? x * last / (target.extent - 1) : 0;
  case Resampling::Asymmetric:
    return x / target.scale;
  case Resampling::TfHalfPixelForNearest:
    return (x + 0.5) / target.scale;
  case Resampling::CropAndResize:
    return target.extent > 1
               ? target.start * last + x * (target.end - target.start) * last / (target.extent - 1)
               : (target.start + target.end) * last / 2;
  }
  llvm_unreachable("unknown coordinates");
}

double roundCoordinate(double coordinate, Resampling::Rounding rounding) {
  // Scales are floats, so a coordinate that is meant to be a tie may miss it by their precision.
  if (double tie = std::round(2 * coordinate) / 2;
      std::abs(coordinate - tie) <= 0x1p-24 * std::max(std::abs(tie), 1.0))
    coordinate = tie;
  switch (rounding) {
  case Resampling::HalfDown:
    return std::ceil(coordinate - 0.5);
  case Resampling::HalfUp:
    return std::floor(coordinate + 0.5);
  case Resampling::Floor:
    return std::floor(coordinate);
  case Resampling::Ceil:
    return std::ceil(coordinate);
  }
  llvm_unreachable("unknown rounding");
}

double computeFilterWeight(double distance, const Resampling &resampling) {
  double d = std::abs(distance), a = resampling.cubicCoefficient;
  if (resampling.filter == Resampling::Linear)
    return std::max(1 - d, 0.0);
  if (d <= 1)
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((d - 5) * d + 8) * d * a - 4 * a : 0;
}

Node *makeConstantAlongAxis(Builder &b, const Node *x, int64_t axis, const Tensor &vector) {
  return alignAt(b, b.constant(vector), axis, x->rank());
}

/// One gather for each tap of the filter, and a map that weighs them.
Node *interpolate(Builder &b, Node *x, const ResizedAxis &target, ArrayRef<double> coordinates,
                  const Resampling &resampling) {
  int64_t last = x->dim(target.axis) - 1;
  double filterScale = resampling.antialias ? std::min(target.scale, 1.0) : 1;
  double radius = std::ceil((resampling.filter == Resampling::Linear ? 1 : 2) / filterScale);
  if (2 * radius * std::max<int64_t>(target.extent, 4096) > limits::maxTableEntries)
    return b.fail(
        "a filter of {0:f0} taps for {1} outputs is past the limit of 4096 taps, or {2} in all",
        2 * radius, target.extent, limits::maxTableEntries);
  auto taps = static_cast<int64_t>(2 * radius);

  std::vector<Shape> indices(taps);
  std::vector<std::vector<double>> weights(taps);
  for (double coordinate : coordinates) {
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      double index = std::floor(coordinate) - radius + 1 + tap;
      double inside = std::clamp<double>(index, 0, last);
      bool excluded = resampling.excludeOutside && index != inside;
      indices[tap].push_back(static_cast<int64_t>(inside));
      total += weights[tap].emplace_back(
          excluded ? 0 : computeFilterWeight((index - coordinate) * filterScale, resampling));
    }
    for (std::vector<double> &weight : weights)
      weight.back() /= total == 0 ? 1 : total;
  }

  SmallVector<Node *> operands;
  Expr sum;
  for (auto [from, weight] : llvm::zip_equal(indices, weights)) {
    Expr term = Expr::operand(std::ssize(operands), x->elem()) *
                Expr::operand(std::ssize(operands) + 1, x->elem());
    sum = sum ? sum + term : term;
    operands.push_back(take(b, x, target.axis, from));
    operands.push_back(makeConstantAlongAxis(
        b, x, target.axis, Tensor::from<double>({target.extent}, weight).cast(x->elem())));
  }
  return b.map(operands, sum);
}

Node *resizeAxis(Builder &b, Node *x, const ResizedAxis &target, const Resampling &resampling) {
  int64_t extent = x->dim(target.axis);
  if (target.extent == 0)
    return b.slice(x, target.axis, 0, 0);
  if (extent == 0 || target.extent < 0 || !(target.scale > 0) ||
      !std::isfinite(target.scale + target.start + target.end))
    return b.fail("axis {0} of {1} cannot be resized to {2}", target.axis, x->type(),
                  target.extent);
  std::vector<double> coordinates;
  Tensor outside(ElemType::Bool, {target.extent});
  bool unchanged = target.extent == extent;
  for (int64_t index = 0; index < target.extent; ++index) {
    double coordinate = computeSourceCoordinate(index, extent, target, resampling.coordinates);
    coordinates.push_back(std::isfinite(coordinate) ? coordinate : 0);
    outside.mutableValues<bool>()[index] = coordinate < 0 || coordinate > extent - 1;
    unchanged = unchanged && coordinate == index;
  }
  if (unchanged)
    return x;

  auto source = [&](double coordinate) {
    return static_cast<int64_t>(
        std::clamp<double>(roundCoordinate(coordinate, resampling.rounding), 0, extent - 1));
  };
  Node *y = resampling.filter == Resampling::Nearest
                ? take(b, x, target.axis, llvm::map_to_vector(coordinates, source))
                : interpolate(b, x, target, coordinates, resampling);
  if (resampling.coordinates != Resampling::CropAndResize)
    return y;
  return b.map(makeConstantAlongAxis(b, y, target.axis, outside), y,
               [&](const Expr &isOutside, const Expr &value) {
                 return select(isOutside, resampling.extrapolation, value);
               });
}

} // namespace

bool checkResizedShape(Builder &b, const Node *x, ArrayRef<ResizedAxis> axes) {
  if (b.failed())
    return false;
  Shape resized = x->shape();
  for (const ResizedAxis &target : axes) {
    if (target.extent > limits::maxTableEntries) {
      b.fail("an extent of {0} is past the limit of {1}", target.extent, limits::maxTableEntries);
      return false;
    }
    resized[target.axis] = std::max<int64_t>(target.extent, 0);
  }
  if (Error error = checkShape(resized))
    b.fail(std::move(error));
  return !b.failed();
}

Node *resize(Builder &b, Node *x, ArrayRef<ResizedAxis> axes, const Resampling &resampling) {
  if (!checkResizedShape(b, x, axes))
    return x;
  ElemType type = x->elem();
  bool interpolatesIntegers = resampling.filter != Resampling::Nearest && !isFloat(type);
  if (interpolatesIntegers)
    x = b.cast(x, ElemType::F32);
  // Shrinking first and growing last keeps the tensors in between small. Among equals, the outer
  // axis goes last, because its gathers move whole rows.
  for (bool growing : {false, true})
    for (const ResizedAxis &target : llvm::reverse(axes))
      if ((target.scale >= 1) == growing)
        x = resizeAxis(b, x, target, resampling);
  return interpolatesIntegers ? b.map(x, [&](const Expr &y) { return cast(roundEven(y), type); })
                              : x;
}

} // namespace ingot::importer::compose
