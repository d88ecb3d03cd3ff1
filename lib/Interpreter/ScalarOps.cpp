#include "ScalarOps.h"

#include "ingot/Interpreter/Interpreter.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace ingot::interpreter {
namespace {

using enum ScalarOp;

template <typename Function, typename Signature = decltype(&Function::operator())> struct Lifted;

template <typename Function, typename Result, typename... Args>
struct Lifted<Function, Result (Function::*)(Args...) const> {
  static void run(const ExprNode &, const std::byte *const *args, std::byte *result,
                  int64_t count) {
    [&]<size_t... Position>(std::index_sequence<Position...>) {
      loop(count, reinterpret_cast<Result *>(result),
           reinterpret_cast<const Args *>(args[Position])...);
    }(std::index_sequence_for<Args...>());
  }

  static void loop(int64_t count, Result *result, const Args *...args) {
    for (int64_t i = 0; i < count; ++i)
      result[i] = Function()(args[i]...);
  }
};

/// The kernel that applies a lambda to each element.
template <typename Function> ArrayKernel lift(Function) { return Lifted<Function>::run; }

template <typename To, typename From> To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x))
      return 0;
    if (x <= static_cast<From>(Limits::min()))
      return Limits::min();
    if (x >= static_cast<From>(Limits::max()))
      return Limits::max();
  }
  return static_cast<To>(x);
}

template <typename To, typename From> To saturate(From x) {
  using Limits = std::numeric_limits<To>;
  if (std::cmp_less(x, Limits::min()))
    return Limits::min();
  return std::cmp_greater(x, Limits::max()) ? Limits::max() : static_cast<To>(x);
}

template <typename T>
constexpr bool isIntegerType = std::is_integral_v<T> && !std::is_same_v<T, bool>;

void castThroughScalar(const ExprNode &operation, const std::byte *const *args, std::byte *result,
                       int64_t count) {
  ElemType from = operation.args[0].type();
  const int64_t fromBytes = getByteSize(from), toBytes = getByteSize(operation.type);
  for (int64_t i = 0; i < count; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, args[0] + i * fromBytes, fromBytes);
    bits = Scalar::fromBits(from, bits).cast(operation.type).bits();
    std::memcpy(result + i * toBytes, &bits, toBytes);
  }
}

/// Whole models store their weights in a half type, which justifies a lookup table.
template <ElemType Half> float widen(uint16_t bits) {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (auto [pattern, value] : llvm::enumerate(values))
      value = static_cast<float>(Scalar::fromBits(Half, pattern).asDouble());
    return values;
  }();
  return table[bits];
}

ArrayKernel getConversionKernel(ScalarOp op, ElemType from, ElemType to) {
  if (from == ElemType::F16 && to == ElemType::F32)
    return lift([](uint16_t x) { return widen<ElemType::F16>(x); });
  if (from == ElemType::BF16 && to == ElemType::F32)
    return lift([](uint16_t x) { return widen<ElemType::BF16>(x); });
  if (isHalf(from) || isHalf(to))
    return castThroughScalar;
  return withType(from, [&]<typename From>() {
    return withType(to, [&]<typename To>() {
      if constexpr (isIntegerType<From> && isIntegerType<To>)
        if (op == SaturatingCast)
          return lift([](From x) { return saturate<To>(x); });
      return lift([](From x) { return convert<To>(x); });
    });
  });
}

void copyBits(const ExprNode &operation, const std::byte *const *args, std::byte *result,
              int64_t count) {
  std::memmove(result, args[0], count * getByteSize(operation.type));
}

template <typename T>
void lookUp(const ExprNode &operation, const std::byte *const *args, std::byte *result,
            int64_t count) {
  const auto *table = reinterpret_cast<const T *>(operation.table->data());
  for (int64_t i = 0; i < count; ++i)
    reinterpret_cast<T *>(result)[i] = table[static_cast<uint8_t>(args[0][i])];
}

/// Transcendentals are computed in double, so that F32 results are correctly rounded in practice.
template <typename T> ArrayKernel getFloatKernel(ScalarOp op) {
  switch (op) {
    // clang-format off
  case Neg:       return lift([](T x) -> T { return -x; });
  case Abs:       return lift([](T x) -> T { return std::abs(x); });
  case Floor:     return lift([](T x) -> T { return std::floor(x); });
  case Ceil:      return lift([](T x) -> T { return std::ceil(x); });
  case RoundEven: return lift([](T x) -> T { return std::nearbyint(x); });
  case Sqrt:      return lift([](T x) -> T { return std::sqrt(x); });
  case Exp:       return lift([](T x) -> T { return std::exp(double{x}); });
  case Log:       return lift([](T x) -> T { return std::log(double{x}); });
  case Tanh:      return lift([](T x) -> T { return std::tanh(double{x}); });
  case Sigmoid:   return lift([](T x) -> T { return 1 / (1 + std::exp(-double{x})); });
  case Erf:       return lift([](T x) -> T { return std::erf(double{x}); });
  case Sin:       return lift([](T x) -> T { return std::sin(double{x}); });
  case Cos:       return lift([](T x) -> T { return std::cos(double{x}); });
  case Atan:      return lift([](T x) -> T { return std::atan(double{x}); });
  case MulAdd:    return lift([](T a, T b, T c) -> T { return std::fma(a, b, c); });
  case Add:       return lift([](T a, T b) -> T { return a + b; });
  case Sub:       return lift([](T a, T b) -> T { return a - b; });
  case Mul:       return lift([](T a, T b) -> T { return a * b; });
  case Div:       return lift([](T a, T b) -> T { return a / b; });
  case Rem:       return lift([](T a, T b) -> T { return std::fmod(a, b); });
  case Pow:       return lift([](T a, T b) -> T { return std::pow(double{a}, double{b}); });
  default:        llvm_unreachable("not an operation on floats");
    // clang-format on
  }
}

