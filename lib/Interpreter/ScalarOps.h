// The meaning of each scalar operation, as a loop over arrays. A single value is an array of one.
#pragma once

#include "ingot/Graph/Expr.h"

namespace ingot::interpreter {

/// Applies `operation` to `count` elements of each argument. The result may be an argument.
using ArrayKernel = void (*)(const ExprNode &operation, const std::byte *const *args,
                             std::byte *result, int64_t count);

/// `operation` is well typed, and not a leaf.
ArrayKernel getKernel(const ExprNode &operation);

/// Calls `visit.operator()<T>()` with the C++ type of `type`. The half types appear as their bits.
template <typename Visitor> auto withType(ElemType type, Visitor &&visit) {
  switch (type) {
  case ElemType::Bool:
    return visit.template operator()<bool>();
  case ElemType::I8:
    return visit.template operator()<int8_t>();
  case ElemType::U8:
    return visit.template operator()<uint8_t>();
  case ElemType::I16:
    return visit.template operator()<int16_t>();
  case ElemType::U16:
  case ElemType::F16:
  case ElemType::BF16:
    return visit.template operator()<uint16_t>();
  case ElemType::I32:
    return visit.template operator()<int32_t>();
  case ElemType::U32:
    return visit.template operator()<uint32_t>();
  case ElemType::I64:
    return visit.template operator()<int64_t>();
  case ElemType::U64:
    return visit.template operator()<uint64_t>();
  case ElemType::F32:
    return visit.template operator()<float>();
  case ElemType::F64:
    return visit.template operator()<double>();
  }
  llvm_unreachable("unknown element type");
}

} // namespace ingot::interpreter
