// LLVM's part: a short optimization pipeline, and instruction selection.
#include "ingot/CodeGen/CodeGen.h"

#include "ingot/Support/Error.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <future>

namespace ingot {

static void setAttributes(llvm::Function &function, const Target &target) {
  function.setDoesNotThrow();
  // No loop may become a call to memcpy or memset.
  function.addFnAttr("no-builtins");
  std::string bits = std::to_string(8 * target.getInfo().hardware.vectorBytes);
  function.addFnAttr("prefer-vector-width", bits);
  function.addFnAttr("min-legal-vector-width", bits);
  if (!target.cpu().empty())
    function.addFnAttr("tune-cpu", target.cpu());
}

void optimizeModule(llvm::Module &module, const Target &target) {
  CrashContext crashContext("optimizing LLVM IR");
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      setAttributes(function, target);
  if (llvm::verifyModule(module, &llvm::errs()))
    llvm::reportFatalInternalError("the generated LLVM IR is invalid");

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&target.targetMachine());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(
      builder.parsePassPipeline(passes, "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>"
                                        ",simplifycfg,loop-mssa(licm),early-cse,adce),globaldce"));
  passes.run(module, modules);
}

static SmallVector<char, 0> selectInstructions(llvm::Module &module, llvm::TargetMachine &machine,
                                               CodeFormat format) {
  CrashContext crashContext("selecting instructions");
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream out(bytes);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, out, nullptr,
                                  format == CodeFormat::Object
                                      ? llvm::CodeGenFileType::ObjectFile
                                      : llvm::CodeGenFileType::AssemblyFile))
    llvm::reportFatalInternalError("the target cannot emit machine code");
  passes.run(module);
  return bytes;
}

SmallVector<char, 0> emitMachineCode(llvm::Module &module, const Target &target,
                                     CodeFormat format) {
  return selectInstructions(module, target.targetMachine(), format);
}

/// Threads can share neither an LLVMContext nor a TargetMachine, so this creates its own.
static SmallVector<char, 0> compileBitcode(const std::string &bitcode, const Target &target) {
  llvm::LLVMContext context;
  const auto module = llvm::cantFail(llvm::parseBitcodeFile({bitcode, "part"}, context));
  const llvm::TargetMachine &original = target.targetMachine();
  const std::unique_ptr<llvm::TargetMachine> machine(original.getTarget().createTargetMachine(
      original.getTargetTriple(), original.getTargetCPU(), original.getTargetFeatureString(),
      original.Options, original.getRelocationModel(), original.getCodeModel(),
      original.getOptLevel()));
  return selectInstructions(*module, *machine, CodeFormat::Object);
}

std::vector<SmallVector<char, 0>> emitObjectsInParallel(llvm::Module &module, const Target &target,
                                                        unsigned objectCount) {
  if (objectCount == 1)
    return {emitMachineCode(module, target, CodeFormat::Object)};
  // Kernels are only called through pointers. Preemptible symbols let the objects be far apart.
  for (llvm::Function &function : module)
    if (function.hasLocalLinkage() && function.hasAddressTaken()) {
      function.setLinkage(llvm::Function::ExternalLinkage);
      function.setDSOLocal(false);
    }
  std::vector<std::future<SmallVector<char, 0>>> futures;
  auto startPart = [&](std::unique_ptr<llvm::Module> part) {
    std::string bitcode;
    llvm::raw_string_ostream out(bitcode);
    llvm::WriteBitcodeToFile(*part, out);
    futures.push_back(std::async(std::launch::async, compileBitcode, bitcode, std::cref(target)));
  };
  llvm::SplitModule(module, objectCount, startPart, /*PreserveLocals=*/true, /*RoundRobin=*/true);
  std::vector<SmallVector<char, 0>> objects;
  for (auto &future : futures)
    objects.push_back(future.get());
  return objects;
}

} // namespace ingot
