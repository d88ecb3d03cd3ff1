#include "Codecs.h"

#include "llvm/Support/Endian.h"

#include <limits>

namespace ingot {

Expected<Image> decodeNetpbm(StringRef bytes) {
  int64_t channels = bytes.starts_with("P6") ? 3 : 1;
  bytes = bytes.drop_front(2);
  uint32_t width = 0, height = 0, maxValue = 0;
  for (uint32_t *field : {&width, &height, &maxValue}) {
    while ((bytes = bytes.ltrim()).starts_with("#"))
      bytes = bytes.split('\n').second;
    if (bytes.consumeInteger(10, *field))
      return makeCorruptImageError("PPM", "bad header");
  }
  INGOT_TRY(checkImageSize(height, width));
  if (maxValue == 0 || maxValue > 65535)
    return makeCorruptImageError("PPM", "bad maximum value");
  int64_t bytesPerChannel = maxValue > 255 ? 2 : 1, valueCount = channels * width * height;
  if (static_cast<int64_t>(bytes.size()) <= valueCount * bytesPerChannel)
    return makeCorruptImageError("PPM", "it is truncated");

  Image image(height, width, channels, bytesPerChannel);
  image.dispatchOnDepth([&]<typename Level>(Level) {
    const uint8_t *source = bytes.bytes_begin() + 1;
    for (Level &level : MutableArrayRef(image.getPixel<Level>(0), valueCount)) {
      uint32_t value = llvm::support::endian::readNext<Level, llvm::endianness::big>(source);
      level =
          (std::min(value, maxValue) * std::numeric_limits<Level>::max() + maxValue / 2) / maxValue;
    }
  });
  return image;
}

} // namespace ingot