/// Unsigned arithmetic wraps, so the operations that can overflow use it.
template <typename T> uint64_t toUnsigned(T x) { return static_cast<uint64_t>(x); }

template <typename T> T divide(T a, T b) {
  if (std::cmp_equal(b, -1))
    return -toUnsigned(a);
  return b == 0 ? 0 : a / b;
}

template <typename T> bool shiftsEverythingOut(T count) {
  return toUnsigned(count) >= 8 * sizeof(T);
}

template <typename T> T shiftRightSafely(T a, T count) {
  if (shiftsEverythingOut(count))
    return std::cmp_less(a, 0) ? -1 : 0;
  return a >> count;
}

template <typename T> T multiplyHigh(T a, T b) {
  if constexpr (sizeof(T) <= 4)
    return (toUnsigned(a) * toUnsigned(b)) >> (8 * sizeof(T));
  llvm_unreachable("MulHigh takes up to 32 bits");
}

template <typename T> ArrayKernel getIntegerKernel(ScalarOp op) {
  switch (op) {
    // clang-format off
  case Neg:        return lift([](T x) -> T { return -toUnsigned(x); });
  case Abs:        return lift([](T x) -> T { return std::cmp_less(x, 0) ? -toUnsigned(x) : x; });
  case Not:        return lift([](T x) -> T { return ~x; });
  case Add:        return lift([](T a, T b) -> T { return toUnsigned(a) + toUnsigned(b); });
  case Sub:        return lift([](T a, T b) -> T { return toUnsigned(a) - toUnsigned(b); });
  case Mul:        return lift([](T a, T b) -> T { return toUnsigned(a) * toUnsigned(b); });
  case Div:        return lift([](T a, T b) -> T { return divide(a, b); });
  case Rem:        return lift([](T a, T b) -> T { return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b; });
  case ShiftLeft:  return lift([](T a, T b) -> T { return shiftsEverythingOut(b) ? 0 : toUnsigned(a) << b; });
  case ShiftRight: return lift([](T a, T b) -> T { return shiftRightSafely(a, b); });
  case MulHigh:    return lift([](T a, T b) -> T { return multiplyHigh(a, b); });
  default:         llvm_unreachable("not an operation on integers");
    // clang-format on
  }
}

template <typename T> ArrayKernel getTypedKernel(ScalarOp op) {
  switch (op) {
    // clang-format off
  case Min:       return lift([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
  case Max:       return lift([](T a, T b) { return a < b || std::isnan(b) ? b : a; });
  case Equal:     return lift([](T a, T b) { return a == b; });
  case Less:      return lift([](T a, T b) { return a < b; });
  case LessEqual: return lift([](T a, T b) { return a <= b; });
  case Select:    return lift([](bool condition, T a, T b) { return condition ? a : b; });
  default:        break;
    // clang-format on
  }
  if constexpr (std::is_floating_point_v<T>) {
    return getFloatKernel<T>(op);
  } else {
    if (op == And)
      return lift([](T a, T b) -> T { return a & b; });
    if (op == Or)
      return lift([](T a, T b) -> T { return a | b; });
    if (op == Xor)
      return lift([](T a, T b) -> T { return a ^ b; });
    if constexpr (isIntegerType<T>)
      return getIntegerKernel<T>(op);
    else
      return lift([](bool x) { return !x; });
  }
}

} // namespace

ArrayKernel getKernel(const ExprNode &operation) {
  ElemType argument = operation.args.back().type();
  switch (operation.op) {
  case Cast:
  case SaturatingCast:
    return getConversionKernel(operation.op, argument, operation.type);
  case BitCast:
    return copyBits;
  case Lookup:
    return withType(operation.type, []<typename T>() -> ArrayKernel { return lookUp<T>; });
  default:
    return withType(argument, [&]<typename T>() { return getTypedKernel<T>(operation.op); });
  }
}

} // namespace ingot::interpreter

ingot::Scalar ingot::evaluate(const ExprNode &operation, ArrayRef<Scalar> args) {
  // One slot for each argument and one for the result.
  alignas(uint64_t) std::byte slots[4][sizeof(uint64_t)] = {};
  for (auto [slot, arg] : llvm::zip(slots, args)) {
    uint64_t bits = arg.bits();
    std::memcpy(slot, &bits, sizeof(bits));
  }
  const std::byte *pointers[] = {slots[0], slots[1], slots[2]};
  interpreter::getKernel(operation)(operation, pointers, slots[3], 1);
  uint64_t bits = 0;
  std::memcpy(&bits, slots[3], sizeof(bits));
  return Scalar::fromBits(operation.type, bits);
}
