// One decoder for each image format.
#pragma once

#include "ingot/Data/Image.h"

namespace ingot {

Expected<Image> decodePng(StringRef bytes);
Expected<Image> decodeJpeg(StringRef bytes);
Expected<Image> decodeBmp(StringRef bytes);
Expected<Image> decodeWebp(StringRef bytes);
Expected<Image> decodeTiff(StringRef bytes);
/// Binary PPM and PGM.
Expected<Image> decodeNetpbm(StringRef bytes);

/// Rejects an empty image, or one of more than maxImagePixels.
Error checkImageSize(int64_t height, int64_t width);
Error makeCorruptImageError(StringRef format, StringRef cause);

/// `orientation` is a value of TIFF's and EXIF's Orientation tag.
Image applyOrientation(Image image, int orientation);
/// Applies the orientation in `exif`, which starts at its TIFF header and may be empty.
Image applyExifOrientation(Image image, StringRef exif);

} // namespace ingot
