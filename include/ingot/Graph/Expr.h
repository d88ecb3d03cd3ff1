// Scalar expressions: the body of a map, and of every fused epilogue.
#pragma once

#include "ingot/Support/Tensor.h"

namespace ingot {

/// Unless noted, arguments and result have one type, and integers wrap. F16 and BF16 take part
/// only in leaves, Cast, BitCast and Select.
enum class ScalarOp : uint8_t {
  Operand, ///< The map's operand number `index`.
  Literal,
  Index, ///< The result's coordinate along axis `index`.

  Cast,           ///< As Scalar::cast.
  SaturatingCast, ///< Between integers, clamping to the result's range.
  BitCast,        ///< Between types of one size, other than Bool.
  Lookup,         ///< `table[x]`, for a U8 `x` and a table of 256 entries.

  Neg,
  Abs,
  Not, ///< Bool, or the bits of an integer.

  // Floats only.
  Floor,
  Ceil,
  RoundEven,
  Sqrt,
  Exp,
  Log,
  Tanh,
  Sigmoid,
  Erf,
  Sin,
  Cos,
  Atan,
  MulAdd, ///< `a * b + c`, rounded once where the target can.

  Add,
  Sub,
  Mul,
  Div, ///< Integers round toward zero, and dividing one by zero gives 0.
  Rem, ///< Has the dividend's sign, like C's % and fmod. An integer modulo zero is 0.
  Pow, ///< Floats only.
  Min, ///< NaN if either argument is.
  Max,
  And, ///< Bool, or the bits of integers.
  Or,
  Xor,
  ShiftLeft,  ///< The count is unsigned, and one past the width shifts every bit out.
  ShiftRight, ///< Arithmetic for signed types.
  MulHigh,    ///< The upper half of the double-width product, for integers of up to 32 bits.

  Equal, ///< Comparisons give Bool.
  Less,
  LessEqual,
  Select, ///< `condition ? a : b`
};

StringRef getName(ScalarOp op);

struct ExprNode;

/// An immutable expression that is cheap to copy. Copies share their subexpressions, and whatever
/// is shared is evaluated once. Ill-typed expressions can be built; verify() finds them.
class Expr {
public:
  Expr() = default;
  explicit Expr(Scalar literal);
  template <typename T> Expr(ElemType type, T value) : Expr(Scalar(type, value)) {}
  static Expr operand(int64_t index, ElemType type);
  static Expr index(int64_t axis, ElemType type = ElemType::I64);
  /// An operation whose result type follows from its arguments.
  static Expr apply(ScalarOp op, ArrayRef<Expr> args);
  static Expr convert(ScalarOp op, const Expr &value, ElemType to);
  static Expr lookup(Tensor table, const Expr &index);

  explicit operator bool() const { return node != nullptr; }
  const ExprNode *operator->() const { return node.get(); }
  /// Identifies the subexpression, as a key for memoization.
  const ExprNode *get() const { return node.get(); }
  ElemType type() const;
  bool is(ScalarOp op) const;
  /// A literal of this expression's type.
  template <typename T> Expr makeLiteral(T value) const { return Expr(type(), value); }

