// A batch of matrix products as a dense, int16-accumulation or sparse contraction.
#pragma once

#include "ProgramBuilder.h"

namespace ingot {

struct GemmOperands {
  /// [batch..., rows..., K...]
  BufferView input;
  /// [batch..., columns, K...]
  BufferView weights;
  /// [batch..., columns]
  std::optional<BufferView> bias;
  /// [batch..., rows..., columns]
  Epilogue epilogue;
  int64_t batchRank = 0;
  int64_t multiplyAdds = 0;
  /// See estimateDensity().
  double density = 1;
  /// See algorithm::Contraction.
  int64_t partialSumIterations = 0;
};

/// Adds the contraction, and the kernels that prepare its operands.
void lowerGemm(ProgramBuilder &builder, GemmOperands operands);

} // namespace ingot
