// Runs another program so that neither it nor its temporary files outlive this process.
#pragma once

#include "ingot/Support/TemporaryDirectory.h"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

struct SubprocessOptions {
  /// The path of the program, then its arguments.
  std::vector<std::string> arguments;
  /// The file that receives stdout.
  std::string outputPath;
  /// Whether that file receives stderr too.
  bool capturesStderr = false;
  /// Whether the program's TMPDIR is the temporary directory.
  bool overridesTmpdir = false;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

/// Fails, with a message such as "exit status 3", unless the program exits with status 0. The
/// program's whole process group is terminated at the deadline, or when a signal is pending. If
/// this process is killed, a watchdog process kills the group and deletes `directory`.
Error runSubprocess(const SubprocessOptions &options, const TemporaryDirectory &directory);

} // namespace ingot
