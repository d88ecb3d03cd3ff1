// How a kernel computes a value for each index of its output, and which operands it takes.
#pragma once

#include "ingot/Graph/Executable.h"
#include "ingot/Graph/Ops.h"
#include "ingot/IR/DotInstruction.h"

#include <array>

namespace ingot {

enum class OperandName : uint8_t {
  Input,
  SecondInput,
  Weights,
  Bias,
  Indices,
  Updates,
  Exponentials,
  NonzeroMask,
  LargeInputMask,
  PartialSums,
  InputNorms,
  WeightNorms,
  SegmentSums,
  ColumnSums,
  Boxes,
  Scores,
  MaxBoxesPerClass,
  IouThreshold,
  ScoreThreshold,
  SelectedCount,
  ScoreTree,
  SelectedBoxes,
  SourceBegin,
  SourceEnd,
};

StringRef getName(OperandName name);

/// What an instruction does with the memory of a view.
enum class OperandRole : uint8_t {
  Read,
  Write,
  ReadWrite,
  /// Written and then read back. Its value before and after the kernel is irrelevant.
  Scratch,
  /// Only the address of the first element is used.
  Address,
};

inline bool readsPriorValue(OperandRole role) {
  return role == OperandRole::Read || role == OperandRole::ReadWrite;
}
inline bool writesMemory(OperandRole role) {
  return role != OperandRole::Read && role != OperandRole::Address;
}

/// Which of a kernel's parallel axes are also the leading axes of an operand.
enum class SharedAxes : uint8_t { None, Batch, All };

/// The declaration of an operand. The verifier, the printer and the planners work from these.
struct OperandSpec {
  OperandName name;
  OperandRole role = OperandRole::Read;
  SharedAxes sharedAxes = SharedAxes::None;
  bool isOptional = false;
  /// Whether the kernel is done with each element when it stores the output at the same index, so
  /// that both can be the same memory.
  bool canAliasOutput = false;
  /// Whether a workspace buffer is read by whole aligned words, whatever its element type.
  bool needsFullAlignment = false;
};

/// Each algorithm's comment gives the axes of its output, and each operand's comment its own.
namespace algorithm {

/// [any...]. Only the epilogue.
struct Map {
  static constexpr std::array<OperandSpec, 0> operands = {};
  static constexpr bool hasEpilogue = true;

  bool operator==(const Map &) const = default;
};

/// [any...]. Both operands have the output's shape.
struct Gather {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input}, // The elements at index 0.
      {.name = OperandName::Indices}};
  static constexpr bool hasEpilogue = true;

  /// Of the input's gathered axis.
  int64_t stride, extent;
  bool checksBounds;

  bool operator==(const Gather &) const = default;
};

/// [kept...]
struct Reduce {
  static constexpr OperandSpec operands[] = {
      // [kept..., reduced...]
      {.name = OperandName::Input, .sharedAxes = SharedAxes::All},
      // The same shape. With this operand, both are contiguous along the last axis.
      {.name = OperandName::SecondInput, .sharedAxes = SharedAxes::All, .isOptional = true}};
  static constexpr bool hasEpilogue = true;

  ReductionKind reduction;
  /// The value to reduce, as a function of the operands.
  Expr term;

  bool operator==(const Reduce &other) const {
    return reduction == other.reduction && term.isSameAs(other.term);
  }
};

/// How a contraction's output [batch..., rows..., columns] is divided. A panel is `tileVectors`
/// vectors of columns. A tile, whose accumulators stay in registers, covers `tileExtent` indices of
/// `tileAxis` and every row axis after it. A task runs one panel over a block: `blockExtent`
/// indices of `blockAxis` and every row axis after it.
struct Tiling {
  DotInstruction dot;
  int64_t batchRank = 0;
  int64_t tileVectors = 1;
  int64_t tileAxis = 0, tileExtent = 1;
  int64_t blockAxis = 0, blockExtent = 1;
  bool prefetchesWeights = false;

  int64_t getPanelWidth() const { return tileVectors * dot.lanes; }
  int64_t countTilesPerBlock(ShapeRef outputShape) const;
  /// The extents of the loops over tasks.
  Shape getTaskShape(ShapeRef outputShape) const;
  bool operator==(const Tiling &) const = default;
};

/// [batch..., rows..., columns]: a batch of matrix products, with K split into taps and a last
/// axis.
struct Contraction {
  static constexpr OperandSpec operands[] = {
      // [batch..., rows..., taps..., K]. K is read up to a multiple of the instruction's depth.
      {.name = OperandName::Input, .sharedAxes = SharedAxes::All},
      // [batch..., panels, taps..., K iterations, panel width * depth]
      {.name = OperandName::Weights, .sharedAxes = SharedAxes::Batch, .needsFullAlignment = true},
      // [batch..., padded columns]
      {.name = OperandName::Bias, .sharedAxes = SharedAxes::Batch, .isOptional = true}};
  static constexpr bool hasEpilogue = true;

