// tests/CodeGen checks that tiled programs compute the same values.
#include "Lowering/LoweringFixture.h"

#include "ingot/MemoryPlanning/DepthFirstTiling.h"
#include "ingot/MemoryPlanning/MemoryBudget.h"
#include "ingot/MemoryPlanning/MemoryPlanner.h"

namespace ingot::test {
namespace {

using enum ElemType;
using testing::HasSubstr;

class DepthFirstTiling : public LoweringFixture {
protected:
  static constexpr int64_t side = 32, expandedBytes = side * side * 48;

  /// Expands to 48 channels, filters them and projects back, as in MobileNetV2.
  Node *addInvertedBottleneck() {
    b.origin = {{"expand", "Conv"}};
    Node *x = addRequantize(addConv(addImage(U8, 4, side), 48));
    b.origin = {{"filter", "Conv"}};
    x = addRequantize(addConv(x, 48, 3, {.groups = 48}));
    b.origin = {{"project", "Conv"}};
    return b.transpose(addRequantize(addConv(x, 4)), {0, 2, 3, 1});
  }

  DepthFirstTiler makeTiler(bool tilesReductions = false) {
    Program program = lowerGraph(target);
    planMemory(program);
    return {std::move(program), target.hardware, tilesReductions};
  }

  Expected<Program> planWithin(const MemoryBudget &budget) {
    return planMemoryWithinBudget(lowerGraph(target), target, budget, [&] {
      ++sizeLoweringCount;
      return lowerToProgram(graph, FusionPlan(graph), target, SelectionGoal::Size);
    });
  }

  static int64_t countMultiplyAdds(const Program &program) {
    return llvm::sum_of(
        llvm::map_range(findKernels(program, ""), [](const Kernel *k) { return k->multiplyAdds; }));
  }
  static bool isTiled(const Program &program) {
    return llvm::any_of(program.body, [](const Instruction &i) { return i.as<TableLoop>(); });
  }

  TargetInfo target = makeScalarTarget();
  int sizeLoweringCount = 0;
};

TEST_F(DepthFirstTiling, NoTensorExistsWholeAndNothingIsRecomputed) {
  addOutput(addInvertedBottleneck());
  const std::optional<Program> tiled = makeTiler().takeProgramWithin(expandedBytes / 4);
  ASSERT_TRUE(tiled);
  EXPECT_EQ(tiled->workspaceBytes, expandedBytes / 4);
  EXPECT_TRUE(isTiled(*tiled));
  EXPECT_EQ(countMultiplyAdds(*tiled), side * side * 48 * (4 + 9 + 4));
}

TEST_F(DepthFirstTiling, AProgramThatFitsIsNotTiled) {
  addOutput(addInvertedBottleneck());
  EXPECT_FALSE(isTiled(makeTiler().takeProgramWithin(3 * expandedBytes).value()));
}

TEST_F(DepthFirstTiling, TheMinimumIsExact) {
  addOutput(addInvertedBottleneck());
  const int64_t minimum = makeTiler().findMinimum(0).workspaceBytes;
  // The 3x3 window needs two whole rows of its input.
  EXPECT_GT(minimum, 2 * side * 48);
  EXPECT_TRUE(makeTiler().takeProgramWithin(minimum));
  EXPECT_FALSE(makeTiler().takeProgramWithin(minimum - Program::alignment));
}

TEST_F(DepthFirstTiling, AnIntegerGlobalPoolAccumulatesTileByTile) {
  addOutput(
      b.reduce(addRequantize(addConv(addImage(U8, 4, side), 48)), ReductionKind::Sum, {2, 3}));
  EXPECT_GE(makeTiler(/*tilesReductions=*/false).findMinimum(0).workspaceBytes, expandedBytes);
  EXPECT_LT(makeTiler(/*tilesReductions=*/true).findMinimum(0).workspaceBytes, expandedBytes / 16);
}

TEST_F(DepthFirstTiling, AFloatGlobalPoolKeepsItsOrderOfAddition) {
  addOutput(b.reduce(addConv(addImage(F32, 4, side), 48), ReductionKind::Sum, {2, 3}));
  EXPECT_GE(makeTiler(/*tilesReductions=*/true).findMinimum(0).workspaceBytes, 4 * expandedBytes);
}

TEST_F(DepthFirstTiling, AnInfeasibleLimitIsAnErrorThatNamesTheMinimum) {
  addOutput(addInvertedBottleneck());
  const int64_t workspaceBytes = makeTiler().findMinimum(0).workspaceBytes,
                ioBytes = 2 * side * side * 4;
  EXPECT_THAT(getErrorMessage(planWithin({.maxBytes = 1000})),
              HasSubstr("option 'max-ram=1000' is below the minimum of " +
                        std::to_string(ioBytes + workspaceBytes) +
                        " bytes (inputs and outputs: 8192, workspace: " +
                        std::to_string(workspaceBytes) + "; peak at Conv '"));
  EXPECT_EQ(unwrapOrFail(planWithin({.maxBytes = ioBytes + workspaceBytes})).workspaceBytes,
            workspaceBytes);
  EXPECT_EQ(sizeLoweringCount, 0);
}

TEST_F(DepthFirstTiling, ThePreferredSizeIsNoLimit) {
  addOutput(addInvertedBottleneck());
  EXPECT_LE(unwrapOrFail(planWithin({.preferredBytes = expandedBytes})).getRamBytes(),
            expandedBytes);
  EXPECT_FALSE(isTiled(unwrapOrFail(planWithin({.preferredBytes = 1000}))));
  target.options.minimizeRam = false;
  EXPECT_FALSE(isTiled(unwrapOrFail(planWithin({.preferredBytes = expandedBytes}))));
}

TEST_F(DepthFirstTiling, WinogradIsGivenUpOnlyIfItCannotFit) {
  target = makeVectorTarget();
  Node *x = addConv(addConv(addImage(F32, 4, side), 64), 64, 3);
  addOutput(b.transpose(addConv(x, 8), {0, 2, 3, 1}));
  EXPECT_FALSE(findKernels(unwrapOrFail(planWithin({.maxBytes = 4 << 20})), "winograd").empty());
  EXPECT_EQ(sizeLoweringCount, 0);
  EXPECT_TRUE(findKernels(unwrapOrFail(planWithin({.maxBytes = 128 << 10})), "winograd").empty());
  EXPECT_EQ(sizeLoweringCount, 1);
}

} // namespace
} // namespace ingot::test
