// From a float graph, through a profile, to an integer one.
#include "Optimizer/GraphFixture.h"

#include "ingot/Backends/Profiler.h"
#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Quantization.h"
#include "ingot/Quantization/Requantize.h"

namespace ingot::test {
namespace {

using enum ScalarOp;
using testing::ElementsAre;
using testing::HasSubstr;

class QuantizeTest : public GraphFixture {
protected:
  Profiler makeProfiler() {
    EXPECT_EQ(getErrorMessage(b.takeError()), "");
    optimize(graph);
    return unwrapOrFail(Profiler::create(
        graph.clone(), [](Graph observed) -> Expected<std::unique_ptr<Executable>> {
          return makeInterpreter(std::move(observed));
        }));
  }

  void calibrate() {
    Profiler profiler = makeProfiler();
    for (int count = 0; count < 32; ++count)
      unwrapOrFail(profiler.run(sample()));
    profile = profiler.profile();
  }

  /// Quantizes into `result`, and returns the mean SQNR on new samples.
  double quantizeAndMeasureSqnr(const QuantizationOptions &options = {}) {
    result = graph.clone();
    summary = unwrapOrFail(quantize(result, profile, options));
    finishOptimizing(result);
    constexpr int samples = 4;
    double total = 0;
    for (int count = 0; count < samples && !options.convertPlaceholders; ++count)
      total += computeMinSqnr(result, sample());
    return total / samples;
  }

  std::vector<Precision> getPrecisions() const {
    std::vector<Precision> all;
    for (const LayerSummary &layer : summary.layers)
      all.push_back(layer.precision);
    return all;
  }

  /// Inputs and outputs are not counted, nor is the node that makes an output.
  int64_t countFloatTensors() const {
    return llvm::count_if(result.nodes(), [](const Node *node) {
      return isFloat(node->elem()) && !node->operands().empty() && !node->users().empty() &&
             !node->users().front()->is<op::Output>();
    });
  }

  /// Stem, residual blocks with and without a projection, squeeze-excite, concat and a head.
  Node *buildConvolutionalNetwork() {
    Node *x = relu(conv(input({1, 3, 12, 12}), 8, 3));
    x = b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, x);
    x = relu(apply(Add, {conv(relu(conv(x, 4, 3)), 8), x}));
    x = relu(apply(Add, {conv(x, 12, 1, 2), conv(relu(conv(x, 4, 3, 2)), 12)}));
    x = conv(x, 12, 3, 1, 12);
    x = apply(Mul, {x, apply(Sigmoid, x)});
    x = apply(Mul, {x, apply(Sigmoid, conv(relu(conv(mean(x, {2, 3}), 4)), 12))});
    x = b.concat({relu(conv(x, 5)), relu(conv(x, 3, 3))}, 1);
    return dense(b.reshape(mean(x, {2, 3}), {1, 8}), 10);
  }

  Node *scaleChannels(Node *x, double ratio) {
    std::vector<double> scales(x->dim(-1), 1);
    scales[1] = ratio;
    return apply(Mul, {x, b.constant(makeTensorAlongAxis(scales, ElemType::F32, 1, 0))});
  }

  /// Two heads. The values are `cache` if that is given.
  Node *attention(Node *x, Node *cache = nullptr) {
    const int64_t tokens = x->dim(1);
    auto heads = [&](ShapeRef order) {
      return b.transpose(b.reshape(dense(x, 32), {1, tokens, 2, 16}), order);
    };
    Node *queries = heads({0, 2, 1, 3}), *keys = heads({0, 2, 3, 1});
    Node *values = cache ? cache : heads({0, 2, 1, 3});
    source("MatMul");
    Node *scores = b.map(b.matMul(queries, keys), [](const Expr &v) { return v / 4; });
    Node *weights = b.add(op::Softmax{3}, scores);
    source("MatMul");
    return b.reshape(b.transpose(b.matMul(weights, values), {0, 2, 1, 3}), {1, tokens, 32});
  }