  Tiling tiling;
  /// Whether the last panel of weights may be read at its full width.
  bool hasPaddedPanels = true;
  /// If not 0, each tap is accumulated in partial sums of this many iterations, which reduces
  /// float rounding error.
  int64_t partialSumIterations = 0;

  bool operator==(const Contraction &) const = default;
};

/// A Contraction, in tiles of one row, that skips the K iterations whose inputs are all zero.
struct SparseContraction {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input},
      {.name = OperandName::Weights},
      {.name = OperandName::Bias},
      // [batch..., rows..., taps..., K iterations / 8]
      {.name = OperandName::NonzeroMask},
      // [tasks, tiles per block, panel width]
      {.name = OperandName::PartialSums, .role = OperandRole::Scratch},
      // Like NonzeroMask, for the iterations with an input above maxSmallInput. With it, a
      // pair-saturating instruction accumulates the other iterations in 16 bits.
      {.name = OperandName::LargeInputMask, .isOptional = true}};
  static constexpr bool hasEpilogue = true;

  /// Non-saturating weight pairs times small inputs fit 16 bits for this many iterations.
  static constexpr int64_t smallIterations = 4, maxSmallInput = 63;
  static_assert(smallIterations * maxSmallInput * 128 <= INT16_MAX);

  Tiling tiling;
  /// A block runs this many iterations at a time, so that their weights stay in the L1 cache.
  int64_t chunkIterations;

  bool operator==(const SparseContraction &) const = default;
};

/// U8 [n]: one bit for each 32-bit word of the input, set if the word is not zero.
struct NonzeroMask {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Input}}; // 32 * n bytes
  static constexpr bool hasEpilogue = false;
  static constexpr int64_t inputBytesPerByte = 32;

  /// The bits of each word that are tested.
  uint32_t testedBits = UINT32_MAX;

  bool operator==(const NonzeroMask &) const = default;
};

/// I32 [rows..., 1 + segments]. A row starts with the mean of its inputs, in both halves of a word.
/// For each segment of K, the norm of the centered inputs follows: the greater of the norms of the
/// even pairs and of the odd pairs.
struct InputNorms {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Input}}; // U8 [rows..., K]
  static constexpr bool hasEpilogue = false;
  static constexpr int64_t segmentIterations = 8, segmentInputs = 4 * segmentIterations;

  bool operator==(const InputNorms &) const = default;
};

/// A Contraction without taps, for a pair-saturating instruction. It accumulates a segment of K in
/// 16 bits if the norms of its inputs and weights prove that the sum fits.
struct Int16Contraction {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input},
      {.name = OperandName::Weights},
      {.name = OperandName::Bias},
      {.name = OperandName::InputNorms},
      // [batch..., panels, segments]: the maximum norm of the weights of a 16-bit lane.
      {.name = OperandName::WeightNorms},
      // [batch..., panels, segments, 2 * panel width]: each lane's sum of weights, negated.
      {.name = OperandName::SegmentSums},
      // [batch..., panels, panel width]: each column's sum of weights.
      {.name = OperandName::ColumnSums}};
  static constexpr bool hasEpilogue = true;

  Tiling tiling;

  bool operator==(const Int16Contraction &) const = default;
};

/// [images, lines, pixels, channels]: a convolution of many small groups, with one output channel
/// in each lane. For each tap column, K runs over the `groupInputs` channels of each tap row.
struct Depthwise {
  enum Axis : uint8_t { Images, Lines, Pixels, Channels, TapRows, TapColumns };
  static constexpr OperandSpec operands[] = {
      // [images, lines, pixels, input channels, tap rows, tap columns]
      {.name = OperandName::Input, .sharedAxes = SharedAxes::All},
      // [panels, K iterations, tap columns, panel width * depth]
      {.name = OperandName::Weights},
      // [padded channels]
      {.name = OperandName::Bias}};
  static constexpr bool hasEpilogue = true;

  DotInstruction dot;
  int64_t groupInputs = 1, groupOutputs = 1;
  int64_t tileVectors = 1;
  int64_t tilePixels = 1;
  /// A panel runs over this many lines before the next panel starts.
  int64_t blockLines = 1;

  int64_t getPanelWidth() const { return tileVectors * dot.lanes; }
  bool operator==(const Depthwise &) const = default;
};

