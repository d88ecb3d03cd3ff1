#include "NetReader.h"

#include "Common/Limits.h"
#include "Common/NodeCount.h"
#include "caffe2.pb.h"
#include "ingot/Support/Error.h"

#include "llvm/Support/Path.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

namespace ingot::importer::caffe2 {
namespace {

namespace protobuf = google::protobuf;

struct FirstError : protobuf::io::ErrorCollector {
  void AddError(int line, int column, const std::string &message) override {
    if (text.empty())
      text = llvm::formatv("line {0}, column {1}: {2}", line + 1, column + 1, message);
  }

  std::string text;
};

Error parseText(StringRef text, NetDef &net) {
  text.consume_front("\xef\xbb\xbf");
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(4 * limits::maxNestingDepth);
  protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  if (!parser.Parse(&stream, &net))
    return makeError("this is not a Caffe2 net in text format: {0}", error.text);
  if (net.op_size() > limits::maxNodeCount)
    return makeError("the net is past the limit of {0} operators", limits::maxNodeCount);
  return Error::success();
}

Error parseBinary(StringRef bytes, NetDef &net) {
  INGOT_TRY(checkNodeCount(bytes, *NetDef::descriptor(), *OperatorDef::descriptor()));
  if (net.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Error::success();
  return makeError("this is not a Caffe2 net, or it is truncated; download it again, or if it is "
                   "text, give it the extension .pbtxt");
}

template <typename T> Tensor makeVector(const protobuf::RepeatedField<T> &values) {
  return Tensor::from<T>({values.size()}, ArrayRef(values.data(), values.size()));
}

/// An argument without a value is an empty list. The `values` of a fill become a vector.
Attribute readArgument(const Argument &arg) {
  if (arg.has_f())
    return double{arg.f()};
  if (arg.has_i())
    return int64_t{arg.i()};
  if (arg.name() == "values") {
    if (arg.has_s())
      return Tensor::fromBytes({ElemType::U8, {std::ssize(arg.s())}}, arg.s().data());
    return arg.ints().empty() ? makeVector(arg.floats()) : makeVector(arg.ints());
  }
  if (arg.has_s())
    return arg.s();
  if (!arg.floats().empty())
    return std::vector<double>(arg.floats().begin(), arg.floats().end());
  if (!arg.strings().empty())
    return std::vector<std::string>(arg.strings().begin(), arg.strings().end());
  return Shape(arg.ints().begin(), arg.ints().end());
}

} // namespace

bool isTextNet(StringRef path) {
  return llvm::is_contained({".pbtxt", ".prototxt"}, llvm::sys::path::extension(path).lower());
}

Expected<Net> readNet(llvm::MemoryBufferRef file) {
  NetDef message;
  INGOT_TRY(
      (isTextNet(file.getBufferIdentifier()) ? parseText : parseBinary)(file.getBuffer(), message));

  Net net = {.inputs = {message.external_input().begin(), message.external_input().end()},
             .outputs = {message.external_output().begin(), message.external_output().end()}};
  for (OperatorDef &op : *message.mutable_op()) {
    if (op.type().empty())
      return makeError("this is not a Caffe2 net: operator {0} has no type", net.ops.size());
    SourceOp node = {.name = op.name(),
                     .type = op.type(),
                     .overload = op.engine(),
                     .inputs = {op.input().begin(), op.input().end()},
                     .outputs = {op.output().begin(), op.output().end()}};
    for (const Argument &arg : op.arg())
      node.attributes.insert_or_assign(arg.name(), readArgument(arg));
    net.ops.push_back(std::move(node));
    // Freed at once, so that the weights are never in memory twice.
    OperatorDef().Swap(&op);
  }
  return net;
}

} // namespace ingot::importer::caffe2
