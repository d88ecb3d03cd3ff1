#include "KernelTest.h"

namespace ingot::test {
namespace {

using enum ElemType;
using enum ScalarOp;
using testing::HasSubstr;

class Primitive : public KernelTest {
protected:
  Shape makeRandomShape(int64_t rank) {
    Shape shape;
    for (int64_t axis = 0; axis < rank; ++axis)
      shape.push_back(randomInt(0, 2) ? randomInt(1, 5) : randomInt(6, 37));
    return shape;
  }

  Node *shuffleAxes(Node *x) {
    Shape order = getAllAxes(x->rank());
    std::shuffle(order.begin(), order.end(), random);
    return b.transpose(x, order);
  }

  /// Every pair of a type's edge values.
  std::pair<Node *, Node *> addEdgeValuePairs(ElemType elem) {
    const double values[] = {0, 1, -1, 2.5, -3.5, 7, 0.5, 64, 300, -1e30, 1e30, -0.25};
    Tensor tensor(elem, {std::ssize(values)});
    for (auto [index, value] : llvm::enumerate(values))
      tensor.set(index, Scalar(elem, value));
    Node *x = addInput(tensor);
    return {b.reshape(x, {x->size(), 1}), x};
  }
};

TEST_P(Primitive, ArithmeticOnEdgeValues) {
  for (ElemType elem : {I8, U16, I32, U64}) {
    auto [x, y] = addEdgeValuePairs(elem);
    for (ScalarOp op : {Add, Mul, Div, Rem, Min, Xor, ShiftLeft, ShiftRight, Less, MulHigh})
      if (op != MulHigh || elem != U64)
        addOutput(b.apply(op, {x, y}));
    addOutput(b.map(y, [](const Expr &v) { return saturatingCast(abs(v), U8); }));
    addOutput(b.map(y, [](const Expr &v) { return saturatingCast(v, I16); }));
  }
  for (ElemType elem : {F32, F64}) {
    auto [x, y] = addEdgeValuePairs(elem);
    for (ScalarOp op : {Sub, Max, LessEqual})
      addOutput(b.apply(op, {x, y}));
    for (ScalarOp op : {Floor, Ceil, RoundEven, Tanh, Sigmoid})
      addOutput(b.apply(op, y));
    for (ElemType to : {Bool, I8, U8, U32, I64, F16, BF16})
      addOutput(b.cast(y, to));
  }
  expectMatchesInterpreter();
}

TEST_P(Primitive, DivisionIsExactNextToAMultiple) {
  for (int64_t limit : {int64_t{1} << 52, int64_t{1} << 56}) {
    Shape dividends, divisors;
    for (int i = 0; i < 64; ++i) {
      divisors.push_back(randomInt(2, int64_t{1} << randomInt(2, 40)));
      dividends.push_back((i % 2 ? 1 : -1) *
                          ((limit - 1) / divisors.back() * divisors.back() - randomInt(0, 1)));
    }
    for (ScalarOp op : {Div, Rem})
      addOutput(b.apply(op, {addInput(Tensor::from<int64_t>({64}, dividends)),
                             addInput(Tensor::from<int64_t>({64}, divisors))}));
  }
  expectMatchesInterpreter();
}

TEST_P(Primitive, MinAndMaxPropagateNaN) {
  Node *x = addInput(Tensor::from<float>({3}, {NAN, 1, 2})),
       *y = addInput(Tensor::from<float>({3}, {0, NAN, 3}));
  addOutput(b.map(x, y, [](const Expr &p, const Expr &q) {
    return isNaN(maximum(p, q)) & isNaN(minimum(p, q));
  }));
  addOutput(b.map(x, [](const Expr &p) { return isNaN(clamp(p, 0, 6)); }));
  addOutput(b.cast(x, I8));
  expectMatchesInterpreter();
}

TEST_P(Primitive, ViewsAndTransposes) {
  for (int i = 0; i < 14; ++i) {
    Node *x = shuffleAxes(
        addInput(std::array{F32, U8, I16, I64, Bool}[i % 5], makeRandomShape(randomInt(2, 4))));
    int64_t axis = randomInt(0, x->rank() - 1), step = randomInt(1, 3),
            count = ceilDiv(x->dim(axis), step);
    if (i % 3 == 0)
      x = i % 2 ? b.slice(x, axis, 0, count, step)
                : b.slice(x, axis, x->dim(axis) - 1, count, -step);
    if (i % 4 == 0)
      x = b.reshape(x, {x->dim(0), x->size() / x->dim(0)});
    addOutput(i % 5 == 0 ? b.apply(Add, {x, b.iota(x->shape(), randomInt(0, 1), F32)}) : x);
  }
  addOutput(b.transpose(addInput(F32, {3, 9, 41}), {1, 2, 0}));
  addOutput(b.transpose(addInput(U8, {9, 41, 3}), {2, 0, 1}));
  expectMatchesInterpreter();
}

TEST_P(Primitive, ConcatAndPad) {
  Node *x = b.apply(Neg, addInput(I16, {2, 3, 5}));
  Node *padded = b.pad(x, {0, 1, 2}, {1, 0, 2}, Scalar(I16, 7));
  addOutput(padded);
  addOutput(b.pad(x, {0, 2, 0}, {0, 0, 1}, Scalar(I16, 9)));
  Node *concatenated = b.concat({b.apply(Abs, x), x, x, addInput(I16, {2, 0, 5})}, 1);
  addOutput(b.concat({concatenated, b.apply(Not, concatenated)}, 2));
  addOutput(concatenated);
  expectMatchesInterpreter();
}

TEST_P(Primitive, ReductionsAndPools) {
  for (int i = 0; i < 12; ++i) {
    Node *x = shuffleAxes(addInput(std::array{F32, U8, I32}[i % 3], makeRandomShape(3)));
    auto reduction = std::array{ReductionKind::Sum, ReductionKind::Max, ReductionKind::Min,
                                ReductionKind::Sum}[i % 4];
    addOutput(b.apply(Neg, b.reduce(x, reduction, {randomInt(0, 2), randomInt(0, 2)})));
    if (i < 3)
      addOutput(b.add(op::Scan{reduction, randomInt(0, 2)}, x));
    if (i < 6)
      addOutput(b.add(
          op::Pool{
              reduction,
              {{randomInt(1, 4), 3}, {randomInt(1, 2), 2}, {1, randomInt(1, 2)}, {0, 1}, {0, 2}}},
          addInput(x->elem(), {2, randomInt(1, 20), 9, randomInt(5, 30)})));
  }
  addOutput(b.add(op::Scan{ReductionKind::Sum, 0}, addInput(I16, {5, 83})));
  addOutput(b.reduce(addInput(F32, {4, 0}), ReductionKind::Product, 1));
  expectMatchesInterpreter();
}

TEST_P(Primitive, LargePoolsAreSeparable) {
  addOutput(b.add(op::Pool{ReductionKind::Max, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}},
                  addInput(F32, {1, 2, randomInt(12, 15), 37})));
  addOutput(
      b.add(op::Pool{ReductionKind::Sum, {{5, 4}, {randomInt(1, 3), 1}, {1, 2}, {4, 0}, {2, 3}}},
            addInput(U8, {2, 3, randomInt(20, 23), 19})));
  addOutput(
      b.add(op::Pool{ReductionKind::Min, {{3, 4, 3}, {1, 1, 2}, {1, 1, 1}, {0, 1, 2}, {2, 1, 0}}},
            b.apply(Neg, addInput(I16, {1, 5, 6, 7, 8}))));
  expectMatchesInterpreter();
}

TEST_P(Primitive, SoftmaxAndNormalize) {
  for (int64_t length : {2, 11, 150}) {
    Node *x = addInput(F32, {2, 3, length});
    for (int64_t axis : {1, 2}) {
      addOutput(b.add(op::Softmax{axis, length == 11}, b.apply(Neg, x)));
      addOutput(b.apply(
          Mul, {b.add(op::Normalize{axis, 1e-2, length != 11}, x), addConstant(F32, {length})}));
    }
  }
  expectMatchesInterpreter();
}

TEST_P(Primitive, RowKernelsFuseProloguesAndEpilogues) {
  for (int64_t rows : {1, 5, 19}) {
    Node *x = addInput(F32, {rows, 70}), *shared = b.apply(Neg, x);
    // The first softmax must not store its exponentials in its operand, which the second reads too.
    addOutput(b.apply(Mul, {b.add(op::Softmax{1}, shared), addConstant(F32, {70})}));
    addOutput(b.apply(Add, {b.add(op::Softmax{1, true}, shared), shared}));
    addOutput(b.apply(Neg, b.add(op::Softmax{1}, b.apply(Abs, x))));
    addOutput(b.reduce(b.map(x, [](const Expr &v) { return v * v; }), ReductionKind::Max, {1}));
  }
  expectMatchesInterpreter();
}

TEST_P(Primitive, QuantizingRoundsAndSaturatesEveryFloat) {
  Node *x = addInput(Tensor::from<float>(
      {12}, {NAN, HUGE_VALF, -HUGE_VALF, 0.5, 1.5, -2.5, 254.5, -3e6, 5e6, 1e30, 32767.5, -128.5}));
  for (ElemType elem : {U8, I8, U16, I16})
    for (int zeroPoint : {0, 3, 127})
      addOutput(b.map(x, [&](const Expr &v) { return cast(roundEven(v) + zeroPoint, elem); }));
  expectMatchesInterpreter();
}

TEST_P(Primitive, SortIsStable) {
  Node *x = b.map(addInput(U8, {3, 41}), [](const Expr &v) { return v & 7; });
  addOutput(b.add(op::ArgSort{1, false}, x));
  Node *withNaN =
      b.map(addInput(F32, {2, 70}), [](const Expr &v) { return select(v > 1.5, NAN, v); });
  for (ElemType elem : {U32, I16, F64})
    addOutput(b.add(op::ArgSort{0, elem == I16}, addInput(elem, {70})));
  addOutput(b.add(op::ArgSort{0, false},
                  b.map(addInput(F32, {70}), [](const Expr &v) { return roundEven(v); })));
  for (int64_t count : {1, 9, 66})
    addOutput(b.slice(b.add(op::ArgSort{1, count != 9}, withNaN), 1, 0, count));
  addOutput(b.slice(b.add(op::ArgSort{1, true}, x), 1, 0, 5));
  addOutput(b.add(op::ArgSort{0, true},
                  addInput(Tensor::from<float>({5}, {1, NAN, -HUGE_VALF, NAN, 2}))));
  expectMatchesInterpreter();
}

TEST_P(Primitive, NonMaxSuppressionSelectsTheSameBoxes) {
  for (int64_t count : {1, 37, 1100}) {
    // Coarse numbers give ties, empty boxes and overlaps that equal the threshold.
    auto coarsen = [](const Expr &v) { return select(v > 1.9, NAN, roundEven(v * 4)); };
    const int64_t capacity = std::min<int64_t>(count, 45);
    SmallVector<Node *> results = b.results(b.add(
        op::NonMaxSuppression{capacity, count == 37},
        {b.map(addInput(F32, {2, count, 4}), coarsen), b.map(addInput(F32, {2, 3, count}), coarsen),
         addInput(Tensor(Scalar(I64, randomInt(30, 60)))), b.scalar(F32, 0.25),
         b.scalar(F32, count == 37 ? -2 : NAN)}));
    addOutput(results[0]);
    addOutput(b.map(results[1], results[0], [](const Expr &entry, const Expr &rows) {
      return select(Expr::index(0) < rows, entry, 0);
    }));
  }
  expectMatchesInterpreter();
}

TEST_P(Primitive, GatherScatterAndLookup) {
  Node *data = addInput(F32, {5, 6, 19}),
       *rows = addInput(Tensor::from<int32_t>({2, 2}, {4, 0, 4, 2}));
  for (int64_t axis : {0, 1, 2})
    addOutput(b.apply(Neg, b.gather(data, rows, axis)));
  addOutput(b.add(op::Scatter{ReductionKind::Sum},
                  {data, b.reshape(rows, {4}), addInput(F32, {4, 6, 19})}));
  // Only the first of these may be updated in place.
  Node *flatRows = b.reshape(rows, {4}), *shared = b.apply(Abs, data),
       *unshared = b.apply(Neg, addInput(F32, {4, 19}));
  for (Node *start : {b.apply(Neg, data), shared})
    addOutput(b.add(op::Scatter{}, {start, flatRows, addInput(F32, {4, 6, 19})}));
  addOutput(shared);
  addOutput(b.add(op::Scatter{},
                  {unshared, addInput(Tensor::from<int32_t>({4}, {3, 2, 1, 0})), unshared}));
  for (ElemType elem : {U8, I8, F32})
    addOutput(b.map(addInput(U8, {1000}), [&](const Expr &i) {
      return Expr::lookup(makeRandomTensor({elem, {256}}, random), i);
    }));
  expectMatchesInterpreter();
}

TEST_P(Primitive, AnIndexOutOfRangeFailsTheRun) {
  // Enough kernels for the failure to be in one of several functions.
  Node *x = b.gather(addConstant(F32, {5, 3}), addInput(I64, {1}), 0);
  for (int step = 0; step < 300; ++step)
    x = b.add(op::Scan{ReductionKind::Max, 1}, x);
  addOutput(x);
  std::unique_ptr<JitExecutable> jit = compileGraph();
  for (int64_t index : {int64_t{-1}, int64_t{5}, int64_t{1} << 32})
    EXPECT_THAT(getErrorMessage(jit->run(Tensor::from<int64_t>({1}, index))),
                HasSubstr("index is outside"));
  EXPECT_EQ(getErrorMessage(jit->run(Tensor::from<int64_t>({1}, 4))), "");
}

TEST_P(Primitive, LoopsAndBranches) {
  const TensorType row = {I32, {9}};
  auto makeBranch = [&](ScalarOp op) {
    auto body = std::make_shared<Graph>();
    Builder inner(*body);
    inner.output("y", inner.apply(op, inner.input("x", row)));
    return body;
  };
  auto body = std::make_shared<Graph>();
  Builder inner(*body);
  Node *trip = inner.input("trip", {I64, {}}), *first = inner.input("a", row),
       *second = inner.input("b", row);
  Node *isOdd = inner.map(trip, [](const Expr &i) { return equal(i & 1, 1); });
  Node *sum = inner.apply(Add, {first, inner.input("step", row)});
  inner.output("more", inner.map(trip, [](const Expr &i) { return i < 4; }));
  inner.output("a", second);
  inner.output("b",
               inner.results(inner.add(op::If{makeBranch(Neg), makeBranch(Not)}, {isOdd, sum}))[0]);
  inner.output("each", first);
  ASSERT_EQ(getErrorMessage(inner.takeError()), "");
  Node *step = b.apply(Neg, addInput(I32, {9}));
  for (Node *result : b.results(b.add(op::Loop{body, 2, 7}, {b.scalar(I64, 7), b.scalar(Bool, 1),
                                                             addInput(I32, {9}), step, step})))
    addOutput(result);
  expectMatchesInterpreter();
}

TEST_P(Primitive, ALoopOverwritesOnlyWhatIsNoLongerRead) {
  const TensorType square = {I32, {20, 20}};
  auto body = std::make_shared<Graph>();
  Builder inner(*body);
  inner.input("trip", {I64, {}});
  SmallVector<Node *> old;
  for (const char *name : {"alone", "transposed", "multiplied", "reduced", "late"})
    old.push_back(inner.input(name, square));
  inner.output("more", inner.scalar(Bool, 1));
  inner.output("alone", inner.apply(Add, {old[0], old[1]}));
  inner.output("transposed", inner.apply(Sub, {old[1], inner.transpose(old[1], {1, 0})}));
  inner.output("multiplied", inner.apply(Not, inner.matMul(old[2], old[0])));
  Node *negated = inner.apply(Neg, old[3]);
  inner.output("reduced", inner.apply(Not, old[3]));
  Node *next = inner.apply(Not, old[4]);
  inner.output("late", next);
  inner.output("each", inner.apply(Xor, {next, old[4]}));
  inner.output("sums", inner.reduce(negated, ReductionKind::Sum, 1));
  ASSERT_EQ(getErrorMessage(inner.takeError()), "");
  SmallVector<Node *> operands = {b.scalar(I64, 3), b.scalar(Bool, 1)};
  for (size_t i = 0; i < old.size(); ++i)
    operands.push_back(addInput(I32, square.shape));
  SmallVector<Node *> results = b.results(b.add(op::Loop{body, 5, 3}, operands));
  addOutput(b.concat(ArrayRef(results).slice(1, 3), 1));
  for (Node *result : ArrayRef(results).drop_front(4))
    addOutput(result);
  expectMatchesInterpreter();
}

INGOT_TEST_ON_EVERY_TARGET(Primitive);

} // namespace
} // namespace ingot::test
