// Moves bytes within the workspace, as memmove does.
#include "KernelEmitter.h"

#include "llvm/IR/IRBuilder.h"

namespace ingot {

void emitKernel(KernelEmitter &e, const algorithm::Move &) {
  constexpr int64_t blocksPerIteration = 8;
  const Address from = e.getCursor(OperandName::SourceBegin).address,
                to = e.getOutputCursor().address;
  const int64_t block = e.shape[0], lanes = std::min(block, e.getLaneCount(from.elem));
  auto toInteger = [&](const Address &address) {
    return Int(e, e.ir().CreatePtrToInt(address.pointer, e.getType(e.indexType, 1)));
  };
  auto getDistance = [&](const Address &other) { return toInteger(other) - toInteger(from); };
  const Int words =
      getDistance(e.getCursor(OperandName::SourceEnd).address) / getByteSize(from.elem);

  // Source and destination are at least a block apart, so a block can be loaded whole and then
  // stored.
  auto emitDirection = [&](bool isDescending) {
    auto moveBlocks = [&](Int done, int64_t count) {
      const Int start = isDescending ? words - done - count * block : done;
      const Address source = e.foldOffset(from + start), destination = e.foldOffset(to + start);
      for (int64_t blockIndex = 0; blockIndex < count; ++blockIndex) {
        const int64_t first = (isDescending ? count - 1 - blockIndex : blockIndex) * block;
        SmallVector<Vec> values;
        for (int64_t word = 0; word < block; word += lanes)
          values.push_back(e.load(source + (first + word), lanes));
        for (auto [index, value] : llvm::enumerate(values))
          e.store(destination + (first + index * lanes), value);
      }
    };
    const int64_t stride = blocksPerIteration * block;
    const Int iterations = words / stride;
    e.emitLoop(0, iterations,
               [&](Int iteration) { moveBlocks(iteration * stride, blocksPerIteration); });
    e.emitLoop(iterations * blocksPerIteration, words / block,
               [&](Int blockIndex) { moveBlocks(blockIndex * block, 1); });
  };
  e.emitIf(
      e.compareLess(0, getDistance(to)), [&] { emitDirection(true); },
      [&] { emitDirection(false); });
}

} // namespace ingot
