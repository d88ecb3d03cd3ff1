// Which nodes can share a kernel. Graph passes query these rules on a graph that is still changing;
// everything after them reads the FusionPlan.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// Whether the kernel of `node` can run a Map on its values.
bool acceptsEpilogue(const Node &node);

/// Whether `map` is the only user of `producer`, and does not broadcast it.
bool isSoleElementwiseUser(const Node &map, const Node &producer);

/// The operand whose kernel can run `node` as its epilogue, or null.
const Node *findFusibleProducer(const Node &node);

/// The Map that can run as the epilogue of `node`, or null.
const Node *findFusibleEpilogue(const Node &node);

} // namespace ingot
