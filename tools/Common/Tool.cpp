#include "Tool.h"

#include "JsonChannel.h"
#include "ingot/Backends/BundleInterface.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

#include <csignal>

namespace ingot {

/// The path of the log file, which is not opened before it is checked against the inputs.
static std::string pendingLogPath;

static std::string appendCrashContext(const Twine &message) {
  std::string text = message.str() + "\n";
  llvm::raw_string_ostream out(text);
  CrashContext::printAll(out);
  return StringRef(text).rtrim().str();
}

static void reportCrash(void *) {
  logError(appendCrashContext("internal failure: this is a bug in Ingot " INGOT_VERSION
                              ", so please report it with the model and this output"));
}

[[noreturn]] static void reportOutOfMemory(void * /*data*/, const char * /*reason*/,
                                           bool /*crashDiagnostics*/) {
  logError(appendCrashContext("out of memory; use smaller inputs or a machine with more"));
  llvm::sys::RunInterruptHandlers();
  std::_Exit(1);
}

static std::string formatFlag(StringRef name, std::optional<StringRef> value) {
  return ("-" + name + (value ? "=" : "") + value.value_or("")).str();
}

static void installHandlers(const char *program) {
  llvm::sys::AddSignalHandler(reportCrash, nullptr);
  llvm::sys::PrintStackTraceOnErrorSignal(program);
  llvm::install_bad_alloc_error_handler(reportOutOfMemory);
  llvm::install_out_of_memory_new_handler();
  // A write past the file size limit then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
}

static void addGeneralFlags(CommandLine &commandLine, ArrayRef<const char *> arguments) {
  commandLine.beginGroup("General");
  commandLine.add("log-file=FILE", "Keep a full log, with the time of each stage.",
                  [&commandLine, arguments](StringRef path) -> Error {
                    INGOT_TRY(checkWritableFile(path));
                    commandLine.getFileAccessPlan().addOutput(path, formatOption("log-file"),
                                                              getLogFileKind());
                    pendingLogPath = path;
                    std::string heading = INGOT_VERSION ":";
                    llvm::raw_string_ostream out(heading);
                    for (const char *argument : arguments)
                      llvm::sys::printArg(out << ' ', argument, /*Quote=*/false);
                    startLog(heading);
                    return Error::success();
                  });
  commandLine.addEarly(
      "json-fd=N", "Send messages and results to this file descriptor, as lines of JSON.",
      [](StringRef text) -> Error {
        return openJsonChannel(INGOT_TRY(CommandLine::parseInteger(text, 1, INT32_MAX)));
      });
}

static Error openPendingLog(CommandLine &commandLine) {
  const std::string path = std::exchange(pendingLogPath, {});
  if (path.empty())
    return Error::success();
  INGOT_TRY(commandLine.getFileAccessPlan().checkOutput(path));
  return openLogFile(path);
}

Error checkFileAccess(CommandLine &commandLine) {
  INGOT_TRY(commandLine.getFileAccessPlan().check());
  return openPendingLog(commandLine);
}

static Error parseAndRun(CommandLine &commandLine, ArrayRef<const char *> arguments,
                         function_ref<Error()> body) {
  addGeneralFlags(commandLine, arguments);
  if (INGOT_TRY(commandLine.parse(arguments)))
    INGOT_TRY(body());
  llvm::outs().flush();
  if (std::error_code failure = llvm::outs().error())
    return makeError("cannot write to stdout: {0}", failure.message());
  return Error::success();
}

int runTool(CommandLine &commandLine, int argc, const char *const *argv,
            function_ref<Error()> body) {
  installHandlers(argv[0]);
  setOptionFormatter(formatFlag);
  llvm::errs().tie(&llvm::outs());
  Error failure = parseAndRun(commandLine, ArrayRef(argv, argc), body);
  int status = failure ? 1 : 0;
  if (failure)
    logError(llvm::toString(std::move(failure)));
  // A command that failed before checkFileAccess() still gets its log, if that is safe.
  llvm::consumeError(openPendingLog(commandLine));
  llvm::outs().clear_error();
  logDetail("exit status " + Twine(status));
  return status;
}

void printResults(function_ref<void(raw_ostream &)> print, llvm::json::Object fields) {
  std::string text;
  llvm::raw_string_ostream out(text);
  print(out);
  if (isJsonChannelOpen()) {
    fields["text"] = toValidUtf8(StringRef(text).rtrim());
    sendJsonRecord("result", std::move(fields));
  } else {
    eraseProgressBar();
    llvm::outs() << text;
    llvm::outs().flush();
  }
  logDetail(StringRef(text).rtrim());
}

} // namespace ingot
