// Reads the type, the quantization parameters and the data of a tensor.
#pragma once

#include "Common/SourceModel.h"
#include "Schema.h"

namespace ingot::importer::tflite {

struct TensorDeclaration {
  SourceTensorInfo info;
  /// A Tensor or an UnsupportedReason. Absent unless the file holds the tensor's value.
  std::optional<Attribute> initializer;
  /// The attributes that it gives to a node, by suffix.
  Attributes attributes;
  bool isState = false;
};

class TensorReader {
public:
  TensorReader(const schema::Model &model, StringRef fileBytes)
      : model(model), fileBytes(fileBytes) {}

  /// Fails only if the file is corrupt. A valid tensor that cannot be imported is an error later,
  /// if it is used.
  Expected<TensorDeclaration> readTensor(const schema::Tensor &tensor, std::string name);

private:
  Expected<StringRef> getData(const schema::Tensor &tensor) const;
  Expected<Tensor> readValue(StringRef data, const TensorType &type, bool isInt4);

  const schema::Model &model;
  StringRef fileBytes;
  /// By address, element count and type, so that tensors that share a buffer share their storage.
  std::map<std::tuple<const char *, int64_t, ElemType, bool>, Tensor> values;
};

} // namespace ingot::importer::tflite