  std::function<std::vector<Tensor>()> sample = [&] { return drawInputs(graph); };
  Profile profile;
  Graph result;
  QuantizationSummary summary;
};

TEST_F(QuantizeTest, AConvolutionalNetworkIsIntegerFromEndToEnd) {
  output(buildConvolutionalNetwork());
  calibrate();
  EXPECT_GT(quantizeAndMeasureSqnr(), 35);
  EXPECT_EQ(summary.getMacFraction(Precision::Int8), 1);
  EXPECT_EQ(countFloatTensors(), 0);
  for (const Node *map : findNodes<op::Map>(result))
    EXPECT_LE(llvm::count_if(map->operands(), [](const Node *x) { return isContraction(*x); }), 1);
}

TEST_F(QuantizeTest, AResidualAddReadsTheAccumulator) {
  Node *x = relu(conv(input({1, 4, 6, 6}), 16));
  output(conv(relu(apply(Add, {conv(x, 16, 3), x})), 4));
  calibrate();
  EXPECT_GT(quantizeAndMeasureSqnr(), 30);
  const std::vector<Node *> layers = findNodes<op::Conv>(result);
  EXPECT_THAT(layers[1]->getSingleUser()->operands(), testing::Contains(layers[1]->operand(0)));
  EXPECT_EQ(layers[1]->getSingleUser(), layers[2]->operand(0));
}

TEST_F(QuantizeTest, EveryOptionGivesAWorkingNetwork) {
  output(buildConvolutionalNetwork());
  calibrate();
  for (Calibration calibration : {Calibration::MinMax, Calibration::KL, Calibration::Percentile})
    EXPECT_GT(quantizeAndMeasureSqnr({.calibration = calibration}), 30);
  for (Schema schema :
       {Schema::Symmetric, Schema::SymmetricWithUInt8, Schema::SymmetricWithPower2Scale})
    EXPECT_GT(quantizeAndMeasureSqnr({.schema = schema}), 25);
  EXPECT_GT(quantizeAndMeasureSqnr(
                {.perChannelWeights = false, .biasCorrection = false, .equalization = false}),
            28);
  EXPECT_GT(quantizeAndMeasureSqnr({.precision = Precision::Int16}), 45);
  EXPECT_EQ(summarizeLayers(result).getMacFraction(Precision::Int16), 1);
}

TEST_F(QuantizeTest, PairsOfWeightsNeverSaturate) {
  for (int64_t depth : {1, 3, 8})
    for (int64_t groups : {1, 2})
      output(conv(input({1, depth * groups, 5, 5}), 6, 3, 1, depth == 1 ? 1 : groups));
  output(b.matMul(input({4, 33}), apply(Abs, constant({33, 7}))));
  calibrate();
  for (bool perChannel : {true, false}) {
    quantizeAndMeasureSqnr({.perChannelWeights = perChannel});
    EXPECT_EQ(summary.getMacFraction(Precision::Int8), 1);
    for (const Node *layer : result.nodes()) {
      if (!isContraction(*layer))
        continue;
      const bool isConv = layer->is<op::Conv>();
      const Tensor rows =
          layer->operand(1)->constant()->transposed(isConv ? Shape{0, 2, 3, 1} : Shape{1, 0});
      const int64_t run = rows.shape().back() * (isConv ? 3 : 1);
      ArrayRef<int8_t> w = rows.values<int8_t>();
      for (int64_t i = 0; i < rows.size(); ++i)
        if (i % run % 2 == 1)
          EXPECT_LE(std::abs(w[i - 1] + w[i]), 128);
    }
  }
}

TEST_F(QuantizeTest, DeepLayersCannotOverflow) {
  output(b.matMul(input({1, 140'000}),
                  b.constant(expandTensor(Tensor(Scalar(ElemType::F32, 1)), {140'000, 1}))));
  profile.tensors["in0"].observe({0, 1}, 1);
  sample = [] { return std::vector{expandTensor(Tensor(Scalar(ElemType::F32, 1)), {1, 140'000})}; };
  for (Precision precision : {Precision::Int8, Precision::Int16}) {
    EXPECT_GT(quantizeAndMeasureSqnr({.precision = precision}), 35);
    EXPECT_LE(computeMagnitudeBound(*findNodes<op::MatMul>(result).at(0)), INT32_MAX);
  }
}

TEST_F(QuantizeTest, BiasCorrectionRemovesTheMeanError) {
  Node *x = b.map(input({64, 256}), [](const Expr &v) { return v * 0.2 + 1; });
  output(dense(x, 32));
  calibrate();
  EXPECT_GT(quantizeAndMeasureSqnr(), quantizeAndMeasureSqnr({.biasCorrection = false}) + 4);
}

TEST_F(QuantizeTest, EqualizationKeepsUnevenChannelsInEightBits) {
  Node *x = scaleChannels(input({16, 8}), 1e4);
  output(b.matMul(x, b.transpose(scaleChannels(constant({8, 8}), 1e-4), {1, 0})));
  calibrate();
  EXPECT_GT(quantizeAndMeasureSqnr(), 33);
  EXPECT_THAT(getPrecisions(), ElementsAre(Precision::Int8));
  EXPECT_GT(quantizeAndMeasureSqnr({.equalization = false}), 100);
  EXPECT_THAT(summary.layers[0].reason, HasSubstr("needs more than 16 bits"));
}

TEST_F(QuantizeTest, SmoothActivationsOfUnevenChannelsNeedNoFloat) {
  const std::function<Expr(Expr)> functions[] = {
      [](const Expr &x) { return x * sigmoid(x); },
      [](const Expr &x) { return x * clamp(x / 6 + 0.5, 0, 1); },
      [](const Expr &x) { return x * 0.5 * (erf(x * std::sqrt(0.5)) + 1); }};
  for (const auto &function : functions) {
    reset();
    Node *x = b.map(scaleChannels(dense(input({64, 32}), 8), 40), function);
    output(b.matMul(x, b.transpose(scaleChannels(constant({8, 8}), 1.0 / 40), {1, 0})));
    calibrate();
    EXPECT_GT(quantizeAndMeasureSqnr(), 31);
    EXPECT_EQ(countFloatTensors(), 0);
    EXPECT_EQ(summary.getMacFraction(Precision::Int8), 1);
  }
}

TEST_F(QuantizeTest, EmbeddingTableIsStoredInInt8) {
  Node *table = apply(Mul, {constant({1024, 32}), apply(Exp, constant({1024, 1}, 3))});
  Node *ids = b.cast(input({2, 5}, ElemType::U8), ElemType::I64);
  output(b.add(op::Normalize{2, 0}, b.gather(table, ids, 0)));
  optimize(graph);
  EXPECT_GT(quantizeAndMeasureSqnr({.mode = QuantizationMode::Dynamic}), 42);
  for (const Node *node : findNodes<op::Constant>(result))
    EXPECT_LE(node->type().bytes(), 1024 * 32);
}

TEST_F(QuantizeTest, RowsOfVeryDifferentSizeGetSixteenBits) {
  Node *x = b.map(input({8, 16}),
                  [](const Expr &v) { return select(Expr::index(0) < 4, v * 0.01, 100); });
  output(b.slice(dense(x, 8), 0, 0, 4));
  calibrate();
  quantizeAndMeasureSqnr();
  EXPECT_THAT(getPrecisions(), testing::Not(ElementsAre(Precision::Int8)));
  EXPECT_THAT(summary.layers[0].reason, HasSubstr("needs more than"));
}

TEST_F(QuantizeTest, TheUserChoosesThePrecisionOfLayers) {
  output(dense(b.reshape(relu(conv(relu(conv(input({1, 3, 4, 4}), 4, 3)), 4)), {1, 64}), 5));
  calibrate();
  using enum Precision;
  for (const char *pattern : {"Conv0", "Co*0"}) {
    EXPECT_GT(quantizeAndMeasureSqnr({.keepInFloat = {pattern}, .requireAllQuantized = true}), 30);
    EXPECT_THAT(getPrecisions(), ElementsAre(Float, Int8, Int8));
  }
  quantizeAndMeasureSqnr({.keepInFloat = {"FullyConnected"}});
  EXPECT_THAT(getPrecisions(), ElementsAre(Int8, Int8, Float));
  profile.layers.at("Conv2") = Int16;
  profile.layers.at("MatMul4") = Float;
  EXPECT_GT(quantizeAndMeasureSqnr(), 30);
  summary = summarizeLayers(result);
  EXPECT_THAT(getPrecisions(), ElementsAre(Int8, Int16, Float));
  EXPECT_THAT(getErrorMessage(quantize(graph, profile, {.keepInFloat = {"Cnov"}})),
              HasSubstr("'Cnov' matches no node"));
}

TEST_F(QuantizeTest, LayerWithoutRangeStaysInFloatWithReason) {
  output(dense(input({2, 4}), 4));
  EXPECT_EQ(quantizeAndMeasureSqnr(), HUGE_VAL);
  EXPECT_THAT(summary.layers[0].reason, HasSubstr("no range for 'in0'"));
  EXPECT_THAT(getErrorMessage(quantize(graph, profile, {.requireAllQuantized = true})),
              HasSubstr("MatMul 'MatMul0'"));
}

TEST_F(QuantizeTest, DynamicQuantizationNeedsNoProfile) {
  Node *rows = apply(Mul, {input({1, 6, 32}), apply(Exp, constant({6, 1}, 3))});
  output(b.add(op::Normalize{2, 0}, dense(relu(dense(rows, 48)), 16)));
  for (Schema schema : {Schema::Asymmetric, Schema::Symmetric}) {
    EXPECT_GT(quantizeAndMeasureSqnr({.mode = QuantizationMode::Dynamic, .schema = schema}), 33);
    EXPECT_EQ(summarizeLayers(result).getMacFraction(Precision::Int8), 1);
  }
}

TEST_F(QuantizeTest, AttentionHasSixteenBitsAndCannotOverflow) {
  output(dense(attention(input({1, 24, 32})), 8));
  calibrate();
  for (QuantizationMode mode : {QuantizationMode::Static, QuantizationMode::Dynamic}) {
    EXPECT_GT(quantizeAndMeasureSqnr({.mode = mode, .requireAllQuantized = true}), 30);
    EXPECT_EQ(llvm::count(getPrecisions(), Precision::Int16), 2);
    for (const Node *product : findNodes<op::MatMul>(result))
      EXPECT_EQ(product->elem(), ElemType::I32);
  }
  // Far beyond the profile, the scores' operands stop at what their sums can hold.
  quantizeAndMeasureSqnr({.keepInFloat = {"MatMul0", "MatMul1"}});
  const std::vector<Node *> products = findNodes<op::MatMul>(result);
  const Node *scores = *llvm::find_if(
      products, [](const Node *product) { return product->operand(1)->elem() == ElemType::I16; });
  EXPECT_LE(computeMagnitudeBound(*scores), INT32_MAX);
}

TEST_F(QuantizeTest, AttentionToACacheOrOfFewTokensStaysInFloat) {
  auto getReasons = [&] {
    quantizeAndMeasureSqnr({.mode = QuantizationMode::Dynamic});
    return llvm::map_to_vector(summary.layers, std::mem_fn(&LayerSummary::reason));
  };
  Node *x = input({1, 24, 32});
  output(attention(x, input({1, 2, 24, 16})));
  EXPECT_THAT(getReasons(), testing::Contains(HasSubstr("from outside the model")));
  reset();
  output(attention(input({1, 4, 32})));
  EXPECT_THAT(getReasons(), testing::Contains(HasSubstr("too few tokens")).Times(2));
}

TEST_F(QuantizeTest, TokensOfVeryDifferentSizeGetTheirOwnScales) {
  Node *x = b.map(attention(input({1, 64, 32})),
                  [](const Expr &v) { return select(Expr::index(1) < 1, v * 30, v); });
  output(b.add(op::Normalize{2, 0}, dense(x, 16)));
  calibrate();
  const double own = quantizeAndMeasureSqnr();
  EXPECT_GT(own, 30);
  EXPECT_EQ(getPrecisions().back(), Precision::Int8);
  EXPECT_GT(own, quantizeAndMeasureSqnr({.precision = Precision::Int8, .rowScales = false}) + 8);
}

TEST_F(QuantizeTest, GeluBeforePerTokenScalesIsAPolynomial) {
  Node *x = b.map(dense(input({1, 8, 32}), 64),
                  [](const Expr &v) { return v * 0.5 * (erf(v * std::sqrt(0.5)) + 1); });
  output(dense(x, 16));
  EXPECT_GT(quantizeAndMeasureSqnr({.mode = QuantizationMode::Dynamic}), 36);
  for (const Node *map : findNodes<op::Map>(result))
    EXPECT_FALSE(map->as<op::Map>()->body.contains(Erf));
}

TEST_F(QuantizeTest, LayersInLoopsAreQuantized) {
  auto body = std::make_shared<Graph>();
  Builder inner(*body, {{"cell", "RNN"}});
  inner.input("i", {ElemType::I64, {}});
  Node *product = inner.matMul(inner.input("state", {ElemType::F32, {4, 16}}),
                               inner.constant(normal({16, 16}, 0.25)));
  inner.output("go", inner.scalar(ElemType::Bool, true));
  inner.output("next", inner.apply(Tanh, product));
  output(
      b.results(b.add(op::Loop{body, 1, 3}, {b.scalar(ElemType::I64, 3),
                                             b.scalar(ElemType::Bool, true), input({4, 16})}))[1]);
  calibrate();
  for (QuantizationMode mode : {QuantizationMode::Static, QuantizationMode::Dynamic}) {
    EXPECT_GT(quantizeAndMeasureSqnr({.mode = mode}), 27);
    EXPECT_EQ(summarizeLayers(result).getMacFraction(Precision::Int8), 1);
    EXPECT_EQ(summary.layers.at(0).multiplyAdds, 3 * 4 * 16 * 16);
  }
}

TEST_F(QuantizeTest, ConvertedPlaceholdersLeaveNoFloatAtAll) {
  output(b.add(op::Softmax{1}, buildConvolutionalNetwork()));
  calibrate();
  quantizeAndMeasureSqnr({.convertPlaceholders = true});
  for (const Node *node : result.nodes())
    EXPECT_FALSE(isFloat(node->elem())) << toString(node->origin);
  const QuantizedTensor in = summary.inputs.at(0), out = summary.outputs.at(0);
  const Tensor x = sample()[0];
  const Tensor bytes =
      evaluateMap(quantize(Expr::operand(0, ElemType::F32), Expr(ElemType::F32, in.scale),
                           Expr(in.elem, in.zeroPoint)),
                  x, x.shape());
  const Tensor y =
      evaluateMap(dequantize(Expr::operand(0, out.elem), Expr(ElemType::F32, out.scale),
                             Expr(out.elem, out.zeroPoint)),
                  unwrapOrFail(interpret(result, bytes)), {1, 10});
  EXPECT_GT(computeSqnr(unwrapOrFail(interpret(graph, x))[0], y), 30);
}

TEST_F(QuantizeTest, Int16LayersBetweenIntegerInputsAndOutputsNeedNoFloat) {
  output(buildConvolutionalNetwork());
  calibrate();
  for (bool promotesAll : {false, true}) {
    size_t index = 0;
    for (auto &[name, precision] : profile.layers)
      precision = promotesAll || index++ % 2 ? Precision::Int16 : Precision::Int8;
    result = graph.clone();
    summary = unwrapOrFail(quantize(
        result, profile,
        {.inputTypes = {{"in0", ElemType::I16}}, .outputTypes = {{"out0", ElemType::I16}}}));
    finishOptimizing(result);
    for (const Node *node : result.nodes())
      EXPECT_FALSE(isFloat(node->elem())) << toString(node->origin);
    const Tensor x = sample()[0];
    const Tensor q = evaluateMap(
        cast(roundEven(Expr::operand(0, ElemType::F32) / summary.inputs[0].scale), ElemType::I16),
        x, x.shape());
    const Tensor y =
        evaluateMap(cast(Expr::operand(0, ElemType::I16), ElemType::F32) * summary.outputs[0].scale,
                    unwrapOrFail(interpret(result, q)), {1, 10});
    EXPECT_GT(computeSqnr(unwrapOrFail(interpret(graph, x))[0], y), promotesAll ? 45 : 35);
  }
}

TEST_F(QuantizeTest, ProfilingNamesTheTensorThatIsNotFinite) {
  Node *root = apply(Sqrt, input({2}));
  root->tensorName = "root";
  output(relu(root));
  output(apply(Neg, root));
  Profiler profiler = makeProfiler();
  EXPECT_THAT(getErrorMessage(profiler.run(Tensor::from<float>({2}, {1, NAN}))),
              HasSubstr("element 1 of input 'in0' is NaN"));
  EXPECT_THAT(getErrorMessage(profiler.run(Tensor::from<float>({2}, {1, -1}))),
              HasSubstr("'root'"));
}

} // namespace
} // namespace ingot::test
