// The one expression emitter, for maps, epilogues and the arithmetic inside kernels.
#include "InstructionSet.h"
#include "SoftArithmetic.h"

#include "ingot/CodeGen/Math.h"

#include "llvm/IR/IRBuilder.h"

#include <cmath>

namespace ingot {
namespace {

using enum ScalarOp;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

/// Adding 2^mantissa to a smaller magnitude leaves no bits for its fraction.
Expr roundByAddition(const Expr &x) {
  double limit = x.type() == ElemType::F32 ? 0x1p23 : 0x1p52;
  ElemType bits = getIntegerType(getByteSize(x.type()), true);
  Expr magnitude = abs(x), sign = bitCast(x, bits) & Expr(Scalar::lowest(bits));
  Expr rounded = bitCast(bitCast(magnitude + limit - limit, bits) | sign, x.type());
  return select(magnitude < limit, rounded, x);
}

/// The operations that would otherwise be calls into libm, in terms of the others.
Expr expandRounding(const Expr &e) {
  if (!e.is(RoundEven) && !e.is(Floor) && !e.is(Ceil))
    return e;
  const Expr &x = e->args[0];
  Expr nearest = roundByAddition(x);
  if (e.is(Floor))
    return select(nearest > x, nearest - 1, nearest);
  return e.is(Ceil) ? select(nearest < x, -(-1 - nearest), nearest) : nearest;
}

/// `cast(roundEven(x) + zero)` to a narrow integer, which is how every float is quantized. The low
/// bits of a sum with 1.5 * 2^23 are the rounded value, and saturating an integer is cheap.
Expr optimizeQuantization(const Expr &e) {
  using enum ElemType;
  if (!e.is(Cast) || !isInteger(e.type()) || getByteSize(e.type()) > 2 || e->args[0].type() != F32)
    return e;
  Expr rounded = e->args[0], zeroPoint(I32, 0);
  if (rounded.is(Add)) {
    const Expr offset = rounded->args[1];
    const bool isIntegral =
        offset.is(Literal) && offset->literal.cast(e.type()).cast(F32) == offset->literal;
    if (!isIntegral && !(offset.is(Cast) && offset->args[0].type() == e.type()))
      return e;
    zeroPoint = isIntegral ? Expr(offset->literal.cast(I32)) : cast(offset->args[0], I32);
    rounded = rounded->args[0];
  }
  if (!rounded.is(RoundEven))
    return e;
  // NaN becomes 0. For an unsigned type, the clamp that keeps the sum positive already does that.
  const Expr x = rounded->args[0], rounder(F32, 0x1.8p23);
  const Expr integer =
      bitCast(select(x > -0x1p21, x, -0x1p21) + rounder, I32) - (bitCast(rounder, I32) - zeroPoint);
  return saturatingCast(isSignedInteger(e.type()) ? select(isNaN(x), 0, integer) : integer,
                        e.type());
}

class ExprEmitter {
public:
  ExprEmitter(Emitter &e, int64_t lanes) : e(e), ir(e.ir()), lanes(lanes) {}

  Value *emit(const Expr &expr, ArrayRef<Vec> args) {
    const ElemType type = args.back().elem;
    Value *a = args[0].value, *b = args.size() > 1 ? args[1].value : nullptr;
    switch (expr->op) {
    case Cast:
      return convert(args[0], expr.type());
    case SaturatingCast:
      return e.instructions.saturate(e, args[0], expr.type()).value;
    case BitCast:
      return e.reinterpret(args[0], expr.type()).value;
    case Lookup:
      return e.instructions.lookup(e, *expr->table, args[0]).value;
    case Select:
      return ir.CreateSelect(a, b, args[2].value);
    default:
      return isFloat(type) ? emitFloat(expr, a, b, args.back().value)
                           : emitInteger(expr->op, type, a, b);
    }
  }

private:
  template <typename T> Value *makeConstant(ElemType type, T value) {
    return e.splat(Scalar(type, value), lanes).value;
  }

  Value *convert(Vec x, ElemType to) {
    llvm::Type *type = e.getType(to, lanes);
    if (to == ElemType::Bool)
      return isFloat(x.elem) ? ir.CreateFCmpUNE(x.value, makeConstant(x.elem, 0))
                             : ir.CreateIsNotNull(x.value);
    if (isFloat(x.elem))
      return isFloat(to) ? ir.CreateFPCast(x.value, type) : truncateSaturating(x, to);
    if (!isFloat(to))
      return ir.CreateIntCast(x.value, type, isSignedInteger(x.elem));
    return isSignedInteger(x.elem) ? ir.CreateSIToFP(x.value, type)
                                   : ir.CreateUIToFP(x.value, type);
  }

