// 8-bit products that are accumulated in 16 bits wherever a bound proves that they fit. The result
// equals the dense one for any input; only the time depends on the values.
#include "InstructionSet.h"
#include "Panels.h"

namespace ingot {
namespace {

using enum ElemType;
using algorithm::InputNorms;

/// Accumulates one tile, one segment of K at a time.
class Int16Tile {
public:
  Int16Tile(const Panel &panel, ArrayRef<TileRow> rows)
      : panel(panel), e(panel.e), dot(panel.tiling.dot), rows(rows),
        iterationElements(panel.tiling.getPanelWidth() * dot.depth) {}

  void emit(const Variable &prefetchOffset) {
    Accumulators accumulators = initializeAccumulators();
    // They are used once in a segment, but LLVM would spill the 16-bit accumulators instead.
    forEachAccumulator(
        [&](size_t row, int64_t vector) { accumulators[row][vector].isVolatile = true; });
    e.emitLoop(0, panel.getIterationsPerTap() / InputNorms::segmentIterations, [&](Int segment) {
      e.emitIf(
          fitsInt16(segment), [&] { addNarrow(accumulators, segment); },
          [&] { addWide(accumulators, segment); });
      if (panel.tiling.prefetchesWeights)
        panel.emitPrefetch(prefetchOffset,
                           ceilDiv(InputNorms::segmentIterations * iterationElements,
                                   panel.tiling.countTilesPerBlock(e.shape)));
    });
    std::vector<ResultRow> results;
    for (auto [row, rowAccumulators] : llvm::zip_equal(rows, accumulators))
      results.push_back({row.results, e.get(rowAccumulators)});
    e.emitEpilogue(results, panel.columns);
  }

private:
  /// The mean of the row's inputs, in every I16 lane.
  Vec loadMean(size_t row) {
    return e.reinterpret(e.repeat(e.load(rows[row].rowOperands.all[0].address), dot.lanes), I16);
  }

  /// The negated sum of each I16 lane's weights in the segment.
  Vec loadSegmentSums(Int segment, int64_t vector) {
    const Cursor sums = panel.getPanelPart(e.getCursor(OperandName::SegmentSums))
                            .advance(panel.getFirstTapAxis(), segment);
    return e.load(sums.address + vector * 2 * dot.lanes, 2 * dot.lanes);
  }

  Accumulators createAccumulators(function_ref<Vec(size_t row, int64_t vector)> initial) {
    Accumulators accumulators(rows.size());
    forEachAccumulator([&](size_t row, int64_t vector) {
      accumulators[row].push_back(e.createVariable(initial(row, vector)));
    });
    return accumulators;
  }

  void forEachAccumulator(function_ref<void(size_t row, int64_t vector)> body) {
    for (size_t row = 0; row < rows.size(); ++row)
      for (int64_t vector = 0; vector < panel.getVectorCount(); ++vector)
        body(row, vector);
  }

  void update(const Accumulators &accumulators,
              function_ref<Vec(Vec sum, size_t row, int64_t vector)> next) {
    forEachAccumulator([&](size_t row, int64_t vector) {
      e.set(accumulators[row][vector], next(e.get(accumulators[row][vector]), row, vector));
    });
  }

  /// Segments multiply the centered inputs, so the accumulators start with the mean's products.
  Accumulators initializeAccumulators() {
    return createAccumulators([&](size_t row, int64_t vector) {
      auto loadVector = [&](const Address &base) {
        return e.load(base + vector * dot.lanes, dot.lanes);
      };
      return e.apply([](const Expr &bias, const Expr &means,
                        const Expr &weights) { return bias + (means & 0xFF) * weights; },
                     loadVector(*panel.bias), e.reinterpret(loadMean(row), I32),
                     loadVector(panel.getPanelPart(e.getCursor(OperandName::ColumnSums)).address));
    });
  }

  /// By the Cauchy-Schwarz inequality, a dot product is at most the product of the norms.
  Vec fitsInt16(Int segment) {
    Vec maxNorm;
    for (const TileRow &row : rows) {
      Vec norm = e.load(row.rowOperands.all[0].address + 1 + segment);
      maxNorm = maxNorm.value ? e.combine(ReductionKind::Max, maxNorm, norm) : norm;
    }
    return e.apply(
        [](const Expr &x, const Expr &w) { return x * w <= INT16_MAX; }, maxNorm,
        e.load(panel.getPanelPart(e.getCursor(OperandName::WeightNorms)).address + segment));
  }

  /// Emits `count` K iterations, starting at `first`.
  void emitIterations(const Accumulators &accumulators, Int first, int64_t count,
                      function_ref<Vec(Vec sum, Vec inputs, Vec weights)> add) {
    const int64_t lanes = dot.lanes * dot.depth;
    auto getRowAddress = [&](size_t row) { return rows[row].input.address; };
    const Address inputs = e.foldOffset(getRowAddress(0) + first * dot.depth),
                  weights = e.foldOffset(panel.weights.address + first * iterationElements);
    for (int64_t copy = 0; copy < count; ++copy) {
      SmallVector<Vec> loaded;
      for (int64_t vector = 0; vector < panel.getVectorCount(); ++vector)
        loaded.push_back(e.load(weights + (copy * iterationElements + vector * lanes), lanes));
      for (auto [row, rowAccumulators] : llvm::enumerate(accumulators)) {
        const int64_t offset = getRowAddress(row).displacement - getRowAddress(0).displacement;
        const Vec x = e.instructions.loadInputs(e, dot, inputs + (offset + copy * dot.depth));
        for (auto [sum, w] : llvm::zip_equal(rowAccumulators, loaded))
          e.set(sum, add(e.get(sum), x, w));
      }
    }
  }

