// On a core whose registers or lanes are all 32 bits wide, each narrow operation would be followed
// by an extension. Bounds on the values show that nearly all of those change nothing.
#include "ProgramPasses.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {
namespace {

using enum ScalarOp;
constexpr ElemType wordType = ElemType::I32;

struct Bounds {
  int64_t low, high;

  static Bounds fromType(ElemType type) {
    return {Scalar::lowest(type).asInt(), Scalar::highest(type).asInt()};
  }
  bool fits(ElemType type) const {
    return low >= fromType(type).low && high <= fromType(type).high;
  }
};

/// A value as an I32.
struct Word {
  Expr value;
  Bounds bounds;
};

bool isNarrow(ElemType type) { return isInteger(type) && getByteSize(type) < 4; }

Bounds computeBounds(const BufferView &access) {
  if (!access.isConstant())
    return Bounds::fromType(access.elem);
  BufferView distinct = access.dropBroadcast();
  Bounds bounds = {INT32_MAX, INT32_MIN};
  forEachIndex(distinct.shape, [&](ShapeRef index) {
    int64_t value =
        access.buffer->contents.get(distinct.offset + computeOffset(index, distinct.strides))
            .asInt();
    bounds = {std::min(bounds.low, value), std::max(bounds.high, value)};
  });
  return bounds;
}

/// For an operation that is monotonic in each argument when the other is fixed.
Bounds computeCornerBounds(Bounds a, Bounds b, function_ref<int64_t(int64_t, int64_t)> op) {
  auto [low, high] =
      std::minmax({op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)});
  return {low, high};
}

class Widener {
public:
  explicit Widener(ArrayRef<BufferView> operands) : operands(operands) {}

  /// A narrow operation becomes a cast of a word, which its users look through.
  Expr rewrite(const Expr &x) {
    if (x.is(Cast) && x.type() == wordType && isNarrow(x->args[0].type()))
      return getWord(x->args[0]).value;
    // The mask, which costs at most one instruction, proves to LLVM that the count needs no
    // clamping.
    if (x.is(ShiftRight) && x.type() == wordType && x->args[1].is(Operand))
      if (Bounds count = getWord(x->args[1]).bounds; count.low >= 0 && count.high < 32)
        return shiftRight(x->args[0], x->args[1] & 31);
    std::optional<Word> word = isNarrow(x.type()) ? computeWide(x) : std::nullopt;
    if (!word)
      return x;
    Expr result = cast(word->value, x.type());
    if (word->bounds.fits(x.type()))
      words[result.get()] = *word;
    return rewritten.emplace_back(result);
  }

private:
  Word getWord(const Expr &x) const {
    if (auto found = words.find(x.get()); found != words.end())
      return found->second;
    Bounds bounds = Bounds::fromType(x.type());
    if (x.is(Literal))
      bounds = {x->literal.asInt(), x->literal.asInt()};
    else if (x.is(Operand) && x->index < std::ssize(operands))
      bounds = computeBounds(operands[x->index]);
    return {cast(x, wordType), bounds};
  }

  static Word saturate(Word x, Bounds limits) {
    if (x.bounds.low < limits.low)
      x.value = maximum(x.value, limits.low);
    if (x.bounds.high > limits.high)
      x.value = minimum(x.value, limits.high);
    return {x.value,
            {std::clamp(x.bounds.low, limits.low, limits.high),
             std::clamp(x.bounds.high, limits.low, limits.high)}};
  }

  /// The result before it wraps to its type.
  std::optional<Word> computeWide(const Expr &x) const {
    auto isWord = [](const Expr &arg) { return isNarrow(arg.type()) || arg.type() == wordType; };
    if (x->args.empty() || !llvm::all_of(x->args, isWord))
      return std::nullopt;
    const Word a = getWord(x->args.front()), b = getWord(x->args.back());
    const int64_t bits = 8 * getByteSize(x.type());
    const bool isShiftInRange = b.bounds.low >= 0 && b.bounds.high < bits;
    auto applySameOp = [&](function_ref<int64_t(int64_t, int64_t)> op) {
      return Word{Expr::apply(x->op, {a.value, b.value}),
                  computeCornerBounds(a.bounds, b.bounds, op)};
    };
    switch (x->op) {
    case Cast:
      return a;
    case SaturatingCast:
      return saturate(a, Bounds::fromType(x.type()));
    case Neg:
      return Word{-a.value, {-a.bounds.high, -a.bounds.low}};
    case Add:
      return applySameOp(std::plus<>());
    case Sub:
      return applySameOp(std::minus<>());
    case Mul:
      return applySameOp(std::multiplies<>());
    case Min:
      return applySameOp([](int64_t p, int64_t q) { return std::min(p, q); });
    case Max:
      return applySameOp([](int64_t p, int64_t q) { return std::max(p, q); });
    case ShiftLeft:
      if (isShiftInRange)
        return applySameOp([](int64_t p, int64_t q) { return p << q; });
      break;
    case ShiftRight:
      if (isShiftInRange)
        return applySameOp([](int64_t p, int64_t q) { return p >> q; });
      break;
    case MulHigh:
      if (x.type() != ElemType::U16)
        return Word{shiftRight(a.value * b.value, bits),
                    computeCornerBounds(a.bounds, b.bounds,
                                        [&](int64_t p, int64_t q) { return p * q >> bits; })};
      break;
    default:
      break;
    }
    return std::nullopt;
  }

  ArrayRef<BufferView> operands;
  llvm::DenseMap<const ExprNode *, Word> words;
  /// Keeps the keys of `words` alive.
  std::vector<Expr> rewritten;
};

} // namespace

void widenIntegers(Program &program) {
  walkMutable(program.body, [](Instruction &instruction) {
    auto *kernel = instruction.as<Kernel>();
    if (!kernel)
      return;
    Widener widener(kernel->epilogue.operands);
    Expr &body = kernel->epilogue.body;
    body = body.rewrite([&](const Expr &x) { return widener.rewrite(x); });
  });
}

} // namespace ingot
