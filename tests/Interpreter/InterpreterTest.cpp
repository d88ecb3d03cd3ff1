#include "TestSupport.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Support/Error.h"

namespace ingot {
namespace {

using enum ElemType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Values = std::vector<double>;

Scalar resultOf(ScalarOp op, ArrayRef<Scalar> args) {
  Expr expr = Expr::apply(op, llvm::map_to_vector(args, [](Scalar arg) { return Expr(arg); }));
  return evaluate(*expr.get(), args);
}

int64_t resultOf(ScalarOp op, ElemType type, int64_t a, int64_t b) {
  return resultOf(op, {Scalar(type, a), Scalar(type, b)}).asInt();
}

TEST(ScalarOps, IntegerCornersAreDefined) {
  using enum ScalarOp;
  EXPECT_EQ(resultOf(Div, I32, -7, 2), -3);
  EXPECT_EQ(resultOf(Div, I32, 7, 0), 0);
  EXPECT_EQ(resultOf(Div, I64, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(resultOf(Div, U8, 254, 255), 0);
  EXPECT_EQ(resultOf(Rem, I32, -7, 2), -1);
  EXPECT_EQ(resultOf(Rem, I32, INT32_MIN, -1), 0);
  EXPECT_EQ(resultOf(Mul, U16, 65535, 65535), 1);
  EXPECT_EQ(resultOf(ShiftLeft, I8, 1, 8), 0);
  EXPECT_EQ(resultOf(ShiftRight, I8, -5, -1), -1);
  EXPECT_EQ(resultOf(ShiftRight, U8, 255, 8), 0);
  EXPECT_EQ(resultOf(MulHigh, I32, -1, 1), -1);
  EXPECT_EQ(resultOf(MulHigh, U32, UINT32_MAX, UINT32_MAX), UINT32_MAX - 1);
}

TEST(ScalarOps, FloatsRoundToTheirOwnTypeAndKeepNaN) {
  EXPECT_EQ(resultOf(ScalarOp::Add, {Scalar(F32, 1 << 24), Scalar(F32, 1)}).asDouble(), 1 << 24);
  EXPECT_EQ(resultOf(ScalarOp::RoundEven, Scalar(F32, 2.5)).asDouble(), 2);
  for (ScalarOp op : {ScalarOp::Min, ScalarOp::Max}) {
    EXPECT_TRUE(std::isnan(resultOf(op, {Scalar(F32, NAN), Scalar(F32, 1)}).asDouble()));
    EXPECT_TRUE(std::isnan(resultOf(op, {Scalar(F32, 1), Scalar(F32, NAN)}).asDouble()));
  }
}

TEST(ScalarOps, EveryCastAgreesWithScalar) {
  std::mt19937_64 random(1);
  const ElemType types[] = {Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64};
  for (ElemType from : types) {
    Tensor x = test::makeRandomTensor({from, {40}}, random);
    for (auto [i, value] : llvm::enumerate(Values{HUGE_VAL, -HUGE_VAL, 0x1p31, 0x1p63, 255.5, -1}))
      x.set(i, Scalar(from, value));
    for (ElemType to : types)
      EXPECT_TRUE(evaluateMap(cast(Expr::operand(0, from), to), x, x.shape()) == x.cast(to))
          << getName(from).str() << " to " << getName(to).str();
  }
}

TEST(Map, BroadcastsAcrossBlocks) {
  std::mt19937_64 random(2);
  const Shape shape = {3, 41, 29};
  for (const Shape &own : {shape, Shape{3, 1, 29}, Shape{41, 1}, Shape{3, 1, 1}, Shape{}}) {
    Tensor x = test::makeRandomTensor({I32, own}, random);
    Tensor y = evaluateMap(Expr::operand(0, I32) ^ Expr::index(1, I32), x, shape);
    const Shape strides = broadcastStrides(own, computeDenseStrides(own), 3);
    Shape expected;
    forEachIndex(shape, [&](ShapeRef index) {
      expected.push_back(x.get(computeOffset(index, strides)).asInt() ^ index[1]);
    });
    EXPECT_EQ(y.toInts(), expected);
  }
}

class Primitives : public testing::Test {
protected:
  Node *tensor(ShapeRef shape, const Values &values, ElemType type = F32) {
    return b.constant(Tensor::from<double>(shape, values).cast(type));
  }

  Expected<std::vector<Tensor>> run(Node *value, Observer observer = {}) {
    graph.clearOutputs();
    b.output("y", value);
    INGOT_TRY(b.takeError());
    return interpret(graph, {}, observer);
  }

  Values evaluateValues(Node *value) { return test::unwrapOrFail(run(value))[0].toDoubles(); }

  Graph graph;
  Builder b{graph};
  Node *x = tensor({2, 3}, {1, 2, 3, 4, 5, 6});
};

TEST_F(Primitives, MoveElements) {
  EXPECT_THAT(evaluateValues(b.slice(x, 1, 2, 2, -2)), ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(evaluateValues(b.concat({x, tensor({2, 1}, {7, 8})}, 1)),
              ElementsAre(1, 2, 3, 7, 4, 5, 6, 8));
  EXPECT_THAT(evaluateValues(b.pad(x, {0, 1}, {0, 0}, Scalar(F32, 9))),
              ElementsAre(9, 1, 2, 3, 9, 4, 5, 6));
  EXPECT_THAT(evaluateValues(b.gather(x, tensor({2}, {2, 0}, I32), 1)), ElementsAre(3, 1, 6, 4));
}

TEST_F(Primitives, AnIndexOutsideItsTensorFailsTheRun) {
  for (double index : {-1, 2}) {
    Node *indices = tensor({1}, {index}, I64);
    EXPECT_THAT(test::getErrorMessage(run(b.gather(x, indices, 0))), HasSubstr("outside"));
    EXPECT_THAT(test::getErrorMessage(run(b.add(op::Scatter{}, {x, indices, b.slice(x, 0, 0, 1)}))),
                HasSubstr("outside"));
  }
}

TEST_F(Primitives, ScatterAppliesUpdatesInOrder) {
  Node *twice = tensor({2}, {0, 0}, I64);
  EXPECT_THAT(evaluateValues(b.add(op::Scatter{}, {x, twice, x})), ElementsAre(4, 5, 6, 4, 5, 6));
  EXPECT_THAT(evaluateValues(b.add(op::Scatter{ReductionKind::Sum}, {x, twice, x})),
              ElementsAre(6, 9, 12, 4, 5, 6));
}

TEST_F(Primitives, Reduce) {
  EXPECT_THAT(evaluateValues(b.reduce(x, ReductionKind::Product, {0})), ElementsAre(4, 10, 18));
  EXPECT_THAT(evaluateValues(b.reduce(tensor({3}, {1e8, 1, -1e8}), ReductionKind::Sum, {0})),
              ElementsAre(1));
  EXPECT_THAT(evaluateValues(b.reduce(tensor({2}, {200, 200}, U8), ReductionKind::Sum, {0})),
              ElementsAre(400));
  EXPECT_THAT(evaluateValues(b.reduce(tensor({0}, {}, I8), ReductionKind::Max, {0})),
              ElementsAre(-128));
  EXPECT_THAT(evaluateValues(b.add(op::Scan{ReductionKind::Sum, 1}, x)),
              ElementsAre(1, 3, 6, 4, 9, 15));
}

TEST_F(Primitives, ArgSortIsStableAndOrdersNaNLast) {
  Node *keys = tensor({5, 1}, {2, NAN, 1, 2, HUGE_VAL});
  EXPECT_THAT(evaluateValues(b.add(op::ArgSort{0, false}, keys)), ElementsAre(2, 0, 3, 4, 1));
  EXPECT_THAT(evaluateValues(b.add(op::ArgSort{0, true}, keys)), ElementsAre(1, 4, 0, 3, 2));
}

TEST_F(Primitives, WindowsIgnorePadding) {
  Node *row = tensor({1, 2, 3}, {-1, -2, -3, -4, -5, -6}, I8);
  const Window window = {{2}, {1}, {2}, {1}, {1}};
  EXPECT_THAT(evaluateValues(b.add(op::Pool{ReductionKind::Max, window}, row)),
              ElementsAre(-2, -1, -2, -5, -4, -5));
  // Less the zero point, the channels are 0 -1 -2 and -3 -4 -5.
  Node *weights = tensor({2, 1, 2}, {1, 10, 2, 20}, I8);
  EXPECT_THAT(evaluateValues(b.conv(row, weights, tensor({2}, {100, 0}, I32), {window, 2, -1})),
              ElementsAre(90, 80, 99, -80, -106, -8));
}

TEST_F(Primitives, MatMulBroadcastsBatches) {
  Node *weights = tensor({2, 3, 1}, {1, 0, 0, 1, 1, 1});
  EXPECT_THAT(evaluateValues(b.matMul(x, weights, tensor({1}, {10}))), ElementsAre(11, 14, 16, 25));
}

TEST_F(Primitives, SoftmaxAndNormalize) {
  Node *logits = tensor({2}, {1000, 1000 + std::log(3)}, F64);
  EXPECT_THAT(evaluateValues(b.add(op::Softmax{0}, logits)),
              Pointwise(DoubleNear(1e-12), {0.25, 0.75}));
  EXPECT_THAT(evaluateValues(b.add(op::Softmax{0, true}, logits)),
              Pointwise(DoubleNear(1e-12), {std::log(0.25), std::log(0.75)}));
  Node *pair = tensor({1, 2}, {1, 7});
  EXPECT_THAT(evaluateValues(b.add(op::Normalize{1, 7}, pair)), ElementsAre(-0.75, 0.75));
  EXPECT_THAT(evaluateValues(b.add(op::Normalize{1, 39, false}, pair)), ElementsAre(0.125, 0.875));
}

TEST_F(Primitives, QuantizeRoundsTiesToEvenAndSaturates) {
  Node *scale = b.scalar(F32, 2), *zero = b.scalar(U8, 1);
  Node *q = b.add(op::Quantize{}, {tensor({4}, {1, 3, -9, 1000}), scale, zero});
  EXPECT_THAT(evaluateValues(q), ElementsAre(1, 3, 0, 255));
  EXPECT_THAT(evaluateValues(b.add(op::Dequantize{}, {q, scale, zero})),
              ElementsAre(0, 4, -2, 508));
}

TEST_F(Primitives, IfRunsOneBranch) {
  auto branch = [&](ScalarOp op) {
    auto body = std::make_shared<Graph>();
    Builder inner(*body);
    inner.output("", inner.apply(op, inner.input("", {F32, {}})));
    return body;
  };
  const op::If choice = {branch(ScalarOp::Neg), branch(ScalarOp::Sqrt)};
  for (bool condition : {true, false})
    EXPECT_THAT(
        evaluateValues(b.results(b.add(choice, {b.scalar(Bool, condition), b.scalar(F32, 9)}))[0]),
        ElementsAre(condition ? -9 : 3));
}

TEST_F(Primitives, LoopCarriesStacksAndStops) {
  auto body = std::make_shared<Graph>();
  Builder inner(*body);
  Node *trip = inner.input("", {I64, {}}), *carried = inner.input("", {F32, {}});
  Node *product = inner.apply(ScalarOp::Mul, {carried, inner.input("", {F32, {}})});
  inner.output("", inner.map(trip, [](const Expr &i) { return i < 2; }));
  inner.output("", product);
  inner.output("", carried);
  auto loop = [&](int64_t maxTrips) {
    return b.results(b.add(op::Loop{body, 1, maxTrips}, {b.scalar(I64, 9), b.scalar(Bool, true),
                                                         b.scalar(F32, 1), b.scalar(F32, 2)}));
  };
  EXPECT_THAT(evaluateValues(loop(4)[0]), ElementsAre(3));
  EXPECT_THAT(evaluateValues(loop(4)[1]), ElementsAre(8));
  EXPECT_THAT(evaluateValues(loop(4)[2]), ElementsAre(1, 2, 4, 0));
  EXPECT_THAT(test::getErrorMessage(run(loop(2)[2])), HasSubstr("more iterations"));
}

TEST_F(Primitives, OutputHasItsRuntimeShape) {
  b.add(op::Output{"y"}, {x, tensor({2}, {2, 1}, I64)});
  EXPECT_TRUE(test::unwrapOrFail(interpret(graph, {}))[0] == Tensor::from<float>({2, 1}, {1, 2}));
}

TEST_F(Primitives, ObserverReceivesChannelsLast) {
  std::vector<float> seen;
  auto observer = [&](int64_t slot, ArrayRef<float> values, int64_t channels) {
    EXPECT_EQ(slot, 5);
    EXPECT_EQ(channels, 2);
    seen = values.vec();
  };
  test::unwrapOrFail(run(b.add(op::Observe{5, 0}, x), observer));
  EXPECT_THAT(seen, ElementsAre(1, 4, 2, 5, 3, 6));
}

} // namespace
} // namespace ingot
