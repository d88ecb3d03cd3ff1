// Reads and writes tensor files, and converts tensors to the type of a model's input.
#pragma once

#include "ingot/Support/Error.h"
#include "ingot/Support/FileAccessPlan.h"
#include "ingot/Support/Tensor.h"

namespace ingot {

/// A .npy array or a serialized ONNX TensorProto (.pb).
Expected<Tensor> readTensorFile(StringRef path);
/// Writes 0.npy, 1.npy, ... as one transaction.
Error writeNumberedTensors(ArrayRef<Tensor> tensors, StringRef directory);
/// Adds to `plan` the files that writeNumberedTensors() writes for `tensorCount` tensors.
void addNumberedTensorOutputs(FileAccessPlan &plan, size_t tensorCount, StringRef directory,
                              const Twine &role);

/// Raw little-endian elements, exactly as many as `type` has.
Expected<Tensor> parseRawBinary(StringRef bytes, const TensorType &type);
/// Numbers separated by commas, semicolons or white space, exactly as many as `type` has.
Expected<Tensor> parseRawText(StringRef bytes, const TensorType &type);

/// Floats may round, but a value that an integer type cannot hold is an error.
Expected<Tensor> convertElements(const Tensor &tensor, ElemType to);

/// `tensor` as an input of `type`. It may have another element type, or lack a batch axis of 1.
Expected<Tensor> fitTensor(const Tensor &tensor, const TensorType &type);

} // namespace ingot
