// Runs each graph pass alone, and compares the graph's values before and after with the
// interpreter.
#include "LoweringFixture.h"

#include "ingot/Interpreter/Interpreter.h"

namespace ingot::test {
namespace {

using enum ElemType;
using testing::ElementsAre;

class LoweringPasses : public LoweringFixture {
protected:
  /// Integer outputs must be bit-exact, and float outputs within rounding error.
  void runPass(StringRef name, const TargetInfo &target = makeVectorTarget()) {
    ASSERT_EQ(getErrorMessage(b.takeError()), "");
    graph.removeDeadNodesAndSort();
    const auto inputs = llvm::map_to_vector(
        graph.inputs(), [&](const Node *input) { return makeRandomTensor(input->type(), random); });
    const std::vector<Tensor> expected = unwrapOrFail(interpret(graph, inputs));
    const auto *pass =
        llvm::find_if(getLoweringPasses(), [&](const LoweringPass &p) { return p.name == name; });
    ASSERT_NE(pass, getLoweringPasses().end());
    runLoweringPass(*pass, graph, target);
    for (auto [before, after] : llvm::zip_equal(expected, unwrapOrFail(interpret(graph, inputs))))
      EXPECT_TRUE(before == after || (isFloat(before.elem()) && computeSqnr(before, after) > 100));
  }

  template <typename Kind> std::vector<Node *> findNodes() const {
    std::vector<Node *> nodes = graph.nodes();
    std::erase_if(nodes, [](const Node *node) { return !node->is<Kind>(); });
    return nodes;
  }

