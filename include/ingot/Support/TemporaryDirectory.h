// A temporary directory for files that are exchanged with another program.
#pragma once

#include "ingot/Support/Error.h"

#include <string>
#include <utility>

namespace ingot {

/// A new temporary directory, which the destructor deletes with all its contents. While one exists,
/// SIGINT, SIGTERM, SIGHUP and SIGQUIT are deferred, so that they cannot leave it behind.
class TemporaryDirectory {
public:
  static Expected<TemporaryDirectory> create();
  TemporaryDirectory(TemporaryDirectory &&other) noexcept
      : directory(std::exchange(other.directory, {})) {}
  ~TemporaryDirectory();

  const std::string &getPath() const { return directory; }
  std::string getPath(const Twine &name) const;

  /// Whether a deferred signal is waiting for the last directory to be deleted.
  static bool isSignalPending();

private:
  explicit TemporaryDirectory(StringRef directory) : directory(directory) {}

  std::string directory;
};

} // namespace ingot
