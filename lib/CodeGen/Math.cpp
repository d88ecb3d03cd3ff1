// Every expansion holds whether or not the target fuses MulAdd, and none may be reassociated.
#include "ingot/CodeGen/Math.h"

#include "MathConstants.h"

#include "llvm/ADT/APInt.h"

#include <cmath>
#include <numbers>

namespace ingot {
namespace {

using enum ElemType;
using namespace math;

/// The layout of F32 or F64.
struct Format {
  explicit Format(const Expr &x)
      : isSingle(x.type() == F32), real(x.type()), integer(isSingle ? I32 : I64),
        fractionBits(isSingle ? 23 : 52), bias(isSingle ? 127 : 1023) {}

  /// 2 to the power of the integer `biased - bias`; 0 when `biased` is.
  Expr powerOfTwo(const Expr &biased) const {
    return bitCast(shiftLeft(biased, fractionBits), real);
  }
  /// Adding this rounds a small number to an integer, which is then in the low bits of the sum.
  double rounder() const { return std::ldexp(1.5, fractionBits); }

  bool isSingle;
  ElemType real, integer;
  int fractionBits, bias;
};

Expr getBits(const Expr &x) { return bitCast(x, Format(x).integer); }

/// `magnitude` is not negative.
Expr copySign(const Expr &x, const Expr &magnitude) {
  return bitCast(getBits(magnitude) | (getBits(x) & getBits(x.makeLiteral(-0.0))), x.type());
}

// These keep NaN, in the form that is one instruction on x86.
Expr clampBelow(const Expr &x, double low) { return select(x < low, low, x); }
Expr clampAbove(const Expr &x, double high) { return select(x > high, high, x); }

Expr evaluatePolynomial(ArrayRef<double> coefficients, const Expr &x, double factor = 1) {
  Expr sum = x.makeLiteral(coefficients.back() * factor);
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient * factor);
  return sum;
}

Expr approximate(const Approximation &fit, const Expr &x) {
  Expr numerator = evaluatePolynomial(fit.numerator, x);
  return fit.denominator.empty() ? numerator : numerator / evaluatePolynomial(fit.denominator, x);
}

/// `sum + n * ln 2`. The leading part of ln 2 is short enough for its product to be exact.
Expr addLn2Times(const Expr &n, const Expr &sum, double sign) {
  const bool isSingle = n.type() == F32;
  const double high = isSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  const double low = isSingle ? std::numbers::ln2 - high : 0x1.a39ef35793c76p-33;
  // When subtracting, the leading part goes first and cancels. When adding, it rounds last.
  return sign < 0 ? mulAdd(n, -low, mulAdd(n, -high, sum)) : mulAdd(n, high, mulAdd(n, low, sum));
}

/// Two factors of exp(x), from exp(x - n ln 2) * 2^n.
std::pair<Expr, Expr> computeExpFactors(const Expr &x) {
  const Format format(x);
  Expr bounded =
      format.isSingle ? clampAbove(clampBelow(x, -87.5), 89) : clampAbove(clampBelow(x, -746), 710);
  const double rounder = format.rounder() + (format.isSingle ? format.bias - 1 : 2 * format.bias);
  Expr rounded = mulAdd(bounded, std::numbers::log2e, rounder);
  Expr reduced = addLn2Times(rounded - rounder, bounded, -1);
  // With 2^(n - 1), the largest n still has an exponent and the smallest gives 0. So F32 results
  // below 1.7e-38 are 0, and a masked softmax never computes with slow subnormal numbers.
  if (format.isSingle)
    return {evaluatePolynomial(exp32.numerator, reduced, 2), format.powerOfTwo(getBits(rounded))};
  Expr twice = getBits(rounded) & 0xfff, half = shiftRight(twice, 1);
  return {approximate(exp64, reduced) * format.powerOfTwo(half), format.powerOfTwo(twice - half)};
}

Expr expandExp(const Expr &x) {
  auto [fraction, scale] = computeExpFactors(x);
  return fraction * scale;
}

Expr expandSigmoid(const Expr &x) {
  auto [fraction, scale] = computeExpFactors(-x);
  return 1 / mulAdd(fraction, scale, 1);
}

Expr expandLog(const Expr &x) {
  const Format format(x);
  Expr isTiny = x < std::ldexp(1.0, 1 - format.bias);
  Expr bits = getBits(select(isTiny, x * std::ldexp(1.0, format.fractionBits), x));
  // x is (1 + f) * 2^exponent, with 1 + f between sqrt(1/2) and sqrt(2).
  Expr exponent =
      shiftRight(bits - getBits(x.makeLiteral(std::numbers::sqrt2 / 2)), format.fractionBits);
  Expr f = bitCast(bits - shiftLeft(exponent, format.fractionBits), format.real) - 1;
  // log(1 + f) = 2 atanh(s) = 2s + s^3 P(s^2), and 2s = f - sf keeps the leading term exact.
  Expr s = f / (f + 2), square = s * s;
  Expr logOfFraction =
      mulAdd(s, mulAdd(square, approximate(format.isSingle ? log32 : log64, square), -f), f);
  Expr n = cast(cast(exponent, I32), format.real) -
           select(isTiny, format.fractionBits, x.makeLiteral(0));
  Expr finite = select(x < HUGE_VAL, addLn2Times(n, logOfFraction, 1), x);
  return select(x > 0, finite, select(equal(x, 0), -HUGE_VAL, x.makeLiteral(NAN)));
}

/// An odd function that reaches 1 within the fit's range. Past it the ratio is constant, so the
/// product grows with x until the clamp makes it exactly 1.
Expr approximateSaturatingOdd(const Approximation &fit, const Expr &x, double maxSquare) {
  return clampAbove(clampBelow(x * approximate(fit, clampAbove(x * x, maxSquare)), -1), 1);
}

Expr expandTanh(const Expr &x) {
  if (x.type() == F32)
    return approximateSaturatingOdd(tanh32, x, 81);
  Expr magnitude = abs(x), far = 1 - 2 / (expandExp(magnitude + magnitude) + 1);
  return select(magnitude < 1, x * approximate(tanh64, x * x), copySign(x, far));
}

Expr expandErf(const Expr &x) {
  if (x.type() == F32)
    return approximateSaturatingOdd(erf32, x, 15.5);
  Expr magnitude = clampAbove(abs(x), 6), square = magnitude * magnitude;
  Expr far = 1 - expandExp(-square) * approximate(erfc64, magnitude);
  return copySign(x, select(magnitude < 1, magnitude * approximate(erf64, square), far));
}

Expr expandAtan(const Expr &x) {
  Expr magnitude = abs(x), isSteep = magnitude > 1, t = select(isSteep, 1 / magnitude, magnitude);
  Expr angle = t * approximate(x.type() == F32 ? atan32 : atan64, t * t);
  return copySign(x, select(isSteep, std::numbers::pi / 2 - angle, angle));
}

/// The `count` bits of 1 / (2 pi) after the first `skipped`, with their original weight, times
/// 2^`shift`.
double extractTurnBits(int skipped, int count, int shift) {
  static const llvm::APInt all(4 * turnsPerRadian.size(), turnsPerRadian, 16);
  uint64_t bits = all.extractBitsAsZExtValue(count, all.getBitWidth() - skipped - count);
  return std::ldexp(static_cast<double>(bits), shift - skipped - count);
}

/// x / (2 pi) modulo 1, in F64, for an x of any magnitude. Both factors are split into pieces whose
/// products are exact, so that their integer parts can be dropped.
Expr computeTurns(const Expr &x) {
  const bool isSingle = x.type() == F32;
  SmallVector<Expr, 2> parts = {cast(x, F64)};
  if (!isSingle) {
    Expr high = bitCast(getBits(x) & -(int64_t{1} << 27), F64);
    parts = {high, x - high};
  }
  const int pieceBits = isSingle ? 29 : 26, pieces = isSingle ? 4 : 40;
  // The last pieces would underflow a double, so they are scaled up and x is scaled down.
  constexpr int scaleExponent = 512;
  Expr sum;
  auto add = [&](const Expr &term) { sum = sum ? sum + term : term; };
  for (const Expr &part : parts) {
    Expr scaled = part * std::ldexp(1.0, -scaleExponent);
    for (int skipped = 0; skipped <= pieces * pieceBits; skipped += pieceBits) {
      const bool isScaled = skipped > scaleExponent, isLast = skipped == pieces * pieceBits;
      Expr product = (isScaled ? scaled : part) * extractTurnBits(skipped, isLast ? 53 : pieceBits,
                                                                  isScaled ? scaleExponent : 0);
      add(isLast ? product : product - roundEven(product));
    }
  }
  return sum;
}

/// sin(x + quarterTurns * pi / 2)
Expr expandSin(const Expr &x, int quarterTurns) {
  const Format format(x);
  Expr quarters = computeTurns(x) * 4;
  const double rounder = Format(quarters).rounder() + quarterTurns;
  Expr rounded = quarters + rounder, quadrant = cast(getBits(rounded), format.integer);
  Expr reduced = cast((quarters - (rounded - rounder)) * (std::numbers::pi / 2), format.real);
  Expr angle = select(abs(x) < 0.75, x, reduced), square = angle * angle;
  Expr value =
      select(equal(quadrant & 1, 0), angle * approximate(format.isSingle ? sin32 : sin64, square),
             approximate(format.isSingle ? cos32 : cos64, square));
  return select(equal(quadrant & 2, 0), value, -value);
}

/// Products and square roots, for a small multiple of a quarter.
std::optional<Expr> expandLiteralPow(const Expr &x, double exponent) {
  const double quarters = std::abs(exponent) * 4;
  if (quarters > 32 || quarters != std::floor(quarters))
    return std::nullopt;
  const auto bits = static_cast<unsigned>(quarters);
  // Fractional powers of -0 and -infinity are those of +0 and +infinity.
  Expr base = bits % 4 == 0 ? x : select(equal(x, -HUGE_VAL), HUGE_VAL, x + 0);
  Expr root = sqrt(base), square = base * base, fourth = square * square, product;
  for (auto [bit, factor] :
       llvm::enumerate(std::array{sqrt(root), root, base, square, fourth, fourth * fourth}))
    if (bits >> bit & 1)
      product = product ? product * factor : factor;
  if (bits == 0)
    return x.makeLiteral(1);
  return exponent < 0 ? 1 / product : product;
}

Expr expandPow(const Expr &x, const Expr &y) {
  if (y.is(ScalarOp::Literal))
    if (std::optional<Expr> expanded = expandLiteralPow(x, y->literal.asDouble()))
      return *expanded;
  // The exponent magnifies the logarithm's error, so even F32 needs it in F64.
  Expr magnitude = cast(expandExp(cast(y, F64) * expandLog(cast(abs(x), F64))), x.type());
  Expr isIntegral = equal(floor(y), y), isOdd = isIntegral & !equal(floor(y * 0.5), y * 0.5);
  Expr value = select(isOdd, copySign(x, magnitude), magnitude);
  value = select((x < 0) & (x > -HUGE_VAL) & !isIntegral, NAN, value);
  return select(equal(y, 0) | equal(x, 1) | (equal(x, -1) & equal(abs(y), HUGE_VAL)), 1, value);
}

/// Exact, like fmod. With |x| = a * 2^(e + k) and |y| = m * 2^e for integers a and m, the remainder
/// is (a * 2^k mod m) * 2^e, and 2^k mod m takes a few squarings.
Expr expandRem(const Expr &x, const Expr &y) {
  const Format format(x);
  auto split = [&](const Expr &value) {
    Expr bits = getBits(abs(value)), exponent = maximum(shiftRight(bits, format.fractionBits), 1);
    return std::pair(bits - shiftLeft(exponent - 1, format.fractionBits), exponent);
  };
  const auto [a, xExponent] = split(x);
  const auto [m, yExponent] = split(y);
  auto real = [&](const Expr &integer) { return cast(integer, format.real); };
  Expr inverse = 1 / real(m);
  // A quotient estimated in floats is off by a few at most, so wrapped integers hold what is left.
  auto subtractMultiple = [&](const Expr &wrapped, const Expr &estimate) {
    return wrapped - cast(roundEven(estimate * inverse), format.integer) * m;
  };
  auto reduce = [&](const Expr &value) { return subtractMultiple(value, real(value)); };
  auto times = [&](const Expr &u, const Expr &v) {
    return reduce(subtractMultiple(u * v, real(u) * real(v)));
  };
  const int squarings = format.isSingle ? 4 : 6;
  Expr k = xExponent - yExponent, twoToK = reduce(shiftLeft(1, shiftRight(k, squarings)));
  for (int bit = squarings - 1; bit >= 0; --bit)
    twoToK = times(twoToK, shiftLeft(twoToK, shiftRight(k, bit) & 1));
  Expr remainder = times(a, twoToK);
  Expr magnitude = real(select(remainder < 0, remainder + m, remainder)) *
                   std::ldexp(1.0, -format.fractionBits) * format.powerOfTwo(yExponent);
  Expr isDefined = (abs(x) < HUGE_VAL) & (abs(y) > 0);
  return select(abs(x) < abs(y), x, select(isDefined, copySign(x, magnitude), NAN));
}

/// The difference of the F32 and F16 exponent biases, at the F32 exponent field.
constexpr int32_t rebias = (127 - 15) << 23;

Expr widenHalf(const Expr &x) {
  Expr bits = cast(bitCast(x, U16), I32);
  if (x.type() == BF16)
    return bitCast(shiftLeft(bits, 16), F32);
  Expr magnitude = bits & 0x7fff;
  Expr normal = shiftLeft(magnitude, 13) +
                select(magnitude < 0x7c00, rebias, magnitude.makeLiteral(2 * rebias));
  Expr wide = select(magnitude < 0x400, getBits(cast(magnitude, F32) * 0x1p-24), normal);
  return bitCast(wide | shiftLeft(bits ^ magnitude, 16), F32);
}

Expr narrowToHalf(const Expr &x, ElemType to) {
  auto shiftToEven = [](const Expr &value, int count) {
    return shiftRight(value + ((1 << (count - 1)) - 1) + (shiftRight(value, count) & 1), count);
  };
  Expr bits = getBits(x), magnitude = getBits(abs(x)), narrow;
  if (to == BF16) {
    narrow = select(isNaN(x), shiftRight(bits, 16) | 0x40, shiftToEven(bits, 16));
  } else {
    // The last bit of 0.5 is worth one F16 subnormal, so adding it does their rounding.
    Expr subnormal = getBits(abs(x) + 0.5) - getBits(x.makeLiteral(0.5));
    Expr normal = minimum(shiftToEven(magnitude - rebias, 13), 0x7c00);
    Expr notANumber = (shiftRight(magnitude, 13) & 0x3ff) | 0x7e00;
    narrow = select(isNaN(x), notANumber, select(abs(x) < 0x1p-14, subnormal, normal)) |
             (shiftRight(bits, 16) & 0x8000);
  }
  return bitCast(cast(narrow, U16), to);
}

Expr expandOperation(const Expr &expr) {
  if (expr->args.empty())
    return expr;
  const Expr &x = expr->args.front(), &y = expr->args.back();
  switch (expr->op) {
  case ScalarOp::Exp:
    return expandExp(x);
  case ScalarOp::Log:
    return expandLog(x);
  case ScalarOp::Tanh:
    return expandTanh(x);
  case ScalarOp::Sigmoid:
    return expandSigmoid(x);
  case ScalarOp::Erf:
    return expandErf(x);
  case ScalarOp::Sin:
    return expandSin(x, 0);
  case ScalarOp::Cos:
    return expandSin(x, 1);
  case ScalarOp::Atan:
    return expandAtan(x);
  case ScalarOp::Pow:
    return expandPow(x, y);
  case ScalarOp::Rem:
    return isFloat(expr.type()) ? expandRem(x, y) : expr;
  case ScalarOp::Cast: {
    Expr wide = isHalf(x.type()) ? widenHalf(x) : x;
    return isHalf(expr.type()) ? narrowToHalf(cast(wide, F32), expr.type())
                               : cast(wide, expr.type());
  }
  default:
    return expr;
  }
}

} // namespace

Expr expandMath(const Expr &expr) { return expr.rewrite(expandOperation); }

} // namespace ingot
