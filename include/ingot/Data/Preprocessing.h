// Converts an image to the tensor that a model takes.
#pragma once

#include "ingot/Data/Image.h"
#include "ingot/Support/Tensor.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot {

enum class ImageLayout : uint8_t { NCHW, NHWC };
enum class ChannelOrder : uint8_t { RGB, BGR };

/// The values that black and white are mapped to.
struct PixelRange {
  double low = 0;
  double high = 255;

  bool operator==(const PixelRange &) const = default;
};

/// What the user specifies. A pixel from 0 to 255 becomes
/// `(pixel - mean) / stddev * (high - low) / 255 + low`.
struct ImageOptions {
  std::optional<PixelRange> range;
  /// One value, or one for each channel in the model's channel order.
  std::vector<double> mean, stddev;
  /// torchvision's evaluation transform, instead of `mean` and `stddev`.
  bool imagenet = false;
  /// By default, the layout in which the input has 1 or 3 channels.
  std::optional<ImageLayout> layout;
  std::optional<ChannelOrder> order;
  /// See resizeAndCrop(). By default 224/256 with `imagenet`, and otherwise 1.
  std::optional<double> cropFraction;

  bool hasScale() const { return range || imagenet || !mean.empty() || !stddev.empty(); }
};

/// A fully specified preprocessing, as a profile records it.
struct Preprocessing {
  int64_t height = 0, width = 0;
  double cropFraction = 1;
  /// Whether an image that already has the input's size is used without resizing and cropping.
  bool keepsExactSize = false;
  ImageLayout layout = ImageLayout::NCHW;
  ChannelOrder order = ChannelOrder::RGB;
  /// One for each channel.
  std::vector<PixelRange> ranges;

  /// One line of text.
  std::string describe() const;
  /// The inverse of describe(). Returns std::nullopt for any other text.
  static std::optional<Preprocessing> parse(StringRef description);
  /// Whether the two differ at most in the input's size, and in the rounding of a description.
  bool isEquivalentTo(const Preprocessing &other) const;
};

/// torchvision's normalization for ImageNet.
std::vector<PixelRange> getImagenetRanges(ChannelOrder order);
constexpr double imagenetCropFraction = 224.0 / 256;

/// The source of whatever ImageOptions leaves unspecified.
struct ImageDefaults {
  /// That of the model's format.
  ChannelOrder order = ChannelOrder::RGB;
  /// That of the profile. It overrides `order`, and options that contradict it are an error.
  std::optional<Preprocessing> profiled;
};

class Preprocessor {
public:
  /// For a model input of `type`, in which one image fills one row of the batch.
  static Expected<Preprocessor> create(const ImageOptions &options, const TensorType &type,
                                       const ImageDefaults &defaults = {});

  /// The input's type for a batch of one.
  const TensorType &getSampleType() const { return type; }
  const Preprocessing &getPreprocessing() const { return preprocessing; }

  Tensor apply(Image image) const;
  /// Scales uint8 or uint16 pixels that already have the input's shape and channel order.
  Tensor scale(const Tensor &pixels) const;

private:
  TensorType type;
  Preprocessing preprocessing;
};

} // namespace ingot
