// Messages and progress for the user. All of it goes to stderr and to the log file, if one is open.
#pragma once

#include "ingot/Support/Error.h"

#include <chrono>
#include <functional>

namespace ingot {

struct FileKind;

/// Starts the log, which receives every later message with the time since this call. The log is
/// buffered in memory until openLogFile(). Its first line is "Ingot " and `heading`.
void startLog(const Twine &heading);
/// Writes the log to a file, after starting it if necessary.
Error openLogFile(StringRef path);
FileKind getLogFileKind();

/// `severity` is "progress", "note", "warning" or "error".
using MessageHandler = std::function<void(StringRef severity, StringRef message)>;
/// Sends messages to `handler` instead of stderr. An empty handler restores stderr.
void setMessageHandler(MessageHandler handler);

/// For the log file only.
void logDetail(const Twine &message);
/// Prints "note: message".
void logNote(const Twine &message);
void logWarning(const Twine &message);
void logError(const Twine &message);

/// A pipeline stage, such as "importing the model": a CrashContext that is also logged.
class ScopedLogStage {
public:
  explicit ScopedLogStage(const Twine &description) : context(description) {
    logDetail(description);
  }

private:
  CrashContext context;
};

/// A progress bar on a terminal, and periodic lines elsewhere. Short tasks print nothing.
class Progress {
public:
  Progress(const Twine &title, int64_t totalCount);
  ~Progress();
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

  /// Excludes the setup time from the estimate, unless a step has already completed.
  void startClock() {
    if (completedCount == 0)
      startTime = lastShownTime = Clock::now();
  }
  void advance(int64_t steps = 1);

private:
  using Clock = std::chrono::steady_clock;

  std::string title;
  int64_t totalCount;
  int64_t completedCount = 0;
  bool wasShown = false;
  Clock::time_point startTime = Clock::now(), lastShownTime = startTime;
};

/// Erases the progress bar, so that a line can be printed to stdout.
void eraseProgressBar();

} // namespace ingot
