#include "Optimizer/GraphFixture.h"

#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Requantize.h"

namespace ingot::test {
namespace {

struct Score {
  double maxError = 0, equalFraction = 0, meanError = 0;
  /// Of the last Map.
  Expr body;
};

struct Problem {
  /// Multipliers are drawn log-uniformly between these.
  double minValue, maxValue;
  int byteTerms = 0;
  double largestByteMultiplier = 1;
  bool hasAccumulator = true;
};

class RequantizeTest : public GraphFixture {
protected:
  static constexpr int64_t rows = 400, channels = 16;

  double uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  }
  Tensor perChannel(double minValue, double maxValue) {
    Tensor values(ElemType::F64, {channels});
    for (double &value : values.mutableValues<double>())
      value =
          std::exp(uniform(std::log(minValue), std::log(maxValue))) * (drawInteger(0, 7) ? 1 : -1);
    return values;
  }

  /// Accumulators that land in and around the output's range, and some far outside it.
  Tensor makeAccumulators(const Tensor &multipliers, const Tensor &rest, int64_t bound) {
    Tensor values(ElemType::I32, {rows, channels});
    for (auto [i, value] : llvm::enumerate(values.mutableValues<int32_t>())) {
      const double aimed = (uniform(-20, 275) - rest.values<double>()[i]) /
                           multipliers.values<double>()[i % channels];
      value = drawInteger(0, 9) ? std::clamp<double>(std::round(aimed), -bound, bound)
                                : drawInteger(-bound, bound) >> drawInteger(0, 20);
    }
    return values;
  }

  /// Compares one random problem with exact arithmetic.
  Score scoreOnce(const Problem &problem) {
    reset();
    Requantization request = {.constant = Tensor(Scalar(ElemType::F64, drawInteger(0, 255)))};
    std::vector<Tensor> inputs;
    Tensor exact(ElemType::F64, {rows, channels});
    auto addTerm = [&](Node *node, const Tensor &values, const Tensor &multipliers) {
      request.terms.push_back({node, multipliers});
      inputs.push_back(values);
      exact =
          applyBinaryOp(ScalarOp::Add, exact, applyBinaryOp(ScalarOp::Mul, values, multipliers));
    };
    for (int term = 0; term < problem.byteTerms; ++term) {
      Tensor multipliers = perChannel(0.05, problem.largestByteMultiplier);
      addTerm(input({rows, channels}, ElemType::U8),
              makeRandomTensor({ElemType::U8, {rows, channels}}, random), multipliers);
      Tensor zero(Scalar(ElemType::F64, drawInteger(0, 255)));
      request.constant = applyBinaryOp(ScalarOp::Sub, request.constant,
                                       applyBinaryOp(ScalarOp::Mul, multipliers, zero));
    }
    exact = applyBinaryOp(ScalarOp::Add, exact, request.constant);
    Node *stand = nullptr;
    if (problem.hasAccumulator) {
      // A layer gives the bound on the accumulator, and an input then takes its place.
      constexpr int64_t depth = 4096;
      stand = b.matMul(b.fill({rows, depth}, Scalar(ElemType::U8, 0)),
                       b.fill({depth, channels}, Scalar(ElemType::I8, 0)));
      Tensor multipliers = perChannel(problem.minValue, problem.maxValue);
      addTerm(stand, makeAccumulators(multipliers, exact, computeMagnitudeBound(*stand)),
              multipliers);
    }
    Node *result = requantize(b, request, {rows, channels});
    if (!result)
      throw std::runtime_error("there is no integer form");
    output(result);
    if (stand)
      graph.replace(stand, input({rows, channels}, ElemType::I32));
    graph.removeDeadNodesAndSort();

    Score score = {.body = result->as<op::Map>()->body};
    const Tensor actual = unwrapOrFail(interpret(graph, inputs))[0];
    for (auto [ideal, actualOutput] :
         llvm::zip_equal(exact.values<double>(), actual.values<uint8_t>())) {
      const double error = actualOutput - std::clamp(std::round(ideal), 0.0, 255.0);
      score.maxError = std::max(score.maxError, std::abs(error));
      score.equalFraction += (error == 0) / double{rows * channels};
      score.meanError += error / (rows * channels);
    }
    return score;
  }

