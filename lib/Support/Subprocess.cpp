#include "ingot/Support/Subprocess.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using FileActions = posix_spawn_file_actions_t;

constexpr std::chrono::milliseconds pollInterval(2), terminationGracePeriod(500);

/// Its stdin gives the child's process ID, and reaches end of file when this process dies.
constexpr const char *watchdogScript =
    R"(read -r pid && read -r line; [ -z "$pid" ] || kill -s KILL -- "-$pid"; )"
    R"(rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; })";
/// The child reports its own ID, as this process may be killed at any moment after spawning it.
constexpr const char *childScript = R"(echo $$ >&3; exec "$@" 3>&-)";
constexpr int childReportDescriptor = 3;

std::vector<char *> makeCStringArray(std::vector<std::string> &strings) {
  std::vector<char *> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string &text : strings)
    pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Starts a program in a new session, so that its process ID also identifies its process group.
/// llvm::sys::ExecuteAndWait() can kill only the program itself, and not its children.
Expected<pid_t> spawnSession(std::vector<std::string> arguments, StringRef tmpdir,
                             function_ref<void(FileActions *)> addRedirections) {
  std::vector<std::string> environment;
  for (char **variable = environ; *variable; ++variable)
    if (tmpdir.empty() || !StringRef(*variable).starts_with("TMPDIR="))
      environment.emplace_back(*variable);
  if (!tmpdir.empty())
    environment.push_back(("TMPDIR=" + tmpdir).str());

  FileActions actions;
  posix_spawn_file_actions_init(&actions);
  addRedirections(&actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int failure =
      posix_spawn(&pid, arguments[0].c_str(), &actions, &attributes,
                  makeCStringArray(arguments).data(), makeCStringArray(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0)
    return makeError("cannot start '{0}': {1}", arguments[0], llvm::sys::StrError(failure));
  return pid;
}

void reapChild(pid_t pid) { llvm::sys::RetryAfterSignal(-1, waitpid, pid, nullptr, 0); }

void terminateGroup(pid_t leader) {
  kill(-leader, SIGTERM);
  const Clock::time_point deadline = Clock::now() + terminationGracePeriod;
  while (Clock::now() < deadline) {
    waitpid(leader, nullptr, WNOHANG);
    if (kill(-leader, 0) != 0)
      return;
    std::this_thread::sleep_for(pollInterval);
  }
  kill(-leader, SIGKILL);
  reapChild(leader);
}

Error waitForExit(pid_t pid, std::optional<Clock::time_point> deadline) {
  int status = 0;
  for (pid_t exited = 0; (exited = waitpid(pid, &status, WNOHANG)) != pid;) {
    if (exited < 0)
      return makeError("cannot wait for it: {0}", llvm::sys::StrError());
    const bool isInterrupted = TemporaryDirectory::isSignalPending();
    if (isInterrupted || (deadline && Clock::now() >= *deadline)) {
      terminateGroup(pid);
      return makeError(isInterrupted ? "interrupted" : "timed out");
    }
    std::this_thread::sleep_for(pollInterval);
  }
  if (WIFSIGNALED(status))
    return makeError("{0}", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0)
    return makeError("exit status {0}", WEXITSTATUS(status));
  return Error::success();
}

} // namespace

Error runSubprocess(const SubprocessOptions &options, const TemporaryDirectory &directory) {
  int watchdogPipe[2];
  if (pipe2(watchdogPipe, O_CLOEXEC) != 0)
    return makeError("cannot create a pipe: {0}", llvm::sys::StrError());
  const llvm::scope_exit closePipe([&] { llvm::for_each(watchdogPipe, close); });

  const pid_t watchdog = INGOT_TRY(spawnSession(
      {"/bin/sh", "-c", watchdogScript, "ingot-watchdog", directory.getPath()}, {},
      [&](FileActions *actions) {
        posix_spawn_file_actions_adddup2(actions, watchdogPipe[0], STDIN_FILENO);
        posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
      }));
  const llvm::scope_exit stopWatchdog([&] {
    kill(watchdog, SIGKILL);
    reapChild(watchdog);
  });

  std::vector<std::string> arguments = {"/bin/sh", "-c", childScript, "ingot"};
  llvm::append_range(arguments, options.arguments);
  const std::string tmpdir = options.overridesTmpdir ? directory.getPath() : "";
  const pid_t pid = INGOT_TRY(spawnSession(arguments, tmpdir, [&](FileActions *actions) {
    posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, options.outputPath.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (options.capturesStderr)
      posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(actions, watchdogPipe[1], childReportDescriptor);
  }));
  return waitForExit(pid, options.deadline);
}

} // namespace ingot
