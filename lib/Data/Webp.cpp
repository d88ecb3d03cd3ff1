#include "Codecs.h"

#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

namespace ingot {

/// The EXIF data from its TIFF header on, or an empty string.
static StringRef findExif(StringRef bytes) {
  const WebPData data = {bytes.bytes_begin(), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(WebPDemux(&data),
                                                                         WebPDemuxDelete);
  WebPChunkIterator iterator;
  if (!demuxer || !WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &iterator))
    return {};
  StringRef exif(reinterpret_cast<const char *>(iterator.chunk.bytes), iterator.chunk.size);
  WebPDemuxReleaseChunkIterator(&iterator);
  exif.consume_front(StringRef("Exif\0\0", 6));
  return exif;
}

Expected<Image> decodeWebp(StringRef bytes) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(bytes.bytes_begin(), bytes.size(), &features) != VP8_STATUS_OK)
    return makeCorruptImageError("WebP", "bad header");
  if (features.has_animation)
    return makeError("the WebP image is an animation; save each frame as a file");
  INGOT_TRY(checkImageSize(features.height, features.width));
  Image image(features.height, features.width, 3);
  if (!WebPDecodeRGBInto(bytes.bytes_begin(), bytes.size(), image.bytes.data(), image.bytes.size(),
                         features.width * 3))
    return makeCorruptImageError("WebP", "bad or truncated pixel data");
  return applyExifOrientation(std::move(image), findExif(bytes));
}

} // namespace ingot
