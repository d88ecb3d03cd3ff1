// Each pass rewrites one graph, not its bodies, and returns whether anything changed.
#pragma once

#include "ingot/Optimizer/Coefficients.h"

namespace ingot::passes {

/// Computes the nodes whose operands are constant, except Dequantize and those that would make the
/// model much larger.
bool foldConstants(Graph &graph);
/// The same, with Dequantize.
bool foldAllConstants(Graph &graph);
/// Moves constant arguments of an If or a Loop inside, where the other passes can see them.
bool sinkConstants(Graph &graph);
bool mergeDuplicates(Graph &graph);
/// Composes views and reshapes, and reads through concats.
bool mergeViews(Graph &graph);
/// Simplifies the body of each Map, and drops the operands that it no longer reads.
bool simplifyMaps(Graph &graph);
/// Folds per-channel scales and shifts into the weights and bias of the layer before them.
bool foldScaleShift(Graph &graph);
bool foldPadding(Graph &graph);
/// Drops the taps of a convolution that only read padding.
bool trimKernels(Graph &graph);
/// Turns layer and RMS normalization written as several nodes into Normalize.
bool recognizeNormalize(Graph &graph);
/// Drops the channels that the next layer ignores. Their tensors keep their names.
bool dropDeadChannels(Graph &graph);
/// Stops computing the pixels that a later stride skips.
bool hoistStrides(Graph &graph);

} // namespace ingot::passes
