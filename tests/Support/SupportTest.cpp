#include "TestSupport.h"

#include "ingot/Support/Error.h"

namespace ingot {
namespace {

using enum ElemType;
using test::getErrorMessage;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Scalar, IntegersWrapAndFloatsSaturate) {
  EXPECT_EQ(Scalar(I8, 200).asInt(), -56);
  EXPECT_EQ(Scalar(U16, -1).asInt(), 65535);
  EXPECT_EQ(Scalar(I8, 200.0).asInt(), 127);
  EXPECT_EQ(Scalar(I32, -2.9).asInt(), -2);
  EXPECT_EQ(Scalar(U8, -2.9).asInt(), 0);
  EXPECT_EQ(Scalar(I64, 1e30).asInt(), INT64_MAX);
  EXPECT_EQ(Scalar(U64, 1e19).bits(), 10'000'000'000'000'000'000U);
  EXPECT_EQ(Scalar(I32, NAN).asInt(), 0);
  EXPECT_EQ(Scalar(Bool, 256).asInt(), 1);
}

TEST(Scalar, HalfFloatsRoundTiesToEven) {
  EXPECT_EQ(Scalar(F16, 1.0).bits(), 0x3c00);
  EXPECT_EQ(Scalar(F16, 2049).asDouble(), 2048);
  EXPECT_EQ(Scalar(F16, 2051).asDouble(), 2052);
  EXPECT_EQ(Scalar(F16, 65520).asDouble(), HUGE_VAL);
  EXPECT_EQ(Scalar(BF16, 257).asDouble(), 256);
  EXPECT_EQ(Scalar::fromBits(F16, 1).asDouble(), 0x1p-24);
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  EXPECT_EQ(broadcastShapes({4, 1, 3}, {5, 1}), Shape({4, 5, 3}));
  EXPECT_EQ(broadcastShapes({1}, {0, 0}), Shape({0, 0}));
  EXPECT_EQ(broadcastShapes({2}, {3}), std::nullopt);
  EXPECT_THAT(broadcastStrides({5, 1}, {1, 1}, 3), ElementsAre(0, 1, 0));
}

TEST(Shape, RejectsNegativeAndOverflowingExtents) {
  EXPECT_EQ(getErrorMessage(checkShape({0, 7})), "");
  EXPECT_THAT(getErrorMessage(checkShape({2, -1})), HasSubstr("negative"));
  EXPECT_THAT(getErrorMessage(checkShape({INT64_MAX, 0, INT64_MAX})), HasSubstr("limit"));
}

TEST(Shape, VisitsIndicesInRowMajorOrder) {
  std::string visited;
  for (const Shape &shape : {Shape{2, 2}, Shape{}, Shape{3, 0}})
    forEachIndex(shape, [&](ShapeRef index) { visited += toString(index); });
  EXPECT_EQ(visited, "[0, 0][0, 1][1, 0][1, 1][]");
}

TEST(Tensor, TransposesElementsOfEverySize) {
  for (ElemType type : {U8, F16, I32, F64}) {
    Tensor x = Tensor::from<int32_t>({2, 1, 3}, {1, 2, 3, 4, 5, 6}).cast(type);
    EXPECT_THAT(x.transposed({2, 1, 0}).toInts(), ElementsAre(1, 4, 2, 5, 3, 6));
  }
}

TEST(Tensor, CastMatchesScalarCast) {
  const Tensor reals = Tensor::from<double>({8}, {0, -1, 2.5, -200, 70000, 0x1p53 + 2, 1e300, NAN});
  const ElemType types[] = {Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64};
  for (ElemType from : types) {
    const Tensor x = reals.cast(from);
    for (ElemType to : types)
      for (int64_t i = 0; i < x.size(); ++i)
        EXPECT_EQ(x.cast(to).get(i), x.get(i).cast(to)) << getName(from).str() << getName(to).str();
  }
}

TEST(Tensor, CopiesShareStorageAndClonesDoNot) {
  Tensor x(F32, {2, 2}), shared = x.reshaped({4}), clone = x.clone();
  x.set(3, Scalar(I32, 7));
  EXPECT_EQ(shared.get(3).asDouble(), 7);
  EXPECT_EQ(clone.get(3).asDouble(), 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(x.data()) % Tensor::alignment, 0);
}

TEST(Error, GainsContextAsItPropagates) {
  auto doubleValue = [](Expected<int> value) -> Expected<int> {
    return 2 * INGOT_TRY(withContext(std::move(value), "node 'a'"));
  };
  EXPECT_EQ(test::unwrapOrFail(doubleValue(4)), 8);
  EXPECT_EQ(getErrorMessage(doubleValue(makeError("axis {0}", 3))), "node 'a': axis 3");
}

} // namespace
} // namespace ingot
