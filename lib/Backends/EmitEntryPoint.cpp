#include "EmitEntryPoint.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace ingot {

using llvm::Value;
using Role = Parameter::Role;

void emitEntryPoint(const EntryPoint &entry, llvm::Function &run, llvm::GlobalVariable *weights) {
  llvm::Module &module = *run.getParent();
  // Glow's entry name may be any identifier, including that of an internal function.
  if (llvm::GlobalValue *internal = module.getNamedValue(entry.symbol))
    internal->setName(entry.symbol + ".internal");

  llvm::IRBuilder<> ir(run.getContext());
  auto types =
      llvm::map_to_vector(entry.parameters, [&](const Parameter &parameter) -> llvm::Type * {
        if (parameter.role == Role::ScalarSlot)
          return ir.getInt64Ty();
        return ir.getPtrTy();
      });
  auto *function = llvm::Function::Create(llvm::FunctionType::get(ir.getInt32Ty(), types, false),
                                          llvm::Function::ExternalLinkage, entry.symbol, module);
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  auto getArgument = [&](Role role) -> Value * {
    if (std::optional<size_t> index = entry.findParameter(role))
      return function->getArg(*index);
    return llvm::ConstantPointerNull::get(ir.getPtrTy());
  };

  Value *slots = ir.CreateAlloca(ir.getPtrTy(), ir.getInt32(entry.slots.size()));
  auto storeSlot = [&](size_t slotIndex, Value *buffer) {
    ir.CreateStore(buffer, ir.CreateConstGEP1_32(ir.getPtrTy(), slots, slotIndex));
  };
  for (auto [parameter, argument] : llvm::zip_equal(entry.parameters, function->args())) {
    if (parameter.role == Role::Slot) {
      storeSlot(parameter.slotIndex, &argument);
    } else if (parameter.role == Role::ScalarSlot) {
      Value *buffer = ir.CreateAlloca(argument.getType());
      ir.CreateStore(&argument, buffer);
      storeSlot(parameter.slotIndex, buffer);
    }
  }
  for (auto [slotIndex, offset] : llvm::enumerate(entry.slotOffsets))
    storeSlot(slotIndex,
              ir.CreateConstGEP1_64(ir.getInt8Ty(), getArgument(Role::SlotArea), offset));
  ir.CreateRet(ir.CreateCall(&run, {slots, getArgument(Role::Workspace),
                                    weights ? weights : getArgument(Role::Weights),
                                    getArgument(Role::ParallelFor), getArgument(Role::Pool)}));
}

void emitGlowConfig(llvm::Module &module, StringRef name, const GlowLayout &layout,
                    int64_t weightBytes, int64_t workspaceBytes) {
  llvm::IRBuilder<> ir(module.getContext());
  auto defineConstant = [&](llvm::Constant *value, llvm::GlobalValue::LinkageTypes linkage,
                            const Twine &symbol) {
    return new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true, linkage, value,
                                    symbol);
  };
  constexpr uint8_t mutableKind = 1;
  SmallVector<llvm::Constant *> symbols;
  for (const GlowLayout::Placeholder &placeholder : layout.placeholders)
    symbols.push_back(llvm::ConstantStruct::getAnon(
        {ir.CreateGlobalString(placeholder.name, "", 0, &module), ir.getInt64(placeholder.offset),
         ir.getInt64(placeholder.type.size()), ir.getInt8(mutableKind)}));
  auto *tableType = llvm::ArrayType::get(symbols[0]->getType(), symbols.size());
  llvm::Constant *table = defineConstant(llvm::ConstantArray::get(tableType, symbols),
                                         llvm::GlobalValue::PrivateLinkage, name + "_symbols");
  defineConstant(
      llvm::ConstantStruct::getAnon(
          {ir.getInt64(GlowLayout::getAreaSize(weightBytes)), ir.getInt64(layout.mutableBytes),
           ir.getInt64(GlowLayout::getAreaSize(workspaceBytes)), ir.getInt64(GlowLayout::alignment),
           ir.getInt64(symbols.size()), table}),
      llvm::GlobalValue::ExternalLinkage, name + "_config");
}

} // namespace ingot
