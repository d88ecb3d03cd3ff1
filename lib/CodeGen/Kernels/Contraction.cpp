// The one generator behind dense convolutions, matrix products and Winograd's products.
#include "AssembledTile.h"
#include "InstructionSet.h"
#include "Panels.h"

#include <bit>

namespace ingot {
namespace {

/// The innermost loop is unrolled to about this many dot instructions.
constexpr int64_t dotsPerLoopBody = 48;
constexpr int64_t maxUnrollFactor = 4;

class DensePanel {
public:
  DensePanel(const Panel &panel, const algorithm::Contraction &plan)
      : panel(panel), e(panel.e), dot(panel.tiling.dot), plan(plan) {}

  void emit() {
    if (panel.tiling.prefetchesWeights)
      prefetchOffset = panel.createPrefetchOffset();
    panel.forEachTile([&](ArrayRef<TileRow> rows) { emitTile(rows); });
  }

private:
  int64_t getIterationElements() const { return panel.tiling.getPanelWidth() * dot.depth; }

  void emitTile(ArrayRef<TileRow> rows) {
    Accumulators accumulators(ceilDiv(std::ssize(rows), dot.rows));
    for (int64_t vector = 0; vector < panel.getVectorCount(); ++vector) {
      Vec initial = panel.bias ? e.load(*panel.bias + vector * dot.lanes, dot.lanes)
                               : e.splat(Scalar(dot.accumulator, 0), dot.lanes);
      for (auto &row : accumulators)
        row.push_back(e.createVariable(broadcastToDotRows(initial)));
    }

    SmallVector<Variable> allAccumulators;
    for (const auto &row : accumulators)
      allAccumulators.append(row);
    if (!emitAssembledTile(panel, rows, allAccumulators))
      emitKLoops(rows, accumulators);

    std::vector<ResultRow> results;
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      results.push_back({rows[row].results, e.get(accumulators[row / dot.rows])});
      for (Vec &vector : results.back().values)
        vector = extractRow(vector, row % dot.rows);
    }
    e.emitEpilogue(results, panel.columns);
  }

  void emitKLoops(ArrayRef<TileRow> rows, const Accumulators &accumulators) {
    const int64_t iterations = panel.getIterationsPerTap(),
                  kAxis = e.getView(OperandName::Input).rank() - 1;
    int64_t unroll = getMaxUnrollFactor(std::ssize(accumulators) * panel.getVectorCount());
    // Without a loop, LLVM mixes the products of a full tile with its epilogue, and spills.
    if (dot.registers.iterationsPerInput && countElements(panel.getTaps()) == 1)
      unroll = std::min(unroll, ceilDiv(iterations, 2));
    while (iterations % unroll != 0)
      --unroll;
    e.emitLoopNest(panel.getTaps(), [&](ArrayRef<Int> tap) {
      auto emitLoopBody = [&](Int trip, const Accumulators &into) {
        Cursor weights = panel.weights.advance(tap, panel.getFirstTapAxis())
                             .advance(panel.getIterationAxis(), trip * unroll);
        // Moving one cursor, and not each row's, leaves the rows as displacements from it.
        Cursor first = rows[0]
                           .input.advance(tap, std::ssize(e.shape) - 1)
                           .advance(kAxis, trip * (unroll * dot.depth));
        for (int64_t copy = 0, count = 1; copy < unroll; copy += count) {
          const Address inputs = first.advance(kAxis, copy * dot.depth).address;
          if (dot.registers.iterationsPerInput > 1 && first.strides[kAxis] == 1)
            count = std::min<int64_t>(dot.registers.iterationsPerInput,
                                      std::bit_floor<uint64_t>(unroll - copy));
          if (dot.registers.iterationsPerInput)
            emitIterationsWithHeldInputs(
                rows, inputs, weights.advance(panel.getIterationAxis(), copy), count, into);
          else
            emitIteration(rows, inputs, weights.advance(panel.getIterationAxis(), copy).address,
                          into);
        }
        // The tiles of a block divide the prefetching of the next panel among them.
        if (prefetchOffset)
          panel.emitPrefetch(*prefetchOffset, ceilDiv(unroll * getIterationElements(),
                                                      panel.tiling.countTilesPerBlock(e.shape)));
      };
      const int64_t tripCount = iterations / unroll;
      if (!plan.partialSumIterations)
        return e.emitLoop(0, tripCount, [&](Int i) { emitLoopBody(i, accumulators); });
      e.emitTiledLoop(0, tripCount, tripCount, ceilDiv(plan.partialSumIterations, unroll),
                      [&](Int first, int64_t count) {
                        addPartialSum(accumulators, [&](const Accumulators &part) {
                          e.emitLoop(0, count, [&](Int i) { emitLoopBody(first + i, part); });
                        });
                      });
    });
  }

