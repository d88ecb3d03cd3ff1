#include "TensorReader.h"

#include "Common/Limits.h"
#include "ModelReader.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace ingot::importer::tflite {
namespace {

std::optional<ElemType> convertElemType(schema::TensorType type) {
  using enum ElemType;
  using enum schema::TensorType;
  static const std::map<schema::TensorType, ElemType> types = {
      {BOOL, Bool},   {INT4, I8},       {INT8, I8},     {INT16, I16},  {INT32, I32},
      {INT64, I64},   {UINT8, U8},      {UINT16, U16},  {UINT32, U32}, {UINT64, U64},
      {FLOAT16, F16}, {BFLOAT16, BF16}, {FLOAT32, F32}, {FLOAT64, F64}};
  auto found = types.find(type);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

/// Empty if the tensor is supported.
std::string getUnsupportedReason(const schema::Tensor &tensor) {
  if (!convertElemType(tensor.type())) {
    StringRef name = schema::EnumNameTensorType(tensor.type());
    return llvm::formatv("the element type {0} is not supported",
                         name.empty() ? std::to_string(static_cast<int>(tensor.type()))
                                      : name.str());
  }
  if (tensor.sparsity())
    return "sparse tensors are not supported; convert the model without EXPERIMENTAL_SPARSITY";
  if (tensor.external_buffer() != 0)
    return "weights in another file are not supported; convert the model into a single file";
  if (tensor.quantization() && tensor.quantization()->details_type() != 0)
    return "blockwise and custom quantization are not supported; quantize per tensor or per "
           "channel";
  return "";
}

/// The shape holds 1 for a dynamic dimension, unless the file was resized.
std::vector<Dimension> readDimensions(const schema::Tensor &tensor, ShapeRef shape) {
  const Shape signature = readInts(tensor.shape_signature());
  std::vector<Dimension> dimensions;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    const bool isDynamic = signature.size() == shape.size() && signature[axis] < 0 && extent <= 1;
    dimensions.push_back({isDynamic ? std::nullopt : std::optional(extent)});
  }
  return dimensions;
}

/// Wider integers are plain numbers, or biases, whose scale follows from their layer's.
bool isQuantized(const schema::Quantization *quantization, ElemType elem) {
  return isInteger(elem) && getByteSize(elem) <= 2 && quantization &&
         getSize(quantization->scale()) > 0 &&
         (quantization->scale()->size() > 1 || quantization->scale()->Get(0) != 0);
}

Error readQuantization(const schema::Quantization &quantization, const TensorType &type,
                       Attributes &attributes) {
  const int64_t scaleCount = quantization.scale()->size();
  const auto zeroPointCount = static_cast<int64_t>(getSize(quantization.zero_point()));
  Shape shape;
  if (scaleCount > 1) {
    // TFLite Micro ignores the axis of a vector, and some of its models have a wrong one.
    const int64_t axis = type.rank() == 1 ? 0 : quantization.axis();
    if (axis < 0 || axis >= type.rank() || type.shape[axis] != scaleCount)
      return makeError("its {0} scales do not fit axis {1} of {2}", scaleCount, axis, type);
    shape.assign(type.rank() - axis, 1);
    shape[0] = scaleCount;
  }
  const Tensor scale = Tensor::fromBytes({ElemType::F32, shape}, quantization.scale()->Data());
  for (float value : scale.values<float>())
    if (!std::isfinite(value) || value < 0)
      return makeError("its scale {0} is not a positive number", value);
  if (zeroPointCount > 1 && zeroPointCount != scaleCount)
    return makeError("it has {0} zero points for {1} scales", zeroPointCount, scaleCount);

  Tensor zeroPoint(Scalar(ElemType::I64, 0));
  if (zeroPointCount > 0)
    zeroPoint = Tensor::fromBytes({ElemType::I64, zeroPointCount > 1 ? shape : Shape()},
                                  quantization.zero_point()->Data());
  for (int64_t value : zeroPoint.values<int64_t>())
    if (Scalar(type.elem, value).asInt() != value)
      return makeError("its zero point {0} is outside {1}", value, type.elem);
  if (llvm::all_equal(zeroPoint.values<int64_t>()))
    zeroPoint = Tensor(zeroPoint.get(0));
  attributes[scaleSuffix] = scale;
  attributes[zeroPointSuffix] = zeroPoint.cast(type.elem);
  return Error::success();
}

/// Each byte holds two signed values, the first in its low bits.
Tensor unpackInt4(StringRef data, const TensorType &type) {
  Tensor tensor(type);
  for (auto [index, value] : llvm::enumerate(tensor.mutableValues<int8_t>()))
    value = llvm::SignExtend32<4>(data.bytes_begin()[index / 2] >> (index % 2 * 4));
  return tensor;
}

} // namespace