  static TargetInfo makeSmallCacheTarget() {
    TargetInfo target = makeVectorTarget();
    target.hardware.l2CacheBytes = 8 << 10;
    return target;
  }
};

TEST_F(LoweringPasses, TheHookSeesEachEnabledPassInOrder) {
  addOutput(addRelu(addInput(F32, {4})));
  auto listPasses = [&](const TargetInfo &target) {
    std::vector<std::string> names;
    runLoweringPasses(graph, target,
                      [&](StringRef name, const Graph &) { names.push_back(name.str()); });
    return names;
  };
  EXPECT_EQ(listPasses(makeVectorTarget()).size(), getLoweringPasses().size());
  EXPECT_THAT(listPasses(makeScalarTarget()),
              ElementsAre("expand-quantization", "convert-signedness", "legalize", "fuse-maps"));
}

TEST_F(LoweringPasses, ExpandConvToPointwiseRewritesOnlyNarrowConvolutions) {
  addOutput(addConv(addInput(F32, {1, 32, 12, 12}), 1, 3));
  addOutput(addConv(addInput(F32, {1, 8, 6, 6}), 8, 3));
  runPass("expand-conv-to-pointwise");
  const std::vector<Node *> convs = findNodes<op::Conv>();
  ASSERT_EQ(convs.size(), 2);
  EXPECT_EQ(convs[0]->operand(1)->shape(), (Shape{9, 32, 1, 1}));
  EXPECT_EQ(convs[1]->operand(1)->shape(), (Shape{8, 8, 3, 3}));
}

TEST_F(LoweringPasses, ExpandQuantizationLeavesOnlyMaps) {
  Node *scale = b.scalar(F32, 0.02), *zeroPoint = b.scalar(U8, 120);
  addOutput(b.add(op::Dequantize{}, {b.add(op::Quantize{}, {addInput(F32, {50}), scale, zeroPoint}),
                                     scale, zeroPoint}));
  runPass("expand-quantization");
  EXPECT_EQ(findNodes<op::Map>().size(), 2);
  EXPECT_TRUE(findNodes<op::Quantize>().empty() && findNodes<op::Dequantize>().empty());
}

TEST_F(LoweringPasses, ConvertSignednessFlipsAWholeChain) {
  Node *x = addRequantize(addInput(I32, {1, 4, 5, 5}));
  Node *padded = b.pad(x, {0, 0, 1, 1}, {0, 0, 1, 1}, Scalar(U8, 7));
  Node *pooled = b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, padded);
  addOutput(addConv(pooled, 8, 3, {.inputZeroPoint = 3}));
  addOutput(b.reduce(pooled, ReductionKind::Sum, {2, 3}));
  runPass("convert-signedness", makeVectorTarget(false, I8));
  EXPECT_EQ(findNodes<op::Pad>()[0]->as<op::Pad>()->value, Scalar(I8, 7 - 128));
  const Node &conv = *findNodes<op::Conv>()[0];
  EXPECT_TRUE(conv.operand(0)->is<op::Pool>());
  EXPECT_EQ(conv.operand(0)->elem(), I8);
  EXPECT_EQ(getInputZeroPoint(conv), 3 - 128);
  EXPECT_EQ(findNodes<op::Reduce>()[0]->operand(0), conv.operand(0));
}

TEST_F(LoweringPasses, LegalizeKeepsTheDensityHintsOfConvAndMatMul) {
  const std::vector<float> densities = {0.1, 0.2, 0.3, 0.4};
  addOutput(addConv(addInput(I16, {1, 4, 2, 2}), 3, 1, {.inputDensities = densities}));
  addOutput(b.matMul(addInput(I16, {2, 4}), addConstant(I8, {4, 3}), nullptr,
                     {.inputDensities = densities}));
  runPass("legalize");
  for (const Node *output : graph.outputs()) {
    EXPECT_EQ(output->operand(0)->operand(1)->elem(), I16);
    EXPECT_EQ(getInputDensities(*output->operand(0)).vec(), densities);
  }
}

TEST_F(LoweringPasses, LegalizeSubtractsTheZeroPointForRunTimeWeights) {
  addOutput(b.matMul(addInput(U8, {2, 6}), addInput(I8, {6, 3}), addInput(I32, {3}),
                     {.inputZeroPoint = 9}));
  runPass("legalize");
  const Node &matMul = *findNodes<op::MatMul>()[0];
  EXPECT_EQ(matMul.operand(0)->elem(), I16);
  EXPECT_EQ(getInputZeroPoint(matMul), 0);
  EXPECT_EQ(getBias(matMul), nullptr);
}

TEST_F(LoweringPasses, LegalizeKeepsSoftmaxAndNormalizeOnlyAlongLongRows) {
  Node *x = addInput(F32, {3, 16});
  for (int64_t axis : {0, 1}) {
    addOutput(b.add(op::Softmax{axis}, x));
    addOutput(b.add(op::Normalize{axis, 1e-5}, x));
  }
  runPass("legalize");
  ASSERT_EQ(findNodes<op::Softmax>().size(), 1);
  EXPECT_EQ(findNodes<op::Softmax>()[0]->as<op::Softmax>()->axis, 1);
  ASSERT_EQ(findNodes<op::Normalize>().size(), 1);
  EXPECT_EQ(findNodes<op::Normalize>()[0]->as<op::Normalize>()->firstAxis, 1);
}

TEST_F(LoweringPasses, MakePoolsSeparableSplitsOnlyLargeWindows) {
  Node *x = addRelu(addInput(F32, {1, 2, 16, 16}));
  addOutput(b.add(op::Pool{ReductionKind::Max, makeSameWindow(5)}, x));
  addOutput(b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, x));
  runPass("make-pools-separable");
  EXPECT_THAT(
      llvm::map_to_vector(findNodes<op::Pool>(),
                          [](const Node *pool) { return pool->as<op::Pool>()->window.kernel; }),
      ElementsAre(Shape{5, 1}, Shape{1, 5}, Shape{2, 2}));
}

TEST_F(LoweringPasses, FuseMapsMergesADiamondButNotASharedValue) {
  Node *shared = addRelu(addInput(F32, {8})), *top = b.apply(ScalarOp::Neg, shared);
  addOutput(b.apply(ScalarOp::Mul, {top, b.apply(ScalarOp::Sigmoid, top)}));
  addOutput(shared);
  runPass("fuse-maps");
  EXPECT_EQ(findNodes<op::Map>().size(), 2);
}

