// The target-dependent graph passes that precede lowerToProgram(). None changes an integer result.
#pragma once

#include "ingot/IR/TargetInfo.h"
#include "ingot/Optimizer/Optimizer.h"

namespace ingot {

struct LoweringPass {
  StringRef name;
  /// Rewrites one graph, but not the bodies in it.
  void (*run)(Graph &, const TargetInfo &);
  bool (*isEnabled)(const TargetInfo &);
};

/// In the order in which they run.
ArrayRef<LoweringPass> getLoweringPasses();

/// Runs a pass on every body and on the graph, and verifies the result.
void runLoweringPass(const LoweringPass &pass, Graph &graph, const TargetInfo &target);

/// Runs each pass that is enabled for the target.
void runLoweringPasses(Graph &graph, const TargetInfo &target, PassHook afterPass = {});

} // namespace ingot
