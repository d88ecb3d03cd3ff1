#include "TensorReader.h"

#include "Common/Limits.h"
#include "ingot/Importer/OnnxTensor.h"
#include "ingot/Support/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <onnx/onnx_pb.h>

namespace ingot::importer::onnx {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

template <typename Message> Expected<Shape> getShape(const Message &message) {
  Shape shape(message.dims().begin(), message.dims().end());
  if (shape.size() > limits::maxRank)
    return makeError("its {0} dimensions are past the limit of {1}", shape.size(), limits::maxRank);
  INGOT_TRY(checkShape(shape));
  return shape;
}

/// Model caches such as Hugging Face's link each file into one store, so a link may also lead to
/// wherever the model file itself really is.
Expected<std::string> resolveExternalPath(StringRef modelPath, StringRef location) {
  llvm::SmallString<256> directory(path::parent_path(modelPath)), relative(location), realPath,
      realDirectory, realModel;
  path::remove_dots(relative, true);
  auto makeOutsideError = [&] {
    return makeError(
        "its external data '{0}' is outside the model's directory; move the file beside "
        "the model, and save the model with that location",
        location);
  };
  if (relative.empty() || path::is_absolute(relative) || *path::begin(relative) == ".." ||
      location.contains('\0'))
    return makeOutsideError();
  if (directory.empty())
    directory = ".";
  std::error_code failure = fs::real_path(directory + "/" + relative, realPath);
  if (!failure)
    failure = fs::real_path(directory, realDirectory);
  if (!failure)
    failure = fs::real_path(modelPath, realModel);
  if (failure)
    return makeError("cannot read its external data '{0}': {1}; the file belongs beside the model",
                     location, failure.message());
  if (!realPath.starts_with((realDirectory.str().rtrim('/') + "/").str()) &&
      path::parent_path(realPath) != path::parent_path(realModel))
    return makeOutsideError();
  return realPath.str().str();
}

Expected<Tensor> readExternal(const proto::TensorProto &message, const TensorType &type,
                              StringRef modelPath) {
  StringRef location;
  uint64_t offset = 0, length = type.bytes(), fileSize = 0;
  for (const auto &entry : message.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") &&
             StringRef(entry.value()).getAsInteger(10, entry.key() == "offset" ? offset : length))
      return makeError("its external data has the {0} '{1}'", entry.key(), entry.value());
  }
  if (modelPath.empty())
    return makeError("it refers to external data, which only a model may do");
  std::string file = INGOT_TRY(resolveExternalPath(modelPath, location));
  if (length != type.bytes())
    return makeError("{0} needs {1} bytes, but its external data has {2}", type, type.bytes(),
                     length);
  if (fs::file_size(file, fileSize) || offset > fileSize || length > fileSize - offset)
    return makeError("it needs {0} bytes at offset {1} of '{2}', which has only {3}; the file is "
                     "truncated or a Git LFS pointer, so download it again",
                     length, offset, location, fileSize);
  fs::file_t handle = INGOT_TRY(withContext(fs::openNativeFileForRead(file), file));
  llvm::scope_exit close([&] { std::ignore = fs::closeFile(handle); });
  Tensor tensor(type);
  for (MutableArrayRef rest(reinterpret_cast<char *>(tensor.data()), length); !rest.empty();) {
    size_t count = INGOT_TRY(fs::readNativeFileSlice(handle, rest, offset + length - rest.size()));
    if (count == 0)
      return makeError("'{0}' shrank while it was being read", location);
    rest = rest.drop_front(count);
  }
  return tensor;
}

template <typename Field> Expected<Tensor> readField(const Field &field, const TensorType &type) {
  if (field.size() != type.size())
    return makeError("{0} needs {1} elements, but the file holds {2}", type, type.size(),
                     field.size());
  if (sizeof(field[0]) == getByteSize(type.elem))
    return Tensor::fromBytes(type, field.data());
  // Narrow types, halves included, keep their bits in the low end of a wider integer.
  Tensor tensor(type);
  copyStrided(
      {type.size()}, getByteSize(type.elem), reinterpret_cast<const std::byte *>(field.data()),
      {static_cast<int64_t>(sizeof(field[0])) / getByteSize(type.elem)}, tensor.data(), {1});
  return tensor;
}

Expected<Tensor> readElements(const proto::TensorProto &message, const TensorType &type,
                              StringRef modelPath) {
  if (message.data_location() == proto::TensorProto::EXTERNAL)
    return readExternal(message, type, modelPath);
  if (message.has_raw_data()) {
    if (message.raw_data().size() != type.bytes())
      return makeError("{0} needs {1} bytes, but the file holds {2}", type, type.bytes(),
                       message.raw_data().size());
    return Tensor::fromBytes(type, message.raw_data().data());
  }
  switch (type.elem) {
  case ElemType::F32:
    return readField(message.float_data(), type);
  case ElemType::F64:
    return readField(message.double_data(), type);
  case ElemType::I64:
    return readField(message.int64_data(), type);
  case ElemType::U32:
  case ElemType::U64:
    return readField(message.uint64_data(), type);
  default:
    return readField(message.int32_data(), type);
  }
}