TEST_F(LoweringPasses, FuseMapsHoistsAMapAboveAReshapeAndATranspose) {
  Node *projection = b.matMul(addInput(F32, {5, 4}), addConstant(F32, {4, 6}));
  Node *heads = b.transpose(b.reshape(projection, {5, 2, 3}), {1, 0, 2});
  addOutput(b.apply(ScalarOp::Mul, {heads, addConstant(F32, {2, 1, 3})}));
  runPass("fuse-maps");
  EXPECT_EQ(FusionPlan(graph).getEpilogue(*findNodes<op::MatMul>()[0]), findNodes<op::Map>()[0]);
}

TEST_F(LoweringPasses, SplitAttentionSplitsOnlyScoresThatOverflowTheCache) {
  Node *scores = b.matMul(addInput(F32, {4, 28, 3}), addInput(F32, {4, 3, 28}));
  addOutput(b.matMul(b.add(op::Softmax{2}, scores), addInput(F32, {4, 28, 3})));
  runPass("split-attention");
  EXPECT_EQ(findNodes<op::Softmax>().size(), 1);
  runPass("split-attention", makeSmallCacheTarget());
  ASSERT_EQ(findNodes<op::Softmax>().size(), 4);
  EXPECT_EQ(findNodes<op::Softmax>()[0]->shape(), (Shape{1, 28, 28}));
}

class GroupSparseChannels : public LoweringPasses {
protected:
  /// Adds a producer, a depthwise layer and a consumer that has density hints. Returns the tensor
  /// that the consumer reads.
  Node *addLayers() {
    Node *x = addRequantize(addConv(addInput(U8, {1, 4, 4, 4}), 8));
    x = addRequantize(
        addConv(b.apply(ScalarOp::Xor, {x, addConstant(U8, {8, 1, 1})}), 8, 3, {.groups = 8}));
    x = b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, x);
    addOutput(addConv(x, 5, 1, {.inputDensities = {0.8, 0.1, 0.7, 0.9, 0.2, 0.3, 0.6, 0.4}}));
    return x;
  }
  std::vector<float> getDensities() const {
    return getInputDensities(*graph.outputs()[0]->operand(0));
  }
};

TEST_F(GroupSparseChannels, SortsChannelsByDensity) {
  addLayers();
  runPass("group-sparse-channels");
  EXPECT_THAT(getDensities(), ElementsAre(0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9));
}

TEST_F(GroupSparseChannels, KeepsPairsTogetherIfTheInstructionSaturates) {
  addLayers();
  runPass("group-sparse-channels", makeVectorTarget(/*saturatesPairs=*/true));
  EXPECT_THAT(getDensities(), ElementsAre(0.2, 0.3, 0.8, 0.1, 0.6, 0.4, 0.7, 0.9));
}

TEST_F(GroupSparseChannels, KeepsTheOrderOfAGraphOutput) {
  addOutput(addLayers());
  runPass("group-sparse-channels");
  EXPECT_THAT(getDensities(), ElementsAre(0.8, 0.1, 0.7, 0.9, 0.2, 0.3, 0.6, 0.4));
}

TEST_F(LoweringPasses, SplitBatchStopsAtLargeWeightsAndAtNodesThatMixImages) {
  Node *x = addRelu(addConv(addRelu(addConv(addInput(F32, {3, 4, 12, 12}), 8)), 8));
  addOutput(addConv(x, 16, 7));
  addOutput(b.reduce(x, ReductionKind::Max, 0));
  runPass("split-batch", makeSmallCacheTarget());
  EXPECT_THAT(
      llvm::map_to_vector(findNodes<op::Conv>(), [](const Node *conv) { return conv->dim(0); }),
      ElementsAre(1, 1, 1, 1, 1, 1, 3));
  EXPECT_EQ(findNodes<op::Reduce>()[0]->operand(0)->dim(0), 3);
}

} // namespace
} // namespace ingot::test
