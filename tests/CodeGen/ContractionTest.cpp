#include "KernelTest.h"

namespace ingot::test {
namespace {

using enum ElemType;
using testing::HasSubstr;
using testing::Not;

class Contraction : public KernelTest {
protected:
  Window makeRandomWindow(int64_t rank) {
    Window window = Window::fromKernel(Shape(rank, 1));
    for (int64_t axis : getAllAxes(rank)) {
      window.kernel[axis] = randomInt(1, 5);
      window.strides[axis] = randomInt(1, 2);
      window.dilations[axis] = randomInt(0, 3) ? 1 : 2;
      window.padBefore[axis] = randomInt(0, 2);
      window.padAfter[axis] = randomInt(0, 2);
    }
    return window;
  }

  Node *addConv(Node *x, int64_t outputs, op::Conv conv, bool hasConstantWeights = true) {
    Shape shape = {outputs, x->dim(1) / conv.groups};
    shape.append(conv.window.kernel);
    bool isFloatConv = isFloat(x->elem());
    if (!isFloatConv && conv.inputDensities.empty())
      conv.inputZeroPoint = Scalar(x->elem(), randomInt(0, 255)).asInt();
    ElemType weight = isFloatConv ? x->elem() : I8;
    Node *bias = randomInt(0, 3) ? addConstant(isFloatConv ? weight : I32, {outputs}) : nullptr;
    return b.conv(x, hasConstantWeights ? addConstant(weight, shape) : addInput(weight, shape),
                  bias, conv);
  }

  Node *addRandomConv(ElemType elem, int64_t groups, int64_t inputs, int64_t outputs, int64_t rank,
                      bool hasConstantWeights = true) {
    Window window = makeRandomWindow(rank);
    Shape shape = {randomInt(1, 2), groups * inputs};
    for (int64_t axis : getAllAxes(rank))
      shape.push_back(window.span(axis) + randomInt(0, rank == 3 ? 3 : 12));
    return addConv(addInput(elem, shape), groups * outputs, {window, groups}, hasConstantWeights);
  }

  /// A typical epilogue: per-channel scaling to 8 bits, by way of 16.
  Node *addRequantize(Node *accumulators) {
    Shape perChannel(accumulators->rank() - 1, 1);
    perChannel[0] = accumulators->dim(1);
    return b.map(
        accumulators, addConstant(I16, perChannel), [](const Expr &sum, const Expr &scale) {
          return saturatingCast(
              shiftRight(mulHigh(saturatingCast(shiftRight(sum, 3), I16), scale), 4) + 128, U8);
        });
  }