Expected<Tensor> readTensor(const proto::TensorProto &message, StringRef modelPath) {
  TensorType type = {INGOT_TRY(decodeOnnxElemType(message.data_type())),
                     INGOT_TRY(getShape(message))};
  Tensor tensor = INGOT_TRY(readElements(message, type, modelPath));
  if (type.elem == ElemType::Bool)
    for (std::byte &value : MutableArrayRef(tensor.data(), tensor.size()))
      value = std::byte{value != std::byte{0}};
  return tensor;
}

} // namespace

Expected<Attribute> takeTensor(proto::TensorProto &message, StringRef modelPath) {
  if (Error unsupportedReason = decodeOnnxElemType(message.data_type()).takeError())
    return UnsupportedReason{llvm::toString(std::move(unsupportedReason))};
  Tensor tensor = INGOT_TRY(readTensor(message, modelPath));
  proto::TensorProto().Swap(&message);
  return tensor;
}

Expected<Attribute> takeTensor(proto::SparseTensorProto &message, StringRef modelPath) {
  Shape shape = INGOT_TRY(getShape(message));
  Tensor values = INGOT_TRY(readTensor(message.values(), modelPath));
  Shape indices = INGOT_TRY(readTensor(message.indices(), modelPath)).toInts();
  // Each value has either one flat index or a coordinate on every axis.
  Shape extents = message.indices().dims_size() == 1 ? Shape{countElements(shape)} : shape;
  if (indices.size() != values.size() * extents.size())
    return makeError("its {0} sparse values have {1} indices", values.size(), indices.size());
  if (countElements(shape) > limits::maxModelFileBytes / getByteSize(values.elem()))
    return makeError("a sparse tensor of shape {0} is past the limit of 2 GB", toString(shape));
  Tensor dense(values.elem(), shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    ShapeRef index = ShapeRef(indices).slice(i * extents.size(), extents.size());
    if (!llvm::equal(index, extents, [](int64_t at, int64_t end) { return at >= 0 && at < end; }))
      return makeError("its sparse index {0} is outside {1}", toString(index), toString(shape));
    dense.set(computeOffset(index, computeDenseStrides(extents)), values.get(i));
  }
  return dense;
}

void collectExternalDataPaths(const google::protobuf::Message &message, StringRef modelPath,
                              std::set<std::string> &paths) {
  if (message.GetDescriptor() == proto::TensorProto::descriptor()) {
    for (const auto &entry : static_cast<const proto::TensorProto &>(message).external_data()) {
      llvm::SmallString<256> file(path::parent_path(modelPath)), location(entry.value());
      path::remove_dots(location, true);
      path::append(file, location);
      if (entry.key() == "location" && fs::is_regular_file(file))
        paths.emplace(file);
    }
    return;
  }
  const auto *reflection = message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  reflection->ListFields(message, &fields);
  for (const auto *field : fields) {
    if (!field->message_type())
      continue;
    if (!field->is_repeated())
      collectExternalDataPaths(reflection->GetMessage(message, field), modelPath, paths);
    for (int i = 0; field->is_repeated() && i < reflection->FieldSize(message, field); ++i)
      collectExternalDataPaths(reflection->GetRepeatedMessage(message, field, i), modelPath, paths);
  }
}

} // namespace ingot::importer::onnx

namespace ingot {

Expected<ElemType> decodeOnnxElemType(int64_t code) {
  using enum ElemType;
  using Entry = std::variant<ElemType, const char *>;
  // clang-format off
  constexpr Entry types[] = {
      "undefined", F32, U8, I8, U16, I16, I32, I64, "string", Bool, F16, F64, U32, U64,
      "complex64", "complex128", BF16, "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2",
      "float6e2m3", "float6e3m2"};
  // clang-format on
  if (code <= 0 || code >= std::ssize(types))
    return makeError("{0} is not an ONNX element type", code);
  if (const auto *type = std::get_if<ElemType>(&types[code]))
    return *type;
  return makeError("tensors of type {0} are out of scope; use bool, an integer type of 8 bits or "
                   "more, float16, bfloat16, float or double",
                   std::get<const char *>(types[code]));
}

Expected<Tensor> parseOnnxTensor(StringRef bytes) {
  ::onnx::TensorProto message;
  bool isParsed = bytes.size() <= importer::limits::maxModelFileBytes &&
                  message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  Expected<Tensor> tensor = isParsed ? importer::onnx::readTensor(message, "")
                                     : makeError("this is not an ONNX tensor, or it is truncated");
  // Sequences and optionals start with their name, in the field where a tensor has its shape.
  if (tensor || !bytes.starts_with("\x0A"))
    return tensor;
  llvm::consumeError(tensor.takeError());
  return makeError("this is not an ONNX tensor; sequences and optionals are out of scope");
}

} // namespace ingot
