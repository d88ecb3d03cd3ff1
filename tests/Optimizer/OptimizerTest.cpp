#include "GraphFixture.h"

#include "ingot/Optimizer/Optimizer.h"

#include <set>

namespace ingot::test {
namespace {

using enum ScalarOp;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class OptimizerTest : public GraphFixture {
protected:
  /// The optimized graph, checked against the original.
  Graph optimized(void (*run)(Graph &, PassHook) = optimize) {
    Graph result = graph.clone();
    run(result, {});
    EXPECT_GT(computeMinSqnr(result, drawInputs(graph)), 110);
    return result;
  }

  Node *number(float value) { return b.scalar(ElemType::F32, value); }
};

TEST_F(OptimizerTest, FoldsConstantsButNotHugeBroadcasts) {
  output(apply(Add, {input({4}), apply(Exp, constant({4}))}));
  output(b.broadcast(constant({1024}), {1024, 1024}));
  Graph result = optimized();
  EXPECT_THAT(findNodes<op::Map>(result), SizeIs(1));
  EXPECT_THAT(findNodes<op::View>(result), SizeIs(1));
}

TEST_F(OptimizerTest, LeavesAFailingGatherToFailWhenItRuns) {
  output(b.gather(constant({3}), b.scalar(ElemType::I64, 7), 0));
  optimize(graph);
  EXPECT_NE(getErrorMessage(interpret(graph, {})), "");
}

TEST_F(OptimizerTest, DequantizesWeightsOnlyAtTheEnd) {
  Node *weights =
      b.add(op::Dequantize{}, {b.constant(makeRandomTensor({ElemType::I8, {4, 4}}, random)),
                               number(0.1), b.scalar(ElemType::I8, 0)});
  output(b.matMul(input({2, 4}), weights));
  EXPECT_THAT(findNodes<op::Dequantize>(optimized()), SizeIs(1));
  EXPECT_THAT(findNodes<op::Dequantize>(optimized(finishOptimizing)), IsEmpty());
}

TEST_F(OptimizerTest, MergesOnlyNodesWithEqualAttributes) {
  Node *x = input({4, 4});
  for (int64_t axis : {0, 1, 0})
    output(b.add(op::Softmax{axis}, x));
  EXPECT_THAT(findNodes<op::Softmax>(optimized()), SizeIs(2));
}

TEST_F(OptimizerTest, RandomChainsOfViewsBecomeOne) {
  for (int trial = 0; trial < 200; ++trial) {
    reset();
    Node *x = b.concat({input({3, 4, 5}), input({3, 2, 5})}, 1);
    for (int step = 0; step < 4; ++step) {
      Shape order = getAllAxes(x->rank()), wider = x->shape();
      std::shuffle(order.begin(), order.end(), random);
      wider.insert(wider.begin(), 2);
      const int64_t axis = order[0], first = drawInteger(0, x->dim(axis) - 1),
                    stride = drawInteger(1, 2);
      Node *choices[] = {b.transpose(x, order), b.broadcast(x, wider),
                         b.slice(x, axis, first, first / stride + 1, -stride),
                         b.slice(x, axis, first, ceilDiv(x->dim(axis) - first, stride), stride)};
      x = choices[drawInteger(0, 3)];
    }
    output(x);
    Graph result = optimized();
    for (const Node *view : findNodes<op::View>(result))
      EXPECT_FALSE(view->operand(0)->is<op::View>());
  }
}

TEST_F(OptimizerTest, DropsNeutralOperations) {
  Node *x = apply(Mul, {apply(Add, {input({4}), number(0)}), number(1)});
  output(apply(Pow, {x, number(2)}));
  Graph result = optimized();
  ASSERT_THAT(findNodes<op::Map>(result), SizeIs(1));
  EXPECT_TRUE(findNodes<op::Map>(result)[0]->as<op::Map>()->body.is(Mul));
}

TEST_F(OptimizerTest, FoldsBatchNormAndPaddingIntoAConvolution) {
  Node *padded = b.pad(input({1, 4, 5, 5}), {0, 0, 1, 0}, {0, 0, 2, 1}, Scalar());
  Node *x = apply(Sub, {conv(padded, 6, 3, 1, 2), constant({6, 1, 1})});
  x = apply(MulAdd, {x, constant({1, 6, 1, 1}), constant({6, 1, 1})});
  x->tensorName = "normalized";
  output(x);
  Graph result = optimized();
  EXPECT_THAT(findNodes<op::Map>(result), IsEmpty());
  EXPECT_THAT(findNodes<op::Pad>(result), IsEmpty());
  const Node *layer = findNodes<op::Conv>(result).at(0);
  EXPECT_EQ(layer->tensorName, "normalized");
  EXPECT_EQ(toString(layer->origin), "Conv 'Conv0', sub 'sub1', muladd 'muladd2'");
}

TEST_F(OptimizerTest, TrimsTapsThatOnlyReadPadding) {
  output(b.conv(input({1, 2, 5, 13}), constant({3, 2, 3, 3}), nullptr,
                {{{3, 3}, {1, 1}, {12, 12}, {12, 12}, {12, 12}}}));
  EXPECT_THAT(findNodes<op::Conv>(optimized()).at(0)->operand(1)->shape(), ElementsAre(3, 2, 1, 3));
  auto drawInteger = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 200; ++trial) {
    reset();
    Window window = {{drawInteger(2, 5)},
                     {drawInteger(1, 3)},
                     {drawInteger(1, 4)},
                     {drawInteger(0, 9)},
                     {drawInteger(0, 9)}};
    int64_t extent =
        std::max<int64_t>(window.span(0) - window.padBefore[0] - window.padAfter[0], 1) +
        drawInteger(0, 2);
    output(
        b.conv(input({1, 2, extent}), constant({3, 2, window.kernel[0]}), constant({3}), {window}));
    optimized();
  }
}

TEST_F(OptimizerTest, KeepsScalesThatAreNotPerChannelOrNotTheOnlyUser) {
  output(apply(Mul, {conv(input({1, 4, 4, 4}), 4), constant({4})}));
  Node *shared = dense(input({4, 4}), 4);
  output(shared);
  output(apply(Add, {shared, constant({4})}));
  output(conv(b.pad(input({1, 2, 3, 3}), {0, 0, 1, 1}, {0, 0, 1, 1}, Scalar(ElemType::F32, 1)), 2));
  Graph result = optimized();
  EXPECT_THAT(findNodes<op::Map>(result), SizeIs(2));
  EXPECT_THAT(findNodes<op::Pad>(result), SizeIs(1));
}

TEST_F(OptimizerTest, RecognizesLayerAndRmsNormalization) {
  auto deviation = [&](Node *d, int64_t axis) {
    return apply(Sqrt, apply(Add, {mean(apply(Pow, {d, number(2)}), axis), number(1e-3)}));
  };
  Node *x = input({2, 3, 8}), *centered = apply(Sub, {x, mean(x, 2)});
  output(apply(Div, {centered, deviation(centered, 2)}));
  output(apply(Mul, {x, apply(Div, {number(1), deviation(x, 2)})}));
  output(apply(Div, {x, deviation(x, 1)}));
  Graph result = optimized();
  std::vector<bool> centers;
  for (const Node *node : findNodes<op::Normalize>(result))
    centers.push_back(node->as<op::Normalize>()->center);
  EXPECT_THAT(centers, ElementsAre(true, false));
  EXPECT_THAT(findNodes<op::Reduce>(result), SizeIs(1));
}

TEST_F(OptimizerTest, HoistsAStrideThroughAResidualBlock) {
  for (int64_t size : {7, 8}) {
    reset();
    Node *x = input({1, 4, size, size});
    Node *sum = relu(apply(Add, {conv(relu(conv(relu(conv(x, 2)), 2, 3)), 4), x}));
    output(conv(sum, 2, 1, 2));
    output(conv(sum, 8, 1, 2));
    Graph result = optimized(finishOptimizing);
    Shape widths;
    for (const Node *layer : findNodes<op::Conv>(result))
      widths.push_back(layer->dim(3));
    EXPECT_THAT(widths, ElementsAre(size, 4, 4, 4, 4));
  }
}

TEST_F(OptimizerTest, KeepsPixelsThatAnyUserReads) {
  Node *x = relu(conv(input({1, 4, 6, 6}), 4));
  output(conv(x, 2, 1, 2));
  output(conv(x, 2, 3, 2));
  Graph result = optimized(finishOptimizing);
  EXPECT_EQ(findNodes<op::Conv>(result).front()->dim(3), 6);
}

TEST_F(OptimizerTest, DropsChannelsThatTheNextLayerIgnores) {
  // Channels 3, 4, ... 36 of 48 are read with `weight`, and written with `filter`.
  auto channelsLeft = [&](double weight, double filter) {
    reset();
    auto weakened = [&](Node *x, int64_t axis, double factor) {
      Expr channel = Expr::index(axis);
      return b.map(
          x, [&](const Expr &w) { return select((channel >= 3) & (channel < 37), w * factor, w); });
    };
    Node *x = b.conv(input({1, 4, 6, 6}), weakened(constant({48, 4, 1, 1}), 0, filter),
                     constant({48}), {Window::fromKernel({1, 1})});
    x = apply(Mul, {relu(conv(relu(x), 48, 3, 1, 48)), constant({48, 1, 1})});
    output(b.matMul(b.reshape(mean(x, {2, 3}), {1, 48}), weakened(constant({48, 5}), 0, weight)));
    Graph result = optimized();
    return findNodes<op::Conv>(result).front()->dim(1);
  };
  EXPECT_EQ(channelsLeft(0, 1), 16);
  EXPECT_EQ(channelsLeft(1e-25, 1e-25), 16);
  EXPECT_EQ(channelsLeft(1e-25, 1e25), 48);
  EXPECT_EQ(channelsLeft(1e-6, 1e-6), 48);
}

TEST_F(OptimizerTest, MovesConstantsIntoALoopAndOptimizesItsBody) {
  auto body = std::make_shared<Graph>();
  Builder inner(*body);
  inner.input("i", {ElemType::I64, {}});
  Node *state = inner.input("state", {ElemType::F32, {1, 4}});
  Node *weights = inner.input("weights", {ElemType::F32, {4, 4}});
  inner.output("go", inner.scalar(ElemType::Bool, true));
  inner.output("next", inner.matMul(state, inner.transpose(weights, {1, 0})));
  Node *loop =
      b.add(op::Loop{body, 1, 3}, {b.scalar(ElemType::I64, 3), b.scalar(ElemType::Bool, true),
                                   input({1, 4}), constant({4, 4})});
  output(b.results(loop)[1]);
  Graph result = optimized();
  const Graph &newBody = *findNodes<op::Loop>(result).at(0)->bodies()[0];
  EXPECT_TRUE(findNodes<op::MatMul>(newBody).at(0)->operand(1)->constant());
}

TEST_F(OptimizerTest, CallsTheHookAfterEveryPass) {
  output(relu(input({4})));
  std::set<StringRef> seen;
  finishOptimizing(graph, [&](StringRef pass, const Graph &) { seen.insert(pass); });
  EXPECT_EQ(seen.size(), getOptimizerPasses().size());
}

} // namespace
} // namespace ingot::test
