// Selects the kernels and layouts of a graph. Nothing here changes an integer result.
#pragma once

#include "ingot/IR/Program.h"
#include "ingot/Lowering/CostModel.h"
#include "ingot/Lowering/Fusion.h"

namespace ingot {

/// Lowers a graph from runLoweringPasses() to a verified program, whose memory is not yet planned.
/// Its I/O buffers are those of getIoSlots().
Program lowerToProgram(const Graph &graph, const FusionPlan &fusion, const TargetInfo &target,
                       SelectionGoal goal);

} // namespace ingot
