// The binary fields of a profile. docs/profile.md gives their layout.
#pragma once

#include "ingot/Quantization/Statistics.h"

#include <optional>

namespace ingot {

std::vector<uint8_t> packChannels(ArrayRef<ChannelStatistics> channels);
std::vector<uint8_t> packHistogram(const Histogram &histogram);

/// Both return std::nullopt if the bytes are corrupt.
std::optional<std::vector<ChannelStatistics>> unpackChannels(ArrayRef<uint8_t> bytes,
                                                             int formatVersion);
std::optional<Histogram> unpackHistogram(ArrayRef<uint8_t> bytes);

} // namespace ingot
