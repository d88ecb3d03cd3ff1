// Chooses algorithms, register tiles and cache blocks from shapes and the target's cost parameters,
// and estimates the cycles of each kernel. It measures nothing and has no table of known layers.
#pragma once

#include "ingot/IR/Kernel.h"
#include "ingot/IR/TargetInfo.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

enum class SelectionGoal : uint8_t {
  Speed,
  /// The smallest code, weights and buffers, from kernels that depth-first tiling can divide.
  Size,
};

inline SelectionGoal getDefaultGoal(const TargetInfo &target) {
  return target.options.optimizeForSize ? SelectionGoal::Size : SelectionGoal::Speed;
}

/// A batch of matrix products, in the terms of algorithm::Contraction.
struct ContractionShape {
  int64_t batchCount = 1;
  Shape rows;
  int64_t columns;
  /// For each output element, over all taps.
  int64_t kIterations;
  /// The input bytes that one more row adds to a block.
  int64_t rowBytes;
  /// The fraction of K iterations that cannot be skipped.
  double density = 1;
  /// The K iterations of one tap, whose inputs are contiguous.
  int64_t iterationsPerTap = 1;
  /// Whether the operands suit an algorithm::Int16Contraction.
  bool allowsInt16Accumulation = false;
  /// The vectors of a panel, if the weights are already packed.
  std::optional<int64_t> tileVectors;
};

struct ContractionPlan {
  enum class Kind : uint8_t { Dense, Int16Accumulation, Sparse };

  Kind kind = Kind::Dense;
  /// Its axes count from the first row axis.
  algorithm::Tiling tiling;
  /// Includes computing the input norms or masks.
  double cycles = 0;
  /// Sparse only.
  int64_t chunkIterations = 0;
};

/// A convolution as one contraction for each group.
struct DirectConv {};

/// A convolution of small groups, with an output channel in each lane.
struct DepthwiseConv {};

/// A Winograd convolution. It runs in strips of tiles, so that the intermediates of its three
/// kernels stay in one core's cache.
struct WinogradConv {
  /// The side of an output tile.
  int64_t tile;
  /// The tiles, and the strips that they are divided into, along [images, height, width].
  std::array<int64_t, 3> tileCounts, stripCounts;
  /// The output channels that are computed at a time.
  int64_t blockChannels;
  /// The strips, or with one strip the channel blocks, that may run concurrently.
  int64_t maxBranches;

  /// The tiles of the largest strip.
  Shape getStripShape() const;
};

using ConvAlgorithm = std::variant<DirectConv, DepthwiseConv, WinogradConv>;
using ConvAlgorithms = llvm::DenseMap<const Node *, ConvAlgorithm>;

class CostModel {
public:
  CostModel(const TargetInfo &target, SelectionGoal goal)
      : hardware(target.hardware), costs(target.costs), usesThreads(target.options.useThreads),
        goal(goal) {}

  SelectionGoal getGoal() const { return goal; }
  /// Sparse and int16-accumulation kernels are more code, and keep their weights in the L1 cache.
  bool allowsDataDependentKernels() const {
    return hardware.hasCaches() && goal == SelectionGoal::Speed;
  }

  /// The fastest of the three kinds of contraction.
  ContractionPlan planContraction(const ContractionShape &shape, const DotInstruction &dot) const;
  /// Adds the tile and block to a plan that has its instruction and group sizes.
  algorithm::Depthwise planDepthwise(const BufferView &input, algorithm::Depthwise plan) const;
  /// The fastest algorithm that is exact for integers.
  ConvAlgorithm selectConvAlgorithm(const Node &conv) const;
  /// The same for every Conv in the graph and its bodies.
  ConvAlgorithms selectConvAlgorithms(const Graph &graph) const;

  /// The estimate of any kernel but the three contractions, whose plan has theirs.
  double estimateCycles(const Kernel &kernel) const;

private:
  double estimateTileCycles(int64_t rows, int64_t vectors, int64_t kIterations,
                            const DotInstruction &dot, const DotCosts &dotCosts) const;
  void chooseBlock(algorithm::Tiling &tiling, const ContractionShape &shape, int64_t maxRows) const;
  int64_t getDenseBlockRows(const ContractionShape &shape, const algorithm::Tiling &tiling) const;
  ContractionPlan planDense(const ContractionShape &shape, const DotInstruction &dot,
                            const DotCosts &dotCosts) const;
  ContractionPlan planInt16Accumulation(ContractionShape shape, const DotInstruction &dot) const;
  ContractionPlan planSparse(const ContractionShape &shape, const DotInstruction &dot) const;

  bool hasSmallGroups(const Node &conv) const;
  std::optional<WinogradConv> selectWinograd(const Node &conv) const;
  WinogradConv planWinograd(const Node &conv, int64_t tile) const;
  double estimateWinogradCycles(const Node &conv, const WinogradConv &plan) const;

  const HardwareInfo &hardware;
  const CostParameters &costs;
  bool usesThreads;
  SelectionGoal goal;
};

} // namespace ingot
