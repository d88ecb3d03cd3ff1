// Which channels hold the same values, among tensors that data movement connects.
#pragma once

#include "Plan.h"

namespace ingot::qdq {

/// Numbers the channels of a group of tensors, equally where they must have the same scale.
struct ChannelSlots {
  llvm::DenseMap<const Node *, std::vector<unsigned>> byTensor;
  unsigned count = 0;
};

/// `members` have channel axes, and come operands first. Returns std::nullopt if a movement mixes
/// channels with other axes.
std::optional<ChannelSlots> linkChannels(ArrayRef<Node *> members, const IntegerTensors &tensors,
                                         const QuantizationContext &context);

} // namespace ingot::qdq
