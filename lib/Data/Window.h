// Maps a series of time steps, each with one value for each channel, to a model's input.
#pragma once

#include "ingot/Importer/Importer.h"

namespace ingot {

struct WindowLayout {
  /// The time steps in one sample. Absent if the input takes any number.
  std::optional<int64_t> stepCount;
  /// Whether the input's channel axis precedes its time axis.
  bool isChannelsFirst = false;
  /// The shape of a sample, in which -1 stands for a dynamic step count.
  Shape sampleShape;

  /// Returns std::nullopt unless there is exactly one way to fill `input` from `channelCount`
  /// channels.
  static std::optional<WindowLayout> infer(const IoTensorInfo &input, int64_t channelCount);

  /// The sample for `steps`, which has the shape [steps, channels].
  Tensor makeSample(const Tensor &steps) const;
};

/// "input 'x' has shape [N, 128, 6]", for errors.
std::string describeInputShape(const IoTensorInfo &input);

} // namespace ingot
