#include "ingot/Support/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <filesystem>

namespace ingot {

namespace fs = llvm::sys::fs;

static Error makeWriteError(StringRef path, const Twine &cause) {
  return makeError("cannot write '{0}': {1}; choose another path", path, cause.str());
}

static StringRef getParentDirectory(StringRef path) {
  StringRef directory = llvm::sys::path::parent_path(path);
  return directory.empty() ? "." : directory;
}

/// Such as /dev/null or a pipe, which can be written to but must not be replaced.
static bool isDevice(StringRef path) {
  bool other = false;
  return !fs::is_other(path, other) && other;
}

static Expected<fs::TempFile> createTemporary(StringRef directory, StringRef path) {
  Expected<fs::TempFile> file = fs::TempFile::create(joinPath(directory, ".ingot-%%%%%%%%.tmp"));
  if (!file)
    return makeWriteError(path, llvm::toString(file.takeError()));
  return file;
}

static Error writeToStream(llvm::raw_fd_ostream &out, StringRef path,
                           function_ref<void(raw_ostream &)> write) {
  write(out);
  out.flush();
  std::error_code failure = out.error();
  out.clear_error();
  return failure ? makeWriteError(path, failure.message()) : Error::success();
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(const Twine &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("cannot read '{0}': {1}; check the path", path.str(),
                     buffer.getError().message());
  return std::move(*buffer);
}

std::string joinPath(const Twine &directory, const Twine &name) {
  llvm::SmallString<256> path;
  llvm::sys::path::append(path, directory, name);
  return path.str().str();
}

std::string resolvePath(StringRef path) {
  constexpr int maxLinkDepth = 40;
  std::error_code failure;
  std::filesystem::path target = std::filesystem::absolute(path.str(), failure);
  // weakly_canonical() does not follow a link whose target does not exist yet.
  for (int depth = 0; depth < maxLinkDepth && std::filesystem::is_symlink(target, failure); ++depth)
    target = target.parent_path() / std::filesystem::read_symlink(target, failure);
  target = std::filesystem::weakly_canonical(target, failure);
  return target.empty() ? path.str() : target.string();
}

FileKind getTemporaryFileKind() {
  return {"a temporary file", [](StringRef) { return false; }};
}

bool isFileOfKind(StringRef path, const FileKind &kind) {
  if (!fs::is_regular_file(path))
    return false;
  auto file = llvm::expectedToOptional(readFile(path));
  return file && kind.matches((*file)->getBuffer());
}

Error checkReplaceable(StringRef path, const FileKind &kind) {
  uint64_t size = 0;
  if (!fs::is_regular_file(path) || fs::file_size(path, size) || size == 0 ||
      isFileOfKind(path, kind))
    return Error::success();
  const std::string target =
      fs::is_symlink_file(path) ? "its target, '" + resolvePath(path) + "'," : "the existing file";
  return makeError("cannot replace '{0}': {1} is not {2}; choose another path, or move the file",
                   path, target, kind.description);
}

Error checkWritableFile(StringRef path) {
  if (fs::is_directory(path))
    return makeWriteError(path, "it is a directory");
  if (fs::exists(path) && !fs::can_write(path))
    return makeWriteError(path, "it is read-only");
  if (isDevice(path))
    return Error::success();
  if (StringRef directory = getParentDirectory(path); !fs::is_directory(directory))
    return makeError(
        "cannot write '{0}': there is no directory '{1}'; create it, or choose another path", path,
        directory);
  return INGOT_TRY(createTemporary(getParentDirectory(resolvePath(path)), path)).discard();
}

Error checkWritableDirectory(StringRef path) {
  StringRef existing = path.size() > 1 ? path.rtrim('/') : path;
  while (!fs::exists(existing) && existing != getParentDirectory(existing))
    existing = getParentDirectory(existing);
  if (!fs::is_directory(existing))
    return makeWriteError(path, "'" + existing + "' is not a directory");
  return INGOT_TRY(createTemporary(existing, path)).discard();
}

struct OutputFiles::PendingFile {
  std::string path;
  fs::TempFile file;
};

OutputFiles::OutputFiles() = default;

OutputFiles::~OutputFiles() {
  for (PendingFile &entry : pendingFiles)
    llvm::consumeError(entry.file.discard());
}

Error OutputFiles::add(StringRef path, const FileKind &kind,
                       function_ref<void(raw_ostream &)> write) {
  if (std::error_code failure = fs::create_directories(getParentDirectory(path)))
    return makeWriteError(path, failure.message());
  INGOT_TRY(checkWritableFile(path));
  INGOT_TRY(checkReplaceable(path, kind));
  if (isDevice(path)) {
    std::error_code failure;
    llvm::raw_fd_ostream out(path, failure);
    return failure ? makeWriteError(path, failure.message()) : writeToStream(out, path, write);
  }
  // The target of a symbolic link is replaced, so that the link remains.
  std::string destination = resolvePath(path);
  fs::TempFile file = INGOT_TRY(createTemporary(getParentDirectory(destination), path));
  pendingFiles.push_back({destination, std::move(file)});
  int descriptor = pendingFiles.back().file.FD;
  if (llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(destination))
    if (std::error_code failure = fs::setPermissions(descriptor, *permissions))
      return makeWriteError(path, failure.message());
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/false);
  return writeToStream(out, path, write);
}

Error OutputFiles::commit() {
  sigset_t allSignals, previousMask;
  sigfillset(&allSignals);
  pthread_sigmask(SIG_BLOCK, &allSignals, &previousMask);
  llvm::scope_exit unblock([&] { pthread_sigmask(SIG_SETMASK, &previousMask, nullptr); });

  // Several renames are not atomic, so all old files but the first are removed beforehand.
  for (size_t i = pendingFiles.size(); i > 1; --i)
    if (std::error_code failure = fs::remove(pendingFiles[i - 1].path))
      return makeWriteError(pendingFiles[i - 1].path, failure.message());
  while (!pendingFiles.empty()) {
    PendingFile entry = std::move(pendingFiles.front());
    pendingFiles.erase(pendingFiles.begin());
    if (Error failure = entry.file.keep(entry.path))
      return makeWriteError(entry.path, llvm::toString(std::move(failure)));
  }
  return Error::success();
}

Error writeFile(StringRef path, const FileKind &kind, function_ref<void(raw_ostream &)> write) {
  OutputFiles files;
  INGOT_TRY(files.add(path, kind, write));
  return files.commit();
}

} // namespace ingot
