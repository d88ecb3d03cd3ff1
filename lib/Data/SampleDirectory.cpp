// Lists the samples in a directory.
#include "ingot/Data/SampleFiles.h"

#include "Text.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

namespace ingot {

namespace fs = llvm::sys::fs;

std::optional<SampleFormat> inferSampleFormat(StringRef path) {
  std::string extension = llvm::sys::path::extension(path).lower();
  return llvm::StringSwitch<std::optional<SampleFormat>>(extension)
      .Cases({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".ppm", ".pgm", ".pnm", ".bmp", ".webp",
              ".tif", ".tiff"},
             SampleFormat::Image)
      .Cases({".npy", ".pb"}, SampleFormat::Tensor)
      .Cases({".bin", ".raw"}, SampleFormat::RawBinary)
      .Case(".npz", SampleFormat::Archive)
      .Cases({".wav", ".wave", ".flac"}, SampleFormat::Audio)
      .Cases({".csv", ".tsv"}, SampleFormat::Table)
      .Default(std::nullopt);
}

/// Hidden files, and the metadata of file managers and archivers.
static bool isIgnoredName(StringRef name) {
  return name.starts_with(".") || name == "__MACOSX" || name.equals_insensitive("Thumbs.db") ||
         name.equals_insensitive("desktop.ini");
}

static Error collectFiles(StringRef directory, std::set<fs::UniqueID> &visited,
                          std::vector<std::string> &paths) {
  fs::UniqueID identity;
  std::error_code failure = fs::getUniqueID(directory, identity);
  if (!failure && !visited.insert(identity).second)
    return Error::success();
  for (fs::directory_iterator entry(directory, failure), end; entry != end && !failure;
       entry.increment(failure)) {
    if (isIgnoredName(llvm::sys::path::filename(entry->path())))
      continue;
    if (fs::is_directory(entry->path()))
      INGOT_TRY(collectFiles(entry->path(), visited, paths));
    else
      paths.push_back(entry->path());
  }
  if (failure)
    return makeError("cannot read the directory '{0}': {1}; check the path", directory,
                     failure.message());
  return Error::success();
}

/// Sorts by number if every path is one prefix and then a distinct number, and otherwise as text.
static void sortFiles(std::vector<SampleFile> &files) {
  std::ranges::sort(files, {}, &SampleFile::path);
  StringRef first = files.front().path, last = files.back().path;
  const size_t commonLength = std::ranges::mismatch(first, last).in1 - first.begin();
  const size_t prefixLength = first.take_front(commonLength).rtrim("0123456789").size();
  std::set<uint64_t> numbers;
  for (const SampleFile &file : files) {
    StringRef suffix = StringRef(file.path).drop_front(prefixLength);
    if (uint64_t number = 0; suffix.consumeInteger(10, number) || !numbers.insert(number).second)
      return;
  }
  std::ranges::sort(files, [](const SampleFile &left, const SampleFile &right) {
    return compareNumerically(left.path, right.path) < 0;
  });
}

static std::string getSubdirectory(StringRef directory, StringRef path) {
  auto [name, rest] = path.drop_front(directory.size()).ltrim('/').split('/');
  return rest.empty() ? "" : name.str();
}

Expected<SampleListing> listDirectory(StringRef path, std::optional<SampleFormat> format) {
  std::set<fs::UniqueID> visited;
  std::vector<std::string> paths;
  INGOT_TRY(collectFiles(path, visited, paths));
  llvm::sort(paths);

  // Raw files have no customary extension.
  bool acceptsAnyExtension = format == SampleFormat::RawBinary || format == SampleFormat::RawText;
  for (SampleFormat candidate : {SampleFormat::Image, SampleFormat::Tensor, SampleFormat::RawBinary,
                                 SampleFormat::Archive, SampleFormat::Audio, SampleFormat::Table})
    if (!format &&
        llvm::any_of(paths, [&](StringRef file) { return inferSampleFormat(file) == candidate; }))
      format = candidate;

  std::vector<SampleFile> files;
  std::vector<StringRef> skipped;
  for (const std::string &file : paths) {
    if (acceptsAnyExtension || (format && inferSampleFormat(file) == format))
      files.push_back({.path = file, .subdirectory = getSubdirectory(path, file)});
    else
      skipped.push_back(file);
  }
  if (files.empty())
    return makeError(
        "the directory '{0}' holds no samples; it needs images, or .npy, .npz, .wav or .csv "
        "files, or the form NAME,FORMAT,dir,PATH with their format",
        path);
  if (!skipped.empty())
    logNote(llvm::formatv("skipped '{0}'{1}: not in the format of the samples", skipped[0],
                          skipped.size() > 1 ? " and " + llvm::utostr(skipped.size() - 1) + " more"
                                             : ""));
  sortFiles(files);
  return SampleListing{.files = std::move(files), .isSorted = true};
}

} // namespace ingot
