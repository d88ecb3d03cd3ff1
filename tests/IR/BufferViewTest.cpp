#include "TestSupport.h"

#include "ingot/IR/BufferView.h"

namespace ingot::test {
namespace {

Shape listOffsets(const BufferView &view) {
  Shape offsets;
  forEachIndex(view.shape, [&](ShapeRef index) {
    offsets.push_back(view.offset + computeOffset(index, view.strides));
  });
  return offsets;
}

TEST(BufferView, ReshapingAndMergingKeepEveryElementInOrder) {
  std::mt19937_64 random;
  const Shape shapes[] = {{24}, {2, 12}, {6, 4}, {2, 3, 4}, {4, 1, 6}, {2, 2, 3, 2}, {1, 24, 1}};
  int reshapes = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Shape &shape = shapes[random() % std::size(shapes)];
    Shape order = getAllAxes(std::ssize(shape));
    std::shuffle(order.begin(), order.end(), random);
    BufferView view = BufferView::makeDense(nullptr, {ElemType::F32, shape}, order);
    view.strides[random() % shape.size()] *= static_cast<int64_t>(random() % 4) - 1;
    if (std::optional<BufferView> reshaped =
            view.tryReshape(shapes[random() % std::size(shapes)])) {
      EXPECT_EQ(listOffsets(*reshaped), listOffsets(view));
      ++reshapes;
    }
    BufferView merged = view;
    mergeAxes(&merged, 0, merged.rank());
    EXPECT_EQ(listOffsets(merged), listOffsets(view));
  }
  EXPECT_GT(reshapes, 100);
}

TEST(BufferView, ReshapingMergesOnlyContiguousAxes) {
  BufferView image =
      BufferView::makeDense(nullptr, {ElemType::F32, {1, 8, 3, 5}}, getChannelsLastOrder(4));
  EXPECT_TRUE(image.tryReshape({1, 8, 15}));
  EXPECT_FALSE(image.tryReshape({1, 120}));
}

TEST(BufferView, TheByteRangeOfAFlippedSliceStartsAtItsLastElement) {
  const BufferView flipped = {
      .elem = ElemType::I16, .offset = 25, .shape = {3, 4}, .strides = {-10, 1}};
  EXPECT_EQ(flipped.computeByteRange().begin, 2 * 5);
  EXPECT_EQ(flipped.computeByteRange().end, 2 * 29);
}

} // namespace
} // namespace ingot::test
