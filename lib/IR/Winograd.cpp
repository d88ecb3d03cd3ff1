#include "ingot/IR/Winograd.h"

namespace ingot::winograd {
namespace {

/// F(4x4) interpolates at 0, +-near, +-far and infinity. The integer form needs integer points. The
/// float form has several times less rounding error at points whose powers stay closer to 1.
struct Points {
  double near, far;
  /// The factor that is moved from the last row of the weight transform to the output transform.
  double lastScale;
};

Points getPoints(ElemType type) { return isFloat(type) ? Points{0.625, 1.5, 1} : Points{1, 2, 4}; }

using Row = std::array<double, 3>;
constexpr Row smallRows[] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};

SmallVector<Row, 6> computeLargeRows(ElemType type) {
  const auto [near, far, lastScale] = getPoints(type);
  const double scale = isFloat(type) ? 1 : 24;
  SmallVector<Row, 6> rows = {{scale / (near * near * far * far), 0, 0}};
  for (auto [x, other] : {std::pair(near, far), {-near, far}, {far, near}, {-far, near}}) {
    double factor = scale / (2 * x * x * (x * x - other * other));
    rows.push_back({factor, factor * x, factor * x * x});
  }
  rows.push_back({0, 0, scale / lastScale});
  return rows;
}

template <typename From, typename To>
Tensor transformFilters(const Tensor &weights, ArrayRef<Row> rows) {
  const int64_t size = std::ssize(rows), outputs = weights.shape()[0],
                channels = weights.shape()[1];
  Tensor result(getElemType<To>(), {size, size, outputs, channels});
  const From *filter = weights.values<From>().data();
  To *out = result.mutableValues<To>().data();
  std::vector<Row> rowTransformed(channels);
  for (int64_t output = 0; output < outputs; ++output, filter += 9 * channels) {
    for (auto [i, left] : llvm::enumerate(rows)) {
      for (int64_t c = 0; c < channels; ++c)
        for (int64_t x = 0; x < 3; ++x)
          rowTransformed[c][x] = left[0] * filter[9 * c + x] + left[1] * filter[9 * c + 3 + x] +
                                 left[2] * filter[9 * c + 6 + x];
      for (auto [j, right] : llvm::enumerate(rows)) {
        To *line = out + ((i * size + j) * outputs + output) * channels;
        for (const Row &row : rowTransformed)
          *line++ = static_cast<To>(row[0] * right[0] + row[1] * right[1] + row[2] * right[2]);
      }
    }
  }
  return result;
}

Expr addScaled(const Expr &base, double factor, const Expr &value) {
  return isFloat(base.type()) ? mulAdd(value, factor, base) : base + value * factor;
}

} // namespace

Tensor transformWeights(const Tensor &weights, int64_t size) {
  if (weights.elem() == ElemType::I8)
    return transformFilters<int8_t, int16_t>(weights, computeLargeRows(ElemType::I8));
  if (size == 4)
    return transformFilters<float, float>(weights, smallRows);
  return transformFilters<float, float>(weights, computeLargeRows(ElemType::F32));
}

SmallVector<Expr> transformInputs(ArrayRef<Expr> line) {
  const auto &d = line;
  if (d.size() == 4)
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  const auto [near, far, lastScale] = getPoints(d[0].type());
  Expr nearEven = addScaled(d[4], -far * far, d[2]), nearOdd = addScaled(d[3], -far * far, d[1]);
  Expr farEven = addScaled(d[4], -near * near, d[2]), farOdd = addScaled(d[3], -near * near, d[1]);
  return {addScaled(farEven, -far * far, addScaled(d[2], -near * near, d[0])),
          addScaled(nearEven, near, nearOdd),
          addScaled(nearEven, -near, nearOdd),
          addScaled(farEven, far, farOdd),
          addScaled(farEven, -far, farOdd),
          addScaled(addScaled(d[5], -near * near, d[3]), -far * far, farOdd)};
}

SmallVector<Expr> transformProducts(ArrayRef<Expr> line) {
  const auto &m = line;
  Expr nearSum = m[1] + m[2], nearDifference = m[1] - m[2];
  if (m.size() == 4)
    return {m[0] + nearSum, nearDifference - m[3]};
  const auto [near, far, lastScale] = getPoints(m[0].type());
  Expr farSum = m[3] + m[4], farDifference = m[3] - m[4];
  return {m[0] + nearSum + farSum, addScaled(nearDifference * near, far, farDifference),
          addScaled(nearSum * (near * near), far * far, farSum),
          addScaled(addScaled(m[5] * lastScale, near * near * near, nearDifference),
                    far * far * far, farDifference)};
}

Expr removeScale(const Expr &value) {
  constexpr uint32_t inverseOfNine = 0x38E38E39;
  static_assert(inverseOfNine * 9 == 1);
  return isFloat(value.type()) ? value : shiftRight(value * inverseOfNine, 6);
}

} // namespace ingot::winograd