  static Window makePadded3x3() { return {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}; }
};

TEST_P(Contraction, FloatConvolutions) {
  for (int i = 0; i < 8; ++i)
    addOutput(addRandomConv(i == 7 ? F64 : F32, randomInt(0, 2) ? 1 : randomInt(2, 3),
                            randomInt(1, 9), randomInt(1, 70), i % 3 + 1, i % 4 != 0));
  expectMatchesInterpreter();
}

TEST_P(Contraction, IntegerConvolutions) {
  for (int i = 0; i < 8; ++i) {
    Node *accumulators =
        addRandomConv(std::array{U8, U8, I8, I16}[i % 4], randomInt(0, 2) ? 1 : randomInt(2, 3),
                      randomInt(1, 9), randomInt(1, 70), i % 3 + 1, i != 5);
    addOutput(i % 2 ? accumulators : addRequantize(accumulators));
  }
  expectMatchesInterpreter();
}

TEST_P(Contraction, Depthwise) {
  for (int i = 0; i < 6; ++i) {
    Node *accumulators = addRandomConv(std::array{U8, F32, I8}[i % 3], randomInt(2, 80), 1, 1,
                                       i == 5 ? 1 : 2, i != 4);
    addOutput(i == 0 ? addRequantize(accumulators) : accumulators);
  }
  expectMatchesInterpreter();
  EXPECT_THAT(programText, HasSubstr("depthwise"));
}

TEST_P(Contraction, SmallGroups) {
  for (auto [inputs, outputs] : {std::pair(2, 2), {1, 2}, {4, 4}, {3, 1}})
    for (ElemType elem : {U8, F32})
      addOutput(addRandomConv(elem, randomInt(2, 21), inputs, outputs, inputs == 4 ? 1 : 2));
  addOutput(addConv(addInput(F32, {1, 600, 5, 9}), 600, {makePadded3x3(), 600}));
  expectMatchesInterpreter();
}

TEST_P(Contraction, MatrixProducts) {
  for (int i = 0; i < 8; ++i) {
    ElemType left = i % 2 ? F32 : U8, right = i % 2 ? F32 : I8;
    int64_t rows = randomInt(0, 2) ? randomInt(1, 30) : 1, k = randomInt(1, 40),
            columns = randomInt(1, 90);
    Shape weightShape = {i % 3 ? 1 : 3, columns, k};
    Node *weights = b.transpose(
        i < 4 ? addConstant(right, weightShape) : addInput(right, weightShape), {0, 2, 1});
    if (i < 2)
      weights = addConstant(right, {k, columns});
    if (i == 7)
      weights = addInput(right, {2, 1, k, columns});
    Node *bias = i % 3 ? nullptr : addInput(i % 2 ? F32 : I32, {columns});
    addOutput(
        b.matMul(addInput(left, {2, 3, rows, k}), weights, bias, {i % 2 ? 0 : randomInt(0, 255)}));
  }
  addOutput(b.matMul(addInput(I64, {3, 5}), addInput(I64, {5, 7})));
  addOutput(b.matMul(addInput(F32, {3, 0}), addInput(F32, {0, 7}), addConstant(F32, {7})));
  expectMatchesInterpreter();
}

TEST_P(Contraction, Int16AccumulatorsWidenBeforeTheyOverflow) {
  const int64_t rows = randomInt(40, 47), k = 32 * randomInt(12, 20), columns = randomInt(130, 160);
  // Inputs that follow the signs of the weights make each bound the true sum.
  std::vector<int64_t> signs(k);
  for (int64_t kIndex : getAllAxes(k))
    signs[kIndex] = kIndex % 8 < 4 ? 1 - 2 * randomInt(0, 1) : -signs[kIndex - 4];
  for (bool aligned : {true, false}) {
    Tensor x(U8, {2, rows, k}), weights(I8, {aligned ? 1 : 2, k, columns});
    for (int64_t row : getAllAxes(2 * rows)) {
      const int64_t amplitude = row * 127 / (2 * rows - 1),
                    mean = randomInt(amplitude, 255 - amplitude);
      for (int64_t kIndex : getAllAxes(k))
        x.set(row * k + kIndex, Scalar(U8, mean + (aligned ? signs[kIndex] * amplitude
                                                           : randomInt(-amplitude, amplitude))));
    }
    for (int64_t i = 0; i < weights.size(); ++i) {
      const int64_t size = (i % columns + 1) * 64 / columns * (i % 2 ? 1 : -1);
      weights.set(i, Scalar(I8, aligned ? signs[i / columns] * size : randomInt(-64, 64)));
    }
    addOutput(
        b.matMul(addInput(x), b.constant(weights), nullptr, {aligned ? 0 : randomInt(0, 255)}));
  }
  expectMatchesInterpreter();
  if (GetParam().name == "Avx2")
    EXPECT_EQ(countKernels("int16-accumulation"), 2);
}

TEST_P(Contraction, ALargeBatchIsSplitIntoImages) {
  const Window pointwise = Window::fromKernel({1, 1});
  Node *x = addConv(addInput(F32, {3, 2, 60, 60}), 24, {pointwise});
  Node *mean = b.reduce(x, ReductionKind::Sum, {2, 3});
  Node *y = addConv(b.apply(ScalarOp::Mul, {x, mean}), 3, {pointwise});
  addOutput(b.apply(ScalarOp::Add, {y, b.reduce(y, ReductionKind::Max, 0)}));
  addOutput(mean);
  expectMatchesInterpreter();
  if (hasCaches())
    EXPECT_EQ(countKernels("contraction"), isFastApplicationCore() ? 2 * 3 : 2);
}

TEST_P(Contraction, LargeAttentionIsSplitIntoBlocks) {
  const int64_t rows = 410, keys = 403;
  Node *scores =
      b.matMul(addInput(F32, {2, rows, 3}), b.transpose(addInput(F32, {2, keys, 3}), {0, 2, 1}));
  Node *masked = b.apply(ScalarOp::Add, {scores, addInput(F32, {rows, keys})});
  addOutput(b.matMul(b.add(op::Softmax{2}, masked), addInput(F32, {1, keys, 5})));
  expectMatchesInterpreter();
  if (hasCaches())
    EXPECT_LT(compileGraph()->workspaceBytes(), scores->type().bytes() / 2);
  else
    EXPECT_EQ(countKernels("softmax"), 1);
}

TEST_P(Contraction, Int16AttentionHeads) {
  for (int64_t size : {7, 32}) {
    auto addHeads = [&](ShapeRef order) {
      Node *layer =
          b.matMul(addInput(ElemType::U8, {21, 8}), addConstant(ElemType::I8, {8, 3 * size}));
      return b.map(b.transpose(b.reshape(layer, {21, 3, size}), order),
                   [](const Expr &sum) { return cast(sum / 256, ElemType::I16); });
    };
    Node *scores = b.map(b.matMul(addHeads({1, 0, 2}), addHeads({1, 2, 0})),
                         [](const Expr &sum) { return cast(sum / 16384, ElemType::I16); });
    Node *mixed = b.transpose(b.matMul(scores, addHeads({1, 0, 2})), {1, 0, 2});
    addOutput(b.apply(ScalarOp::Neg, b.reshape(mixed, {21, 3 * size})));
  }
  expectMatchesInterpreter();
}

TEST_P(Contraction, WeightPairsAtTheSaturationLimit) {
  Tensor maxInputs(U8, {3, 8});
  llvm::fill(maxInputs.mutableValues<uint8_t>(), 255);
  for (auto [first, second] :
       {std::pair(127, 1), {-64, -64}, {127, -128}, {127, 2}, {-128, -1}, {-128, -128}}) {
    Tensor weights(I8, {8, 20});
    for (int64_t i = 0; i < weights.size(); ++i)
      weights.set(i, Scalar(I8, i / 20 % 2 ? second : first));
    addOutput(b.matMul(addInput(maxInputs), b.constant(weights)));
  }
  expectMatchesInterpreter();
}

TEST_P(Contraction, ResidualBlocksShareHalosAndWorkInPlace) {
  Node *x = addRequantize(addConv(addInput(U8, {1, 3, 19, 17}), 24, {makePadded3x3()}));
  for (int block = 0; block < 2; ++block) {
    Node *inner = addRequantize(addConv(x, 24, {makePadded3x3(), block ? 24 : 1}));
    x = b.map(addRequantize(addConv(inner, 24, {Window::fromKernel({1, 1})})), x, std::bit_xor<>());
  }
  Node *pooled = b.add(op::Pool{ReductionKind::Max, makePadded3x3()}, x);
  addOutput(addConv(b.concat({addRequantize(addConv(x, 7, {makePadded3x3()})), pooled, x}, 1), 5,
                    {makePadded3x3()}));
  expectMatchesInterpreter();
}

TEST_P(Contraction, SkippingZerosIsExactAtAnyDensity) {
  for (int i = 0; i < 6; ++i) {
    const int64_t channels = 32 * randomInt(1, 10), side = i == 5 ? 1 : randomInt(3, 9);
    // From no zeros, which contradicts the hint, to all zeros.
    Tensor image =
        makeRandomTensor({i % 2 ? F32 : U8, {randomInt(1, 2), side, side, channels}}, random);
    for (int64_t group = 0; group < image.size(); group += 4)
      for (int64_t member = randomInt(0, 3) < i ? 0 : 4; member < 4; ++member)
        image.set(group + member, Scalar(image.elem(), 0));
    Node *x = b.map(b.transpose(addInput(image), {0, 3, 1, 2}),
                    [](const Expr &v) { return maximum(v, 0); });
    Window window =
        i < 2 ? Window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}} : Window::fromKernel({1, 1});
    Node *accumulators =
        addConv(x, randomInt(64, 300), {window, 1, 0, std::vector(channels, 0.05F)});
    addOutput(i == 2 ? addRequantize(accumulators) : accumulators);
  }
  expectMatchesInterpreter();
  if (isAvx())
    EXPECT_THAT(programText, HasSubstr("sparse"));
}

