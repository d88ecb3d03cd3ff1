#pragma once

#include "ingot/Graph/Graph.h"
#include "ingot/Quantization/Profile.h"

namespace ingot {

/// Records in each Conv and MatMul the fraction of non-zeros in its input channels, for backends
/// that skip zeros. Also removes dead nodes and sorts every graph.
void annotateDensities(Graph &graph, const Profile &profile);

} // namespace ingot
