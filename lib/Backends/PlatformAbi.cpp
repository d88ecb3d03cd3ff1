#include "PlatformAbi.h"

#include "llvm/IR/Module.h"

namespace ingot {
namespace {

void addFunctionAttribute(llvm::Module &module, llvm::Attribute attribute) {
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr(attribute);
}

void addUnwindTables(llvm::Module &module, const llvm::Triple &triple) {
  // Asynchronous, so that a profiler or a signal handler can unwind from any instruction.
  addFunctionAttribute(
      module, llvm::Attribute::getWithUWTableKind(module.getContext(), llvm::UWTableKind::Async));
  // Arm's tables name a personality routine by its index. LLVM also refers to the routine's symbol,
  // only to pull it out of a library; local definitions keep the object free of undefined symbols.
  if ((triple.isARM() || triple.isThumb()) && triple.isOSBinFormatELF() && !triple.isAndroid())
    module.appendModuleInlineAsm(".set __aeabi_unwind_cpp_pr0, 0\n.set __aeabi_unwind_cpp_pr1, 0");
}

/// An ELF linker enables a protection only if every object's .note.gnu.property has it. The added
/// instructions are no-ops on CPUs without the feature.
void addControlFlowProtection(llvm::Module &module, const llvm::Triple &triple) {
  auto addFlag = [&](StringRef name) { module.addModuleFlag(llvm::Module::Min, name, 1); };
  if (triple.isX86()) {
    addFlag("cf-protection-branch");
    addFlag("cf-protection-return");
  } else if (triple.isAArch64()) {
    using Attribute = std::pair<StringRef, StringRef>;
    for (auto [name, value] :
         {Attribute{"branch-target-enforcement", ""}, Attribute{"sign-return-address", "non-leaf"},
          Attribute{"guarded-control-stack", ""}}) {
      addFlag(name);
      addFunctionAttribute(module, llvm::Attribute::get(module.getContext(), name, value));
    }
  }
}

} // namespace

void applyPlatformAbi(llvm::Module &module, const Target &target) {
  const llvm::Triple &triple = target.triple();
  if (!target.isHosted() || triple.isWasm())
    return;
  addUnwindTables(module, triple);
  if (triple.isOSBinFormatELF())
    addControlFlowProtection(module, triple);
}

} // namespace ingot
