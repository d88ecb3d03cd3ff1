#include "SoftArithmetic.h"

#include "InstructionSet.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemType;

/// Heron's method, from a guess that halves the exponent and is within 7%.
Expr expandSqrt(const Expr &x) {
  const bool isSingle = x.type() == F32;
  const ElemType bits = isSingle ? U32 : U64;
  Expr isTiny = x < 0x1p-100, scaled = select(isTiny, x * 0x1p100, x);
  Expr root =
      bitCast(shiftRight(bitCast(scaled, bits), 1) + Scalar(x.type(), 1).bits() / 2, x.type());
  for (int iteration = 0; iteration < (isSingle ? 3 : 4); ++iteration)
    root = root + (scaled / root - root) * 0.5;
  root = select(isTiny, root * 0x1p-50, root);
  return select((x > 0) & (x < HUGE_VAL), root, select(x < 0, x.makeLiteral(NAN), x));
}

/// MulHigh of 32-bit integers from four products of halves.
Expr expandMulHigh(const Expr &a, const Expr &b) {
  auto low = [](const Expr &x) { return bitCast(x, U32) & 0xFFFF; };
  auto high = [](const Expr &x) { return shiftRight(bitCast(x, U32), 16); };
  Expr first = high(a) * low(b) + high(low(a) * low(b)), second = low(a) * high(b) + low(first);
  Expr result = bitCast(high(a) * high(b) + high(first) + high(second), a.type());
  return a.type() == U32 ? result : result - (shiftRight(a, 31) & b) - (shiftRight(b, 31) & a);
}

Expr expandMul64(const Expr &a, const Expr &b) {
  auto low = [](const Expr &x) { return cast(x, U32); };
  auto high = [](const Expr &x) { return cast(shiftRight(x, 32), U32); };
  Expr top = expandMulHigh(low(a), low(b)) + low(a) * high(b) + high(a) * low(b);
  return shiftLeft(cast(top, a.type()), 32) | cast(low(a) * low(b), a.type());
}

} // namespace

Expr expandUnsupportedOp(const Expr &x, const InstructionSet &instructions) {
  if (x.is(ScalarOp::Sqrt) && !instructions.hasSquareRoot(x.type()))
    return expandSqrt(x->args[0]);
  if (instructions.hasMulHigh() || !isInteger(x.type()))
    return x;
  if (x.is(ScalarOp::MulHigh) && getByteSize(x.type()) == 4)
    return expandMulHigh(x->args[0], x->args[1]);
  return x.is(ScalarOp::Mul) && getByteSize(x.type()) == 8 ? expandMul64(x->args[0], x->args[1])
                                                           : x;
}

Vec emitDivisionLoop(Emitter &e, ScalarOp op, Vec dividend, Vec divisor) {
  const ElemType type = dividend.elem, magnitudes = getIntegerType(getByteSize(type), false);
  const int64_t bits = 8 * getByteSize(type);
  auto magnitude = [&](const Expr &x) { return bitCast(abs(x), magnitudes); };
  // The quotient's bits enter at the bottom as the dividend's leave at the top.
  Variable quotient = e.createVariable(e.apply(magnitude, dividend)),
           remainder = e.createVariable(e.splat(Scalar(magnitudes, 0), dividend.lanes));
  Vec divisorMagnitude = e.apply(magnitude, divisor);
  e.emitLoop(0, bits, [&](Int) {
    Vec shifted =
        e.apply([&](const Expr &r, const Expr &q) { return r + r + shiftRight(q, bits - 1); },
                e.get(remainder), e.get(quotient));
    Vec fits =
        e.apply([](const Expr &d, const Expr &r) { return d <= r; }, divisorMagnitude, shifted);
    e.set(remainder,
          e.apply([](const Expr &f, const Expr &r, const Expr &d) { return select(f, r - d, r); },
                  fits, shifted, divisorMagnitude));
    e.set(quotient, e.apply([](const Expr &q, const Expr &f) { return q + q + cast(f, q.type()); },
                            e.get(quotient), fits));
  });
  return e.apply(
      [&](const Expr &result, const Expr &a, const Expr &b) {
        Expr value = bitCast(result, type);
        return select((op == ScalarOp::Rem ? a : a ^ b) < 0, -value, value);
      },
      e.get(op == ScalarOp::Rem ? remainder : quotient), dividend, divisor);
}

} // namespace ingot
