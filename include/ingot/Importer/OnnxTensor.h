// ONNX's element types and tensor files.
#pragma once

#include "ingot/Support/Tensor.h"

namespace ingot {

/// The element type with a TensorProto.DataType code. Fails if the type is unsupported.
Expected<ElemType> decodeOnnxElemType(int64_t code);

/// A serialized TensorProto, as in the .pb files of ONNX's test data.
Expected<Tensor> parseOnnxTensor(StringRef bytes);

} // namespace ingot
