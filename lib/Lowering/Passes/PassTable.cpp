#include "ingot/Lowering/Passes.h"

#include "Passes.h"

#include "ingot/Graph/Builder.h"
#include "ingot/IR/Verifier.h"
#include "ingot/Lowering/CostModel.h"

namespace ingot {
namespace {

bool isAlwaysEnabled(const TargetInfo &) { return true; }

bool hasL2Cache(const TargetInfo &target) { return target.hardware.l2CacheBytes > 0; }

bool canAddTensors(const TargetInfo &target) {
  return target.costs.tradesMemoryForArithmetic && !target.options.optimizeForSize;
}

bool canSelectSparseKernels(const TargetInfo &target) {
  return CostModel(target, getDefaultGoal(target)).allowsDataDependentKernels();
}

bool canRepeatLayersForCache(const TargetInfo &target) {
  return hasL2Cache(target) && !target.options.optimizeForSize;
}

constexpr LoweringPass allPasses[] = {
    {"expand-conv-to-pointwise", passes::expandConvToPointwise, canAddTensors},
    {"expand-quantization", passes::expandQuantization, isAlwaysEnabled},
    {"convert-signedness", passes::convertSignedness, isAlwaysEnabled},
    {"legalize", passes::legalize, isAlwaysEnabled},
    {"make-pools-separable", passes::makePoolsSeparable, canAddTensors},
    {"fuse-maps", passes::fuseMaps, isAlwaysEnabled},
    {"split-attention", passes::splitAttention, hasL2Cache},
    {"group-sparse-channels", passes::groupSparseChannels, canSelectSparseKernels},
    {"split-batch", passes::splitBatch, canRepeatLayersForCache},
};

} // namespace

ArrayRef<LoweringPass> getLoweringPasses() { return allPasses; }

void runLoweringPass(const LoweringPass &pass, Graph &graph, const TargetInfo &target) {
  CrashContext context("running the pass " + pass.name);
  forEachGraph(graph, [&](Graph &each) { pass.run(each, target); });
  abortIfInvalid(verify(graph), pass.name);
}

void runLoweringPasses(Graph &graph, const TargetInfo &target, PassHook afterPass) {
  for (const LoweringPass &pass : allPasses) {
    if (!pass.isEnabled(target))
      continue;
    runLoweringPass(pass, graph, target);
    if (afterPass)
      afterPass(pass.name, graph);
  }
}

} // namespace ingot
