#include "Common/NodeCount.h"

#include "Common/Limits.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace ingot::importer {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

struct NodeCounter {
  CodedInputStream stream;
  const Descriptor &node;
  int64_t count = 0;
  bool isTooDeep = false;

  /// `level` is the number of nodes that enclose this message. Returns whether to continue.
  bool visit(const Descriptor &message, int64_t level) {
    if (&message == &node) {
      isTooDeep = level++ > limits::maxNestingDepth;
      if (isTooDeep || ++count > limits::maxNodeCount)
        return false;
    }
    while (uint32_t tag = stream.ReadTag()) {
      const auto *field = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED
                              ? message.FindFieldByNumber(Wire::GetTagFieldNumber(tag))
                              : nullptr;
      const Descriptor *inner = field ? field->message_type() : nullptr;
      if (!(inner ? enter(*inner, level) : Wire::SkipField(&stream, tag)))
        return false;
    }
    return true;
  }

  bool enter(const Descriptor &message, int64_t level) {
    int length = 0;
    if (!stream.ReadVarintSizeAsInt(&length))
      return false;
    auto [outerLimit, depthLeft] = stream.IncrementRecursionDepthAndPushLimit(length);
    return depthLeft >= 0 && visit(message, level) &&
           stream.DecrementRecursionDepthAndPopLimit(outerLimit);
  }
};

} // namespace

Error checkNodeCount(StringRef bytes, const Descriptor &root, const Descriptor &node) {
  NodeCounter counter{CodedInputStream(bytes.bytes_begin(), static_cast<int>(bytes.size())), node};
  counter.visit(root, 0);
  if (counter.isTooDeep)
    return makeError("subgraphs are nested past the limit of {0} levels", limits::maxNestingDepth);
  if (counter.count > limits::maxNodeCount)
    return makeError("the model is past the limit of {0} nodes", limits::maxNodeCount);
  return Error::success();
}

} // namespace ingot::importer
