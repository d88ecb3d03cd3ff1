#include "Codecs.h"

#include <tiffio.h>

#include <array>
#include <cstdio>

namespace ingot {
namespace {

class TiffReader {
public:
  explicit TiffReader(StringRef bytes) : bytes(bytes) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, maxBlockBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options, onError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options, [](TIFF *, void *, const char *, const char *, va_list) { return 1; }, nullptr);
    tiff = TIFFClientOpenExt(
        "TIFF", "rm", this, onRead, [](thandle_t, void *, tmsize_t) -> tmsize_t { return -1; },
        onSeek, [](thandle_t) { return 0; }, getSize, nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
  }
  ~TiffReader() {
    if (tiff)
      TIFFClose(tiff);
  }

  Expected<Image> read() {
    if (!tiff)
      return makeCorruptImageError("TIFF", failure);
    const int64_t height = getField<uint32_t>(TIFFTAG_IMAGELENGTH),
                  width = getField<uint32_t>(TIFFTAG_IMAGEWIDTH);
    INGOT_TRY(checkImageSize(height, width));
    if (getField(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT || getField(TIFFTAG_BITSPERSAMPLE) > 16)
      return makeError("the TIFF image has signed, floating-point or 32-bit pixels, which have no "
                       "fixed range; save it as a .npy array");
    const int orientation = getField(TIFFTAG_ORIENTATION);
    // libtiff would apply flips, but not rotations.
    TIFFSetField(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    Image image = INGOT_TRY(getField(TIFFTAG_BITSPERSAMPLE) == 16 ? read16Bit(height, width)
                                                                  : read8Bit(height, width));
    while (TIFFReadDirectory(tiff))
      if (!(getField<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
        return makeError("the TIFF image has several pages; save each page as a file");
    return applyOrientation(std::move(image), orientation);
  }

private:
  static constexpr int64_t maxBlockBytes = 8 * maxImagePixels;

  template <typename Value = uint16_t> Value getField(uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
  }

  Expected<Image> read8Bit(int64_t height, int64_t width) {
    // libtiff multiplies the colours by an alpha channel, unless they are declared premultiplied.
    uint16_t extraCount = 0, *extraKinds = nullptr;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extraCount, &extraKinds) && extraCount > 0) {
      const std::vector<uint16_t> premultiplied(extraCount, EXTRASAMPLE_ASSOCALPHA);
      TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extraCount, premultiplied.data());
    }
    std::vector<uint32_t> pixels(height * width);
    if (!TIFFReadRGBAImageOriented(tiff, width, height, pixels.data(), ORIENTATION_TOPLEFT,
                                   /*stop_on_error=*/1))
      return makeCorruptImageError("TIFF", failure);
    Image image(height, width, 3);
    uint8_t *out = image.bytes.data();
    for (uint32_t pixel : pixels)
      for (uint32_t level : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
        *out++ = level;
    return image;
  }

  /// libtiff's RGBA interface would round the levels to 8 bits.
  Expected<Image> read16Bit(int64_t height, int64_t width) {
    const uint16_t photometric = getField(TIFFTAG_PHOTOMETRIC);
    const int64_t channelCount = photometric == PHOTOMETRIC_RGB ? 3 : 1,
                  storedChannelCount = getField(TIFFTAG_SAMPLESPERPIXEL);
    if (photometric > PHOTOMETRIC_RGB || storedChannelCount < channelCount ||
        storedChannelCount > channelCount + 1 || TIFFIsTiled(tiff) ||
        (storedChannelCount > 1 && getField(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_CONTIG))
      return makeError(
          "a 16-bit TIFF image must be grey or interleaved RGB, and not tiled; convert "
          "it to PNG");
    const uint16_t inversionMask = photometric == PHOTOMETRIC_MINISWHITE ? 0xFFFF : 0;
    Image image(height, width, channelCount, 2);
    std::vector<uint16_t> row(width * storedChannelCount);
    for (int64_t y = 0; y < height; ++y) {
      if (TIFFReadScanline(tiff, row.data(), y) < 0)
        return makeCorruptImageError("TIFF", failure);
      for (int64_t x = 0; x < width; ++x)
        for (int64_t channel = 0; channel < channelCount; ++channel)
          image.getPixel<uint16_t>(y, x)[channel] =
              row[x * storedChannelCount + channel] ^ inversionMask;
    }
    return image;
  }

  static int onError(TIFF *, void *user, const char *, const char *format, va_list arguments) {
    std::array<char, 256> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    static_cast<TiffReader *>(user)->failure = message.data();
    return 1;
  }

  static tmsize_t onRead(thandle_t handle, void *to, tmsize_t count) {
    auto &reader = *static_cast<TiffReader *>(handle);
    const StringRef chunk = reader.bytes.substr(reader.offset, count);
    llvm::copy(chunk, static_cast<char *>(to));
    reader.offset += chunk.size();
    return chunk.size();
  }

  static toff_t onSeek(thandle_t handle, toff_t offset, int origin) {
    auto &reader = *static_cast<TiffReader *>(handle);
    const toff_t base = origin == SEEK_CUR   ? reader.offset
                        : origin == SEEK_END ? getSize(handle)
                                             : 0;
    return reader.offset = base + offset;
  }

  static toff_t getSize(thandle_t handle) {
    return static_cast<TiffReader *>(handle)->bytes.size();
  }

  StringRef bytes;
  toff_t offset = 0;
  std::string failure;
  TIFF *tiff = nullptr;
};

} // namespace

Expected<Image> decodeTiff(StringRef bytes) { return TiffReader(bytes).read(); }

} // namespace ingot
