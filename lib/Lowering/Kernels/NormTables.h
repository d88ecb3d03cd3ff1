// The operands that an algorithm::Int16Contraction has beyond those of a dense one.
#pragma once

#include "ProgramBuilder.h"

namespace ingot {

/// Adds the kernel that computes the norms of `input` [batch..., rows..., K], and returns them.
BufferView addInputNorms(ProgramBuilder &builder, const BufferView &input);

/// Returns the WeightNorms, SegmentSums and ColumnSums of packed, constant weights.
OperandList addWeightNormTables(ProgramBuilder &builder, const BufferView &weights);

} // namespace ingot
