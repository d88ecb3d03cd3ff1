#include "LoweringFixture.h"

namespace ingot::test {
namespace {

using enum ElemType;
using Lowering = LoweringFixture;

TEST_F(Lowering, TheFusionPlanHasProloguesAndEpiloguesOfUnsharedValues) {
  Node *square = b.map(addInput(F32, {4, 8}), [](const Expr &v) { return v * v; });
  Node *sum = b.reduce(square, ReductionKind::Sum, 1), *root = b.apply(ScalarOp::Sqrt, sum);
  Node *shared = b.matMul(root, addConstant(F32, {1, 3})), *relu = addRelu(shared);
  addOutput(relu);
  addOutput(shared);
  const FusionPlan fusion(graph);
  EXPECT_EQ(fusion.getPrologue(*sum), square);
  EXPECT_EQ(fusion.getEpilogue(*sum), root);
  EXPECT_EQ(&fusion.getRoot(*root), sum);
  EXPECT_TRUE(fusion.isFusedIntoUser(*square) && fusion.isFusedIntoUser(*sum));
  EXPECT_FALSE(fusion.isFusedIntoUser(*root) || fusion.isFusedIntoUser(*shared));
  EXPECT_EQ(&fusion.getRoot(*relu), relu);
}

TEST_F(Lowering, LayerByLayerBytesExcludeFusedAccumulators) {
  addOutput(addRequantize(addConv(addRequantize(addConv(addInput(U8, {1, 2, 10, 10}), 8)), 4)));
  EXPECT_EQ(computeLayerByLayerBytes(graph, FusionPlan(graph)), (8 + 4) * 100);
}

TEST_F(Lowering, ConcatenationAndPaddingCopyNothing) {
  Node *x = addConv(addImage(F32, 8, 16), 8);
  Node *y = addConv(b.concat({addConv(x, 8), addConv(x, 8, 3)}, 1), 8, 3);
  addOutput(b.reduce(y, ReductionKind::Sum, {2, 3}));
  const Program program = lowerGraph(makeScalarTarget());
  EXPECT_EQ(findKernels(program, "copy").size(), 0);
  EXPECT_EQ(findKernels(program, "contraction").size(), 4);
}

TEST_F(Lowering, TheHaloCoversWinogradsLastTile) {
  addOutput(addConv(addRelu(addImage(F32, 64, 29)), 64, 3));
  const Program program = lowerGraph(makeVectorTarget());
  const std::vector<const Kernel *> transforms = findKernels(program, "winograd input 4x4");
  ASSERT_FALSE(transforms.empty());
  // 29 rounds up to 8 tiles of 4, and the window adds 2.
  EXPECT_EQ(transforms[0]->getOperand(OperandName::Input).buffer->bytes, 34 * 34 * 64 * 4);
}

TEST_F(Lowering, KernelsKeepTheEstimateThatDecidesWhetherTheyAreParallel) {
  addOutput(b.matMul(addInput(F32, {128, 64}), addConstant(F32, {64, 96})));
  addOutput(addRelu(addInput(F32, {64})));
  const TargetInfo target = makeVectorTarget();
  const Program program = lowerGraph(target);
  const Kernel &large = *findKernels(program, "contraction").at(0),
               &small = *findKernels(program, "map").at(0);
  const ContractionShape shape = {.rows = {128}, .columns = 96, .kIterations = 64, .rowBytes = 256};
  EXPECT_EQ(large.estimatedCycles, CostModel(target, SelectionGoal::Speed)
                                       .planContraction(shape, target.hardware.dotInstructions[0])
                                       .cycles);
  EXPECT_TRUE(large.isParallel);
  EXPECT_GT(small.estimatedCycles, 0);
  EXPECT_FALSE(small.isParallel);
}

TEST_F(Lowering, AnIfHoldsTheKernelsOfItsBranches) {
  auto makeBranch = [](ScalarOp op) {
    auto body = std::make_shared<Graph>();
    Builder inner(*body);
    inner.output("y", inner.apply(op, inner.input("x", {F32, {8}})));
    return body;
  };
  addOutput(b.results(b.add(op::If{makeBranch(ScalarOp::Neg), makeBranch(ScalarOp::Abs)},
                            {addInput(Bool, {}), addInput(F32, {8})}))[0]);
  const Program program = lowerGraph(makeScalarTarget());
  ASSERT_EQ(program.body.size(), 1);
  const If &branch = std::get<If>(program.body[0].operation);
  EXPECT_TRUE(branch.thenRegion.at(0).as<Kernel>()->epilogue.body.is(ScalarOp::Neg));
  EXPECT_TRUE(branch.elseRegion.at(0).as<Kernel>()->epilogue.body.is(ScalarOp::Abs));
}

TEST_F(Lowering, ScalarTargetsFillAlignedBytesAsWords) {
  addOutput(addConv(addRequantize(addImage(I32, 8, 6)), 4, 3, {.inputZeroPoint = 5}));
  const Program program = lowerGraph(makeScalarTarget());
  EXPECT_EQ(findKernels(program, "fill").at(0)->epilogue.body->literal, Scalar(U32, 0x05050505));
}

TEST_F(Lowering, NarrowArithmeticIsPromotedOnlyIfTheCostsSaySo) {
  addOutput(b.map(addInput(I16, {8}), [](const Expr &v) { return maximum(v + 1, 0); }));
  TargetInfo target = makeScalarTarget();
  for (bool promotes : {false, true}) {
    target.costs.promotesNarrowIntegers = promotes;
    const Program program = lowerGraph(target);
    const std::vector<Expr> operations =
        findKernels(program, "map").at(0)->epilogue.body.postOrder();
    EXPECT_EQ(llvm::find_if(operations, [](const Expr &e) { return e.is(ScalarOp::Add); })->type(),
              promotes ? I32 : I16);
  }
}

} // namespace
} // namespace ingot::test
