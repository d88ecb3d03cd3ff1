#include "StackMeter.h"

#include "ingot/CodeGen/CodeGen.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace ingot {
namespace {

struct FrameListener : llvm::DiagnosticHandler {
  explicit FrameListener(llvm::DenseMap<const llvm::Function *, int64_t> &frameSizes)
      : frameSizes(frameSizes) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &diagnostic) override {
    const auto *frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&diagnostic);
    if (frame)
      frameSizes[&frame->getFunction()] = static_cast<int64_t>(frame->getStackSize());
    return frame != nullptr;
  }

  llvm::DenseMap<const llvm::Function *, int64_t> &frameSizes;
};

} // namespace

StackMeter::StackMeter(llvm::Module &module) : module(module) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("warn-stack-size", "0");
    function.addFnAttr(llvm::Attribute::NoRedZone);
  }
  module.getContext().setDiagnosticHandler(std::make_unique<FrameListener>(frameSizes));
}

StackMeter::~StackMeter() {
  module.getContext().setDiagnosticHandler(std::make_unique<llvm::DiagnosticHandler>());
}

int64_t StackMeter::getDepth(const llvm::Function &function) const {
  if (function.isDeclaration())
    return 0;
  int64_t calleeDepth = 0;
  for (const llvm::Instruction &instruction : llvm::instructions(function)) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call && call->getCalledFunction())
      calleeDepth = std::max(calleeDepth, getDepth(*call->getCalledFunction()));
    else if (call && call->hasFnAttr(pushedBytesAttribute))
      calleeDepth = std::max<int64_t>(
          calleeDepth, std::stoll(call->getFnAttr(pushedBytesAttribute).getValueAsString().str()));
  }
  int64_t returnAddressBytes =
      module.getTargetTriple().isX86() ? module.getDataLayout().getPointerSize() : 0;
  return returnAddressBytes + frameSizes.lookup(&function) + calleeDepth;
}

int64_t StackMeter::getMaxDepth() const {
  int64_t maxDepth = 0;
  for (const llvm::Function &function : module)
    maxDepth = std::max(maxDepth, getDepth(function));
  return maxDepth;
}

} // namespace ingot
