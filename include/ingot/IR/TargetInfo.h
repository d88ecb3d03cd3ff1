// What lowering, memory planning and the kernel generators know about a target, as three records.
// Each instruction set in lib/CodeGen/Targets supplies the first two.
#pragma once

#include "ingot/IR/DotInstruction.h"

#include <map>
#include <vector>

namespace ingot {

/// What the processor has.
struct HardwareInfo {
  /// 0 without SIMD.
  int64_t vectorBytes = 0;
  /// The registers of the class that holds accumulators.
  int64_t accumulatorRegisters = 8;
  /// Both are 0 without data caches.
  int64_t l1CacheBytes = 0;
  int64_t l2CacheBytes = 0;
  /// Whether lanes can be permuted without passing through scalar registers.
  bool hasVectorShuffles = true;
  /// Whether a narrowing instruction packs several vectors into one register.
  bool hasVectorPacks = true;
  /// The fastest first. Other operand types use a plain multiply and add.
  std::vector<DotInstruction> dotInstructions;

  bool hasCaches() const { return l1CacheBytes > 0; }
  int64_t getLaneCount(ElemType type) const {
    return std::max<int64_t>(1, vectorBytes / getByteSize(type));
  }
  bool hasDotInstruction(ElemType input, ElemType weight) const;
  /// The fastest instruction that is exact for these operands.
  DotInstruction selectDotInstruction(ElemType input, ElemType weight,
                                      bool hasNonSaturatingPairs) const;
  /// The same, among the instructions in which each lane has its own inputs.
  DotInstruction selectDepthwiseInstruction(ElemType input, ElemType weight,
                                            bool hasNonSaturatingPairs) const;
};

/// The timing of a dot instruction, in cycles.
struct DotCosts {
  /// The reciprocal throughput.
  double issue = 1;
  /// Until the accumulator is ready for the next K iteration.
  double latency = 1;
  /// To prepare one vector of inputs or of weights, excluding the load.
  double inputSetup = 0;
  double weightSetup = 0;
};

/// How fast a CPU family is, and which transformations pay on it. None changes an integer result.
/// The defaults are those of an out-of-order application core.
struct CostParameters {
  /// For each of HardwareInfo::dotInstructions.
  std::map<DotOpcode, DotCosts> dotCosts;
  DotCosts multiplyAddCosts = {.issue = 1, .latency = 4};

  // Memory.
  double loadsPerCycle = 1;
  /// Loads compete with arithmetic even when neither is the bottleneck.
  double cyclesPerLoad = 0.12;
  /// Sustained bandwidths.
  double l2BytesPerCycle = 24;
  double memoryBytesPerCycle = 10;

  // The prologue and epilogue of a register tile.
  double cyclesPerTile = 24;
  double cyclesPerResultVector = 1.5;
  /// For each integer row of one vector, which narrows to a partial register that needs shuffles.
  double cyclesPerPartialStore = 1.5;
  /// The epilogue of a tile of up to this many accumulators overlaps the next tile, and so takes
  /// `overlappedEpilogueFactor` of its time.
  int64_t maxOverlappedAccumulators = 12;
  double overlappedEpilogueFactor = 0.55;

  // Sparse contractions. Each chunk of a row ends in a mispredicted branch, and stores and reloads
  // the row's accumulators.
  double cyclesPerSparseChunk = 12;
  double cyclesPerSpilledAccumulator = 3;
  /// Finding the next nonzero iteration bounds the loop's rate.
  double minCyclesPerSparseIteration = 2.5;
  /// The relative time of a pair-saturating instruction when small inputs share their widening.
  double smallInputFactor = 0.85;

  // Contractions with 16-bit accumulation.
  /// The relative time of an iteration that does not widen.
  double int16AccumulationFactor = 0.76;
  double cyclesPerNormInput = 0.3;

  /// For each vector of each point of a Winograd tile.
  double cyclesPerWinogradTransform = 2.5;
  /// Dispatching to another thread and joining it can take a third of this.
  double minParallelCycles = 10000;

  // Thresholds of kernel selection.
  /// A smaller depthwise tile interleaves inputs more often than it would spill accumulators.
  int64_t minDepthwiseTilePixels = 4;
  int64_t maxDepthwiseTilePixelsForSize = 4;
  /// A MatMul with up to this many rows reads transposed run-time weights without packing them.
  int64_t maxReductionMatMulRows = 2;
  /// One heapsort step takes as long as this many vector comparisons. 0 rules out rank sorting.
  int64_t comparesPerHeapStep = 128;
  /// The number of children of a node in non-maximum suppression's tree of scores.
  int64_t scoreTreeFanout = 16;
  /// Whether graph passes may add intermediate tensors to save arithmetic.
  bool tradesMemoryForArithmetic = true;
  /// Whether a second set of accumulators is cheap enough to sum long float windows in parts.
  bool usesPartialFloatSums = true;

  // Instruction-level choices.
  /// For a core that pays for every branch: the dot instructions to unroll into one iteration.
  int64_t unrolledDotCount = 0;
  /// Whether loops test for equality, so that LLVM can count them down to zero.
  bool countsLoopsDown = false;
  /// Whether 8- and 16-bit arithmetic is cheapest in 32 bits.
  bool promotesNarrowIntegers = false;
  /// Whether the rows of a tile share loads of broadcast operands, at the price of registers.
  bool sharesBroadcastLoads = false;
  /// Whether a vector of integers is divided fastest as doubles.
  bool dividesIntegersAsDoubles = true;

  const DotCosts &getDotCosts(const DotInstruction &dot) const {
    return dot.opcode == multiplyAddOpcode ? multiplyAddCosts : dotCosts.at(dot.opcode);
  }
};

/// What the user asked for, with the platform's defaults applied.
struct CodeGenOptions {
  bool optimizeForSize = false;
  /// Whether kernels are divided into tasks for a parallel-for.
  bool useThreads = false;
  /// Whether to give up speed for RAM even without a RAM limit.
  bool minimizeRam = false;
};

struct TargetInfo {
  HardwareInfo hardware;
  CostParameters costs;
  CodeGenOptions options;
};

} // namespace ingot
