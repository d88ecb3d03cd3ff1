#include "Codecs.h"

#include <stb/stb_image.h>

#include <memory>

namespace ingot {
namespace {

/// stb_image reads zeros past the end of a file, so the callbacks record when it gets there.
struct BmpStream {
  StringRef remaining;
  bool isTruncated = false;

  static int onRead(void *user, char *to, int count) {
    auto &stream = *static_cast<BmpStream *>(user);
    const StringRef chunk = stream.remaining.take_front(count);
    stream.isTruncated |= chunk.empty();
    stream.remaining = stream.remaining.substr(count);
    llvm::copy(chunk, to);
    return chunk.size();
  }
  static void onSkip(void *user, int count) {
    StringRef &remaining = static_cast<BmpStream *>(user)->remaining;
    remaining = remaining.substr(count);
  }
  static int isAtEnd(void *user) { return static_cast<BmpStream *>(user)->remaining.empty(); }
};

Error makeBmpError() {
  return makeError("the BMP image is damaged or run-length encoded ({0}); convert or remove it",
                   stbi_failure_reason());
}

} // namespace

Expected<Image> decodeBmp(StringRef bytes) {
  constexpr int channelCount = 3;
  const stbi_io_callbacks callbacks = {BmpStream::onRead, BmpStream::onSkip, BmpStream::isAtEnd};
  int width = 0, height = 0;
  BmpStream header{bytes}, stream{bytes};
  if (!stbi_info_from_callbacks(&callbacks, &header, &width, &height, nullptr))
    return makeBmpError();
  // The height is negative if the rows are stored from the top.
  INGOT_TRY(checkImageSize(std::abs(int64_t{height}), width));
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&callbacks, &stream, &width, &height, nullptr, channelCount),
      stbi_image_free);
  if (stream.isTruncated)
    return makeCorruptImageError("BMP", "it is truncated");
  if (!pixels)
    return makeBmpError();
  Image image(height, width, channelCount);
  std::copy_n(pixels.get(), image.bytes.size(), image.bytes.begin());
  return image;
}

} // namespace ingot
