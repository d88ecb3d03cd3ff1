#include "ingot/Optimizer/Optimizer.h"

#include "Passes.h"

namespace ingot {
namespace {

constexpr Pass allPasses[] = {
    {"sink-constants", passes::sinkConstants},
    {"fold-constants", passes::foldConstants},
    {"simplify-maps", passes::simplifyMaps},
    {"merge-views", passes::mergeViews},
    {"merge-duplicates", passes::mergeDuplicates},
    {"recognize-normalize", passes::recognizeNormalize},
    {"fold-padding", passes::foldPadding},
    {"trim-kernels", passes::trimKernels},
    {"fold-scale-shift", passes::foldScaleShift},
    {"drop-dead-channels", passes::dropDeadChannels},
    // These run only in finishOptimizing().
    {"fold-dequantized-constants", passes::foldAllConstants},
    {"hoist-strides", passes::hoistStrides},
};
constexpr size_t latePassCount = 2;

void runUntilStable(ArrayRef<Pass> passes, Graph &graph, PassHook afterPass) {
  // Real models converge in two or three rounds. The limit keeps time linear for any other.
  constexpr size_t maxRounds = 8;
  size_t idle = 0;
  for (size_t step = 0; step < maxRounds * passes.size() && idle < passes.size(); ++step)
    idle = runPass(passes[step % passes.size()], graph, afterPass) ? 0 : idle + 1;
}

} // namespace

ArrayRef<Pass> getOptimizerPasses() { return allPasses; }

bool runPass(const Pass &pass, Graph &graph, PassHook afterPass) {
  CrashContext context("running the pass " + pass.name);
  bool changed = false;
  forEachGraph(graph, [&](Graph &each) { changed |= pass.run(each); });
  if (afterPass)
    afterPass(pass.name, graph);
  return changed;
}

void optimize(Graph &graph, PassHook afterPass) {
  runUntilStable(getOptimizerPasses().drop_back(latePassCount), graph, afterPass);
}

void finishOptimizing(Graph &graph, PassHook afterPass) {
  runUntilStable(getOptimizerPasses(), graph, afterPass);
}

} // namespace ingot
