// NumPy's .npy format.
#pragma once

#include "ingot/Support/Error.h"
#include "ingot/Support/Tensor.h"

namespace ingot {

bool isNpy(StringRef bytes);

/// How an array is stored.
struct NpyLayout {
  TensorType type;
  bool fortranOrder = false;
  bool bigEndian = false;
  /// Where the elements start in the file.
  int64_t offset = 0;

  /// Row-major and little-endian, from the `type.bytes()` bytes at `elements`.
  Tensor decode(const char *elements) const;
};

/// Also checks that the file holds as many elements as its header says.
Expected<NpyLayout> parseNpyLayout(StringRef bytes);
Expected<Tensor> parseNpy(StringRef bytes);

/// The elements must follow, in row-major order. `type` is not bfloat16.
void writeNpyHeader(raw_ostream &out, const TensorType &type);
/// NumPy has no bfloat16, so that is written as float32.
void writeNpy(raw_ostream &out, const Tensor &tensor);

} // namespace ingot
