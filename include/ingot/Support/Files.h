// Reading files, and writing them atomically and without destroying a user's file.
#pragma once

#include "ingot/Support/Error.h"

#include "llvm/Support/MemoryBuffer.h"

#include <functional>
#include <string>
#include <vector>

namespace ingot {

/// A large file is mapped, not copied.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(const Twine &path);

std::string joinPath(const Twine &directory, const Twine &name);

/// The absolute path that a write to `path` reaches, with symbolic links resolved. The file need
/// not exist.
std::string resolvePath(StringRef path);

/// A kind of output. An output replaces only an empty file or a file of its own kind.
struct FileKind {
  /// Completes "the existing file is not ...", as in "an Ingot profile".
  std::string description;
  std::function<bool(StringRef contents)> matches;
};

/// For a file in a TemporaryDirectory, which never replaces another.
FileKind getTemporaryFileKind();

/// Whether `path` is a readable regular file of this kind.
bool isFileOfKind(StringRef path, const FileKind &kind);

/// Fails unless a file can be written at `path`, whose directory must exist. Changes nothing.
Error checkWritableFile(StringRef path);
/// Fails unless files can be written in `path`, once it is created. Changes nothing.
Error checkWritableDirectory(StringRef path);
/// Fails if `path` is a regular file that is neither empty nor of this kind.
Error checkReplaceable(StringRef path, const FileKind &kind);

/// A set of files that is written as one transaction: no path changes before commit().
class OutputFiles {
public:
  OutputFiles();
  /// Discards the files that were not committed.
  ~OutputFiles();

  /// Writes the contents to a temporary file beside `path`, creating the directory if necessary.
  Error add(StringRef path, const FileKind &kind, function_ref<void(raw_ostream &)> write);
  /// Renames the files to their paths. If it is interrupted, the paths hold a prefix of either the
  /// old set or the new set, in the order of add().
  Error commit();

private:
  struct PendingFile;
  std::vector<PendingFile> pendingFiles;
};

/// OutputFiles, for one file.
Error writeFile(StringRef path, const FileKind &kind, function_ref<void(raw_ostream &)> write);

} // namespace ingot