Expected<StringRef> TensorReader::getData(const schema::Tensor &tensor) const {
  if (tensor.buffer() == 0)
    return StringRef();
  const schema::Buffer *buffer = INGOT_TRY(getTable(model.buffers(), tensor.buffer(), "buffer"));
  if (buffer->offset() > 1) {
    if (buffer->offset() > fileBytes.size() || buffer->size() > fileBytes.size() - buffer->offset())
      return makeError("the file is truncated: buffer {0} has {1} bytes at offset {2}, but the "
                       "file has {3} bytes",
                       tensor.buffer(), buffer->size(), buffer->offset(), fileBytes.size());
    return fileBytes.substr(buffer->offset(), buffer->size());
  }
  const auto *data = buffer->data();
  return data ? StringRef(reinterpret_cast<const char *>(data->data()), data->size()) : StringRef();
}

Expected<Tensor> TensorReader::readValue(StringRef data, const TensorType &type, bool isInt4) {
  const int64_t expectedBytes = isInt4 ? ceilDiv(type.size(), 2) : type.bytes();
  if (data.size() < expectedBytes)
    return makeError("the file is corrupt: {0} needs {1} bytes, but its buffer has {2}", type,
                     expectedBytes, data.size());
  auto [entry, isNew] = values.try_emplace({data.data(), type.size(), type.elem, isInt4});
  if (isNew && isInt4)
    entry->second = unpackInt4(data, type);
  else if (isNew && type.elem == ElemType::Bool)
    entry->second = Tensor::fromBytes({ElemType::U8, type.shape}, data.data()).cast(type.elem);
  else if (isNew)
    entry->second = Tensor::fromBytes(type, data.data());
  return entry->second.reshaped(type.shape);
}

Expected<TensorDeclaration> TensorReader::readTensor(const schema::Tensor &tensor,
                                                     std::string name) {
  TensorDeclaration declaration = {
      .info = {{std::move(name), convertElemType(tensor.type())}, getUnsupportedReason(tensor)},
      .isState = tensor.is_variable() || tensor.type() == schema::TensorType::RESOURCE};
  SourceTensorInfo &info = declaration.info;
  if (std::max(getSize(tensor.shape()), getSize(tensor.shape_signature())) > limits::maxRank)
    return makeError("its dimensions are past the limit of {0}", limits::maxRank);
  const Shape shape = readInts(tensor.shape());
  INGOT_TRY(checkShape(shape));
  info.dimensions = readDimensions(tensor, shape);
  if (declaration.isState)
    info.unsupportedReason = "it keeps state between calls, which is not supported";
  const StringRef data = INGOT_TRY(getData(tensor));
  if (!info.unsupportedReason.empty()) {
    declaration.initializer = UnsupportedReason{info.unsupportedReason};
    declaration.attributes[typeSuffix] = UnsupportedReason{info.unsupportedReason};
    return declaration;
  }

  const TensorType type = {*info.elem, shape};
  declaration.attributes[typeSuffix] = Tensor(type.elem, {0});
  if (isQuantized(tensor.quantization(), type.elem))
    INGOT_TRY(readQuantization(*tensor.quantization(), type, declaration.attributes));
  if (type.size() == 0)
    declaration.initializer = Tensor(type);
  else if (!data.empty())
    declaration.initializer =
        INGOT_TRY(readValue(data, type, tensor.type() == schema::TensorType::INT4));
  return declaration;
}

} // namespace ingot::importer::tflite
