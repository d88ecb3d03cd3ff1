#include "ingot/Support/Tensor.h"

#include "llvm/Support/MemAlloc.h"

#include <bit>
#include <cstring>

namespace ingot {

static_assert(std::endian::native == std::endian::little, "tensors hold little-endian elements");

raw_ostream &operator<<(raw_ostream &out, const TensorType &type) {
  return out << type.elem << toString(type.shape);
}

Tensor::Tensor(TensorType type) : tensorType(std::move(type)) {
  // calloc leaves the pages of a large tensor untouched until they are used.
  void *block = llvm::safe_calloc(tensorType.bytes() + alignment, 1);
  size_t skipped = -reinterpret_cast<uintptr_t>(block) % alignment;
  storage = {static_cast<std::byte *>(block) + skipped, [block](std::byte *) { std::free(block); }};
}

Tensor::Tensor(Scalar value) : Tensor(value.type(), {}) { set(0, value); }

Tensor Tensor::fromBytes(TensorType type, const void *bytes) {
  Tensor result(std::move(type));
  std::copy_n(static_cast<const std::byte *>(bytes), result.type().bytes(), result.data());
  return result;
}

Scalar Tensor::get(int64_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, data() + index * getByteSize(elem()), getByteSize(elem()));
  return Scalar::fromBits(elem(), bits);
}

void Tensor::set(int64_t index, Scalar value) {
  uint64_t bits = value.cast(elem()).bits();
  std::memcpy(data() + index * getByteSize(elem()), &bits, getByteSize(elem()));
}

Shape Tensor::toInts() const {
  Tensor wide = cast(ElemType::I64);
  return Shape(wide.values<int64_t>());
}

std::vector<double> Tensor::toDoubles() const { return cast(ElemType::F64).values<double>().vec(); }

Tensor Tensor::reshaped(ShapeRef shape) const {
  assert(countElements(shape) == size());
  Tensor result = *this;
  result.tensorType.shape = Shape(shape);
  return result;
}

Tensor Tensor::transposed(ShapeRef order) const {
  Tensor result(elem(), permute(shape(), order));
  copyStrided(result.shape(), getByteSize(elem()), data(),
              permute(computeDenseStrides(shape()), order), result.data(),
              computeDenseStrides(result.shape()));
  return result;
}

/// Calls `visit` with a value of the C++ type of `elem`, unless that is Bool or a half.
static bool visitNativeType(ElemType elem, auto visit) {
  auto visitMatchingType = [&]<typename... Types>(Types... values) {
    return ((elem == getElemType<Types>() && visit(values)) || ...);
  };
  return visitMatchingType(float{}, double{}, int8_t{}, uint8_t{}, int16_t{}, uint16_t{}, int32_t{},
                           uint32_t{}, int64_t{}, uint64_t{});
}

/// Casts with C++ conversions where they agree with Scalar::cast. Returns false otherwise.
static bool castNatively(const Tensor &from, Tensor &to) {
  return visitNativeType(from.elem(), [&]<typename From>(From) {
    return visitNativeType(to.elem(), [&]<typename To>(To) {
      constexpr bool agrees = std::is_integral_v<From> || std::is_floating_point_v<To>;
      if constexpr (agrees)
        llvm::copy(from.values<From>(), to.mutableValues<To>().begin());
      return agrees;
    });
  });
}

Tensor Tensor::cast(ElemType to) const {
  if (to == elem())
    return *this;
  Tensor result(to, shape());
  if (castNatively(*this, result))
    return result;
  for (int64_t index = 0, count = size(); index < count; ++index)
    result.set(index, get(index));
  return result;
}

bool Tensor::operator==(const Tensor &other) const {
  return tensorType == other.tensorType && (data() == other.data() || bytes() == other.bytes());
}

} // namespace ingot
