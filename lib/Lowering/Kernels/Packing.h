// Converts the weights and bias of a contraction to the layout that its kernel reads.
#pragma once

#include "ProgramBuilder.h"

namespace ingot {

/// Whether `weights` are I8 constants whose pairs along the last axis cannot saturate.
bool provesNonSaturatingPairs(ProgramBuilder &builder, const BufferView &weights);

/// [batch..., columns, taps..., K] to [batch..., panels, taps..., K iterations, width * depth].
BufferView packWeights(ProgramBuilder &builder, const BufferView &weights, int64_t batchRank,
                       int64_t width, int64_t depth);

/// Returns `bias - inputZeroPoint * sum(weights)` for a Conv or MatMul, since its kernel multiplies
/// the stored inputs. `weights` are [batch..., columns] and then `kRank` reduced axes. Returns
/// std::nullopt if the node has neither a bias nor a zero point.
std::optional<BufferView> foldZeroPointIntoBias(ProgramBuilder &builder, const Node &node,
                                                const BufferView &weights, int64_t kRank);

} // namespace ingot
