#include "LoadedCode.h"

#include "ingot/CodeGen/CodeGen.h"
#include "ingot/Support/Error.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/Threading.h"

namespace ingot {

Expected<std::shared_ptr<void>> loadFunction(llvm::Module &module, StringRef name,
                                             const Target &target) {
  // The code has no initializers and calls nothing outside itself.
  std::shared_ptr<llvm::orc::LLJIT> jit =
      INGOT_TRY(llvm::orc::LLJITBuilder()
                    .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                    .setLinkProcessSymbolsByDefault(false)
                    .create());
  constexpr unsigned minInstructionsPerThread = 2000, maxThreadCount = 8;
  const unsigned threadCount =
      std::clamp(module.getInstructionCount() / minInstructionsPerThread, 1U,
                 std::min(llvm::hardware_concurrency().compute_thread_count(), maxThreadCount));
  for (SmallVector<char, 0> &object : emitObjectsInParallel(module, target, threadCount))
    INGOT_TRY(jit->addObjectFile(
        std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(object), false)));
  void *address = INGOT_TRY(jit->lookup(name)).toPtr<void *>();
  return std::shared_ptr<void>(jit, address);
}

} // namespace ingot
