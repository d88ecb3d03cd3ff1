#include "ingot/IR/Program.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

template <typename T> static auto removeConst(const T &pointers) {
  return llvm::map_to_vector(pointers, []<typename U>(const U *p) { return const_cast<U *>(p); });
}

SmallVector<const Region *, 2> Instruction::getRegions() const {
  using Regions = SmallVector<const Region *, 2>;
  return std::visit(
      Overloaded{[](const If &branch) { return Regions{&branch.thenRegion, &branch.elseRegion}; },
                 [](const While &loop) { return Regions{&loop.body}; },
                 [](const TableLoop &loop) { return Regions{&loop.body}; },
                 [](const Fork &fork) { return Regions(llvm::make_pointer_range(fork.branches)); },
                 [](const Kernel &) { return Regions(); },
                 [](const Observation &) { return Regions(); }},
      operation);
}

SmallVector<Region *, 2> Instruction::getRegions() {
  return removeConst(std::as_const(*this).getRegions());
}

SmallVector<const BufferView *> Instruction::getViews() const {
  using Views = SmallVector<const BufferView *>;
  return std::visit(Overloaded{[](const Kernel &kernel) { return kernel.getViews(); },
                               [](const Observation &seen) { return Views{&seen.values}; },
                               [](const If &branch) { return Views{&branch.condition}; },
                               [](const While &loop) { return Views{&loop.condition}; },
                               [](const Fork &) { return Views(); },
                               [](const TableLoop &) { return Views(); }},
                    operation);
}

SmallVector<BufferView *> Instruction::getViews() {
  return removeConst(std::as_const(*this).getViews());
}

SmallVector<MemoryAccess> Instruction::getAccesses() const {
  if (const auto *kernel = as<Kernel>())
    return kernel->getAccesses();
  return llvm::map_to_vector(getViews(), [](const BufferView *view) {
    return MemoryAccess{.view = view, .role = OperandRole::Read};
  });
}

void walk(ArrayRef<Instruction> instructions, function_ref<void(const Instruction &)> visit) {
  for (const Instruction &instruction : instructions) {
    visit(instruction);
    for (const Region *region : instruction.getRegions())
      walk(*region, visit);
  }
}

void walkMutable(MutableArrayRef<Instruction> instructions,
                 function_ref<void(Instruction &)> visit) {
  walk(instructions, [&](const Instruction &each) { visit(const_cast<Instruction &>(each)); });
}

std::vector<const Instruction *> flattenInstructions(ArrayRef<Instruction> instructions) {
  std::vector<const Instruction *> all;
  walk(instructions, [&](const Instruction &instruction) { all.push_back(&instruction); });
  return all;
}

Program Program::clone() const {
  Program copy(*this);
  llvm::DenseMap<const Buffer *, Buffer *> copies;
  for (auto [original, buffer] : llvm::zip_equal(buffers, copy.buffers))
    copies[&original] = &buffer;
  for (Buffer *&buffer : copy.weights)
    buffer = copies.at(buffer);
  walkMutable(copy.body, [&](Instruction &instruction) {
    for (BufferView *view : instruction.getViews())
      view->buffer = copies.lookup(view->buffer);
  });
  return copy;
}

} // namespace ingot
