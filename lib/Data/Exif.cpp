#include "Codecs.h"

#include "ingot/Support/Shape.h"

#include "llvm/Support/DataExtractor.h"

namespace ingot {

/// 1 to 8, where 1 is upright.
static int readOrientation(StringRef exif) {
  constexpr uint16_t orientationTag = 0x112;
  constexpr uint64_t entryBytes = 12;
  // Reads past the end give zero.
  llvm::DataExtractor data(exif, /*IsLittleEndian=*/exif.starts_with("II"), /*AddressSize=*/4);
  uint64_t offset = 4;
  offset = data.getU32(&offset);
  for (int count = data.getU16(&offset); count > 0; --count, offset += entryBytes) {
    uint64_t tagOffset = offset, valueOffset = offset + 8;
    if (data.getU16(&tagOffset) == orientationTag)
      return data.getU16(&valueOffset);
  }
  return 1;
}

Image applyExifOrientation(Image image, StringRef exif) {
  return applyOrientation(std::move(image), readOrientation(exif));
}

Image applyOrientation(Image image, int orientation) {
  if (orientation < 2 || orientation > 8)
    return image;
  bool flipsColumns = llvm::is_contained({2, 3, 7, 8}, orientation);
  bool flipsRows = llvm::is_contained({3, 4, 6, 7}, orientation);
  const int64_t pixelBytes = image.channels * image.bytesPerChannel;
  Shape shape = {image.height, image.width, pixelBytes};
  Shape strides = computeDenseStrides(shape);
  strides[0] *= flipsRows ? -1 : 1;
  strides[1] *= flipsColumns ? -1 : 1;
  if (orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  const uint8_t *first =
      image.getPixel(flipsRows ? image.height - 1 : 0, flipsColumns ? image.width - 1 : 0);
  Image result(shape[0], shape[1], image.channels, image.bytesPerChannel);
  for (int64_t y = 0; y < result.height; ++y)
    for (int64_t x = 0; x < result.width; ++x)
      std::copy_n(first + y * strides[0] + x * strides[1], pixelBytes, result.getPixel(y, x));
  return result;
}

} // namespace ingot
