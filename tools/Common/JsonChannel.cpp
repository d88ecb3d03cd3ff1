#include "JsonChannel.h"

#include "ingot/Backends/BundleInterface.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Errno.h"

#include <fcntl.h>
#include <unistd.h>

namespace ingot {
namespace {

std::unique_ptr<llvm::raw_fd_ostream> channel;
int channelDescriptor = -1;

std::string formatPythonValue(StringRef value) {
  if (value == "true" || value == "false")
    return value == "true" ? "True" : "False";
  const bool isPlaceholder = llvm::all_of(value, llvm::isUpper) && value.size() == 1;
  if (double number = 0; isPlaceholder || (!value.empty() && llvm::to_float(value, number)))
    return value.str();
  return llvm::formatv("{0}", llvm::json::Value(toValidUtf8(value)));
}

/// 'max_ram', or max_ram=1024. Some options are parameters with other names.
std::string formatPythonKeyword(StringRef name, std::optional<StringRef> value) {
  if (name == "onnx-define-symbol" && value && value->count(',') == 1) {
    auto [symbol, size] = value->split(',');
    return ("symbols={" + Twine(llvm::formatv("{0}", llvm::json::Value(toValidUtf8(symbol)))) +
            ": " + size + "}")
        .str();
  }
  std::string keyword = llvm::StringSwitch<StringRef>(name)
                            .Case("model", "source")
                            .Case("onnx-define-symbol", "symbols")
                            .Case("input-dataset", "samples")
                            .Case("load-profile", "profile")
                            .Cases({"dump-profile", "dump-tuned-profile"}, "path")
                            .Case("emit-bundle", "folder")
                            .Case("metric-callback", "metric")
                            .Default(name)
                            .str();
  std::ranges::replace(keyword, '-', '_');
  return value ? keyword + "=" + formatPythonValue(*value) : "'" + keyword + "'";
}

Expected<std::string> receiveLine() {
  std::string line;
  for (char character = 0; character != '\n'; line += character)
    if (const ssize_t count = read(channelDescriptor, &character, 1); count <= 0)
      return makeError("no score was received: {0}",
                       count == 0 ? "the connection is closed" : llvm::sys::StrError());
  return line;
}

} // namespace

Error openJsonChannel(int descriptor) {
  if (fcntl(descriptor, F_SETFD, descriptor > STDERR_FILENO ? FD_CLOEXEC : 0) != 0)
    return makeError("file descriptor {0} is not open", descriptor);
  channelDescriptor = descriptor;
  channel = std::make_unique<llvm::raw_fd_ostream>(descriptor, /*shouldClose=*/false);
  setOptionFormatter(formatPythonKeyword);
  setMessageHandler([](StringRef severity, StringRef message) {
    sendJsonRecord(severity, llvm::json::Object{{"text", toValidUtf8(message)}});
  });
  return Error::success();
}

bool isJsonChannelOpen() { return channel != nullptr; }

void sendJsonRecord(StringRef type, llvm::json::Object fields) {
  fields["type"] = type;
  *channel << llvm::json::Value(std::move(fields)) << '\n';
  channel->flush();
  // A write error has no other channel to be reported on.
  channel->clear_error();
}

Expected<double> requestMetricScore(StringRef outputDirectory) {
  sendJsonRecord("metric_request", llvm::json::Object{{"directory", toValidUtf8(outputDirectory)}});
  const std::string line = INGOT_TRY(receiveLine());
  const auto reply = llvm::expectedToOptional(llvm::json::parse(line));
  if (const llvm::json::Object *fields = reply ? reply->getAsObject() : nullptr)
    if (const std::optional<double> score = fields->getNumber("score"))
      return *score;
  return makeError("the reply '{0}' has no numeric \"score\"", StringRef(line).trim());
}

} // namespace ingot
