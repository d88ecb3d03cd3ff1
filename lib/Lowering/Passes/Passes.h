// The passes of getLoweringPasses(), one to a file.
#pragma once

#include "ingot/Graph/Graph.h"
#include "ingot/IR/TargetInfo.h"

namespace ingot::passes {

/// Rewrites a convolution with too few output channels to fill a vector as a 1x1 convolution with
/// a channel for each tap, followed by a sum of shifted slices (kn2row).
void expandConvToPointwise(Graph &graph, const TargetInfo &target);

/// Rewrites Quantize and Dequantize as maps.
void expandQuantization(Graph &graph, const TargetInfo &target);

/// Gives 8-bit tensors the signedness that the target's dot instructions take.
void convertSignedness(Graph &graph, const TargetInfo &target);

/// Rewrites what no kernel computes: contractions of types that have no dot instruction or with a
/// run-time bias, and Softmax and Normalize along anything but a long last axis.
void legalize(Graph &graph, const TargetInfo &target);

/// Pools one axis at a time where that takes fewer operations.
void makePoolsSeparable(Graph &graph, const TargetInfo &target);

/// Merges chains of maps, so that each becomes one kernel or one epilogue.
void fuseMaps(Graph &graph, const TargetInfo &target);

/// Runs each attention a few heads or rows at a time, so that its scores stay in the L2 cache.
void splitAttention(Graph &graph, const TargetInfo &target);

/// A sparse kernel skips a K iteration only if its four input channels are all zero. This sorts
/// the channels of inner tensors by density, and the weights to match, so that more are skipped.
void groupSparseChannels(Graph &graph, const TargetInfo &target);

/// Runs the early layers of a batch one image at a time, so that the image stays in the L2 cache.
/// The later layers, whose weights are larger than their activations, keep the whole batch.
void splitBatch(Graph &graph, const TargetInfo &target);

} // namespace ingot::passes
