// Converts ONNX's tensor messages to tensors.
#pragma once

#include "Common/SourceModel.h"

#include <set>

namespace google::protobuf {
class Message;
} // namespace google::protobuf

namespace onnx {
class TensorProto;
class SparseTensorProto;
} // namespace onnx

namespace ingot::importer::onnx {

namespace proto = ::onnx;

/// A Tensor, or an UnsupportedReason for its element type. External data must be in the directory
/// of `modelPath`. The message's elements are freed, so that a model is never in memory twice.
Expected<Attribute> takeTensor(proto::TensorProto &message, StringRef modelPath);
Expected<Attribute> takeTensor(proto::SparseTensorProto &message, StringRef modelPath);

/// Adds the path of each existing file that a tensor anywhere in `message` names as external data.
/// That includes tensors that are never read, such as those of an unsupported type.
void collectExternalDataPaths(const google::protobuf::Message &message, StringRef modelPath,
                              std::set<std::string> &paths);

} // namespace ingot::importer::onnx
