#include "IR/ProgramFixture.h"
#include "Lowering/LoweringFixture.h"

#include "ingot/MemoryPlanning/MemoryPlanner.h"

namespace ingot::test {
namespace {

using enum ElemType;

class MemoryPlanner : public ProgramFixture {
protected:
  /// Plans `body`, and returns the workspace's size in matrices.
  int64_t countMatrices(Region body) {
    program.body = std::move(body);
    planMemory(program);
    return program.workspaceBytes / matrix.bytes();
  }

  const BufferView input = addInput(matrix), condition = addInput(flag), output = addOutput(matrix),
                   first = addTemporary(matrix), second = addTemporary(matrix);
};

TEST_F(MemoryPlanner, AnOutputOverwritesOnlyOperandsThatCanAliasIt) {
  auto countAround = [&](const Kernel &kernel) {
    return countMatrices({{makeScan(input, first)}, {kernel}, {makeScan(second, output)}});
  };
  EXPECT_EQ(countAround(makeCopy(first, second)), 1);
  EXPECT_EQ(countAround(makeScan(first, second)), 2);
  Kernel normalize = makeScan(first, second);
  normalize.algorithm = algorithm::Normalize{.epsilon = 1e-5, .center = true};
  EXPECT_EQ(countAround(normalize), 1);
  const BufferView transposed = BufferView::makeDense(first.buffer, matrix, {1, 0});
  EXPECT_EQ(countAround(makeCopy(transposed, second)), 2);
}

TEST_F(MemoryPlanner, ABufferFromBeforeALoopIsLiveThroughoutIt) {
  const Region body = {
      {makeScan(first, output)}, {makeScan(input, second)}, {makeScan(second, output)}};
  EXPECT_EQ(countMatrices({{makeScan(input, first)}, {If{condition, body, {}}}}), 1);
  EXPECT_EQ(countMatrices({{makeScan(input, first)}, {While{condition, body}}}), 2);
}

TEST_F(MemoryPlanner, ForkBranchesShareNoMemoryButIfBranchesDo) {
  const Region one = {{makeScan(input, first)}, {makeScan(first, output)}},
               other = {{makeScan(input, second)}, {makeScan(second, output)}};
  EXPECT_EQ(countMatrices({{If{condition, one, other}}}), 1);
  EXPECT_EQ(countMatrices({{Fork{{one, other}}}}), 2);
}

TEST_F(MemoryPlanner, RunsInPlaceOnlyIfTheInputIsDeadOrOverwrittenElementwise) {
  program.body = {{makeScan(input, first)}, {makeScan(first, output)}};
  EXPECT_TRUE(canRunInPlace(program));
  program.body = {{makeCopy(input, output)}};
  EXPECT_TRUE(canRunInPlace(program));
  program.body = {{makeScan(input, output)}};
  EXPECT_FALSE(canRunInPlace(program));
}

TEST_F(MemoryPlanner, ATemporaryMovesIntoAnOutputThatIsNotYetWritten) {
  const BufferView third = addTemporary(matrix);
  ASSERT_EQ(countMatrices({{makeScan(input, first)},
                           {makeScan(first, second)},
                           {makeScan(second, third)},
                           {makeScan(third, output)}}),
            2);
  aliasTemporariesToOutputs(program);
  EXPECT_EQ(program.workspaceBytes, matrix.bytes());
  EXPECT_EQ(program.body[1].as<Kernel>()->epilogue.output.buffer, output.buffer);
  EXPECT_TRUE(canRunInPlace(program));
}

class PlannedNetwork : public LoweringFixture {
protected:
  static constexpr int64_t side = 16, channels = 8, imageBytes = side * side * channels * 4;

  Program planWithResult(Node *result) {
    addOutput(b.reduce(result, ReductionKind::Sum, {2, 3}));
    Program program = lowerGraph(makeScalarTarget());
    planMemory(program);
    return program;
  }
};

TEST_F(PlannedNetwork, ConvChainReusesTwoBuffers) {
  Node *x = addImage(F32, channels, side);
  for (int layer = 0; layer < 9; ++layer)
    x = addConv(x, channels);
  EXPECT_EQ(planWithResult(x).workspaceBytes, 2 * imageBytes);
}

TEST_F(PlannedNetwork, AResidualSumOverwritesItsShortcut) {
  Node *x = addConv(addImage(F32, channels, side), channels);
  for (int block = 0; block < 3; ++block)
    x = addRelu(b.apply(ScalarOp::Add, {addConv(addConv(x, channels), channels), x}));
  const Program program = planWithResult(x);
  EXPECT_EQ(program.workspaceBytes, 2 * imageBytes);
  EXPECT_EQ(findKernels(program, "map").size(), 0);
}

TEST_F(PlannedNetwork, EqualConstantsAreStoredOnce) {
  const Tensor weights = makeRandomTensor({F32, {channels, channels, 1, 1}}, random);
  Node *x = addImage(F32, channels, side);
  for (int layer = 0; layer < 3; ++layer)
    x = b.conv(x, b.constant(weights.clone()), nullptr, {makeSameWindow(1)});
  EXPECT_EQ(planWithResult(x).weightBytes, weights.type().bytes());
}

} // namespace
} // namespace ingot::test
