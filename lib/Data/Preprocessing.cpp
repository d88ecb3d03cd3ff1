#include "ingot/Data/Preprocessing.h"

#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr std::array imagenetMean = {255 * 0.485, 255 * 0.456, 255 * 0.406};
constexpr std::array imagenetStddev = {0.229, 0.224, 0.225};

PixelRange normalizeRange(PixelRange range, double mean, double stddev) {
  auto mapPixel = [&](double pixel) {
    return (pixel - mean) / stddev * (range.high - range.low) / 255 + range.low;
  };
  return {mapPixel(0), mapPixel(255)};
}

std::vector<PixelRange> computeImagenetRanges(PixelRange range, ChannelOrder order) {
  std::vector<PixelRange> ranges;
  for (auto [mean, stddev] : llvm::zip_equal(imagenetMean, imagenetStddev))
    ranges.push_back(normalizeRange(range, mean, stddev));
  if (order == ChannelOrder::BGR)
    std::ranges::reverse(ranges);
  return ranges;
}

bool isWiderThan8Bits(PixelRange range) { return range.high - range.low > 65534; }

std::string formatScaledValues(ArrayRef<double> values, double factor) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::interleave(
      values, out, [&](double value) { out << llvm::format("%g", value * factor); }, ",");
  return text;
}

/// `mean` is in units of pixels from 0 to 255, whatever the range is.
Error checkMeanUnits(const ImageOptions &options) {
  auto isFraction = [](double value) { return value >= 0 && value < 1; };
  auto areFractions = [&](ArrayRef<double> values) {
    return llvm::all_of(values, isFraction) && llvm::sum_of(values) > 0;
  };
  const bool confirmsUnits = options.range == PixelRange{0, 255} && !areFractions(options.stddev);
  if (areFractions(options.mean) && !confirmsUnits) {
    const std::string stddev =
        options.stddev.empty() ? "255" : formatScaledValues(options.stddev, 255);
    return makeError("{0} is subtracted from pixels of 0 to 255, but its values are below 1; if "
                     "they are for pixels of 0 to 1, pass {1} and {2} without {3}",
                     formatOption("mean"),
                     formatOption("mean", formatScaledValues(options.mean, 255)),
                     formatOption("stddev", stddev), formatOption("image-mode"));
  }
  if (options.range && isWiderThan8Bits(*options.range) &&
      llvm::any_of(options.mean, [](double value) { return value > 255; }))
    return makeError("{0} is subtracted from pixels of 0 to 255, even for 16-bit images; pass {1}",
                     formatOption("mean"),
                     formatOption("mean", formatScaledValues(options.mean, 1.0 / 257)));
  return Error::success();
}

Expected<std::vector<double>> expandToChannels(std::vector<double> values, StringRef option,
                                               double defaultValue, int64_t channelCount) {
  if (values.size() <= 1)
    values.resize(channelCount, values.empty() ? defaultValue : values.front());
  if (std::ssize(values) != channelCount)
    return makeError("{0} has {1} values, but the input has {2} channels; give one for each",
                     formatOption(option), values.size(), channelCount);
  return values;
}

Expected<std::vector<PixelRange>> computeRanges(const ImageOptions &options, ChannelOrder order,
                                                int64_t channelCount) {
  if (options.imagenet) {
    const std::string imagenet = formatOption("use-imagenet-normalization");
    if (!options.mean.empty() || !options.stddev.empty())
      return makeError("{0} sets {1} and {2}; pass one or the other", imagenet,
                       formatOption("mean"), formatOption("stddev"));
    if (channelCount != 3)
      return makeError("{0} needs a colour input, but this one is grey; pass {1}, or {2} and {3}",
                       imagenet, formatOption("image-mode"), formatOption("mean"),
                       formatOption("stddev"));
    return computeImagenetRanges(options.range.value_or(PixelRange{0, 1}), order);
  }
  INGOT_TRY(checkMeanUnits(options));
  const auto means = INGOT_TRY(expandToChannels(options.mean, "mean", 0, channelCount));
  const auto stddevs = INGOT_TRY(expandToChannels(options.stddev, "stddev", 1, channelCount));
  std::vector<PixelRange> ranges;
  for (auto [mean, stddev] : llvm::zip_equal(means, stddevs))
    ranges.push_back(normalizeRange(options.range.value_or(PixelRange{}), mean, stddev));
  return ranges;
}

Error checkRangesFit(ArrayRef<PixelRange> ranges, ElemType elem) {
  for (PixelRange range : ranges) {
    for (auto [pixel, value] : {std::pair(0, range.low), std::pair(255, range.high)}) {
      const auto stored = static_cast<float>(isFloat(elem) ? value : std::round(value));
      if (!std::isfinite(stored) || (!isFloat(elem) && Scalar(elem, stored).asDouble() != stored))
        return makeError(
            "pixel value {0} would become {1}, which does not fit {2}; check {3}, {4} and {5}",
            pixel, value, elem, formatOption("image-mode"), formatOption("mean"),
            formatOption("stddev"));
    }
  }
  return Error::success();
}

