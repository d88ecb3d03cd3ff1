// Rewrites a QDQ graph, with the same values, in the form that other runtimes run correctly.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot::exporter {

/// Gives each activation one scale, and avoids the fusions by which ONNX Runtime would
/// change results. Does not enter bodies.
void makePortable(Graph &graph);

} // namespace ingot::exporter