  /// Clamps explicitly, because llvm.fptosi.sat is not vectorized on every target.
  Value *truncateSaturating(Vec x, ElemType to) {
    Value *low = makeConstant(x.elem, Scalar::lowest(to).asDouble()),
          *high = makeConstant(x.elem, Scalar::highest(to).asDouble());
    Value *value = x.value;
    if (isSignedInteger(to))
      value = ir.CreateSelect(ir.CreateFCmpORD(value, value), value, makeConstant(x.elem, 0));
    value = ir.CreateSelect(ir.CreateFCmpOGT(value, low), value, low);
    Value *fits = ir.CreateFCmpOLT(value, high);
    llvm::Type *type = e.getType(to, lanes);
    if (getByteSize(to) < 4) {
      Value *wide =
          ir.CreateFPToSI(ir.CreateSelect(fits, value, high), e.getType(ElemType::I32, lanes));
      return ir.CreateTrunc(wide, type);
    }
    Value *truncated =
        isSignedInteger(to) ? ir.CreateFPToSI(value, type) : ir.CreateFPToUI(value, type);
    return ir.CreateSelect(fits, truncated, e.splat(Scalar::highest(to), lanes).value);
  }

  /// In the form of one x86 instruction, which already returns `a` if that is NaN.
  Value *emitMinMax(const Expr &expr, Value *a, Value *b) {
    auto isNumber = [](const Expr &x) {
      return x.is(Literal) && !std::isnan(x->literal.asDouble());
    };
    if (isNumber(expr->args[0]))
      std::swap(a, b);
    Value *result =
        ir.CreateSelect(expr.is(Max) ? ir.CreateFCmpOGT(b, a) : ir.CreateFCmpOLT(b, a), b, a);
    if (llvm::any_of(expr->args, isNumber))
      return result;
    // Choosing `b` itself would let LLVM merge both selects, and lose that instruction.
    return ir.CreateSelect(ir.CreateFCmpUNO(b, b), llvm::ConstantFP::getNaN(b->getType()), result);
  }

  Value *emitFloat(const Expr &expr, Value *a, Value *b, Value *c) {
    switch (expr->op) {
      // clang-format off
    case Neg:       return ir.CreateFNeg(a);
    case Abs:       return ir.CreateUnaryIntrinsic(Intrinsic::fabs, a);
    case Floor:     return ir.CreateUnaryIntrinsic(Intrinsic::floor, a);
    case Ceil:      return ir.CreateUnaryIntrinsic(Intrinsic::ceil, a);
    case RoundEven: return ir.CreateUnaryIntrinsic(Intrinsic::roundeven, a);
    case Sqrt:      return ir.CreateUnaryIntrinsic(Intrinsic::sqrt, a);
    case MulAdd:    return ir.CreateIntrinsic(a->getType(), Intrinsic::fmuladd, {a, b, c});
    case Add:       return ir.CreateFAdd(a, b);
    case Sub:       return ir.CreateFSub(a, b);
    case Mul:       return ir.CreateFMul(a, b);
    case Div:       return ir.CreateFDiv(a, b);
    case Min:
    case Max:       return emitMinMax(expr, a, b);
    case Equal:     return ir.CreateFCmpOEQ(a, b);
    case Less:      return ir.CreateFCmpOLT(a, b);
    case LessEqual: return ir.CreateFCmpOLE(a, b);
    default:        llvm_unreachable("expandMath removes the other float operations");
      // clang-format on
    }
  }

  Value *divideExactly(ScalarOp op, bool isSigned, Value *a, Value *b) {
    if (op == Rem)
      return isSigned ? ir.CreateSRem(a, b) : ir.CreateURem(a, b);
    return isSigned ? ir.CreateSDiv(a, b) : ir.CreateUDiv(a, b);
  }

  /// Vectors divide doubles but not integers. Below 2^52 the rounded quotient truncates correctly.
  Value *divideByDoubles(ScalarOp op, Vec a, Vec b) {
    const bool isSigned = isSignedInteger(a.elem);
    auto divideAsDoubles = [&] {
      Value *ratio = ir.CreateFDiv(convert(a, ElemType::F64), convert(b, ElemType::F64));
      Value *quotient = isSigned ? ir.CreateFPToSI(ratio, a.value->getType())
                                 : ir.CreateFPToUI(ratio, a.value->getType());
      return op == Rem ? ir.CreateSub(a.value, ir.CreateMul(quotient, b.value)) : quotient;
    };
    if (getByteSize(a.elem) < 8)
      return divideAsDoubles();
    Variable result = e.createVariable(a);
    auto isLarge = [](const Expr &x) { return bitCast(abs(x), ElemType::U64) >= int64_t{1} << 52; };
    e.emitIf(
        e.testAnyLane(e.apply(isLarge, a)),
        [&] { e.set(result, {divideExactly(op, isSigned, a.value, b.value), a.elem, lanes}); },
        [&] { e.set(result, {divideAsDoubles(), a.elem, lanes}); });
    return e.get(result).value;
  }

