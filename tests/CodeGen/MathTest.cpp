// The interpreter computes the unexpanded operations with libm, which makes it the reference.
#include "TestSupport.h"

#include "ingot/CodeGen/Math.h"
#include "ingot/Interpreter/Interpreter.h"

#include <cfloat>
#include <numeric>

namespace ingot {
namespace {

using enum ElemType;
using Values = std::vector<double>;

Values getSpecialValues() {
  Values values = {NAN};
  for (double size : Values{0, 0.25, 0.5, 1, 2, 3, 2.5, 88.7, 88.8, 709.7, 709.8, 1e10, FLT_MIN,
                            FLT_TRUE_MIN, FLT_MAX, DBL_MIN, DBL_TRUE_MIN, DBL_MAX, HUGE_VAL})
    values.insert(values.end(), {size, -size});
  return values;
}

/// Special values, then in turn any bit pattern, small numbers and moderate ones.
Tensor makeSample(ElemType type, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  Tensor sample(type, {30000});
  for (int64_t i = 0; i < sample.size(); ++i)
    sample.set(i, i % 3 == 0 ? Scalar::fromBits(type, random())
                             : Scalar(type, uniform(random) * (i % 3 == 1 ? 4 : 100)));
  // Two samples with odd and even seeds hold every pair of special values.
  const Values special = getSpecialValues();
  for (size_t i = 0; i < special.size() * special.size(); ++i)
    sample.set(i, Scalar(type, special[seed % 2 ? i / special.size() : i % special.size()]));
  return sample;
}

Expr splitMulAdds(const Expr &expr) {
  return expr.rewrite([](const Expr &e) {
    return e.is(ScalarOp::MulAdd) ? e->args[0] * e->args[1] + e->args[2] : e;
  });
}

/// The largest error of the expansion, fused or not, in units of the last place. Results smaller
/// than `minMagnitude` are measured in its units. A wrong NaN, infinity or sign of zero is
/// infinite.
double measureMaxUlps(const Expr &body, ArrayRef<Tensor> operands, double minMagnitude = 0) {
  const Shape &shape = operands[0].shape();
  const Values expectedValues = evaluateMap(body, operands, shape).toDoubles();
  const bool isSingle = body.type() == F32;
  minMagnitude = std::max(minMagnitude, isSingle ? FLT_MIN : DBL_MIN);
  double maxUlps = 0;
  for (const Expr &expanded : {expandMath(body), splitMulAdds(expandMath(body))}) {
    EXPECT_EQ(test::getErrorMessage(expanded.verify()), "");
    EXPECT_FALSE(expanded.contains(body->op));
    const Values actualValues = evaluateMap(expanded, operands, shape).toDoubles();
    for (size_t i = 0; i < actualValues.size(); ++i) {
      const double expected = expectedValues[i], actual = actualValues[i];
      if (std::isnan(expected)
              ? std::isnan(actual)
              : std::signbit(expected) == std::signbit(actual) && expected == actual)
        continue;
      if (!std::isfinite(expected) || !std::isfinite(actual) || expected == actual)
        return HUGE_VAL;
      const int exponent = std::ilogb(std::max(std::abs(expected), minMagnitude));
      maxUlps = std::max(maxUlps, std::abs(expected - actual) /
                                      std::ldexp(1, exponent - (isSingle ? 23 : 52)));
    }
  }
  return maxUlps;
}

double measureMaxUlps(ScalarOp op, ElemType type, double minMagnitude = 0) {
  return measureMaxUlps(Expr::apply(op, {Expr::operand(0, type)}), makeSample(type, 0),
                        minMagnitude);
}

double evaluateExpanded(ScalarOp op, ElemType type, double x) {
  return evaluateMap(expandMath(Expr::apply(op, {Expr(type, x)})), {}, {}).get(0).asDouble();
}

/// F32 results of Exp below 1.7e-38 are 0, which is within a unit of this.
constexpr double flushedMagnitude = 0x1p-102;

TEST(Math, SinglePrecisionIsWithinAFewUlps) {
  EXPECT_LE(measureMaxUlps(ScalarOp::Exp, F32, flushedMagnitude), 3);
  EXPECT_LE(measureMaxUlps(ScalarOp::Sigmoid, F32, flushedMagnitude), 4);
  EXPECT_LE(measureMaxUlps(ScalarOp::Tanh, F32), 6);
  EXPECT_LE(measureMaxUlps(ScalarOp::Erf, F32), 6);
  EXPECT_LE(measureMaxUlps(ScalarOp::Log, F32), 1);
  EXPECT_LE(measureMaxUlps(ScalarOp::Sin, F32), 2);
  EXPECT_LE(measureMaxUlps(ScalarOp::Cos, F32), 2);
  EXPECT_LE(measureMaxUlps(ScalarOp::Atan, F32), 4);
}

TEST(Math, DoublePrecisionIsWithinAFewUlps) {
  for (ScalarOp op : {ScalarOp::Exp, ScalarOp::Sigmoid, ScalarOp::Tanh, ScalarOp::Erf,
                      ScalarOp::Log, ScalarOp::Atan})
    EXPECT_LE(measureMaxUlps(op, F64), 8) << getName(op).str();
  // Near their zeros, these have a small absolute error.
  EXPECT_LE(measureMaxUlps(ScalarOp::Sin, F64, 1) * DBL_EPSILON, 1e-14);
  EXPECT_LE(measureMaxUlps(ScalarOp::Cos, F64, 1) * DBL_EPSILON, 1e-14);
}

TEST(Math, SpecialPointsAreExact) {
  for (ElemType type : {F32, F64}) {
    EXPECT_EQ(evaluateExpanded(ScalarOp::Exp, type, 0), 1);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Exp, type, -HUGE_VAL), 0);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Log, type, 1), 0);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Cos, type, 0), 1);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Sigmoid, type, 0), 0.5);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Sigmoid, type, 50), 1);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Sigmoid, type, -1000), 0);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Tanh, type, -20), -1);
    EXPECT_EQ(evaluateExpanded(ScalarOp::Erf, type, 6), 1);
  }
}

