// Graphs that come with Quantize and Dequantize must mean the same once folded.
#include "Optimizer/GraphFixture.h"

#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Quantization.h"

namespace ingot::test {
namespace {

using enum ElemType;
using enum ScalarOp;

class FoldTest : public GraphFixture {
protected:
  template <typename Kind> Node *convert(Node *x, float scale, int zero, ElemType type) {
    Node *node = b.add(Kind{}, {x, b.scalar(F32, scale), b.scalar(type, zero)});
    node->tensorName = "t" + std::to_string(sources++);
    return node;
  }
  Node *q(Node *x, float scale, int zero, ElemType type = U8) {
    return convert<op::Quantize>(x, scale, zero, type);
  }
  Node *dq(Node *x, float scale, int zero) {
    return convert<op::Dequantize>(x, scale, zero, x->elem());
  }
  Node *scalesAlong(ShapeRef shape, int64_t axis) {
    std::vector<double> scales(shape[axis]);
    for (double &scale : scales)
      scale = drawInteger(10, 40) * 1e-4;
    return b.constant(makeTensorAlongAxis(scales, F32, std::ssize(shape), axis));
  }
  Node *weights(ShapeRef shape, int64_t axis, ElemType type = I8, int zero = 0) {
    return b.add(op::Dequantize{}, {b.constant(makeRandomTensor({type, Shape(shape)}, random)),
                                    scalesAlong(shape, axis), b.scalar(type, zero)});
  }

  Graph folded() {
    EXPECT_EQ(getErrorMessage(b.takeError()), "");
    Graph result = graph.clone();
    optimize(result);
    foldQuantization(result);
    finishOptimizing(result);
    EXPECT_EQ(getErrorMessage(verify(result)), "");
    return result;
  }

  void expectIntegerAndClose(double largestMismatchShare) {
    const Graph result = folded();
    for (const Node *node : result.nodes())
      EXPECT_FALSE(isFloat(node->elem())) << getName(node->op()).str();
    const std::vector<Tensor> inputs = drawInputs(graph);
    const auto expected = unwrapOrFail(interpret(graph, inputs)),
               actual = unwrapOrFail(interpret(result, inputs));
    for (auto [expectedOutput, actualOutput] : llvm::zip_equal(expected, actual)) {
      const Shape errors = applyBinaryOp(Sub, expectedOutput, actualOutput).toInts();
      EXPECT_THAT(errors, testing::Each(testing::AllOf(testing::Ge(-1), testing::Le(1))));
      EXPECT_GE(llvm::count(errors, 0), (1 - largestMismatchShare) * errors.size());
    }
  }
};

TEST_F(FoldTest, ConvolutionsOfEverySignedness) {
  for (ElemType activation : {U8, I8})
    for (auto [type, zero] : {std::pair(I8, 0), {U8, 128}, {U8, 100}, {I8, -3}}) {
      reset();
      Window window = Window::fromKernel({3, 3});
      window.padBefore = {1, 2};
      Node *x = dq(input({1, 4, 12, 12}, activation), 0.02, 37);
      Node *y = b.conv(x, weights({6, 2, 3, 3}, 0, type, zero), constant({6}), {window, 2});
      output(q(b.map(y, [](const Expr &v) { return clamp(v, -1, 3); }), 0.031, 60, activation));
      expectIntegerAndClose(0.02);
    }
}

TEST_F(FoldTest, TransposedAndReshapedWeightsKeepTheirScales) {
  Node *x = dq(input({50, 12}, U8), 0.02, 120);
  output(q(b.matMul(x, b.transpose(b.reshape(weights({8, 3, 4}, 0), {8, 12}), {1, 0})), 0.03, 128));
  expectIntegerAndClose(0.02);
}

TEST_F(FoldTest, AProductOfTwoActivations) {
  Node *keys = b.transpose(dq(input({2, 20, 8}, U8), 0.01, 99), {0, 2, 1});
  output(q(b.matMul(dq(input({2, 20, 8}, U8), 0.02, 120), keys), 0.07, 128));
  expectIntegerAndClose(0.02);
}

TEST_F(FoldTest, PerChannelScalesFollowAnyReshape) {
  const Shape shapes[] = {{120},   {2, 60},         {12, 10},     {4, 3, 10},
                          {3, 40}, {2, 2, 3, 5, 2}, {1, 8, 15, 1}};
  for (const Shape &from : shapes)
    for (int64_t axis : getAllAxes(std::ssize(from))) {
      reset();
      Node *x =
          b.add(op::Dequantize{}, {input(from, U8), scalesAlong(from, axis), b.scalar(U8, 9)});
      for (const Shape &to : shapes)
        output(b.reshape(x, to));
      EXPECT_EQ(computeMinSqnr(folded(), drawInputs(graph)), HUGE_VAL);
    }
}

TEST_F(FoldTest, MovementAndUnaryFunctionsAreExact) {
  Node *x = dq(input({1, 4, 8, 8}, U8), 0.05, 128), *y = dq(input({1, 2, 7, 7}, I8), 0.025, 3);
  Node *pooled = b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, x);
  output(q(b.concat({pooled, y}, 1), 0.05, 128));
  output(q(b.pad(x, {0, 0, 1, 1}, {0, 1, 0, 0}, Scalar()), 0.05, 128));
  output(q(apply(Mul, {x, apply(Sigmoid, x)}), 0.02, 14));
  output(q(relu(x), 0.05, 128));
  expectIntegerAndClose(0);
}

TEST_F(FoldTest, SumsProductsAndAverages) {
  Node *x = dq(input({1, 40, 9, 9}, U8), 0.05, 100), *y = dq(input({1, 40, 9, 9}, U8), 0.0313, 7);
  Window window = Window::fromKernel({3, 3});
  window.padBefore = window.padAfter = {1, 1};
  output(q(relu(apply(Add, {x, y})), 0.0611, 0));
  output(q(apply(Mul, {x, dq(input({1, 40, 1, 1}, U8), 1 / 255.0, 0)}), 0.043, 90));
  output(
      q(b.map(b.add(op::Pool{ReductionKind::Sum, window}, x), [](const Expr &s) { return s / 9; }),
        0.037, 80));
  output(q(mean(x, {2, 3}), 0.011, 5));
  expectIntegerAndClose(0.05);
}

TEST_F(FoldTest, SoftmaxNeedsNoFloatAndNoDivision) {
  for (int64_t length : {1, 2, 10, 1000})
    for (float scale : {0.001F, 0.06F, 2.0F}) {
      reset();
      output(q(b.add(op::Softmax{1}, dq(input({2000 / length, length}, U8), scale, 77)), 1 / 256.0,
               0));
      expectIntegerAndClose(0.02);
      const Graph result = folded();
      for (const Node *map : findNodes<op::Map>(result))
        EXPECT_FALSE(map->as<op::Map>()->body.contains(Div));
    }
}

TEST_F(FoldTest, AModelsOwnQuantizeStillDivides) {
  output(q(input({4}), 0.1, 0));
  EXPECT_EQ(findNodes<op::Quantize>(folded()).size(), 1);
}

TEST_F(FoldTest, ALayerThatCouldOverflowStaysInFloat) {
  Node *large = dq(b.constant(expandTensor(Tensor(Scalar(I8, 127)), {70'000, 1})), 0.01, 0);
  output(b.matMul(dq(input({1, 70'000}, U8), 0.01, 0), large));
  EXPECT_GT(computeMinSqnr(folded(), expandTensor(Tensor(Scalar(U8, 255)), {1, 70'000})), 100);
}

} // namespace
} // namespace ingot::test