/// Small inputs are accumulated four iterations at a time in 16 bits, which an input of 64 could
/// overflow.
TEST_P(Contraction, SparseInputsAtTheSmallInputLimit) {
  Tensor x(U8, {60, 96}), weights(I8, {96, 64});
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, Scalar(U8, i / 96 < 3 ? 63 + i / 96
                                   : std::array{0, 63, 63, 63, 64, 255}[randomInt(0, i / 96 % 6)]));
  for (int64_t i = 0; i < weights.size(); ++i)
    weights.set(i, Scalar(I8, i % 2 ? 64 : -64));
  addOutput(b.matMul(addInput(x), b.constant(weights), nullptr, {0, std::vector(96, 0.05F)}));
  expectMatchesInterpreter();
  if (saturatesPairs())
    EXPECT_THAT(programText, HasSubstr("read large-input-mask"));
}

TEST_P(Contraction, ReorderingChannelsChangesNoResult) {
  auto addHintedConv = [&](Node *x, int64_t outputs, const Window &window, int64_t groups = 1) {
    std::vector<float> densities(x->dim(1));
    std::ranges::generate(densities,
                          [&] { return randomInt(0, 1) ? 0.9F : 0.01F * randomInt(0, 9); });
    return addRequantize(addConv(x, outputs, {window, groups, 0, densities}));
  };
  const Window pointwise = Window::fromKernel({1, 1});
  Node *x = addHintedConv(addInput(U8, {1, 32, 6, 5}), 64, pointwise);
  Node *inner = addHintedConv(addHintedConv(x, 32, makePadded3x3()), 32, makePadded3x3(), 32);
  x = b.add(op::Pool{ReductionKind::Max, makePadded3x3()},
            b.apply(ScalarOp::Xor, {addHintedConv(inner, 64, pointwise), x}));
  // This one is also an output, so its order is fixed.
  Node *exposed = addHintedConv(b.slice(x, 2, 0, 3, 2), 64, pointwise);
  addOutput(exposed);
  Node *features = b.reshape(
      b.reduce(addHintedConv(exposed, 96, pointwise), ReductionKind::Max, {2, 3}), {1, 96});
  addOutput(b.matMul(features, addConstant(I8, {96, 10})));
  expectMatchesInterpreter();
}