TEST(Math, InnerLoopsAreShort) {
  auto countOperations = [](ScalarOp op) {
    return llvm::count_if(
        expandMath(Expr::apply(op, {Expr::operand(0, F32)})).postOrder(), [](const Expr &e) {
          // A comparison and its select become one minimum or maximum.
          return !e->args.empty() && !e.is(ScalarOp::BitCast) && !e.is(ScalarOp::Less);
        });
  };
  EXPECT_LE(countOperations(ScalarOp::Exp), 13);
  EXPECT_LE(countOperations(ScalarOp::Sigmoid), 15);
  EXPECT_LE(countOperations(ScalarOp::Tanh), 14);
  EXPECT_LE(countOperations(ScalarOp::Erf), 16);
}

TEST(Math, PowHasTheSpecialCasesOfC) {
  auto measureError = [](ElemType type) {
    return measureMaxUlps(power(Expr::operand(0, type), Expr::operand(1, type)),
                          {makeSample(type, 0), makeSample(type, 1)});
  };
  EXPECT_LE(measureError(F32), 1);
  // The logarithm's last bit is magnified by the result's logarithm, which is up to 745.
  EXPECT_LE(measureError(F64), 2 * 745);
}

TEST(Math, LiteralPowersNeedNoLogarithm) {
  for (double exponent : {0., 1., 2., 3., 4., -1., -2., 0.5, -0.5, 0.75, -0.75, 1.5}) {
    Expr body = power(Expr::operand(0, F32), exponent);
    EXPECT_LE(measureMaxUlps(body, makeSample(F32, 0), flushedMagnitude), 3) << exponent;
    EXPECT_FALSE(expandMath(body).contains(ScalarOp::MulAdd));
  }
}

TEST(Math, RemainderIsExact) {
  for (ElemType type : {F32, F64})
    EXPECT_EQ(measureMaxUlps(Expr::operand(0, type) % Expr::operand(1, type),
                             {makeSample(type, 0), makeSample(type, 1)}),
              0);
}

TEST(Math, HalfCastsMatchBitForBit) {
  auto matches = [](const Expr &body, const Tensor &x) {
    return evaluateMap(expandMath(body), x, x.shape()) == evaluateMap(body, x, x.shape());
  };
  Tensor patterns(U16, {1 << 16});
  std::iota(patterns.mutableValues<uint16_t>().begin(), patterns.mutableValues<uint16_t>().end(),
            0);
  for (ElemType half : {F16, BF16}) {
    Expr pattern = Expr::operand(0, U16), wide = cast(bitCast(pattern, half), F32);
    EXPECT_TRUE(matches(select(isNaN(wide), NAN, wide), patterns));
    // Each tie between adjacent values, and the floats on either side of it.
    Expr tie = bitCast((wide + cast(bitCast(pattern + 1, half), F32)) / 2, I32);
    for (int offset : {-1, 0, 1}) {
      Tensor near = evaluateMap(bitCast(tie + offset, F32), patterns, patterns.shape());
      EXPECT_TRUE(matches(cast(Expr::operand(0, F32), half), near));
    }
    for (ElemType other : {F32, F64, I64, Bool})
      EXPECT_TRUE(matches(cast(Expr::operand(0, other), half), makeSample(other, 0)));
    EXPECT_TRUE(matches(cast(bitCast(pattern, half), I32), patterns));
  }
}

} // namespace
} // namespace ingot
