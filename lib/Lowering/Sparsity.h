// Estimates how many zero inputs a contraction can skip.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// For each input channel of a Conv or MatMul, the fraction of elements whose stored value is not
/// 0. Empty if that is unknown.
ArrayRef<float> getStoredDensities(const Node &contraction);

/// The estimated fraction of a Conv's or MatMul's K iterations that have a nonzero input.
double estimateDensity(const Node &contraction);

} // namespace ingot
