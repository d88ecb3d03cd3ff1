#include "Codecs.h"

#include "llvm/ADT/bit.h"

#include <png.h>

namespace ingot {
namespace {

/// libpng fails by longjmp, so a function that calls setjmp keeps all its state in here.
class PngReader {
public:
  explicit PngReader(StringRef bytes)
      : remaining(bytes), png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, onError,
                                                     [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)) {
    png_set_read_fn(png, this, onRead);
  }
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  Expected<Image> read() {
    if (!readHeader())
      return makeCorruptImageError("PNG", failure);
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    INGOT_TRY(checkImageSize(height, width));
    Image image(height, width, png_get_channels(png, info), png_get_bit_depth(png, info) / 8);
    std::vector<png_bytep> rows(height);
    for (int64_t y = 0; y < height; ++y)
      rows[y] = image.getPixel(y);
    if (!readRows(rows.data()))
      return makeCorruptImageError("PNG", failure);
    png_uint_32 exifSize = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png, info, &exifSize, &exif);
    return applyExifOrientation(std::move(image), {reinterpret_cast<const char *>(exif), exifSize});
  }

private:
  bool readHeader() {
    if (setjmp(png_jmpbuf(png)))
      return false;
    png_read_info(png, info);
    png_set_expand(png);
    if (llvm::endianness::native == llvm::endianness::little)
      png_set_swap(png);
    png_set_strip_alpha(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    return true;
  }

  bool readRows(png_bytepp rows) {
    if (setjmp(png_jmpbuf(png)))
      return false;
    png_read_image(png, rows);
    png_read_end(png, info);
    return true;
  }

  static void onError(png_structp png, png_const_charp message) {
    static_cast<PngReader *>(png_get_error_ptr(png))->failure = message;
    png_longjmp(png, 1);
  }

  static void onRead(png_structp png, png_bytep to, size_t count) {
    StringRef &remaining = static_cast<PngReader *>(png_get_io_ptr(png))->remaining;
    if (count > remaining.size())
      png_error(png, "it is truncated");
    std::copy_n(remaining.bytes_begin(), count, to);
    remaining = remaining.drop_front(count);
  }

  StringRef remaining;
  std::string failure;
  png_structp png;
  png_infop info;
};

} // namespace

Expected<Image> decodePng(StringRef bytes) { return PngReader(bytes).read(); }

} // namespace ingot
