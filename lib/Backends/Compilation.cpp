#include "Compilation.h"

#include "ingot/IR/Printer.h"
#include "ingot/Lowering/Lowering.h"
#include "ingot/Lowering/Passes.h"
#include "ingot/MemoryPlanning/MemoryBudget.h"
#include "ingot/Support/Error.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace ingot {

Expected<Program> lowerForTarget(Graph graph, const Target &target, const CompileOptions &options) {
  const TargetInfo &info = target.getInfo();
  runLoweringPasses(graph, info, options.afterPass ? PassHook(options.afterPass) : PassHook());
  const FusionPlan fusion(graph);
  auto lower = [&](SelectionGoal goal) { return lowerToProgram(graph, fusion, info, goal); };
  const MemoryBudget budget = {.maxBytes = options.maxRam,
                               .preferredBytes = computeLayerByLayerBytes(graph, fusion)};
  Program program = INGOT_TRY(planMemoryWithinBudget(lower(getDefaultGoal(info)), info, budget,
                                                     [&] { return lower(SelectionGoal::Size); }));
  if (options.dumpIR)
    *options.dumpIR << program;
  return program;
}

void optimizeAndDump(llvm::Module &module, const Target &target, const CompileOptions &options) {
  optimizeModule(module, target);
  if (options.dumpLLVMIR)
    *options.dumpLLVMIR << module;
  if (options.dumpAssembly)
    *options.dumpAssembly << emitMachineCode(*llvm::CloneModule(module), target,
                                             CodeFormat::Assembly);
}

} // namespace ingot
