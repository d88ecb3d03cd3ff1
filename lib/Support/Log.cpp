#include "ingot/Support/Log.h"

#include "ingot/Support/Files.h"

#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

std::unique_ptr<llvm::raw_fd_ostream> logFile;
/// Present between startLog() and openLogFile().
std::optional<std::string> bufferedLog;
Clock::time_point logStart;
MessageHandler messageHandler;
bool isBarVisible = false;

double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void writeToLogFile(StringRef text) {
  *logFile << text;
  logFile->flush();
  if (std::error_code failure = logFile->error()) {
    logFile->clear_error();
    logFile.reset();
    logWarning("cannot write to the log file, which is incomplete: " + failure.message());
  }
}

void logMessage(StringRef severity, llvm::HighlightColor color, const Twine &message) {
  if (messageHandler) {
    messageHandler(severity, message.str());
  } else {
    eraseProgressBar();
    llvm::WithColor(llvm::errs(), color) << severity << ": ";
    llvm::errs() << message.str() + "\n";
  }
  logDetail(severity + ": " + message);
}

} // namespace

void startLog(const Twine &heading) {
  bufferedLog.emplace();
  logStart = Clock::now();
  logDetail("Ingot " + heading);
}

FileKind getLogFileKind() {
  return {"an Ingot log", [](StringRef contents) {
            return llvm::Regex(R"(^\[ *[0-9]+\.[0-9]{3}] Ingot )").match(contents.take_front(32));
          }};
}

Error openLogFile(StringRef path) {
  INGOT_TRY(checkWritableFile(path));
  INGOT_TRY(checkReplaceable(path, getLogFileKind()));
  std::error_code failure;
  auto file = std::make_unique<llvm::raw_fd_ostream>(path, failure);
  if (failure)
    return llvm::createFileError(path, failure);
  logFile = std::move(file);
  if (!bufferedLog)
    startLog("log");
  writeToLogFile(*std::exchange(bufferedLog, std::nullopt));
  return Error::success();
}

void setMessageHandler(MessageHandler handler) { messageHandler = std::move(handler); }

void logDetail(const Twine &message) {
  if (!logFile && !bufferedLog)
    return;
  const std::string line =
      llvm::formatv("[{0,8:f3}] {1}\n", getSecondsSince(logStart), message.str());
  if (bufferedLog)
    *bufferedLog += line;
  else
    writeToLogFile(line);
}

void logNote(const Twine &message) { logMessage("note", llvm::HighlightColor::Note, message); }

void logWarning(const Twine &message) {
  logMessage("warning", llvm::HighlightColor::Warning, message);
}

void logError(const Twine &message) { logMessage("error", llvm::HighlightColor::Error, message); }

void eraseProgressBar() {
  if (std::exchange(isBarVisible, false))
    llvm::errs() << "\r\033[K";
}

Progress::Progress(const Twine &title, int64_t totalCount)
    : title(title.str()), totalCount(totalCount) {}

Progress::~Progress() { eraseProgressBar(); }

void Progress::advance(int64_t steps) {
  completedCount = std::min(completedCount + steps, totalCount);
  bool onTerminal = !messageHandler && llvm::errs().is_displayed();
  double interval = onTerminal ? 0.2 : wasShown ? 5 : 1;
  bool isFinalLine = wasShown && completedCount == totalCount;
  if (completedCount == 0 || (getSecondsSince(lastShownTime) < interval && !isFinalLine))
    return;
  wasShown = true;
  lastShownTime = Clock::now();

  double elapsed = getSecondsSince(startTime);
  std::string status =
      completedCount == totalCount
          ? llvm::formatv("{0}/{0} in {1:f0} s", totalCount, elapsed).str()
          : llvm::formatv("{0}/{1}, {2:f0} s left", completedCount, totalCount,
                          elapsed / completedCount * (totalCount - completedCount));
  if (!onTerminal) {
    if (messageHandler)
      messageHandler("progress", title + ": " + status);
    else
      llvm::errs() << title + ": " + status + "\n";
    logDetail(title + ": " + status);
    return;
  }
  constexpr int64_t barWidth = 30;
  std::string bar(barWidth * completedCount / totalCount, '=');
  bar.resize(barWidth, ' ');
  llvm::errs() << "\r\033[K" + title + " [" + bar + "] " + status;
  isBarVisible = true;
}

} // namespace ingot
