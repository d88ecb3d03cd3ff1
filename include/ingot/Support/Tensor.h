// Dense row-major tensors and their types.
#pragma once

#include "ingot/Support/ElemType.h"
#include "ingot/Support/Shape.h"

#include <memory>
#include <vector>

namespace ingot {

struct TensorType {
  ElemType elem = ElemType::F32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t size() const { return countElements(shape); }
  int64_t bytes() const { return size() * getByteSize(elem); }
  bool operator==(const TensorType &) const = default;
};

/// "f32[1, 3, 224, 224]"
raw_ostream &operator<<(raw_ostream &out, const TensorType &type);

/// Copies share their elements, so write only to a tensor that you have just made or cloned.
class Tensor {
public:
  static constexpr size_t alignment = 64;

  /// A tensor without elements.
  Tensor() : tensorType{ElemType::F32, {0}} {}
  /// Filled with zeros.
  explicit Tensor(TensorType type);
  Tensor(ElemType elem, ShapeRef shape) : Tensor(TensorType{elem, Shape(shape)}) {}
  /// Of rank 0.
  explicit Tensor(Scalar value);

  static Tensor fromBytes(TensorType type, const void *bytes);
  template <typename T> static Tensor from(ShapeRef shape, ArrayRef<T> values) {
    assert(countElements(shape) == static_cast<int64_t>(values.size()));
    return fromBytes({getElemType<T>(), Shape(shape)}, values.data());
  }

  const TensorType &type() const { return tensorType; }
  ElemType elem() const { return tensorType.elem; }
  const Shape &shape() const { return tensorType.shape; }
  int64_t rank() const { return tensorType.rank(); }
  int64_t size() const { return tensorType.size(); }

  std::byte *data() { return storage.get(); }
  const std::byte *data() const { return storage.get(); }
  StringRef bytes() const {
    return {reinterpret_cast<const char *>(data()), static_cast<size_t>(tensorType.bytes())};
  }
  template <typename T> ArrayRef<T> values() const {
    assert(getElemType<T>() == elem());
    return {reinterpret_cast<const T *>(data()), static_cast<size_t>(size())};
  }
  template <typename T> MutableArrayRef<T> mutableValues() {
    assert(getElemType<T>() == elem());
    return {reinterpret_cast<T *>(data()), static_cast<size_t>(size())};
  }

  /// The element at a row-major index.
  Scalar get(int64_t index) const;
  /// Stores `value`, cast to this tensor's type.
  void set(int64_t index, Scalar value);
  Shape toInts() const;
  std::vector<double> toDoubles() const;

  Tensor clone() const { return fromBytes(tensorType, data()); }
  /// Shares the elements.
  Tensor reshaped(ShapeRef shape) const;
  Tensor transposed(ShapeRef order) const;
  /// Shares the elements if the type is unchanged.
  Tensor cast(ElemType to) const;

  /// Bitwise equality of type and elements.
  bool operator==(const Tensor &other) const;

private:
  TensorType tensorType;
  std::shared_ptr<std::byte> storage;
};

} // namespace ingot
