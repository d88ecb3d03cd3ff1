// The choice among direct, depthwise and Winograd convolution, and the tiles of the last two.
#include "ingot/Lowering/CostModel.h"

#include "Fraction.h"
#include "Sparsity.h"

#include "ingot/IR/Winograd.h"

#include <cmath>

namespace ingot {
namespace {

/// A depthwise kernel unrolls its tap columns and the input channels of a group.
constexpr int64_t maxDepthwiseColumns = 32, maxDepthwiseGroupInputs = 8;
/// It loads every input of a group for each output, so it needs some outputs to share them.
constexpr int64_t maxDepthwiseInputsPerOutput = 4;
constexpr int64_t maxDepthwiseTilePixels = 8, maxDepthwiseBlockLines = 8;
/// The weights of more tap columns than this are reloaded, not held in registers.
constexpr int64_t maxHeldTapColumns = 7;
/// Scalar accumulators share their registers with this many pointers.
constexpr int64_t depthwisePointerRegisters = 3;
/// Lines are blocked if the input lines of one window exceed this fraction of the L1 cache.
constexpr Fraction maxDepthwiseWindowInL1 = {1, 2};

/// Winograd's weights are larger, so it must take at most this fraction of the direct time.
constexpr double maxWinogradTimeRatio = 0.9;
constexpr int64_t winogradBlockVectors = 4;
/// Each strip reads all the weights, so it needs more tiles to amortize weights that are further
/// from the core.
constexpr int64_t minTilesForCachedWeights = 14, minTilesForNearWeights = 28,
                  minTilesForFarWeights = 56;
/// Relative to the L2 cache: the limits of cached and near weights, the scratch that a strip may
/// always use, and the scratch that all branches may always use.
constexpr Fraction maxCachedWeights = {3, 5}, maxNearWeights = {3, 1}, stripScratch = {1, 5},
                   totalScratch = {6, 5};
constexpr int64_t maxStripBranches = 16, channelBlockBranches = 4;

/// The time of two activities that partly overlap: between their maximum and their sum.
double combineOverlapping(double cycles, double otherCycles) {
  return std::hypot(cycles, otherCycles);
}

bool supportsWinograd(const Node &node) {
  const auto &conv = *node.as<op::Conv>();
  const Node &x = *node.operand(0), &weights = *node.operand(1);
  return weights.constant() && conv.groups == 1 && conv.window.kernel == Shape{3, 3} &&
         conv.window.strides == Shape{1, 1} && conv.window.dilations == Shape{1, 1} &&
         (x.elem() == ElemType::F32 ||
          (getByteSize(x.elem()) == 1 && weights.elem() == ElemType::I8));
}

/// Whether every result is below winograd::integerResultLimit, for any 8-bit inputs.
bool isIntegerWinogradExact(const Tensor &weights) {
  ArrayRef<int8_t> values = weights.values<int8_t>();
  for (size_t filterSize = values.size() / weights.shape()[0]; !values.empty();
       values = values.drop_front(filterSize)) {
    int64_t magnitude = 0;
    for (int8_t weight : values.take_front(filterSize))
      magnitude += std::abs(weight);
    if (magnitude * UINT8_MAX >= winograd::integerResultLimit)
      return false;
  }
  return true;
}

DotInstruction selectWinogradInstruction(const Node &conv, const HardwareInfo &hardware) {
  const ElemType type = isFloat(conv.elem()) ? ElemType::F32 : ElemType::I16;
  return hardware.selectDotInstruction(type, type, /*hasNonSaturatingPairs=*/false);
}

int64_t countWinogradPoints(int64_t tile) { return (tile + 2) * (tile + 2); }

} // namespace

Shape WinogradConv::getStripShape() const {
  return {ceilDiv(tileCounts[0], stripCounts[0]), ceilDiv(tileCounts[1], stripCounts[1]),
          ceilDiv(tileCounts[2], stripCounts[2])};
}

/// Whether a group is so much narrower than a vector that lanes are better spent across groups.
bool CostModel::hasSmallGroups(const Node &node) const {
  const auto &conv = *node.as<op::Conv>();
  if (conv.groups == 1 || node.rank() > 4 || conv.window.kernel.back() > maxDepthwiseColumns)
    return false;
  const int64_t inputs = node.operand(1)->dim(1), outputs = node.dim(1) / conv.groups;
  const int64_t lanes =
      hardware.selectDepthwiseInstruction(node.operand(0)->elem(), node.operand(1)->elem(), false)
          .lanes;
  return inputs * outputs == 1 ||
         (lanes % (2 * outputs) == 0 &&
          inputs <= std::min(maxDepthwiseGroupInputs, maxDepthwiseInputsPerOutput * outputs));
}

algorithm::Depthwise CostModel::planDepthwise(const BufferView &input,
                                              algorithm::Depthwise plan) const {
  using enum algorithm::Depthwise::Axis;
  const DotInstruction &dot = plan.dot;
  const int64_t lines = input.shape[Lines], pixels = input.shape[Pixels],
                tapRows = input.shape[TapRows];
  const int64_t channels = input.shape[Channels] / plan.groupInputs * plan.groupOutputs;
  // One load of narrow inputs holds the channels of `depth` vectors of accumulators.
  plan.tileVectors = std::min(hardware.vectorBytes ? dot.depth : 1, ceilDiv(channels, dot.lanes));

  int64_t maxPixels =
      goal == SelectionGoal::Size ? costs.maxDepthwiseTilePixelsForSize : maxDepthwiseTilePixels;
  // With one iteration to a tap column, each pixel's accumulators are short-lived. With more, all
  // of the tile's are live at once.
  if (tapRows * plan.groupInputs > dot.depth) {
    const int64_t reservedRegisters =
        dot.registers.temporaries +
        (dot.depth > 1 ? 2 * plan.tileVectors
                       : std::min(input.shape[TapColumns], maxHeldTapColumns)) +
        (hardware.vectorBytes ? 0 : depthwisePointerRegisters);
    maxPixels = std::clamp((hardware.accumulatorRegisters - reservedRegisters) /
                               (plan.tileVectors * dot.registers.perAccumulator),
                           costs.minDepthwiseTilePixels, maxPixels);
  }
  plan.tilePixels = ceilDiv(pixels, ceilDiv(pixels, maxPixels));

  // When whole lines overflow the L1 cache, one panel of a short line still fits.
  const int64_t windowBytes = tapRows * std::abs(input.strides[TapRows]) * getByteSize(input.elem);
  if (hardware.hasCaches() && dot.depth == 1 &&
      windowBytes > maxDepthwiseWindowInL1 * hardware.l1CacheBytes &&
      tapRows * pixels * hardware.vectorBytes <= hardware.l1CacheBytes)
    plan.blockLines = ceilDiv(lines, roundUp(ceilDiv(lines, maxDepthwiseBlockLines), 2));
  return plan;
}

WinogradConv CostModel::planWinograd(const Node &conv, int64_t tile) const {
  const DotInstruction dot = selectWinogradInstruction(conv, hardware);
  const Node &x = *conv.operand(0);
  const int64_t inputs = x.dim(1), outputs = conv.dim(1), points = countWinogradPoints(tile);
  const int64_t cacheBytes = hardware.l2CacheBytes;
  WinogradConv plan = {
      .tile = tile,
      .tileCounts = {conv.dim(0), ceilDiv(conv.dim(2), tile), ceilDiv(conv.dim(3), tile)},
      .blockChannels = std::min(outputs, winogradBlockVectors * dot.lanes)};
  const int64_t tileBytes = points * (inputs * getByteSize(dot.input) +
                                      plan.blockChannels * getByteSize(dot.accumulator));
  const int64_t weightBytes = points * inputs * outputs * getByteSize(dot.weight);
  int64_t stripTiles = weightBytes > maxNearWeights * cacheBytes     ? minTilesForFarWeights
                       : weightBytes > maxCachedWeights * cacheBytes ? minTilesForNearWeights
                                                                     : minTilesForCachedWeights;
  stripTiles = std::max(stripTiles, stripScratch * cacheBytes / tileBytes);
  for (int axis = 2; axis >= 0; stripTiles /= plan.tileCounts[axis--])
    plan.stripCounts[axis] = ceilDiv(plan.tileCounts[axis], std::max<int64_t>(stripTiles, 1));
  // An even count divides between two threads.
  if (plan.stripCounts[1] > 1 && countElements(plan.stripCounts) % 2 != 0 &&
      plan.stripCounts[1] < plan.tileCounts[1])
    ++plan.stripCounts[1];

  // Each branch has its own scratch, which should not be much larger than the tensors.
  const int64_t scratchBudget = std::max(totalScratch * cacheBytes, 2 * x.type().bytes());
  const int64_t scratchBytes = countElements(plan.getStripShape()) * tileBytes;
  plan.maxBranches =
      countElements(plan.stripCounts) > 1
          ? std::clamp<int64_t>(scratchBudget / scratchBytes / 2 * 2, 2, maxStripBranches)
          : channelBlockBranches;
  return plan;
}

double CostModel::estimateWinogradCycles(const Node &conv, const WinogradConv &plan) const {
  const DotInstruction dot = selectWinogradInstruction(conv, hardware);
  const int64_t inputs = conv.operand(0)->dim(1), outputs = conv.dim(1),
                points = countWinogradPoints(plan.tile);
  const int64_t stripTiles = countElements(plan.getStripShape());
  const double stripCount = static_cast<double>(countElements(plan.tileCounts)) / stripTiles;
  const ContractionShape products = {.batchCount = points,
                                     .rows = {stripTiles},
                                     .columns = outputs,
                                     .kIterations = ceilDiv(inputs, dot.depth),
                                     .rowBytes = inputs * getByteSize(dot.input)};
  const double fetchCycles =
      points * inputs * outputs * getByteSize(dot.weight) / costs.memoryBytesPerCycle;
  const int64_t vectors =
      ceilDiv(inputs, hardware.getLaneCount(dot.input)) + ceilDiv(outputs, dot.lanes);
  return combineOverlapping(fetchCycles, stripCount * planContraction(products, dot).cycles) +
         stripCount * stripTiles * points * vectors * costs.cyclesPerWinogradTransform;
}

std::optional<WinogradConv> CostModel::selectWinograd(const Node &conv) const {
  if (goal == SelectionGoal::Size || !hardware.hasCaches() || !supportsWinograd(conv))
    return std::nullopt;
  const Node &x = *conv.operand(0), &weights = *conv.operand(1);
  const DotInstruction dot = hardware.selectDotInstruction(x.elem(), weights.elem(), true);
  const int64_t iterationsPerTapRow = ceilDiv(3 * x.dim(1), dot.depth);
  const ContractionShape direct = {.rows = {conv.dim(0), conv.dim(2), conv.dim(3)},
                                   .columns = conv.dim(1),
                                   .kIterations = 3 * iterationsPerTapRow,
                                   .rowBytes = x.dim(1) * getByteSize(x.elem()),
                                   .density = estimateDensity(conv),
                                   .iterationsPerTap = iterationsPerTapRow};
  double cyclesToBeat =
      maxWinogradTimeRatio * combineOverlapping(planContraction(direct, dot).cycles,
                                                weights.type().bytes() / costs.memoryBytesPerCycle);
  std::optional<WinogradConv> best;
  for (int64_t tile : {2, 4}) {
    // Only F(4x4) has an integer form.
    if (tile == 2 && !isFloat(x.elem()))
      continue;
    const WinogradConv plan = planWinograd(conv, tile);
    if (const double cycles = estimateWinogradCycles(conv, plan); cycles < cyclesToBeat) {
      cyclesToBeat = cycles;
      best = plan;
    }
  }
  return best && (isFloat(x.elem()) || isIntegerWinogradExact(*weights.constant())) ? best
                                                                                    : std::nullopt;
}

ConvAlgorithm CostModel::selectConvAlgorithm(const Node &conv) const {
  if (conv.size() == 0)
    return DirectConv{};
  if (std::optional<WinogradConv> winograd = selectWinograd(conv))
    return *winograd;
  return hasSmallGroups(conv) ? ConvAlgorithm(DepthwiseConv{}) : DirectConv{};
}

ConvAlgorithms CostModel::selectConvAlgorithms(const Graph &graph) const {
  ConvAlgorithms algorithms;
  for (const Node *node : graph.nodes()) {
    if (node->is<op::Conv>())
      algorithms[node] = selectConvAlgorithm(*node);
    for (const Graph *body : node->bodies())
      algorithms.insert_range(selectConvAlgorithms(*body));
  }
  return algorithms;
}

} // namespace ingot
