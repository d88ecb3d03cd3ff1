// The description of a preprocessing in a profile. Every release must parse those of earlier ones.
#include "ingot/Data/Preprocessing.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Regex.h"

#include <cmath>

namespace ingot {

/// ImageNet's ranges are identified by this many significant digits. The first release wrote all
/// ranges with as few.
constexpr int shortPrecision = 4;
constexpr int fullPrecision = 12;

static std::string formatRanges(ArrayRef<PixelRange> ranges, int precision) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::interleaveComma(
      ranges.take_front(llvm::all_equal(ranges) ? 1 : ranges.size()), out, [&](PixelRange range) {
        out << llvm::format("%.*g..%.*g", precision, range.low, precision, range.high);
      });
  return text;
}

static int64_t getResizedExtent(int64_t extent, double cropFraction) {
  return std::lround(extent / cropFraction);
}

std::string Preprocessing::describe() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "resize to cover " << getResizedExtent(width, cropFraction) << 'x'
      << getResizedExtent(height, cropFraction);
  if (keepsExactSize)
    out << " unless already " << width << 'x' << height;
  const StringRef colour = order == ChannelOrder::RGB ? "RGB" : "BGR";
  out << ", crop the central " << width << 'x' << height << ", "
      << (ranges.size() == 1 ? "grey" : colour) << ", "
      << (layout == ImageLayout::NCHW ? "NCHW" : "NHWC") << ", pixels 0..255 become "
      << formatRanges(ranges, ranges == getImagenetRanges(order) ? shortPrecision : fullPrecision);
  return text;
}

/// A crop fraction that resizes both extents as described, preferring the usual ones.
static double inferCropFraction(int64_t width, int64_t height, int64_t resizedWidth,
                                int64_t resizedHeight) {
  for (double fraction : {1.0, imagenetCropFraction})
    if (getResizedExtent(width, fraction) == resizedWidth &&
        getResizedExtent(height, fraction) == resizedHeight)
      return fraction;
  const double min = std::max(width / (resizedWidth + 0.5), height / (resizedHeight + 0.5));
  const double max = std::min(width / (resizedWidth - 0.5), height / (resizedHeight - 0.5));
  return (min + max) / 2;
}

std::optional<Preprocessing> Preprocessing::parse(StringRef description) {
  const llvm::Regex pattern(
      "^resize to cover ([0-9]+)x([0-9]+)( unless already [0-9x]+)?, crop the central "
      "([0-9]+)x([0-9]+), (grey|RGB|BGR), (NCHW|NHWC), pixels 0\\.\\.255 become (.+)$");
  SmallVector<StringRef> groups;
  Preprocessing result;
  int32_t resizedWidth = 0, resizedHeight = 0;
  if (!pattern.match(description, &groups) || !llvm::to_integer(groups[1], resizedWidth, 10) ||
      !llvm::to_integer(groups[2], resizedHeight, 10) ||
      !llvm::to_integer(groups[4], result.width, 10) ||
      !llvm::to_integer(groups[5], result.height, 10))
    return std::nullopt;
  auto isValidCrop = [](int64_t extent, int64_t resizedExtent) {
    return extent > 0 && extent <= resizedExtent && resizedExtent <= 100 * extent;
  };
  if (!isValidCrop(result.width, resizedWidth) || !isValidCrop(result.height, resizedHeight))
    return std::nullopt;
  result.cropFraction = inferCropFraction(result.width, result.height, resizedWidth, resizedHeight);
  result.keepsExactSize = !groups[3].empty();
  result.order = groups[6] == "BGR" ? ChannelOrder::BGR : ChannelOrder::RGB;
  result.layout = groups[7] == "NCHW" ? ImageLayout::NCHW : ImageLayout::NHWC;

  for (StringRef text : llvm::split(groups[8], ", ")) {
    auto [low, high] = text.split("..");
    PixelRange &range = result.ranges.emplace_back();
    if (high.empty() || !llvm::to_float(low, range.low) || !llvm::to_float(high, range.high))
      return std::nullopt;
  }
  if (groups[8] == formatRanges(getImagenetRanges(result.order), shortPrecision))
    result.ranges = getImagenetRanges(result.order);
  const size_t channelCount = groups[6] == "grey" ? 1 : 3;
  if (result.ranges.size() == 1)
    result.ranges.resize(channelCount, PixelRange(result.ranges[0]));
  if (result.ranges.size() != channelCount)
    return std::nullopt;
  return result;
}

bool Preprocessing::isEquivalentTo(const Preprocessing &other) const {
  auto areRangesClose = [](PixelRange first, PixelRange second) {
    // Half a unit in the last of shortPrecision digits, with a margin.
    const double tolerance = 6e-4 * std::max(std::abs(first.low), std::abs(first.high));
    return std::abs(first.low - second.low) <= tolerance &&
           std::abs(first.high - second.high) <= tolerance;
  };
  // A description determines the crop fraction only at its own size.
  auto isResizedAlike = [&](int64_t extent) {
    return getResizedExtent(extent, cropFraction) == getResizedExtent(extent, other.cropFraction);
  };
  return isResizedAlike(other.width) && isResizedAlike(other.height) &&
         keepsExactSize == other.keepsExactSize && layout == other.layout &&
         (ranges.size() == 1 || order == other.order) &&
         llvm::equal(ranges, other.ranges, areRangesClose);
}

} // namespace ingot
