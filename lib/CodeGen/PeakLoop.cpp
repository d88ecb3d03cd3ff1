// A loop of nothing but one dot instruction, for measuring its peak throughput.
#include "ingot/CodeGen/CodeGen.h"

#include "Emitter.h"

#include "llvm/IR/Module.h"

namespace ingot {

int64_t emitPeakLoop(llvm::Module &module, StringRef name, const DotInstruction &dot,
                     const Target &target) {
  llvm::LLVMContext &context = module.getContext();
  auto *type = llvm::FunctionType::get(
      llvm::Type::getVoidTy(context),
      {llvm::PointerType::getUnqual(context), module.getDataLayout().getIntPtrType(context)},
      false);
  Emitter e(*llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module),
            target.getInfo(), target.instructions());
  const int64_t lanes = dot.lanes * dot.depth, vectors = 2;
  const int64_t rows = std::max<int64_t>(
      1, (target.getInfo().hardware.accumulatorRegisters - dot.registers.temporaries) / vectors -
             dot.registers.perWeightVector);
  auto getScratch = [&](ElemType elem, Int offset) {
    return Address{e.getPointerArgument(0), elem} + offset;
  };
  SmallVector<Variable> accumulators;
  for (int64_t i = 0; i < rows * vectors; ++i)
    accumulators.push_back(
        e.createVariable(e.load(getScratch(dot.accumulator, i * dot.lanes), dot.lanes)));
  e.emitLoop(0, e.getArgument(1), [&](Int iteration) {
    // Varying addresses stop LLVM from hoisting the products out of the loop.
    Int offset = iteration % 2 * lanes;
    for (auto [i, accumulator] : llvm::enumerate(accumulators)) {
      Vec inputs = e.repeat(
          e.load(getScratch(dot.input, offset) + static_cast<int64_t>(i / vectors) * dot.depth,
                 dot.depth),
          lanes);
      Vec weights = e.load(
          getScratch(dot.weight, offset) + static_cast<int64_t>(1 + i % vectors) * lanes, lanes);
      e.set(accumulator, e.emitDot(dot, e.get(accumulator), inputs, weights));
    }
  });
  for (auto [i, accumulator] : llvm::enumerate(accumulators))
    e.store(getScratch(dot.accumulator, static_cast<int64_t>(i) * dot.lanes), e.get(accumulator));
  e.emitReturn();
  return rows * vectors * lanes;
}

} // namespace ingot
