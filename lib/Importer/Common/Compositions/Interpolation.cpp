#include "Common/Compositions/Interpolation.h"

#include "Common/Compositions/Layout.h"

namespace ingot::importer::compose {

Taps makeNearestTaps(const Expr &coordinate) {
  return {{roundEven(coordinate), coordinate.makeLiteral(1)}};
}

Taps makeLinearTaps(const Expr &coordinate) {
  Expr low = floor(coordinate), fraction = coordinate - low;
  return {{low, 1 - fraction}, {low + 1, fraction}};
}

Taps makeCubicTaps(const Expr &coordinate) {
  constexpr double a = -0.75;
  auto innerWeight = [](const Expr &d) { return (d * (a + 2) - (a + 3)) * d * d + 1; };
  auto outerWeight = [](const Expr &d) { return ((d * a - 5 * a) * d + 8 * a) * d - 4 * a; };
  Expr low = floor(coordinate), fraction = coordinate - low;
  return {{low - 1, outerWeight(fraction + 1)},
          {low, innerWeight(fraction)},
          {low + 1, innerWeight(1 - fraction)},
          {low + 2, outerWeight(2 - fraction)}};
}

Taps zeroOutOfBoundsTaps(Taps taps, int64_t extent) {
  for (auto &[index, weight] : taps)
    weight = select((index >= 0) & (index < extent), weight, 0);
  return taps;
}

Node *interpolate(Builder &b, Node *images, const SamplePoints &points, ReductionKind reduction) {
  constexpr size_t maxAxes = 3;
  if (points.axes.size() > maxAxes)
    return b.fail("{0} spatial axes are past the limit of {1}", points.axes.size(), maxAxes);
  Node *pixels = compose::flatten(b, images, -1);
  Node *result = nullptr;
  auto tapCounts =
      llvm::map_to_vector(points.axes, [](const Taps &taps) { return std::ssize(taps); });
  forEachIndex(tapCounts, [&](ShapeRef choice) {
    // Clamped to just outside the batch, so that no product can wrap around into it.
    Expr row = clamp(points.image, -1, images->dim(0)), weight;
    for (auto [axis, taps] : llvm::enumerate(points.axes)) {
      const Tap &tap = taps[choice[axis]];
      const int64_t extent = images->dim(axis + 1);
      row =
          row * extent + cast(clamp(cast(tap.index, ElemType::I32), 0, extent - 1), ElemType::I64);
      weight = weight ? weight * tap.weight : tap.weight;
    }
    Node *values = b.gather(pixels, b.map(points.operands, row, points.shape), 0);
    Node *weights = compose::unsqueeze(b, b.map(points.operands, weight, points.shape), -1);
    // A pixel without weight adds nothing, even if it is infinite.
    Node *term = b.map(values, weights, [](const Expr &value, const Expr &factor) {
      return select(equal(factor, 0), 0, value * cast(factor, value.type()));
    });
    result = !result ? term : b.map(result, term, [&](const Expr &sum, const Expr &next) {
      return combine(reduction, sum, next);
    });
  });
  return result;
}

} // namespace ingot::importer::compose