  /// The same operation on other arguments of the same types.
  Expr withArgs(ArrayRef<Expr> args) const;
  /// Each distinct subexpression once, arguments before their users, ending with this one.
  std::vector<Expr> postOrder() const;
  /// Rebuilds the expression from the leaves up. `rule` sees each subexpression, with its arguments
  /// already rewritten, and returns it or a replacement of the same type.
  Expr rewrite(function_ref<Expr(const Expr &)> rule) const;
  /// Replaces each Operand by the expression at its index.
  Expr substitute(ArrayRef<Expr> operands) const;
  bool contains(ScalarOp op) const;
  /// Whether both have the same structure, and so the same value.
  bool isSameAs(const Expr &other) const;
  /// Checks the type of every operation.
  Error verify() const;

private:
  explicit Expr(ExprNode node);
  std::shared_ptr<const ExprNode> node;
};

struct ExprNode {
  ScalarOp op;
  ElemType type;
  SmallVector<Expr, 3> args;
  int64_t index = 0;
  Scalar literal;
  std::optional<Tensor> table;
};

inline ElemType Expr::type() const { return node->type; }
inline bool Expr::is(ScalarOp op) const { return node->op == op; }

/// Conversions to the type that a value already has return it unchanged.
inline Expr cast(const Expr &x, ElemType to) { return Expr::convert(ScalarOp::Cast, x, to); }
inline Expr bitCast(const Expr &x, ElemType to) { return Expr::convert(ScalarOp::BitCast, x, to); }
inline Expr saturatingCast(const Expr &x, ElemType to) {
  return Expr::convert(ScalarOp::SaturatingCast, x, to);
}

/// An argument of a binary operation: an expression, or a number that takes the other's type.
class ExprOrNumber {
public:
  ExprOrNumber(Expr expr) : expr(std::move(expr)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  ExprOrNumber(T value) : number(getElemType<T>(), value) {}

  Expr coerceToTypeOf(const ExprOrNumber &other) const {
    return expr ? expr : Expr(number.cast(other.expr.type()));
  }

private:
  Expr expr;
  Scalar number;
};

#define INGOT_UNARY(NAME, OP)                                                                      \
  inline Expr NAME(const Expr &x) { return Expr::apply(ScalarOp::OP, {x}); }
#define INGOT_BINARY(NAME, OP)                                                                     \
  inline Expr NAME(const ExprOrNumber &a, const ExprOrNumber &b) {                                 \
    return Expr::apply(ScalarOp::OP, {a.coerceToTypeOf(b), b.coerceToTypeOf(a)});                  \
  }
// clang-format off
INGOT_UNARY(operator-, Neg)     INGOT_UNARY(operator!, Not)   INGOT_UNARY(abs, Abs)
INGOT_UNARY(floor, Floor)       INGOT_UNARY(ceil, Ceil)       INGOT_UNARY(roundEven, RoundEven)
INGOT_UNARY(sqrt, Sqrt)         INGOT_UNARY(exp, Exp)         INGOT_UNARY(log, Log)
INGOT_UNARY(tanh, Tanh)         INGOT_UNARY(sigmoid, Sigmoid) INGOT_UNARY(erf, Erf)
INGOT_UNARY(sin, Sin)           INGOT_UNARY(cos, Cos)         INGOT_UNARY(atan, Atan)
INGOT_BINARY(operator+, Add)    INGOT_BINARY(operator-, Sub)  INGOT_BINARY(operator*, Mul)
INGOT_BINARY(operator/, Div)    INGOT_BINARY(operator%, Rem)  INGOT_BINARY(power, Pow)
INGOT_BINARY(minimum, Min)      INGOT_BINARY(maximum, Max)    INGOT_BINARY(mulHigh, MulHigh)
INGOT_BINARY(operator&, And)    INGOT_BINARY(operator|, Or)   INGOT_BINARY(operator^, Xor)
INGOT_BINARY(shiftLeft, ShiftLeft)  INGOT_BINARY(shiftRight, ShiftRight)
INGOT_BINARY(equal, Equal)      INGOT_BINARY(operator<, Less) INGOT_BINARY(operator<=, LessEqual)
#undef INGOT_UNARY
#undef INGOT_BINARY

inline Expr operator>(const ExprOrNumber &a, const ExprOrNumber &b) { return b < a; }
// clang-format on
inline Expr operator>=(const ExprOrNumber &a, const ExprOrNumber &b) { return b <= a; }
inline Expr isNaN(const Expr &x) { return !equal(x, x); }
inline Expr clamp(const Expr &x, const ExprOrNumber &low, const ExprOrNumber &high) {
  return minimum(maximum(x, low), high);
}
inline Expr mulAdd(const Expr &a, const ExprOrNumber &b, const ExprOrNumber &c) {
  return Expr::apply(ScalarOp::MulAdd, {a, b.coerceToTypeOf(a), c.coerceToTypeOf(a)});
}
inline Expr select(const Expr &condition, const ExprOrNumber &a, const ExprOrNumber &b) {
  return Expr::apply(ScalarOp::Select, {condition, a.coerceToTypeOf(b), b.coerceToTypeOf(a)});
}

/// What the Quantize and Dequantize primitives compute for one element.
Expr quantize(const Expr &x, const Expr &scale, const Expr &zeroPoint);
Expr dequantize(const Expr &q, const Expr &scale, const Expr &zeroPoint);

} // namespace ingot
