#include "ingot/Support/TemporaryDirectory.h"

#include "ingot/Support/Files.h"

#include "llvm/Support/FileSystem.h"

#include <atomic>
#include <csignal>
#include <map>
#include <mutex>

namespace ingot {
namespace {

std::atomic<int> pendingSignal = 0;
std::mutex deferralMutex;
int deferralCount = 0;
std::map<int, struct sigaction> previousActions;

/// Installs a handler, because a signal mask would cover only the calling thread.
void deferSignals() {
  const std::scoped_lock lock(deferralMutex);
  if (deferralCount++ > 0)
    return;
  struct sigaction record = {};
  record.sa_handler = [](int number) { pendingSignal = number; };
  for (int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction &previous = previousActions[number];
    sigaction(number, nullptr, &previous);
    if (previous.sa_handler != SIG_IGN)
      sigaction(number, &record, nullptr);
  }
}

void resumeSignals() {
  const std::scoped_lock lock(deferralMutex);
  if (--deferralCount > 0)
    return;
  for (const auto &[number, action] : previousActions)
    sigaction(number, &action, nullptr);
  if (const int number = pendingSignal.exchange(0))
    std::raise(number);
}

} // namespace

Expected<TemporaryDirectory> TemporaryDirectory::create() {
  deferSignals();
  llvm::SmallString<128> directory;
  if (std::error_code failure = llvm::sys::fs::createUniqueDirectory("ingot", directory)) {
    resumeSignals();
    return makeError("cannot create a temporary directory: {0}; check TMPDIR", failure.message());
  }
  return TemporaryDirectory(directory);
}

TemporaryDirectory::~TemporaryDirectory() {
  if (directory.empty())
    return;
  std::ignore = llvm::sys::fs::remove_directories(directory);
  resumeSignals();
}

std::string TemporaryDirectory::getPath(const Twine &name) const {
  return joinPath(directory, name);
}

bool TemporaryDirectory::isSignalPending() { return pendingSignal != 0; }

} // namespace ingot
