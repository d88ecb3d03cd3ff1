// Contractions that skip the zeros left by a ReLU. The result is the dense one for any input; only
// the time depends on the values.
#include "InstructionSet.h"
#include "Panels.h"

namespace ingot {
namespace {

/// Indices into TileRow::rowOperands.
enum RowOperand : uint8_t { NonzeroMask, LargeInputMask };

constexpr int64_t smallIterations = algorithm::SparseContraction::smallIterations;

class SparsePanel {
public:
  SparsePanel(const Panel &panel, int64_t chunkIterations)
      : panel(panel), e(panel.e), dot(panel.tiling.dot), chunkIterations(chunkIterations),
        chunksPerTap(ceilDiv(panel.getIterationsPerTap(), chunkIterations)),
        chunkCount(chunksPerTap * countElements(panel.getTaps())),
        iterationElements(panel.tiling.getPanelWidth() * dot.depth) {}

  void emit() {
    e.emitLoopNest(panel.getTaps(), [&](ArrayRef<Int> tap) {
      Int tapIndex = 0;
      for (auto [index, extent] : llvm::zip_equal(tap, panel.getTaps()))
        tapIndex = tapIndex * extent + index;
      e.emitLoop(0, chunksPerTap, [&](Int chunk) { emitChunk(tap, tapIndex, chunk); });
    });
  }

private:
  /// The addresses of the inputs and weights of one K iteration.
  struct IterationOperands {
    Address values, weights;
  };

  /// Adds one chunk of K iterations to every row of the block.
  void emitChunk(ArrayRef<Int> tap, Int tapIndex, Int chunk) {
    const int64_t firstTap = std::ssize(e.shape) - 1,
                  rows = panel.tiling.countTilesPerBlock(e.shape);
    const Int firstIteration = chunk * chunkIterations,
              chunkIndex = tapIndex * chunksPerTap + chunk;
    const Int iterations = minimum(panel.getIterationsPerTap() - firstIteration, chunkIterations);
    const Int weightOffset =
        (tapIndex * panel.getIterationsPerTap() + firstIteration) * iterationElements;
    const Vec chunkBits = e.apply(
        [](const Expr &count) {
          return shiftRight(Expr(Scalar::highest(ElemType::U64)), 64 - cast(count, ElemType::U64));
        },
        e.toVec(iterations));
    Variable rowCounter = e.createVariable(e.toVec(0)),
             prefetchOffset =
                 e.createVariable(e.toVec(weightOffset + iterations * iterationElements));

    panel.forEachTile([&](ArrayRef<TileRow> tile) {
      const Cursor input = tile[0].input.advance(tap, firstTap);
      const Cursors masks = tile[0].rowOperands.advance(tap, firstTap);
      Address values = input.address + firstIteration * dot.depth;
      Int row = e.toInt(e.get(rowCounter));
      e.set(rowCounter, e.toVec(row + 1));
      Address partialSums =
          e.getCursor(OperandName::PartialSums).advance({e.firstTask, row}).address;
      if (rows > 1) {
        prefetchNextRow(values + input.strides[firstTap - 1]);
        if (panel.tiling.prefetchesWeights)
          panel.emitPrefetch(prefetchOffset, ceilDiv(chunkIterations * iterationElements, rows));
      }

      SmallVector<Variable> accumulators = createAccumulators();
      auto addPreviousChunks = [&] {
        e.emitIf(
            e.compareLess(0, chunkIndex), [&] { addFromMemory(accumulators, partialSums); },
            [&] { addFromMemory(accumulators, *panel.bias); });
      };
      // A short float sum has less rounding error than the running total.
      if (!isFloat(dot.accumulator))
        addPreviousChunks();
      auto loadMask = [&](const Cursor &bits) {
        return e.apply(
            std::bit_and<>(),
            e.reinterpret(e.load(bits.address + chunk * (chunkIterations / 8), 8), ElemType::U64),
            chunkBits);
      };
      const IterationOperands operands = {values, panel.weights.address + weightOffset};
      Vec bits = loadMask(masks.all[NonzeroMask]);
      if (e.hasOperand(OperandName::LargeInputMask))
        bits = accumulateSmall(accumulators, bits, loadMask(masks.all[LargeInputMask]), operands);
      accumulate(accumulators, bits, operands);
      if (isFloat(dot.accumulator))
        addPreviousChunks();
      e.emitIf(
          e.compareLess(chunkIndex, chunkCount - 1),
          [&] {
            for (auto [vector, accumulator] : llvm::enumerate(accumulators))
              e.store(partialSums + static_cast<int64_t>(vector) * dot.lanes, e.get(accumulator));
          },
          [&] { e.emitEpilogue(ResultRow{tile[0].results, e.get(accumulators)}, panel.columns); });
    });
  }

  /// The hardware prefetcher cannot predict loads that skip iterations.
  void prefetchNextRow(const Address &values) {
    for (int64_t done = 0; done < chunkIterations * dot.depth;
         done += cacheLineBytes / getByteSize(dot.input))
      e.prefetch(values + done, CacheLevel::First);
  }

  SmallVector<Variable> createAccumulators() {
    SmallVector<Variable> accumulators;
    for (int64_t vector = 0; vector < panel.getVectorCount(); ++vector)
      accumulators.push_back(e.createVariable(e.splat(Scalar(dot.accumulator, 0), dot.lanes)));
    return accumulators;
  }

  void addFromMemory(ArrayRef<Variable> accumulators, const Address &from) {
    for (auto [vector, accumulator] : llvm::enumerate(accumulators))
      e.set(accumulator,
            e.apply(std::plus<>(), e.get(accumulator),
                    e.load(from + static_cast<int64_t>(vector) * dot.lanes, dot.lanes)));
  }

