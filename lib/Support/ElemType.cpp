#include "ingot/Support/ElemType.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>

namespace ingot {
namespace {

struct ElemInfo {
  const char *name;
  int bytes;
};

constexpr ElemInfo elemInfos[] = {{"bool", 1}, {"i8", 1},  {"u8", 1},  {"i16", 2}, {"u16", 2},
                                  {"i32", 4},  {"u32", 4}, {"i64", 8}, {"u64", 8}, {"f16", 2},
                                  {"bf16", 2}, {"f32", 4}, {"f64", 8}};

unsigned getBitWidth(ElemType type) { return 8 * getByteSize(type); }

const llvm::fltSemantics &getHalfSemantics(ElemType type) {
  return type == ElemType::F16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat();
}

} // namespace

StringRef getName(ElemType type) { return elemInfos[static_cast<int>(type)].name; }
int64_t getByteSize(ElemType type) { return elemInfos[static_cast<int>(type)].bytes; }

bool isSignedInteger(ElemType type) {
  using enum ElemType;
  return type == I8 || type == I16 || type == I32 || type == I64;
}

ElemType getIntegerType(int64_t bytes, bool isSigned) {
  return static_cast<ElemType>(1 + 2 * llvm::Log2_64(bytes) + (isSigned ? 0 : 1));
}

raw_ostream &operator<<(raw_ostream &out, ElemType type) { return out << getName(type); }

Scalar Scalar::fromBits(ElemType type, uint64_t bits) {
  Scalar result;
  result.elem = type;
  result.storage = type == ElemType::Bool ? bits != 0 : bits & llvm::maxUIntN(getBitWidth(type));
  return result;
}

Scalar Scalar::lowest(ElemType type) {
  if (isFloat(type))
    return fromDouble(type, -HUGE_VAL);
  return fromBits(type, isSignedInteger(type) ? llvm::minIntN(getBitWidth(type)) : 0);
}

Scalar Scalar::highest(ElemType type) {
  if (isFloat(type))
    return fromDouble(type, HUGE_VAL);
  return fromBits(type, isSignedInteger(type) ? llvm::maxIntN(getBitWidth(type)) : ~uint64_t{0});
}

Scalar Scalar::fromDouble(ElemType type, double value) {
  if (type == ElemType::F32)
    return fromBits(type, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (type == ElemType::F64)
    return fromBits(type, std::bit_cast<uint64_t>(value));
  if (isHalf(type)) {
    // Through F32, as generated code converts.
    llvm::APFloat half(static_cast<float>(value));
    bool inexact = false;
    half.convert(getHalfSemantics(type), llvm::APFloat::rmNearestTiesToEven, &inexact);
    return fromBits(type, half.bitcastToAPInt().getZExtValue());
  }
  if (type == ElemType::Bool)
    return fromBits(type, value != 0);
  if (std::isnan(value))
    return fromBits(type, 0);
  if (value <= lowest(type).asDouble())
    return lowest(type);
  if (value >= highest(type).asDouble())
    return highest(type);
  return fromBits(type, value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value));
}

Scalar Scalar::fromInteger(ElemType type, uint64_t value, bool isSigned) {
  if (!isFloat(type))
    return fromBits(type, value);
  auto signedValue = static_cast<int64_t>(value);
  if (type == ElemType::F64)
    return fromDouble(type,
                      isSigned ? static_cast<double>(signedValue) : static_cast<double>(value));
  return fromDouble(type, isSigned ? static_cast<float>(signedValue) : static_cast<float>(value));
}

double Scalar::asDouble() const {
  if (elem == ElemType::F32)
    return std::bit_cast<float>(static_cast<uint32_t>(storage));
  if (elem == ElemType::F64)
    return std::bit_cast<double>(storage);
  if (isHalf(elem))
    return llvm::APFloat(getHalfSemantics(elem), llvm::APInt(16, storage)).convertToDouble();
  return isSignedInteger(elem) ? static_cast<double>(asInt()) : static_cast<double>(storage);
}

int64_t Scalar::asInt() const {
  if (isFloat(elem))
    return cast(ElemType::I64).asInt();
  return isSignedInteger(elem) ? llvm::SignExtend64(storage, getBitWidth(elem))
                               : static_cast<int64_t>(storage);
}

Scalar Scalar::cast(ElemType to) const {
  if (to == elem)
    return *this;
  return isFloat(elem) ? fromDouble(to, asDouble())
                       : fromInteger(to, asInt(), isSignedInteger(elem));
}

raw_ostream &operator<<(raw_ostream &out, Scalar value) {
  if (isFloat(value.type()))
    return out << llvm::format("%.7g", value.asDouble());
  return isSignedInteger(value.type()) ? out << value.asInt() : out << value.bits();
}

} // namespace ingot
