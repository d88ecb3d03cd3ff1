// The tiles and blocks of dense, int16-accumulation and sparse contractions.
#include "ingot/Lowering/CostModel.h"

#include "Fraction.h"

#include <cmath>

namespace ingot {
namespace {

/// These bound the search, and the code size of a tile.
constexpr int64_t maxTileVectors = 8, maxTileRows = 14;
/// The last panel is stored at full width. Each multiplies the padding's fraction of the weights.
constexpr double paddingPenaltyForSpeed = 0.05, paddingPenaltyForSize = 4;
/// A tile of a second shape is more code.
constexpr double remainderTilePenalty = 0.005;
/// The rows of a block, for weights that are streamed and for those that stay in the L2 cache.
constexpr int64_t minRowsForStreamedWeights = 128, maxRowsForCachedWeights = 96;
/// A kernel whose time depends on the data must beat the dense one by this factor.
constexpr double minDataDependentSpeedup = 1.05;

/// A panel stays in a cache between tiles if it takes at most this fraction of it.
constexpr Fraction maxPanelInL1 = {1, 2}, maxPanelInL2 = {1, 4};
/// All of a layer's weights stay in the L2 cache up to the first fraction of it, and are prefetched
/// above the second.
constexpr Fraction maxResidentWeights = {1, 3}, minPrefetchedWeights = {1, 8};
/// The fraction of the L1 cache for a block's inputs if the weights are resident, and of the L2
/// cache for its inputs and panels if they are not.
constexpr Fraction denseBlockInL1 = {1, 3}, denseBlockInL2 = {3, 4};

/// Fewer rows do not amortize the norm tables.
constexpr int64_t minInt16Rows = 8;
/// The bound is that of a tile's worst row and column, so a small tile widens less often.
constexpr int64_t maxInt16Accumulators = 8, maxInt16TileVectors = 2;
/// Initializing a tile from the inputs' mean costs this many K iterations.
constexpr double int16SetupIterations = 5;

constexpr int64_t minSparseTileVectors = 4, maxSparseTileVectors = 16;
/// A chunk's mask is whole bytes of one 64-bit word.
constexpr int64_t maxChunkIterations = 64, chunkGranularity = 8;
constexpr int64_t minSparseBlockRows = 49, maxSparseBlockRows = 200;
/// The fractions of the caches for a chunk's weights, and for a block's inputs and partial sums.
constexpr Fraction sparseChunkInL1 = {7, 8}, sparseBlockInL2 = {1, 2};
/// A mask bit covers a 32-bit word of inputs.
constexpr int64_t sparseIterationBytes = 4;
/// With an odd number of tasks, one of two threads idles. The penalty, in tasks.
constexpr double oddTaskCountPenalty = 0.25;

ContractionPlan makeInfeasiblePlan() { return {.cycles = HUGE_VAL}; }

/// The bytes of one vector of weights for one K iteration.
int64_t getWeightVectorBytes(const DotInstruction &dot) {
  return dot.lanes * dot.depth * getByteSize(dot.weight);
}

int64_t getWeightBytes(const ContractionShape &shape, const DotInstruction &dot) {
  return shape.kIterations * ceilDiv(shape.columns, dot.lanes) * getWeightVectorBytes(dot);
}

/// The sum of `cost` over the tiles of `size` that cover `extent`.
double sumOverTiles(int64_t extent, int64_t size, function_ref<double(int64_t)> cost) {
  const int64_t fullTiles = extent / size, remainder = extent % size;
  return static_cast<double>(fullTiles) * cost(size) + (remainder ? cost(remainder) : 0);
}

double getPaddingFraction(int64_t columnVectors, int64_t tileVectors) {
  return static_cast<double>(roundUp(columnVectors, tileVectors)) / columnVectors - 1;
}

/// The most rows of `vectors` accumulators that fit in the registers.
int64_t getMaxTileRows(int64_t vectors, const DotInstruction &dot, int64_t registerCount) {
  const DotInstruction::Registers &registers = dot.registers;
  const bool holdsInputs = registers.iterationsPerInput > 0;
  const int64_t available = registerCount - registers.temporaries -
                            (holdsInputs ? 0 : vectors * registers.perWeightVector);
  const int64_t perRow = vectors * registers.perAccumulator;
  const int64_t rows = std::min(maxTileRows, available / (perRow + holdsInputs) * dot.rows);
  // A single row uses each weight once, so it holds one vector of weights at a time.
  const bool fitsOneRow =
      vectors == 1 || perRow + registers.perWeightVector + registers.temporaries <= registerCount;
  return fitsOneRow ? std::max<int64_t>(rows, 1) : rows;
}

} // namespace

double CostModel::estimateTileCycles(int64_t rows, int64_t vectors, int64_t kIterations,
                                     const DotInstruction &dot, const DotCosts &dotCosts) const {
  const double arithmetic =
      ceilDiv(rows, dot.rows) * (vectors * dotCosts.issue + dotCosts.inputSetup) +
      vectors * dotCosts.weightSetup;
  const double loads =
      static_cast<double>(rows) / std::max<int64_t>(dot.registers.iterationsPerInput, 1) + vectors;
  double perIteration = std::max({arithmetic, loads / costs.loadsPerCycle, dotCosts.latency});
  const int64_t panelBytes = kIterations * vectors * getWeightVectorBytes(dot);
  if (hardware.hasCaches() && panelBytes > maxPanelInL1 * hardware.l1CacheBytes) {
    const double bandwidth = panelBytes > maxPanelInL2 * hardware.l2CacheBytes
                                 ? costs.memoryBytesPerCycle
                                 : costs.l2BytesPerCycle;
    perIteration = std::max(perIteration, vectors * getWeightVectorBytes(dot) / bandwidth);
  }

  // Scalar accumulators are gathered into vectors for the epilogue.
  const int64_t resultsPerRow = dot.lanes == 1 && hardware.vectorBytes
                                    ? roundUp(vectors, hardware.getLaneCount(dot.accumulator))
                                    : vectors;
  double epilogue = rows * resultsPerRow * costs.cyclesPerResultVector + costs.cyclesPerTile;
  if (vectors == 1 && !isFloat(dot.accumulator))
    epilogue += rows * costs.cyclesPerPartialStore;
  if (rows * resultsPerRow <= costs.maxOverlappedAccumulators)
    epilogue *= costs.overlappedEpilogueFactor;
  return kIterations * (perIteration + loads * costs.cyclesPerLoad) + epilogue;
}

/// Chooses blocks of equal size, and of at most about `maxRows`.
void CostModel::chooseBlock(algorithm::Tiling &tiling, const ContractionShape &shape,
                            int64_t maxRows) const {
  const ShapeRef rows = shape.rows;
  auto countInnerRows = [&](int64_t axis) { return countElements(rows.drop_front(axis + 1)); };
  tiling.blockAxis = 0;
  while (tiling.blockAxis < tiling.tileAxis && countInnerRows(tiling.blockAxis) > maxRows)
    ++tiling.blockAxis;
  const int64_t multiple = tiling.blockAxis == tiling.tileAxis ? tiling.tileExtent : 1,
                extent = rows[tiling.blockAxis];
  int64_t blockCount =
      ceilDiv(extent, std::max(multiple, maxRows / countInnerRows(tiling.blockAxis)));
  // With an even count, each of two threads keeps its half of the rows in its own cache from layer
  // to layer.
  const bool isOnlyTask =
      blockCount == 1 && shape.batchCount == 1 && shape.columns <= tiling.getPanelWidth();
  if (usesThreads && countElements(rows.take_front(tiling.blockAxis)) == 1 && blockCount % 2 != 0 &&
      (blockCount > 1 || isOnlyTask))
    ++blockCount;
  tiling.blockExtent = roundUp(ceilDiv(extent, blockCount), multiple);
  tiling.prefetchesWeights =
      hardware.hasCaches() && getWeightBytes(shape, tiling.dot) * shape.batchCount >
                                  minPrefetchedWeights * hardware.l2CacheBytes;
}

/// Small weights stay in the L2 cache, so a block is a few tiles whose inputs stay in L1. Large
/// weights are streamed once for each block, so a block is as many rows as L2 holds.
int64_t CostModel::getDenseBlockRows(const ContractionShape &shape,
                                     const algorithm::Tiling &tiling) const {
  if (!hardware.hasCaches())
    return countElements(shape.rows);
  if (getWeightBytes(shape, tiling.dot) <= maxResidentWeights * hardware.l2CacheBytes)
    return std::min(denseBlockInL1 * hardware.l1CacheBytes / shape.rowBytes,
                    maxRowsForCachedWeights);
  // The rows share the cache with the current panel and the prefetched one.
  const int64_t panelBytes =
      shape.kIterations * tiling.tileVectors * getWeightVectorBytes(tiling.dot);
  const int64_t availableBytes = denseBlockInL2 * hardware.l2CacheBytes - 2 * panelBytes;
  return std::max(availableBytes / shape.rowBytes, minRowsForStreamedWeights);
}

ContractionPlan CostModel::planDense(const ContractionShape &shape, const DotInstruction &dot,
                                     const DotCosts &dotCosts) const {
  ContractionPlan best = {.tiling = {.dot = dot, .tileAxis = std::ssize(shape.rows) - 1},
                          .cycles = HUGE_VAL};
  const int64_t columnVectors = ceilDiv(shape.columns, dot.lanes),
                rowCount = countElements(shape.rows);
  const double paddingPenalty =
      goal == SelectionGoal::Size ? paddingPenaltyForSize : paddingPenaltyForSpeed;
  for (int64_t vectors = 1; vectors <= std::min(columnVectors, maxTileVectors); ++vectors) {
    if (shape.tileVectors && vectors != std::min(*shape.tileVectors, maxTileVectors))
      continue;
    const int64_t maxRows = getMaxTileRows(vectors, dot, hardware.accumulatorRegisters);
    int64_t innerRows = 1;
    for (int64_t axis = std::ssize(shape.rows) - 1; axis >= 0; innerRows *= shape.rows[axis--]) {
      const int64_t extent = shape.rows[axis], outerRows = rowCount / (extent * innerRows);
      auto estimateAllPanels = [&](int64_t count) {
        return sumOverTiles(columnVectors, vectors, [&](int64_t width) {
          return estimateTileCycles(count * innerRows, width, shape.kIterations, dot, dotCosts);
        });
      };
      for (int64_t size = 1; size <= std::min(extent, maxRows / innerRows); ++size) {
        double cycles =
            shape.batchCount * outerRows * sumOverTiles(extent, size, estimateAllPanels);
        cycles *= 1 + getPaddingFraction(columnVectors, vectors) * paddingPenalty +
                  (extent % size ? remainderTilePenalty : 0);
        if (cycles < best.cycles)
          best = {
              .tiling = {.dot = dot, .tileVectors = vectors, .tileAxis = axis, .tileExtent = size},
              .cycles = cycles};
      }
    }
  }
  chooseBlock(best.tiling, shape, getDenseBlockRows(shape, best.tiling));
  return best;
}

/// An iteration that accumulates in 16 bits is one multiply instruction, not two.
ContractionPlan CostModel::planInt16Accumulation(ContractionShape shape,
                                                 const DotInstruction &dot) const {
  if (countElements(shape.rows) < minInt16Rows)
    return makeInfeasiblePlan();
  DotCosts narrowCosts = costs.getDotCosts(dot);
  narrowCosts.issue *= costs.int16AccumulationFactor + int16SetupIterations / shape.kIterations;
  DotInstruction narrowDot = dot;
  narrowDot.registers.temporaries = std::max<int64_t>(
      2, hardware.accumulatorRegisters - maxInt16Accumulators - maxInt16TileVectors);
  shape.tileVectors =
      shape.tileVectors.value_or(std::min(maxInt16TileVectors, ceilDiv(shape.columns, dot.lanes)));

  ContractionPlan plan = planDense(shape, narrowDot, narrowCosts);
  plan.kind = ContractionPlan::Kind::Int16Accumulation;
  plan.tiling.dot = dot;
  const int64_t inputCount =
      shape.batchCount * countElements(shape.rows) * shape.kIterations * dot.depth;
  plan.cycles += inputCount * costs.cyclesPerNormInput;
  return plan;
}

/// A tile of one row cannot reuse weights in registers, so each iteration loads them from the L1
/// cache. That matches a dense tile only while loads keep up with arithmetic.
ContractionPlan CostModel::planSparse(const ContractionShape &shape,
                                      const DotInstruction &dot) const {
  const DotCosts &dotCosts = costs.getDotCosts(dot);
  const double issue =
      dot.saturatesPairs ? costs.smallInputFactor * dotCosts.issue : dotCosts.issue;
  const int64_t columnVectors = ceilDiv(shape.columns, dot.lanes), rows = countElements(shape.rows);
  const int64_t inputRegisters =
      dot.saturatesPairs ? algorithm::SparseContraction::smallIterations : 2;
  const int64_t maxVectors = std::min(
      {columnVectors, hardware.accumulatorRegisters - dot.registers.temporaries - inputRegisters,
       maxSparseTileVectors});
  Shape outputShape = shape.rows;
  outputShape.push_back(shape.columns);

  ContractionPlan best = makeInfeasiblePlan();
  for (int64_t vectors = std::min(minSparseTileVectors, maxVectors); vectors <= maxVectors;
       ++vectors) {
    const int64_t cachedIterations =
        sparseChunkInL1 * hardware.l1CacheBytes / (vectors * getWeightVectorBytes(dot));
    const int64_t maxIterations =
        rows == 1
            ? maxChunkIterations
            : std::min(maxChunkIterations, cachedIterations / chunkGranularity * chunkGranularity);
    const int64_t chunkIterations =
        roundUp(ceilDiv(shape.iterationsPerTap, ceilDiv(shape.iterationsPerTap, maxIterations)),
                chunkGranularity);
    const int64_t chunkCount = shape.kIterations / shape.iterationsPerTap *
                               ceilDiv(shape.iterationsPerTap, chunkIterations);
    algorithm::Tiling tiling = {
        .dot = dot, .tileVectors = vectors, .tileAxis = std::ssize(shape.rows) - 1};
    const int64_t accumulatorBytes = vectors * dot.lanes * getByteSize(dot.accumulator);
    const int64_t blockRows =
        sparseBlockInL2 * hardware.l2CacheBytes / (shape.rowBytes + accumulatorBytes);
    chooseBlock(tiling, shape, std::clamp(blockRows, minSparseBlockRows, maxSparseBlockRows));

    auto estimateRowCycles = [&](int64_t width) {
      const double perIteration =
          std::max({width * (issue + dotCosts.weightSetup) + dotCosts.inputSetup,
                    (width + 1) / costs.loadsPerCycle, costs.minCyclesPerSparseIteration});
      const double cacheFill = width * getWeightVectorBytes(dot) / costs.l2BytesPerCycle /
                               tiling.countTilesPerBlock(shape.rows);
      return shape.kIterations *
                 (shape.density * (perIteration + (width + 1) * costs.cyclesPerLoad / 2) +
                  cacheFill * (rows == 1 ? shape.density : 1)) +
             chunkCount * (costs.cyclesPerSparseChunk +
                           (chunkCount > 1 ? width * costs.cyclesPerSpilledAccumulator : 0)) +
             width * costs.cyclesPerResultVector;
    };
    double cycles =
        shape.batchCount * rows * sumOverTiles(columnVectors, vectors, estimateRowCycles);
    cycles *= 1 + paddingPenaltyForSpeed * getPaddingFraction(columnVectors, vectors);
    cycles += rows * shape.rowBytes / costs.l2BytesPerCycle;
    if (const int64_t taskCount =
            shape.batchCount * countElements(tiling.getTaskShape(outputShape));
        usesThreads && taskCount % 2 != 0)
      cycles *= 1 + oddTaskCountPenalty / taskCount;
    if (cycles < best.cycles)
      best = {.kind = ContractionPlan::Kind::Sparse,
              .tiling = tiling,
              .cycles = cycles,
              .chunkIterations = chunkIterations};
  }
  return best;
}

ContractionPlan CostModel::planContraction(const ContractionShape &shape,
                                           const DotInstruction &dot) const {
  ContractionPlan best = planDense(shape, dot, costs.getDotCosts(dot));
  if (!allowsDataDependentKernels())
    return best;
  double cyclesToBeat = best.cycles / minDataDependentSpeedup;
  auto consider = [&](const ContractionPlan &plan) {
    if (plan.cycles < cyclesToBeat)
      cyclesToBeat = (best = plan).cycles;
  };
  if (shape.allowsInt16Accumulation)
    consider(planInt16Accumulation(shape, dot));
  if (shape.density < 1 && dot.rows == 1 &&
      dot.depth * getByteSize(dot.input) == sparseIterationBytes)
    consider(planSparse(shape, dot));
  return best;
}

} // namespace ingot
