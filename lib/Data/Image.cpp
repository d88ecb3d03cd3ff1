#include "Codecs.h"

namespace ingot {

Error checkImageSize(int64_t height, int64_t width) {
  if (height > 0 && width > 0 && height <= maxImagePixels / width)
    return Error::success();
  return makeError("the image is {0}x{1}, but must have between 1 and {2} pixels; resize it", width,
                   height, maxImagePixels);
}

Error makeCorruptImageError(StringRef format, StringRef cause) {
  return makeError("the {0} image is damaged ({1}); replace or remove it", format, cause);
}

Expected<Image> decodeImage(StringRef bytes) {
  if (bytes.starts_with("\x89PNG"))
    return decodePng(bytes);
  if (bytes.starts_with("\xFF\xD8"))
    return decodeJpeg(bytes);
  if (bytes.starts_with("P5") || bytes.starts_with("P6"))
    return decodeNetpbm(bytes);
  if (bytes.starts_with("BM"))
    return decodeBmp(bytes);
  if (bytes.starts_with("RIFF") && bytes.substr(8).starts_with("WEBP"))
    return decodeWebp(bytes);
  if (bytes.starts_with("II") || bytes.starts_with("MM"))
    return decodeTiff(bytes);
  if (bytes.empty())
    return makeError("the file is empty; replace or remove it");
  return makeError(
      "this is not a PNG, JPEG, BMP, WebP, TIFF or binary PPM image; convert or remove it");
}

Image convertToGrey(const Image &image) {
  if (image.channels == 1)
    return image;
  Image grey(image.height, image.width, 1, image.bytesPerChannel);
  image.dispatchOnDepth([&]<typename Level>(Level) {
    const Level *rgb = image.getPixel<Level>(0);
    for (Level &level : MutableArrayRef(grey.getPixel<Level>(0), grey.height * grey.width)) {
      // The ITU-R 601 weights, 0.299, 0.587 and 0.114, with 16 fraction bits.
      level = (rgb[0] * 19595U + rgb[1] * 38470U + rgb[2] * 7471U + 0x8000) >> 16;
      rgb += 3;
    }
  });
  return grey;
}

Image narrowIfLossless(Image image) {
  if (image.bytesPerChannel == 1)
    return image;
  Image narrow(image.height, image.width, image.channels);
  for (auto [index, level] : llvm::enumerate(narrow.bytes)) {
    // The 8-bit level v is 257 * v in 16 bits, which repeats the byte.
    level = image.bytes[2 * index];
    if (level != image.bytes[2 * index + 1])
      return image;
  }
  return narrow;
}

} // namespace ingot
