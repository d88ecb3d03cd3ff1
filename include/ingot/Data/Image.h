// Decoding and resizing images.
#pragma once

#include "ingot/Support/Error.h"

#include <vector>

namespace ingot {

/// Rows of interleaved grey or RGB pixels, with 8 or 16 bits a channel in host byte order.
struct Image {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t bytesPerChannel = 1;
  std::vector<uint8_t> bytes;

  Image() = default;
  Image(int64_t height, int64_t width, int64_t channels, int64_t bytesPerChannel = 1)
      : height(height), width(width), channels(channels), bytesPerChannel(bytesPerChannel),
        bytes(height * width * channels * bytesPerChannel) {}

  template <typename Level = uint8_t> Level *getPixel(int64_t y, int64_t x = 0) {
    return reinterpret_cast<Level *>(bytes.data() + (y * width + x) * channels * bytesPerChannel);
  }
  template <typename Level = uint8_t> const Level *getPixel(int64_t y, int64_t x = 0) const {
    return const_cast<Image *>(this)->getPixel<Level>(y, x);
  }

  /// Calls `function` with a value of the type of one channel: uint8_t or uint16_t.
  template <typename Function> auto dispatchOnDepth(Function function) const {
    if (bytesPerChannel == 1)
      return function(uint8_t{0});
    return function(uint16_t{0});
  }
};

constexpr int64_t maxImagePixels = int64_t{1} << 28;

/// Decodes PNG, JPEG, BMP, WebP, TIFF, or binary PPM or PGM, applies the EXIF orientation, and
/// drops alpha.
Expected<Image> decodeImage(StringRef bytes);

Image convertToGrey(const Image &image);

/// Converts a 16-bit image to 8 bits if that loses nothing. Other images are returned unchanged.
Image narrowIfLossless(Image image);

/// Scales the image, keeping its aspect ratio, until `height` by `width` is `cropFraction` of the
/// tighter side, and returns that centre crop. The filter is antialiased bilinear, with the
/// rounding of torchvision's Resize and CenterCrop on Pillow images.
Image resizeAndCrop(const Image &image, int64_t height, int64_t width, double cropFraction = 1);

} // namespace ingot
