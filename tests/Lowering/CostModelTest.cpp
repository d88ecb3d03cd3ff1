#include "LoweringFixture.h"

namespace ingot::test {
namespace {

using enum ElemType;
using Kind = ContractionPlan::Kind;

class CostModelTest : public LoweringFixture {
protected:
  static ContractionShape makeShape(int64_t m, int64_t n, int64_t kIterations) {
    return {.rows = {m},
            .columns = n,
            .kIterations = kIterations,
            .rowBytes = 4 * kIterations,
            .iterationsPerTap = kIterations};
  }
  ContractionPlan plan(const ContractionShape &shape, ElemType input = F32) const {
    return CostModel(target, goal)
        .planContraction(
            shape, target.hardware.selectDotInstruction(input, input == U8 ? I8 : input, true));
  }
  ConvAlgorithm selectAlgorithm(const Node *conv) const {
    return CostModel(target, goal).selectConvAlgorithm(*conv);
  }
  bool selectsWinograd(const Node *conv) const {
    return std::holds_alternative<WinogradConv>(selectAlgorithm(conv));
  }

  TargetInfo target = makeVectorTarget();
  SelectionGoal goal = SelectionGoal::Speed;
};

TEST_F(CostModelTest, OneAccumulatorIsBoundByLatency) {
  const CostParameters &costs = target.costs;
  const double loop = 100 * (costs.dotCosts.at(1).latency + 2 * costs.cyclesPerLoad);
  const double epilogue =
      (costs.cyclesPerTile + costs.cyclesPerResultVector) * costs.overlappedEpilogueFactor;
  EXPECT_DOUBLE_EQ(plan(makeShape(1, 8, 100)).cycles, loop + epilogue);
}

TEST_F(CostModelTest, ALargeProductIsNearThePeakRateButNeverAboveIt) {
  const int dotCount = 240 * (96 / 8) * 128;
  const double peakCycles = dotCount * target.costs.dotCosts.at(1).issue;
  const double cycles = plan(makeShape(240, 96, 128)).cycles;
  EXPECT_GT(cycles, peakCycles);
  EXPECT_LT(cycles, 1.25 * peakCycles);
}

TEST_F(CostModelTest, EveryTileFitsTheRegisters) {
  for (int64_t registers : {8, 16, 32}) {
    target.hardware.accumulatorRegisters = registers;
    for (int64_t m : {1, 3, 49, 1000}) {
      for (int64_t n : {1, 24, 1000}) {
        const algorithm::Tiling tiling = plan(makeShape(m, n, 64)).tiling;
        const int64_t weightRegisters = tiling.tileExtent > 1 ? tiling.tileVectors : 1;
        EXPECT_LE(tiling.tileExtent * tiling.tileVectors + weightRegisters + 1, registers)
            << m << 'x' << n;
        EXPECT_EQ(tiling.blockExtent % tiling.tileExtent, 0);
      }
    }
  }
}

TEST_F(CostModelTest, EachCostParameterChangesTheEstimatesThatDependOnIt) {
  ContractionShape sparse = makeShape(196, 64, 256), narrow = makeShape(196, 256, 128);
  sparse.density = 0.1;
  narrow.allowsInt16Accumulation = true;
  const std::tuple<double CostParameters::*, ContractionShape, double> cases[] = {
      {&CostParameters::loadsPerCycle, makeShape(1, 64, 16), 0.5},
      {&CostParameters::cyclesPerLoad, makeShape(64, 64, 64), 2},
      {&CostParameters::l2BytesPerCycle, makeShape(1, 64, 1024), 0.5},
      {&CostParameters::memoryBytesPerCycle, makeShape(1, 64, 8192), 0.5},
      {&CostParameters::cyclesPerTile, makeShape(64, 64, 64), 2},
      {&CostParameters::cyclesPerResultVector, makeShape(64, 64, 64), 2},
      {&CostParameters::cyclesPerPartialStore, makeShape(64, 8, 64), 2},
      {&CostParameters::overlappedEpilogueFactor, makeShape(2, 16, 64), 1.5},
      {&CostParameters::cyclesPerSparseChunk, sparse, 2},
      {&CostParameters::cyclesPerSpilledAccumulator, sparse, 2},
      {&CostParameters::minCyclesPerSparseIteration, sparse, 4},
      {&CostParameters::smallInputFactor, sparse, 1.1},
      {&CostParameters::int16AccumulationFactor, narrow, 1.05},
      {&CostParameters::cyclesPerNormInput, narrow, 1.5}};
  for (const auto &[index, testCase] : llvm::enumerate(cases)) {
    const auto &[parameter, shape, slowdown] = testCase;
    target = makeVectorTarget(/*saturatesPairs=*/true);
    const double before = plan(shape, U8).cycles;
    target.costs.*parameter *= slowdown;
    EXPECT_GT(plan(shape, U8).cycles, before) << "case " << index;
  }
}

TEST_F(CostModelTest, SparseKernelsNeedSparseInputsCachesAndTheSpeedGoal) {
  ContractionShape shape = makeShape(196, 256, 256);
  shape.density = 0.95;
  EXPECT_EQ(plan(shape, U8).kind, Kind::Dense);
  shape.density = 0.2;
  const ContractionPlan sparse = plan(shape, U8);
  ASSERT_EQ(sparse.kind, Kind::Sparse);
  EXPECT_LE(sparse.chunkIterations * sparse.tiling.getPanelWidth() * 4,
            target.hardware.l1CacheBytes);
  goal = SelectionGoal::Size;
  EXPECT_EQ(plan(shape, U8).kind, Kind::Dense);
  goal = SelectionGoal::Speed;
  target.hardware.l1CacheBytes = target.hardware.l2CacheBytes = 0;
  EXPECT_EQ(plan(shape, U8).kind, Kind::Dense);
}

TEST_F(CostModelTest, Int16AccumulationNeedsEnoughRows) {
  target = makeVectorTarget(/*saturatesPairs=*/true);
  for (auto [rows, expected] : {std::pair(196, Kind::Int16Accumulation), {7, Kind::Dense}}) {
    ContractionShape shape = makeShape(rows, 256, 128);
    shape.allowsInt16Accumulation = true;
    EXPECT_EQ(plan(shape, U8).kind, expected);
  }
}

TEST_F(CostModelTest, PackedWeightsFixThePanelWidth) {
  ContractionShape shape = makeShape(100, 96, 32);
  for (int64_t vectors : {1, 2, 4}) {
    shape.tileVectors = vectors;
    EXPECT_EQ(plan(shape).tiling.tileVectors, vectors);
  }
}

TEST_F(CostModelTest, TheSizeGoalAvoidsPaddingTheLastPanel) {
  goal = SelectionGoal::Size;
  for (int64_t columnVectors : {5, 7, 9})
    EXPECT_EQ(columnVectors % plan(makeShape(100, 8 * columnVectors, 64)).tiling.tileVectors, 0);
}

TEST_F(CostModelTest, OnlyWeightsThatAreLargeForTheCacheArePrefetched) {
  EXPECT_FALSE(plan(makeShape(64, 32, 32)).tiling.prefetchesWeights);
  EXPECT_TRUE(plan(makeShape(64, 512, 512)).tiling.prefetchesWeights);
}

TEST_F(CostModelTest, ASingleTaskIsHalvedForThreads) {
  const ContractionShape shape = makeShape(48, 8, 8);
  EXPECT_EQ(countElements(plan(shape).tiling.getTaskShape({48, 8})), 2);
  target.options.useThreads = false;
  EXPECT_EQ(countElements(plan(shape).tiling.getTaskShape({48, 8})), 1);
}

TEST_F(CostModelTest, WinogradIsForLarge3x3LayersAndTheSpeedGoal) {
  Node *x = addInput(F32, {1, 64, 56, 56}), *large = addConv(x, 64, 3);
  ASSERT_TRUE(selectsWinograd(large));
  EXPECT_EQ(std::get<WinogradConv>(selectAlgorithm(large)).tile, 4);
  EXPECT_FALSE(selectsWinograd(addConv(x, 64, 1)));
  EXPECT_FALSE(selectsWinograd(addConv(addInput(F32, {1, 64, 1, 1}), 64, 3)));
  goal = SelectionGoal::Size;
  EXPECT_FALSE(selectsWinograd(large));
  goal = SelectionGoal::Speed;
  target.costs.cyclesPerWinogradTransform = 1000;
  EXPECT_FALSE(selectsWinograd(large));
}

/// 114 * 9 * 128 * 255 is just below 2^25, and 115 channels are just above.
TEST_F(CostModelTest, IntegerWinogradStopsWhereItsResultCouldOverflow) {
  for (int64_t channels : {114, 115}) {
    Tensor weights(I8, {64, channels, 3, 3});
    llvm::fill(weights.mutableValues<int8_t>(), -128);
    Node *conv = b.conv(addInput(U8, {1, channels, 24, 24}), b.constant(weights), nullptr,
                        {makeSameWindow(3)});
    EXPECT_EQ(selectsWinograd(conv), channels == 114);
  }
}

TEST_F(CostModelTest, OnlyGroupsNarrowerThanAVectorAreDepthwise) {
  Node *x = addInput(F32, {1, 64, 8, 8});
  EXPECT_TRUE(
      std::holds_alternative<DepthwiseConv>(selectAlgorithm(addConv(x, 64, 3, {.groups = 64}))));
  EXPECT_TRUE(
      std::holds_alternative<DepthwiseConv>(selectAlgorithm(addConv(x, 64, 3, {.groups = 16}))));
  EXPECT_TRUE(
      std::holds_alternative<DirectConv>(selectAlgorithm(addConv(x, 64, 3, {.groups = 4}))));
}

} // namespace
} // namespace ingot::test