  /// The 16-bit accumulators may wrap: only their final value must fit.
  void addNarrow(const Accumulators &accumulators, Int segment) {
    const Accumulators pairs = createAccumulators([&](size_t row, int64_t vector) {
      return e.apply(std::multiplies<>(), loadMean(row), loadSegmentSums(segment, vector));
    });
    emitIterations(
        pairs, segment * InputNorms::segmentIterations, InputNorms::segmentIterations,
        [&](Vec sum, Vec x, Vec w) { return e.instructions.accumulatePairs(e, sum, x, w); });
    update(accumulators, [&](Vec sum, size_t row, int64_t vector) {
      return e.instructions.addPairs(e, sum, e.get(pairs[row][vector]));
    });
  }

  void addWide(const Accumulators &accumulators, Int segment) {
    e.emitLoop(0, InputNorms::segmentIterations, [&](Int iteration) {
      emitIterations(accumulators, segment * InputNorms::segmentIterations + iteration, 1,
                     [&](Vec sum, Vec x, Vec w) { return e.emitDot(dot, sum, x, w); });
    });
    update(accumulators, [&](Vec sum, size_t row, int64_t vector) {
      return e.emitDot(e.target.hardware.selectDotInstruction(I16, I16, false), sum, loadMean(row),
                       loadSegmentSums(segment, vector));
    });
  }

  const Panel &panel;
  KernelEmitter &e;
  const DotInstruction &dot;
  const ArrayRef<TileRow> rows;
  const int64_t iterationElements;
};

/// Adds the upper half of `value` to the lower until `lanes` are left.
Vec sumHalves(Emitter &e, Vec value, int64_t lanes) {
  for (int64_t half = value.lanes / 2; half >= lanes; half /= 2)
    value = e.apply(std::plus<>(), e.slice(value, 0, half), e.slice(value, half, half));
  return value;
}

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::Int16Contraction &plan) {
  forEachPanel(e, plan.tiling, {{e.getCursor(OperandName::InputNorms)}}, [&](const Panel &panel) {
    const Variable prefetchOffset = panel.createPrefetchOffset();
    panel.forEachTile([&](ArrayRef<TileRow> rows) { Int16Tile(panel, rows).emit(prefetchOffset); });
  });
}

void emitKernel(KernelEmitter &e, const InputNorms &) {
  const int64_t k = e.getView(OperandName::Input).shape.back(),
                segmentCount = k / InputNorms::segmentInputs;
  const DotInstruction dot = e.target.hardware.selectDotInstruction(I16, I16, false);
  const int64_t lanes = dot.lanes * dot.depth;
  e.forEachTask(ShapeRef(e.shape).drop_back(), [&](ArrayRef<Int> row) {
    const Address x = e.getCursor(OperandName::Input).advance(row).address,
                  out = e.getOutputCursor().advance(row).address;
    auto sumOverSegment = [&](Vec sum, Int segment, function_ref<Vec(Vec sum, Vec words)> add) {
      for (int64_t done = 0; done < InputNorms::segmentInputs; done += lanes)
        sum = add(sum, e.apply([](const Expr &byte) { return cast(byte, I16); },
                               e.load(x + segment * InputNorms::segmentInputs + done, lanes)));
      return sum;
    };
    const Vec zeros = e.splat(Scalar(I32, 0), dot.lanes);

    Variable total = e.createVariable(zeros);
    e.emitLoop(0, segmentCount, [&](Int segment) {
      e.set(total, sumOverSegment(e.get(total), segment, [&](Vec sum, Vec words) {
              return e.instructions.addPairs(e, sum, words);
            }));
    });
    // Any mean gives the right result, even that of a total that has wrapped.
    const Vec mean = e.apply([&](const Expr &sum) { return ((sum + k / 2) / k & 0xFF) * 0x10001; },
                             sumHalves(e, e.get(total), 1));
    e.store(out, mean);
    const Vec means = e.reinterpret(e.repeat(mean, dot.lanes), I16);

    e.emitLoop(0, segmentCount, [&](Int segment) {
      Vec squares = sumOverSegment(zeros, segment, [&](Vec sum, Vec words) {
        Vec centered = e.apply(std::minus<>(), words, means);
        return e.emitDot(dot, sum, centered, centered);
      });
      auto sqrtUpperBound = [](const Expr &square) {
        return cast(sqrt(cast(square, F32)), I32) + 1;
      };
      e.store(out + 1 + segment,
              e.apply(sqrtUpperBound, e.reduceLanes(ReductionKind::Max, sumHalves(e, squares, 2))));
    });
  });
}

} // namespace ingot