TEST_P(Contraction, ZeroTimesAnInfiniteWeightIsNotSkipped) {
  Tensor weights = makeRandomTensor({F32, {64, 128}}, random);
  weights.set(5, Scalar::highest(F32));
  Node *x = b.map(addInput(Tensor(F32, {20, 64})), [](const Expr &v) { return maximum(v, 0); });
  addOutput(b.map(b.matMul(x, b.constant(weights)), isNaN));
  expectMatchesInterpreter();
}

TEST_P(Contraction, NarrowConvolutionsBecomePointwise) {
  Node *shared = addInput(F32, {2, 40, 17, 19});
  addOutput(addConv(shared, 1, {{{2, 3}, {1, 1}, {1, 2}, {0, 2}, {1, 0}}}));
  addOutput(addConv(shared, 2, {{{2, 2}, {1, 1}, {1, 1}, {1, 0}, {0, 1}}}));
  Node *first = addConv(addInput(F32, {1, 48, 20, 21}), 3, {makePadded3x3()});
  addOutput(addConv(b.apply(ScalarOp::Abs, first), 20, {makePadded3x3()}));
  addOutput(addConv(addInput(F32, {1, 33, 90}), 1, {Window::fromKernel({15})}));
  expectMatchesInterpreter();
  if (isAvx())
    EXPECT_THAT(programText, HasSubstr("f32[1, 506, 27]"));
}

