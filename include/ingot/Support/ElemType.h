// Element types, and single values of them.
#pragma once

#include "ingot/Support/LLVM.h"

#include <cstdint>
#include <type_traits>

namespace ingot {

/// Bool takes one byte, 0 or 1. F16 and BF16 are storage types: cast them to F32 for arithmetic.
enum class ElemType : uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

StringRef getName(ElemType type);
int64_t getByteSize(ElemType type);
inline bool isFloat(ElemType type) { return type >= ElemType::F16; }
inline bool isHalf(ElemType type) { return type == ElemType::F16 || type == ElemType::BF16; }
inline bool isInteger(ElemType type) { return type != ElemType::Bool && !isFloat(type); }
bool isSignedInteger(ElemType type);
ElemType getIntegerType(int64_t bytes, bool isSigned);
raw_ostream &operator<<(raw_ostream &out, ElemType type);

template <typename T> ElemType getElemType() {
  static_assert(std::is_arithmetic_v<T>);
  if constexpr (std::is_same_v<T, bool>)
    return ElemType::Bool;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? ElemType::F32 : ElemType::F64;
  else
    return getIntegerType(sizeof(T), std::is_signed_v<T>);
}

/// One value of any element type.
class Scalar {
public:
  Scalar() = default;
  /// `value` converted to `type` as cast() does.
  template <typename T> Scalar(ElemType type, T value) {
    if constexpr (std::is_floating_point_v<T>)
      *this = fromDouble(type, value);
    else
      *this = fromInteger(type, static_cast<uint64_t>(value), std::is_signed_v<T>);
  }
  static Scalar fromBits(ElemType type, uint64_t bits);
  /// The limits of the type's range: infinities for floats.
  static Scalar lowest(ElemType type);
  static Scalar highest(ElemType type);

  ElemType type() const { return elem; }
  /// The stored bytes, zero-extended.
  uint64_t bits() const { return storage; }
  double asDouble() const;
  /// Integers extend by their own signedness; floats convert as cast() does.
  int64_t asInt() const;

  /// Integers wrap. Floats become integers by truncating and saturating, NaN giving 0. Anything
  /// non-zero becomes true.
  Scalar cast(ElemType to) const;

  bool operator==(const Scalar &) const = default;

private:
  static Scalar fromDouble(ElemType type, double value);
  static Scalar fromInteger(ElemType type, uint64_t value, bool isSigned);

  ElemType elem = ElemType::F32;
  uint64_t storage = 0;
};

raw_ostream &operator<<(raw_ostream &out, Scalar value);

} // namespace ingot
