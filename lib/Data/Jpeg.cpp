#include "Codecs.h"

#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>

#include <jerror.h>

namespace ingot {
namespace {

/// Four-channel JPEGs store each channel inverted, as Adobe's programs do.
Image convertCmykToRgb(const Image &cmyk) {
  Image image(cmyk.height, cmyk.width, 3);
  for (int64_t i = 0, count = cmyk.height * cmyk.width; i < count; ++i)
    for (int64_t channel = 0; channel < 3; ++channel)
      image.bytes[3 * i + channel] =
          (cmyk.bytes[4 * i + channel] * cmyk.bytes[4 * i + 3] + 127) / 255;
  return image;
}

/// libjpeg fails by longjmp, so a function that calls setjmp keeps all its state in here.
class JpegReader {
public:
  JpegReader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = onError;
    errors.emit_message = onMessage;
    jpeg.client_data = this;
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  Expected<Image> read(StringRef bytes) {
    if (!readHeader(bytes))
      return makeCorruptImageError("JPEG", failure);
    INGOT_TRY(checkImageSize(jpeg.output_height, jpeg.output_width));
    Image image(jpeg.output_height, jpeg.output_width, jpeg.output_components);
    if (!readRows(image))
      return makeCorruptImageError("JPEG", failure);
    if (image.channels == 4)
      image = convertCmykToRgb(image);
    if (image.channels != 1 && image.channels != 3)
      return makeCorruptImageError("JPEG", "unknown colour space");
    return applyExifOrientation(std::move(image), exif());
  }

private:
  bool readHeader(StringRef bytes) {
    if (setjmp(jumpBuffer))
      return false;
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, bytes.bytes_begin(), bytes.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
    jpeg_calc_output_dimensions(&jpeg);
    return true;
  }

  bool readRows(Image &image) {
    if (setjmp(jumpBuffer))
      return false;
    jpeg_start_decompress(&jpeg);
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row = image.getPixel(jpeg.output_scanline);
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
    return true;
  }

  StringRef exif() const {
    for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker; marker = marker->next) {
      StringRef data(reinterpret_cast<const char *>(marker->data), marker->data_length);
      if (data.consume_front(StringRef("Exif\0\0", 6)))
        return data;
    }
    return {};
  }

  static void onError(j_common_ptr common) {
    auto *reader = static_cast<JpegReader *>(common->client_data);
    common->err->format_message(common, reader->failure);
    std::longjmp(reader->jumpBuffer, 1);
  }

  /// After these warnings libjpeg would continue, and fill in the missing pixels.
  static void onMessage(j_common_ptr common, int /*level*/) {
    switch (common->err->msg_code) {
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC:
      return onError(common);
    default:
      return;
    }
  }

  jpeg_decompress_struct jpeg{};
  jpeg_error_mgr errors{};
  std::jmp_buf jumpBuffer;
  char failure[JMSG_LENGTH_MAX] = "";
};

} // namespace

Expected<Image> decodeJpeg(StringRef bytes) { return JpegReader().read(bytes); }

} // namespace ingot
