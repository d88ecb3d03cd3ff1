// Non-maximum suppression.
#include "Primitives.h"

#include <cmath>

namespace ingot::interpreter {
namespace {

struct Box {
  std::array<float, 2> low, high;

  Box(ArrayRef<float> numbers, bool centered) {
    for (size_t axis : {0, 1}) {
      const float a = numbers[axis], b = numbers[axis + 2];
      low[axis] = centered ? a - b / 2 : a < b ? a : b;
      high[axis] = centered ? a + b / 2 : a < b ? b : a;
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float computeIou(const Box &other) const {
    float both = 1;
    for (size_t axis : {0, 1})
      both *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    return both / (area() + other.area() - both);
  }
};

} // namespace

std::vector<Tensor> computeNonMaxSuppression(const op::NonMaxSuppression &op, Operands operands) {
  const Shape &extents = operands[1].shape();
  const int64_t count = extents[2], maxBoxCount = std::min(operands[2].get(0).asInt(), op.capacity);
  const double iouThreshold = operands[3].get(0).asDouble(),
               scoreThreshold = operands[4].get(0).asDouble();
  Shape rows;
  forEachIndex(ShapeRef(extents).drop_back(), [&](ShapeRef list) {
    ArrayRef<float> scores =
        operands[1].values<float>().slice((list[0] * extents[1] + list[1]) * count, count);
    Shape order = getAllAxes(count);
    llvm::erase_if(order,
                   [&](int64_t i) { return std::isnan(scores[i]) || scores[i] <= scoreThreshold; });
    llvm::stable_sort(order, [&](int64_t i, int64_t j) { return scores[i] > scores[j]; });
    std::vector<Box> selected;
    for (int64_t boxIndex : order) {
      const Box box(operands[0].values<float>().slice((list[0] * count + boxIndex) * 4, 4),
                    op.centered);
      if (std::ssize(selected) < maxBoxCount && llvm::none_of(selected, [&](const Box &other) {
            return box.computeIou(other) > iouThreshold;
          })) {
        selected.push_back(box);
        rows.append({list[0], list[1], boxIndex});
      }
    }
  });
  const int64_t total = std::ssize(rows) / 3, bound = extents[0] * extents[1] * op.capacity;
  rows.resize(bound * 3);
  return {Tensor(Scalar(ElemType::I64, total)), Tensor::from<int64_t>({bound, 3}, rows)};
}

} // namespace ingot::interpreter