TEST_P(Contraction, SmallMMatMulSkipsPacking) {
  for (int64_t rows : {1, 2}) {
    const int64_t k = randomInt(16, 300), columns = randomInt(1, 40);
    Node *keys = b.transpose(addInput(F32, {3, columns, k}), {0, 2, 1});
    Node *queries = addInput(F32, {rows == 1 ? 3 : 1, rows, k});
    addOutput(b.apply(ScalarOp::Add, {b.matMul(queries, keys), addInput(F32, {columns})}));
  }
  expectMatchesInterpreter();
  if (getTargetInfo().costs.maxReductionMatMulRows >= 2)
    EXPECT_EQ(countKernels("contraction"), 0);
}

TEST_P(Contraction, Winograd) {
  for (ElemType elem : {F32, U8}) {
    Node *accumulators = addConv(addInput(elem, {randomInt(1, 2), 96 + randomInt(0, 3),
                                                 randomInt(23, 26), randomInt(23, 26)}),
                                 randomInt(64, 70), {makePadded3x3()});
    addOutput(elem == U8 ? addRequantize(accumulators) : accumulators);
  }
  expectMatchesInterpreter();
  if (isAvx())
    EXPECT_THAT(programText, HasSubstr("winograd input"));
}

TEST_P(Contraction, WinogradKeepsItsSqnrOverManyChannels) {
  addOutput(addConv(addInput(F32, {1, 523, 16, 16}), 16, {makePadded3x3()}));
  expectMatchesInterpreter(115);
}

/// Sums of 2^25 or more would be wrong, so Winograd must stop exactly there.
TEST_P(Contraction, IntegerWinogradAtTheOverflowLimit) {
  for (int64_t channels : {114, 115}) {
    Tensor image(U8, {1, channels, 24, 24}), weights(I8, {64, channels, 3, 3});
    llvm::fill(image.mutableValues<uint8_t>(), 255);
    llvm::fill(weights.mutableValues<int8_t>(), -128);
    // Alternating signs drive the transformed inputs and weights to their extremes too.
    for (int64_t i = image.size() / 2; channels == 114 && i < image.size(); ++i)
      image.set(i, Scalar(U8, i / 24 / 24 < 4 || i % 24 < 8 || (i / 2 + i / 48) % 2 ? 255 : 0));
    addOutput(b.conv(addInput(image), b.constant(weights), nullptr, {makePadded3x3()}));
  }
  expectMatchesInterpreter();
  if (isAvx())
    EXPECT_THAT(programText, HasSubstr("114, 6, 6]"));
  EXPECT_THAT(programText, Not(HasSubstr("115, 6, 6]")));
}

TEST_P(Contraction, DepthFirstTilingIsBitExact) {
  constexpr int64_t side = 24, channels = 32;
  Node *x = addRequantize(addConv(b.transpose(addInput(U8, {1, side, side, 3}), {0, 3, 1, 2}),
                                  channels, {makePadded3x3()}));
  x = b.map(addRequantize(addConv(x, channels, {makePadded3x3(), channels})), x, std::bit_xor<>());
  addOutput(b.reduce(addRequantize(addConv(x, channels, {Window::fromKernel({1, 1})})),
                     ReductionKind::Sum, {2, 3}));
  // Less than one intermediate tensor.
  maxRam = side * side * channels * 2 / 3;
  expectMatchesInterpreter();
  EXPECT_THAT(programText, HasSubstr("table {"));
  EXPECT_GT(countKernels("move"), 0);
}

INGOT_TEST_ON_EVERY_TARGET(Contraction);

} // namespace
} // namespace ingot::test