  /// Runs `body` on new, zero accumulators, and adds those to `totals`.
  void addPartialSum(const Accumulators &totals, function_ref<void(const Accumulators &)> body) {
    Accumulators part = totals;
    for (auto &row : part)
      for (Variable &accumulator : row)
        accumulator = e.createVariable(e.splat(Scalar(accumulator.elem, 0), accumulator.lanes));
    body(part);
    for (auto [totalRow, row] : llvm::zip_equal(totals, part))
      for (auto [total, accumulator] : llvm::zip_equal(totalRow, row))
        e.set(total, e.apply(std::plus<>(), e.get(total), e.get(accumulator)));
  }

  /// For a tile of `dotCount` dot instructions in each K iteration.
  int64_t getMaxUnrollFactor(int64_t dotCount) const {
    // Unrolled, LLVM reassociates or hoists these until they need more than the spare registers.
    if (dot.hasSeparateAdd || dot.rows > 1 || dot.registers.perAccumulator > 1)
      return 1;
    if (dot.registers.iterationsPerInput && !e.target.options.optimizeForSize)
      return dot.registers.iterationsPerInput;
    int64_t budget = e.target.options.optimizeForSize ? dotsPerLoopBody / 4 : dotsPerLoopBody;
    return std::clamp<int64_t>(budget / dotCount, 1, maxUnrollFactor);
  }

  Vec broadcastToDotRows(Vec row) {
    if (dot.rows == 1)
      return row;
    Shape lanes(dot.rows * dot.lanes);
    forEachIndex({dot.rows, dot.lanes},
                 [&](ShapeRef at) { lanes[dot.getAccumulatorLane(at[0], at[1])] = at[1]; });
    return e.shuffle(row, {}, std::ssize(lanes), [&](int64_t i) { return lanes[i]; });
  }

  Vec extractRow(Vec accumulators, int64_t row) {
    if (dot.rows == 1)
      return accumulators;
    return e.shuffle(accumulators, {}, dot.lanes,
                     [&](int64_t lane) { return dot.getAccumulatorLane(row, lane); });
  }

  Vec loadWeights(const Address &weights, int64_t vector) {
    const int64_t lanes = dot.lanes * dot.depth, start = vector * dot.lanes;
    const int64_t active = plan.hasPaddedPanels ? lanes : std::min(lanes, panel.columns - start);
    return e.load(weights + start * dot.depth, {lanes, active});
  }

  /// The inputs of the rows that share one dot instruction.
  SmallVector<Address, 2> getGroupInputs(size_t group, ArrayRef<TileRow> rows,
                                         const Address &firstRow) {
    auto displacement = [&](size_t row) {
      return rows[std::min(row, rows.size() - 1)].input.address.displacement;
    };
    SmallVector<Address, 2> at;
    for (size_t row = group * dot.rows; std::ssize(at) < dot.rows; ++row)
      at.push_back(firstRow + (displacement(row) - displacement(0)));
    return at;
  }

  /// One K iteration for every accumulator of the tile.
  void emitIteration(ArrayRef<TileRow> rows, const Address &firstRow, const Address &weights,
                     const Accumulators &accumulators) {
    SmallVector<Vec> loaded;
    auto loadUpTo = [&](size_t count) {
      while (loaded.size() < count)
        loaded.push_back(loadWeights(weights, std::ssize(loaded)));
    };
    // A single row has no registers set aside for weights.
    loadUpTo(accumulators.size() > 1 ? accumulators[0].size() : 0);
    for (auto [group, variables] : llvm::enumerate(accumulators)) {
      Vec inputs = e.instructions.loadInputs(e, dot, getGroupInputs(group, rows, firstRow));
      for (auto [vector, accumulator] : llvm::enumerate(variables)) {
        loadUpTo(vector + 1);
        e.set(accumulator, e.emitDot(dot, e.get(accumulator), inputs, loaded[vector]));
      }
    }
  }

  /// `count` K iterations, with the inputs held in registers.
  void emitIterationsWithHeldInputs(ArrayRef<TileRow> rows, const Address &firstRow,
                                    const Cursor &weights, int64_t count,
                                    const Accumulators &accumulators) {
    SmallVector<SmallVector<Vec>> inputs;
    for (size_t group = 0; group < accumulators.size(); ++group)
      inputs.push_back(
          e.instructions.loadIterations(e, dot, getGroupInputs(group, rows, firstRow), count));
    for (int64_t iteration = 0; iteration < count; ++iteration) {
      for (int64_t vector = 0; vector < panel.getVectorCount(); ++vector) {
        const Vec loaded =
            loadWeights(weights.advance(panel.getIterationAxis(), iteration).address, vector);
        for (auto [rowInputs, row] : llvm::zip_equal(inputs, accumulators))
          e.set(row[vector], e.emitDot(dot, e.get(row[vector]), rowInputs[iteration], loaded));
      }
    }
  }

  const Panel &panel;
  KernelEmitter &e;
  const DotInstruction &dot;
  const algorithm::Contraction &plan;
  /// From the start of the panel.
  std::optional<Variable> prefetchOffset;
};

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::Contraction &plan) {
  forEachPanel(e, plan.tiling, {}, [&](const Panel &panel) { DensePanel(panel, plan).emit(); });
}

} // namespace ingot
