#include "Npz.h"

#include "ingot/Support/Files.h"

#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <minizip/unzip.h>

namespace ingot {
namespace {

using Archive = std::unique_ptr<void, decltype(&unzClose)>;

Error makeArchiveError(StringRef path) {
  return makeError("'{0}' is damaged, or is not a .npz archive; save it again with numpy.savez",
                   path);
}

Expected<Archive> openArchive(const std::string &path) {
  if (Archive archive(unzOpen64(path.c_str()), unzClose); archive)
    return archive;
  // minizip does not report why a file cannot be opened.
  INGOT_TRY(readFile(path));
  return makeArchiveError(path);
}

} // namespace

Expected<std::vector<std::string>> listNpzKeys(const std::string &path) {
  const Archive archive = INGOT_TRY(openArchive(path));
  std::vector<std::string> keys;
  std::vector<char> name(UINT16_MAX);
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 info;
    if (status != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(),
                                                    nullptr, 0, nullptr, 0) != UNZ_OK)
      return makeArchiveError(path);
    if (StringRef key(name.data(), info.size_filename); key.consume_back(".npy"))
      keys.push_back(key.str());
  }
  if (keys.empty())
    return makeArchiveError(path);
  return keys;
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> readNpzArray(const std::string &path, StringRef key) {
  const Archive archive = INGOT_TRY(openArchive(path));
  if (unzLocateFile(archive.get(), (key + ".npy").str().c_str(), /*iCaseSensitivity=*/1) !=
          UNZ_OK ||
      unzOpenCurrentFile(archive.get()) != UNZ_OK)
    return makeArchiveError(path);
  // The size in a damaged header may be anything, so the buffer grows with the data instead.
  constexpr unsigned chunkBytes = 1 << 16;
  SmallVector<char, 0> bytes;
  for (int count = 1; count > 0;) {
    const size_t offset = bytes.size();
    bytes.resize_for_overwrite(offset + chunkBytes);
    count = unzReadCurrentFile(archive.get(), bytes.data() + offset, chunkBytes);
    if (count < 0)
      return makeArchiveError(path);
    bytes.truncate(offset + count);
  }
  // This verifies the checksum.
  if (unzCloseCurrentFile(archive.get()) != UNZ_OK)
    return makeArchiveError(path);
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes),
                                                         /*RequiresNullTerminator=*/false);
}

} // namespace ingot