  void expectAccurate(const Problem &problem, double leastEqualShare) {
    constexpr int trials = 20;
    double equalFraction = 0, meanError = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const Score score = scoreOnce(problem);
      EXPECT_LE(score.maxError, 1);
      equalFraction += score.equalFraction / trials;
      meanError += score.meanError / trials;
    }
    EXPECT_GT(equalFraction, leastEqualShare);
    EXPECT_LT(std::abs(meanError), 0.003);
  }
};

TEST_F(RequantizeTest, TypicalLayers) { expectAccurate({1e-5, 1e-2}, 0.99); }
TEST_F(RequantizeTest, ShallowLayers) { expectAccurate({1e-3, 0.06}, 0.98); }
TEST_F(RequantizeTest, CoarseAccumulators) { expectAccurate({1e-3, 0.24}, 0.97); }
TEST_F(RequantizeTest, LargeMultipliers) { expectAccurate({0.05, 500}, 0.98); }
TEST_F(RequantizeTest, AnyMultipliersInOneLayer) { expectAccurate({1e-15, 1e9}, 0.98); }
TEST_F(RequantizeTest, ResidualAdd) { expectAccurate({1e-5, 1e-2, 1}, 0.985); }
TEST_F(RequantizeTest, ResidualAddOfCoarserUInt8) { expectAccurate({1e-5, 1e-2, 1, 4}, 0.96); }
TEST_F(RequantizeTest, SumOfUInt8) { expectAccurate({0, 0, 2, 1.5, false}, 0.97); }
TEST_F(RequantizeTest, RescaledUInt8) { expectAccurate({0, 0, 1, 300, false}, 0.97); }

TEST_F(RequantizeTest, WideTermsAreWithinOneLsb) {
  for (int trial = 0; trial < 60; ++trial) {
    reset();
    const ElemType type = trial % 2 ? ElemType::I16 : ElemType::U8;
    const double range = Scalar::highest(type).asDouble();
    Requantization request = {.constant = Tensor(Scalar(ElemType::F64, uniform(-range, range))),
                              .low = Tensor(Scalar::lowest(type)),
                              .high = Tensor(Scalar::highest(type))};
    std::vector<Tensor> inputs;
    Tensor exact = request.constant;
    for (ElemType termType : {ElemType::I32, ElemType::I16, ElemType::U8}) {
      const double limit = Scalar::highest(termType).asDouble();
      const Tensor multipliers =
          perChannel(range / limit / 100, range / limit * (termType == ElemType::I32 ? 1e6 : 2));
      Tensor values = makeRandomTensor({termType, {rows, channels}}, random);
      for (int64_t i = 0; i < values.size(); ++i)
        values.set(i, Scalar(termType, values.get(i).asInt() >>
                                           drawInteger(0, 8 * getByteSize(termType) - 1)));
      request.terms.push_back({input({rows, channels}, termType), multipliers});
      inputs.push_back(values);
      exact =
          applyBinaryOp(ScalarOp::Add, exact, applyBinaryOp(ScalarOp::Mul, values, multipliers));
    }
    Node *result = requantizeWide(b, request, {rows, channels});
    ASSERT_NE(result, nullptr);
    output(result);
    double maxError = 0;
    for (auto [actual, expected] :
         llvm::zip_equal(unwrapOrFail(interpret(graph, inputs))[0].toDoubles(), exact.toDoubles()))
      maxError =
          std::max(maxError,
                   std::abs(actual - std::clamp(expected, Scalar::lowest(type).asDouble(), range)));
    EXPECT_LT(maxError, 0.55);
  }
}

TEST_F(RequantizeTest, ATypicalEpilogueIsFiveOperations) {
  std::string operations;
  for (const Expr &expr : scoreOnce({1e-4, 1e-2}).body.postOrder())
    if (!expr->args.empty())
      operations += getName(expr->op).str() + " ";
  EXPECT_EQ(operations, "shr saturate mulhigh shr saturate ");
}

TEST_F(RequantizeTest, RejectsHugeTermsThatCancel) {
  auto term = [&](double multiplier) {
    return Requantization::Term{input({4}, ElemType::U8),
                                Tensor(Scalar(ElemType::F64, multiplier))};
  };
  EXPECT_EQ(requantize(b, {{term(500), term(-500)}, Tensor(Scalar(ElemType::F64, 0))}, {4}),
            nullptr);
}

} // namespace
} // namespace ingot::test
