// The innermost loops of a tile, for an instruction set that writes them as inline assembly.
#include "AssembledTile.h"

#include "InstructionSet.h"

#include "ingot/CodeGen/CodeGen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"

namespace ingot {

/// Every operand is both read and written.
static llvm::Value *callAssembly(Emitter &e, const TileAssembly &assembly,
                                 ArrayRef<llvm::Value *> operands, size_t accumulatorCount) {
  SmallVector<std::string> constraints(accumulatorCount, "=" + assembly.accumulatorConstraint);
  constraints.resize(operands.size(), "=r");
  constraints.append(assembly.scratchRegisters, "=&r");
  SmallVector<llvm::Type *> words(constraints.size(), e.ir().getInt32Ty());
  for (size_t index = 0; index < operands.size(); ++index)
    constraints.push_back(std::to_string(index));
  for (const std::string &name : assembly.clobbers)
    constraints.push_back("~{" + name + "}");

  llvm::LLVMContext &context = e.ir().getContext();
  auto *type = llvm::FunctionType::get(llvm::StructType::get(context, words),
                                       ArrayRef(words).take_front(operands.size()), false);
  llvm::CallInst *call = e.ir().CreateCall(
      llvm::InlineAsm::get(type, assembly.text, llvm::join(constraints, ","), true), operands);
  // So that invariant loads may move past it.
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  call->addFnAttr(
      llvm::Attribute::get(context, pushedBytesAttribute, std::to_string(assembly.pushedBytes)));
  return call;
}

bool emitAssembledTile(const Panel &panel, ArrayRef<TileRow> rows,
                       ArrayRef<Variable> accumulators) {
  KernelEmitter &e = panel.e;
  const Cursor &first = rows[0].input;
  TileLoops tile = {.columns = panel.getVectorCount(),
                    .panelWidth = panel.tiling.tileVectors,
                    .taps = panel.getTaps(),
                    .tapStrides = first.strides.slice(e.shape.size() - 1, panel.getTaps().size()),
                    .iterationsPerTap = panel.getIterationsPerTap(),
                    .unrolledIterations = std::max<int64_t>(1, e.target.costs.unrolledDotCount /
                                                                   std::ssize(accumulators))};
  for (const TileRow &row : rows)
    tile.rowOffsets.push_back(row.input.address.displacement - first.address.displacement);
  const std::optional<TileAssembly> assembly = e.instructions.assembleTile(panel.tiling.dot, tile);
  if (!assembly)
    return false;

  auto operands = llvm::map_to_vector(
      accumulators, [&](const Variable &accumulator) { return e.get(accumulator).value; });
  auto addPointer = [&](const Address &address) {
    operands.push_back(e.ir().CreatePtrToInt(e.getPointer(address), e.ir().getInt32Ty()));
  };
  for (int64_t offset : ShapeRef(tile.rowOffsets).take_front(assembly->rowPointers))
    addPointer(first.address + offset);
  addPointer(panel.weights.address);
  llvm::Value *results = callAssembly(e, *assembly, operands, accumulators.size());
  for (auto [index, accumulator] : llvm::enumerate(accumulators))
    e.set(accumulator, {e.ir().CreateExtractValue(results, index), accumulator.elem});
  return true;
}

} // namespace ingot