  static Expr clearLowestBit(const Expr &word) { return word & (word - 1); }

  /// Returns the iteration of the lowest set bit, and clears that bit. `first` is that of bit 0.
  IterationOperands popIteration(const Variable &bits, const IterationOperands &first) {
    Int index = e.findLowestBit(e.get(bits));
    e.set(bits, e.apply(clearLowestBit, e.get(bits)));
    return {e.foldOffset(first.values) + index * dot.depth,
            e.foldOffset(e.foldOffset(first.weights) + index * iterationElements)};
  }
  Vec loadInputs(const IterationOperands &at) {
    return e.repeat(e.load(at.values, dot.depth), dot.lanes * dot.depth);
  }
  Vec loadWeights(const IterationOperands &at, int64_t vector) {
    return e.load(at.weights + vector * dot.lanes * dot.depth, dot.lanes * dot.depth);
  }

  /// Adds the iterations whose inputs are all small, several at a time. Returns the remaining bits.
  Vec accumulateSmall(ArrayRef<Variable> accumulators, Vec nonzero, Vec large,
                      const IterationOperands &first) {
    Variable remaining = e.createVariable(e.apply(std::bit_xor<>(), nonzero, large));
    auto hasEnough = [](Expr word) {
      for (int64_t taken = 1; taken < smallIterations; ++taken)
        word = clearLowestBit(word);
      return word > 0;
    };
    e.emitWhile([&] { return e.apply(hasEnough, e.get(remaining)); },
                [&] {
                  std::array<IterationOperands, smallIterations> iterations;
                  std::ranges::generate(iterations, [&] { return popIteration(remaining, first); });
                  auto inputs = llvm::map_to_vector(
                      iterations, [&](const IterationOperands &at) { return loadInputs(at); });
                  for (auto [vector, accumulator] : llvm::enumerate(accumulators)) {
                    Vec pairs;
                    for (auto [at, x] : llvm::zip_equal(iterations, inputs)) {
                      Vec products = e.instructions.multiplyPairs(e, x, loadWeights(at, vector));
                      pairs = pairs.value ? e.apply(std::plus<>(), pairs, products) : products;
                    }
                    e.set(accumulator, e.instructions.addPairs(e, e.get(accumulator), pairs));
                  }
                });
    return e.apply(std::bit_or<>(), e.get(remaining), large);
  }

  /// Adds the iteration of each set bit. If the accumulators are too few to hide the instruction's
  /// latency, a second set takes every other iteration.
  void accumulate(ArrayRef<Variable> accumulators, Vec bits, const IterationOperands &first) {
    Variable remaining = e.createVariable(bits);
    auto hasMore = [&] {
      return e.apply([](const Expr &word) { return word > 0; }, e.get(remaining));
    };
    auto addNext = [&](ArrayRef<Variable> into) {
      IterationOperands at = popIteration(remaining, first);
      Vec inputs = loadInputs(at);
      for (auto [vector, accumulator] : llvm::enumerate(into))
        e.set(accumulator, e.emitDot(dot, e.get(accumulator), inputs, loadWeights(at, vector)));
    };
    const DotCosts &costs = e.target.costs.getDotCosts(dot);
    bool isLatencyBound = costs.latency > (panel.getVectorCount() + 1) * costs.issue + 0.5 &&
                          2 * panel.getVectorCount() + dot.registers.temporaries <
                              e.target.hardware.accumulatorRegisters;
    if (!isLatencyBound)
      return e.emitWhile(hasMore, [&] { addNext(accumulators); });
    SmallVector<Variable> others = createAccumulators();
    e.emitWhile(hasMore, [&] {
      addNext(accumulators);
      e.emitIf(hasMore(), [&] { addNext(others); });
    });
    for (auto [accumulator, other] : llvm::zip_equal(accumulators, others))
      e.set(accumulator, e.apply(std::plus<>(), e.get(accumulator), e.get(other)));
  }

  const Panel &panel;
  KernelEmitter &e;
  const DotInstruction &dot;
  const int64_t chunkIterations, chunksPerTap, chunkCount, iterationElements;
};

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::SparseContraction &plan) {
  Cursors masks = {{e.getCursor(OperandName::NonzeroMask)}};
  if (e.hasOperand(OperandName::LargeInputMask))
    masks.all.push_back(e.getCursor(OperandName::LargeInputMask));
  forEachPanel(e, plan.tiling, masks,
               [&](const Panel &panel) { SparsePanel(panel, plan.chunkIterations).emit(); });
}

void emitKernel(KernelEmitter &e, const algorithm::NonzeroMask &plan) {
  constexpr int64_t bytesPerTask = 1024;
  const int64_t bytes = e.shape[0],
                perVector = std::max<int64_t>(1, e.getLaneCount(ElemType::I32) / 8);
  Address words = {e.getCursor(OperandName::Input).address.pointer, ElemType::I32};
  e.forEachTask(ceilDiv(bytes, bytesPerTask), [&](ArrayRef<Int> task) {
    Int begin = task[0] * bytesPerTask;
    e.emitTiledLoop(begin, minimum(begin + bytesPerTask, bytes), bytes, perVector,
                    [&](Int start, int64_t count) {
                      Vec nonzero = e.apply(
                          [&](const Expr &word) { return !equal(word & plan.testedBits, 0); },
                          e.load(words + start * 8, 8 * count));
                      e.store(e.getOutputCursor().address + start, e.packBits(nonzero));
                    });
  });
}

} // namespace ingot