/// Sets the layout and the size in `preprocessing`, and returns the channel count.
Expected<int64_t> inferImageAxes(const TensorType &type, std::optional<ImageLayout> layout,
                                 Preprocessing &preprocessing) {
  auto isChannelCount = [](int64_t extent) { return extent == 1 || extent == 3; };
  if (type.size() > 0 && (type.rank() == 3 || type.rank() == 4)) {
    const ShapeRef shape = ShapeRef(type.shape).take_back(3);
    preprocessing.layout =
        layout.value_or(isChannelCount(shape[0]) ? ImageLayout::NCHW : ImageLayout::NHWC);
    const Shape chw =
        preprocessing.layout == ImageLayout::NCHW ? Shape(shape) : permute(shape, {2, 0, 1});
    preprocessing.height = chw[1];
    preprocessing.width = chw[2];
    if (isChannelCount(chw[0]))
      return chw[0];
  }
  return makeError("{0} is not the type of an image with 1 or 3 channels; {1}", type,
                   layout ? "check " + formatOption("image-layout")
                          : "give the samples as .npy tensors");
}

Expected<Preprocessing> resolveOptions(const ImageOptions &options, const TensorType &type,
                                       const ImageDefaults &defaults) {
  const std::optional<Preprocessing> &profiled = defaults.profiled;
  Preprocessing result = profiled.value_or(Preprocessing{.order = defaults.order});
  const int64_t channelCount = INGOT_TRY(inferImageAxes(
      type, options.layout || !profiled ? options.layout : profiled->layout, result));
  result.order = options.order.value_or(result.order);
  if (options.imagenet || options.cropFraction) {
    result.cropFraction = options.cropFraction.value_or(imagenetCropFraction);
    // Glow's users combine these two options, for images that they have already cropped.
    result.keepsExactSize = options.imagenet && options.range && !options.cropFraction;
  }
  if (options.hasScale() || std::ssize(result.ranges) != channelCount) {
    if (!options.hasScale() && type.elem != ElemType::U8)
      return makeError("the model does not specify how its pixels are scaled; pass {0}, {1} (or "
                       "neg1to1, 0to255, neg128to127), or {2} and {3}",
                       formatOption("use-imagenet-normalization"),
                       formatOption("image-mode", "0to1"), formatOption("mean"),
                       formatOption("stddev"));
    result.ranges = INGOT_TRY(computeRanges(options, result.order, channelCount));
  }
  if (profiled && !result.isEquivalentTo(*profiled))
    return makeError("the image options select other preprocessing ({0}) than the profile was made "
                     "with ({1}); drop them to use the profile's, or profile again with them",
                     result.describe(), profiled->describe());
  INGOT_TRY(checkRangesFit(result.ranges, type.elem));
  return result;
}

} // namespace

std::vector<PixelRange> getImagenetRanges(ChannelOrder order) {
  return computeImagenetRanges({0, 1}, order);
}

Expected<Preprocessor> Preprocessor::create(const ImageOptions &options, const TensorType &type,
                                            const ImageDefaults &defaults) {
  Preprocessor result;
  result.preprocessing = INGOT_TRY(resolveOptions(options, type, defaults));
  result.type = type;
  if (type.rank() == 4)
    result.type.shape[0] = 1;
  return result;
}

Tensor Preprocessor::apply(Image image) const {
  const auto &[height, width, cropFraction, keepsExactSize, layout, order, ranges] = preprocessing;
  const int64_t channelCount = std::ssize(ranges), area = height * width;
  // An 8-bit image gives the same tensor whichever depth it was saved in.
  if (llvm::none_of(ranges, isWiderThan8Bits))
    image = narrowIfLossless(std::move(image));
  if (channelCount == 1)
    image = convertToGrey(image);
  if (!keepsExactSize || image.height != height || image.width != width)
    image = resizeAndCrop(image, height, width, cropFraction);

  const bool isPlanar = layout == ImageLayout::NCHW, isReversed = order == ChannelOrder::BGR;
  return scale(image.dispatchOnDepth([&]<typename Level>(Level) {
    Tensor pixels(getElemType<Level>(), type.shape);
    const Level *in = image.getPixel<Level>(0);
    Level *out = pixels.mutableValues<Level>().data();
    for (int64_t channel = 0; channel < channelCount; ++channel) {
      const int64_t source = image.channels == 1 ? 0 : isReversed ? 2 - channel : channel;
      for (int64_t i = 0; i < area; ++i)
        out[isPlanar ? channel * area + i : i * channelCount + channel] =
            in[i * image.channels + source];
    }
    return pixels;
  }));
}

Tensor Preprocessor::scale(const Tensor &pixels) const {
  Tensor result(ElemType::F32, type.shape);
  float *out = result.mutableValues<float>().data();
  const bool isPlanar = preprocessing.layout == ImageLayout::NCHW, rounds = !isFloat(type.elem);
  const int64_t area = preprocessing.height * preprocessing.width;
  const int64_t pixelStride = isPlanar ? 1 : std::ssize(preprocessing.ranges);
  auto scaleLevels = [&]<typename Level>(ArrayRef<Level> levels) {
    for (auto [channel, range] : llvm::enumerate(preprocessing.ranges)) {
      int64_t index = isPlanar ? channel * area : channel;
      for (int64_t i = 0; i < area; ++i, index += pixelStride) {
        const double value =
            levels[index] * (range.high - range.low) / std::numeric_limits<Level>::max() +
            range.low;
        out[index] = rounds ? std::round(value) : value;
      }
    }
  };
  if (pixels.elem() == ElemType::U8)
    scaleLevels(pixels.values<uint8_t>());
  else
    scaleLevels(pixels.values<uint16_t>());
  return result.cast(type.elem);
}

} // namespace ingot
