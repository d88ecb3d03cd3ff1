// Target-independent rewrites. A graph goes through these steps:
//
//     optimize -> (profile | quantize | foldQuantization) -> finishOptimizing -> a backend
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

struct Pass {
  StringRef name;
  /// Rewrites one graph, but not the bodies in it. Returns whether anything changed.
  bool (*run)(Graph &);
};

/// Called with the whole graph after each run of a pass. A pass may run several times.
using PassHook = function_ref<void(StringRef pass, const Graph &)>;

/// The passes of optimize() and finishOptimizing().
ArrayRef<Pass> getOptimizerPasses();

/// Runs a pass on every body and on the graph. Returns whether anything changed.
bool runPass(const Pass &pass, Graph &graph, PassHook afterPass = {});

/// Simplifies a graph. A named tensor keeps its value, less any channels that nothing reads, and
/// quantized weights stay behind their Dequantize.
void optimize(Graph &graph, PassHook afterPass = {});

/// The rewrites that must wait until quantization is folded: drops the work that nothing reads,
/// and dequantizes the weights that only float layers use.
void finishOptimizing(Graph &graph, PassHook afterPass = {});

} // namespace ingot
