// A separable triangle filter in fixed point, computed only for the pixels that the crop keeps.
#include "ingot/Data/Image.h"

#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr int fractionBits = 22;
constexpr int32_t half = 1 << (fractionBits - 1);

template <typename Level>
using Accumulator = std::conditional_t<sizeof(Level) == 1, int32_t, int64_t>;

/// The source pixels that make one pixel of the result.
struct Taps {
  int64_t first;
  SmallVector<int32_t, 8> weights;

  int64_t end() const { return first + static_cast<int64_t>(weights.size()); }
};

/// For the central `cropSize` pixels of an axis that is resized from `sourceSize` to `targetSize`.
std::vector<Taps> computeTaps(int64_t sourceSize, int64_t targetSize, int64_t cropSize) {
  double scale = static_cast<double>(sourceSize) / targetSize, radius = std::max(scale, 1.0);
  auto start = static_cast<int64_t>(std::nearbyint((targetSize - cropSize) / 2.0));
  std::vector<Taps> result;
  for (int64_t index = start; index < start + cropSize; ++index) {
    double centre = (index + 0.5) * scale;
    int64_t first = std::max<int64_t>(std::floor(centre - radius + 0.5), 0);
    int64_t end = std::min<int64_t>(std::floor(centre + radius + 0.5), sourceSize);
    SmallVector<double, 8> weights;
    double total = 0;
    for (int64_t source = first; source < end; ++source)
      total += weights.emplace_back(std::max(1 - std::abs(source + 0.5 - centre) / radius, 0.0));
    Taps &taps = result.emplace_back(Taps{first});
    for (double weight : weights)
      taps.weights.push_back(std::lround(weight / total * (1 << fractionBits)));
  }
  return result;
}

template <typename Level> Level convertToLevel(Accumulator<Level> accumulator) {
  return std::min<Accumulator<Level>>(accumulator >> fractionBits,
                                      std::numeric_limits<Level>::max());
}

template <typename Level, int Channels>
void filterRow(const Level *row, ArrayRef<Taps> columns, Level *out) {
  for (const Taps &taps : columns) {
    std::array<Accumulator<Level>, Channels> accumulators;
    accumulators.fill(half);
    const Level *source = row + taps.first * Channels;
    for (Accumulator<Level> weight : taps.weights)
      for (Accumulator<Level> &accumulator : accumulators)
        accumulator += weight * *source++;
    out = llvm::transform(accumulators, out, convertToLevel<Level>);
  }
}

template <typename Level>
Image filterImage(const Image &image, ArrayRef<Taps> rows, ArrayRef<Taps> columns) {
  const int64_t top = rows.front().first, width = std::ssize(columns);
  Image horizontal(rows.back().end() - top, width, image.channels, sizeof(Level));
  auto filter = image.channels == 3 ? filterRow<Level, 3> : filterRow<Level, 1>;
  for (int64_t y = 0; y < horizontal.height; ++y)
    filter(image.getPixel<Level>(top + y), columns, horizontal.getPixel<Level>(y));

  Image result(std::ssize(rows), width, image.channels, sizeof(Level));
  std::vector<Accumulator<Level>> accumulators;
  for (auto [y, taps] : llvm::enumerate(rows)) {
    accumulators.assign(width * image.channels, half);
    const Level *source = horizontal.getPixel<Level>(taps.first - top);
    for (Accumulator<Level> weight : taps.weights)
      for (Accumulator<Level> &accumulator : accumulators)
        accumulator += weight * *source++;
    llvm::transform(accumulators, result.getPixel<Level>(y), convertToLevel<Level>);
  }
  return result;
}

} // namespace

Image resizeAndCrop(const Image &image, int64_t height, int64_t width, double cropFraction) {
  int64_t fullHeight = std::lround(height / cropFraction);
  int64_t fullWidth = std::lround(width / cropFraction);
  if (fullHeight * image.width >= fullWidth * image.height)
    fullWidth = fullHeight * image.width / image.height;
  else
    fullHeight = fullWidth * image.height / image.width;
  std::vector<Taps> rows = computeTaps(image.height, fullHeight, height);
  std::vector<Taps> columns = computeTaps(image.width, fullWidth, width);
  return image.dispatchOnDepth(
      [&]<typename Level>(Level) { return filterImage<Level>(image, rows, columns); });
}

} // namespace ingot