/// [images, tile rows, tile columns, channels, size, size], from image patches of that shape.
struct WinogradInput {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Input}};
  static constexpr bool hasEpilogue = false;

  bool operator==(const WinogradInput &) const = default;
};

/// [images, height, width, channels]
struct WinogradOutput {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input}, // [images, tile rows, tile columns, channels, size, size]
      {.name = OperandName::Bias}}; // [channels]
  static constexpr bool hasEpilogue = true;

  bool operator==(const WinogradOutput &) const = default;
};

/// [rows..., length], as are both operands.
struct Softmax {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input, .sharedAxes = SharedAxes::All, .canAliasOutput = true},
      // May be the input itself.
      {.name = OperandName::Exponentials,
       .role = OperandRole::Scratch,
       .sharedAxes = SharedAxes::All,
       .canAliasOutput = true}};
  static constexpr bool hasEpilogue = true;

  bool logarithm;

  bool operator==(const Softmax &) const = default;
};

/// [rows..., length], as is the input.
struct Normalize {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Input, .sharedAxes = SharedAxes::All, .canAliasOutput = true}};
  static constexpr bool hasEpilogue = true;

  double epsilon;
  bool center;

  bool operator==(const Normalize &) const = default;
};

/// [rows..., length], as is the input.
struct Scan {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Input}};
  static constexpr bool hasEpilogue = false;

  ReductionKind reduction;

  bool operator==(const Scan &) const = default;
};

/// [rows..., length], as is the input. Only the first `topK` indices of a row are defined.
struct ArgSort {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Input}};
  static constexpr bool hasEpilogue = false;

  bool descending;
  int64_t topK;

  bool operator==(const ArgSort &) const = default;
};

/// The rows of op::NonMaxSuppression, whose operands are the first five.
struct NonMaxSuppression {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::Boxes},
      {.name = OperandName::Scores},
      {.name = OperandName::MaxBoxesPerClass},
      {.name = OperandName::IouThreshold},
      {.name = OperandName::ScoreThreshold},
      {.name = OperandName::SelectedCount, .role = OperandRole::Write},
      // I32: the levels of getTreeLevels(), concatenated.
      {.name = OperandName::ScoreTree, .role = OperandRole::Scratch},
      // F32 [fieldsPerBox, capacity in whole vectors + one vector]
      {.name = OperandName::SelectedBoxes, .role = OperandRole::Scratch}};
  static constexpr bool hasEpilogue = false;
  static constexpr int64_t fieldsPerBox = 5;

  bool centered;
  int64_t treeFanout;

  /// The extent of each level from the leaves up, padded to a multiple of `treeFanout`.
  Shape getTreeLevels(int64_t scoreCount) const;
  bool operator==(const NonMaxSuppression &) const = default;
};

/// [n, rest...], updated in place.
struct Scatter {
  static constexpr OperandSpec operands[] = {{.name = OperandName::Indices},  // [m]
                                             {.name = OperandName::Updates}}; // [m, rest...]
  static constexpr bool hasEpilogue = false;
  static constexpr OperandRole outputRole = OperandRole::ReadWrite;

  std::optional<ReductionKind> reduction;
  /// The run's status if an index is out of range.
  RunStatus failure = RunStatus::IndexOutOfRange;

  bool operator==(const Scatter &) const = default;
};

/// A memmove of whole blocks of words. Each view is one block, so that moves of any length share
/// their code.
struct Move {
  static constexpr OperandSpec operands[] = {
      {.name = OperandName::SourceBegin},
      {.name = OperandName::SourceEnd, .role = OperandRole::Address}};
  static constexpr bool hasEpilogue = false;

  bool operator==(const Move &) const = default;
};

} // namespace algorithm

using Algorithm =
    std::variant<algorithm::Map, algorithm::Gather, algorithm::Reduce, algorithm::Contraction,
                 algorithm::SparseContraction, algorithm::NonzeroMask, algorithm::Int16Contraction,
                 algorithm::InputNorms, algorithm::Depthwise, algorithm::WinogradInput,
                 algorithm::WinogradOutput, algorithm::Softmax, algorithm::Normalize,
                 algorithm::Scan, algorithm::ArgSort, algorithm::NonMaxSuppression,
                 algorithm::Scatter, algorithm::Move>;

/// The declarations of one algorithm.
struct AlgorithmSignature {
  ArrayRef<OperandSpec> operands;
  OperandRole outputRole = OperandRole::Write;
  /// If not, the kernel's epilogue must be a plain store.
  bool hasEpilogue = true;

  /// Returns null if the algorithm has no such operand.
  const OperandSpec *findOperand(OperandName name) const;
};

AlgorithmSignature getSignature(const Algorithm &algorithm);

} // namespace ingot