  /// Dividing by 0 or, if signed, by -1 can trap, so those divide by 1 and are corrected.
  Value *emitDivide(ScalarOp op, ElemType type, Value *a, Value *b) {
    Value *zero = makeConstant(type, 0), *byZero = ir.CreateIsNull(b);
    bool isSigned = isSignedInteger(type);
    Value *negates =
        isSigned ? ir.CreateICmpEQ(b, makeConstant(type, -1)) : makeConstant(ElemType::Bool, 0);
    Value *divisor = ir.CreateSelect(ir.CreateOr(byZero, negates), makeConstant(type, 1), b);
    Value *result = nullptr;
    if (!e.instructions.hasIntegerDivide(type))
      result = emitDivisionLoop(e, op, {a, type, lanes}, {divisor, type, lanes}).value;
    else if (lanes >= 4 && e.target.costs.dividesIntegersAsDoubles &&
             e.instructions.hasRoundInstruction(ElemType::F64) &&
             !llvm::isa<llvm::Constant>(divisor))
      result = divideByDoubles(op, {a, type, lanes}, {divisor, type, lanes});
    else
      result = divideExactly(op, isSigned, a, divisor);
    if (op == Rem)
      return result;
    return ir.CreateSelect(byZero, zero, ir.CreateSelect(negates, ir.CreateNeg(a), result));
  }

  Value *emitShift(ScalarOp op, ElemType type, Value *a, Value *count) {
    Value *last = makeConstant(type, 8 * getByteSize(type) - 1);
    if (op == ShiftRight && isSignedInteger(type))
      return ir.CreateAShr(a, ir.CreateBinaryIntrinsic(Intrinsic::umin, count, last));
    Value *shifted = op == ShiftLeft ? ir.CreateShl(a, count) : ir.CreateLShr(a, count);
    return ir.CreateSelect(ir.CreateICmpULE(count, last), shifted, makeConstant(type, 0));
  }

  Value *multiplyHigh(ElemType type, Value *a, Value *b) {
    ElemType wide = getIntegerType(2 * getByteSize(type), isSignedInteger(type));
    Value *product = ir.CreateMul(convert({a, type}, wide), convert({b, type}, wide));
    return ir.CreateTrunc(ir.CreateLShr(product, 8 * getByteSize(type)), a->getType());
  }

  Value *emitInteger(ScalarOp op, ElemType type, Value *a, Value *b) {
    bool isSigned = isSignedInteger(type);
    switch (op) {
      // clang-format off
    case Neg:        return ir.CreateNeg(a);
    case Abs:        return isSigned ? ir.CreateBinaryIntrinsic(Intrinsic::abs, a, ir.getFalse()) : a;
    case Not:        return ir.CreateNot(a);
    case Add:        return ir.CreateAdd(a, b);
    case Sub:        return ir.CreateSub(a, b);
    case Mul:        return ir.CreateMul(a, b);
    case Div:
    case Rem:        return emitDivide(op, type, a, b);
    case Min:        return ir.CreateBinaryIntrinsic(isSigned ? Intrinsic::smin : Intrinsic::umin, a, b);
    case Max:        return ir.CreateBinaryIntrinsic(isSigned ? Intrinsic::smax : Intrinsic::umax, a, b);
    case And:        return ir.CreateAnd(a, b);
    case Or:         return ir.CreateOr(a, b);
    case Xor:        return ir.CreateXor(a, b);
    case ShiftLeft:
    case ShiftRight: return emitShift(op, type, a, b);
    case MulHigh:    return multiplyHigh(type, a, b);
    case Equal:      return ir.CreateICmpEQ(a, b);
    case Less:       return isSigned ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
    case LessEqual:  return isSigned ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
    default:         llvm_unreachable("not an integer operation");
      // clang-format on
    }
  }

  Emitter &e;
  llvm::IRBuilderBase &ir;
  int64_t lanes;
};

} // namespace

Vec Emitter::evaluate(const Expr &expr, ArrayRef<Vec> operands, int64_t lanes) {
  Expr expanded = expandMath(expr).rewrite(optimizeQuantization).rewrite([&](const Expr &x) {
    return expandUnsupportedOp(instructions.hasRoundInstruction(x.type()) ? x : expandRounding(x),
                               instructions);
  });
  ExprEmitter emitter(*this, lanes);
  llvm::DenseMap<const ExprNode *, Vec> values;
  for (const Expr &x : expanded.postOrder()) {
    auto getValue = [&](const Expr &part) { return values.at(part.get()); };
    if (std::optional<Vec> value = instructions.matchPeephole(*this, x, getValue)) {
      values[x.get()] = *value;
      continue;
    }
    auto args = llvm::map_to_vector(x->args, getValue);
    values[x.get()] = x.is(Operand)   ? operands[x->index]
                      : x.is(Literal) ? splat(x->literal, lanes)
                                      : Vec{emitter.emit(x, args), x.type(), lanes};
    assert(values[x.get()].elem == x.type() && values[x.get()].lanes == lanes);
  }
  return values.at(expanded.get());
}

} // namespace ingot
