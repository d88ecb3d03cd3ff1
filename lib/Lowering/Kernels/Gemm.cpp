#include "Gemm.h"

#include "Fraction.h"
#include "NormTables.h"
#include "Packing.h"

#include <cmath>

namespace ingot {
namespace {

using algorithm::NonzeroMask;

/// A deep instruction is mostly padding on a tap that fills a small fraction of it, so each row's
/// taps are then copied together.
constexpr int64_t minDepthForIm2col = 16;
constexpr Fraction maxTapForIm2col = {1, 4};
/// Windows overlap, but each row of a block is taken to add at least K / this many inputs.
constexpr int64_t maxWindowOverlap = 8;
/// Run-time weights with contiguous columns are packed only if there are enough rows, and they
/// exceed a fraction of the L2 cache.
constexpr int64_t minRowsForPacking = 64;
constexpr Fraction maxUnpackedWeights = {1, 8};
/// A float window of at least this K is summed one tap at a time, if the taps are not short.
constexpr int64_t minKForPartialSums = 128, minPartialSumLength = 16;

/// Each tap of the input must start at a whole byte of its mask. A skipped product must also be
/// zero, which it is not for an infinite or NaN weight.
bool canSkipZeros(const BufferView &input, const BufferView &weights) {
  auto isMaskAligned = [&](int64_t elements) {
    return elements >= 0 &&
           elements * getByteSize(input.elem) % NonzeroMask::inputBytesPerByte == 0;
  };
  if (!weights.isConstant() || !input.isContiguousAlong(input.rank() - 1) ||
      !isMaskAligned(input.shape.back()) ||
      !llvm::all_of(ShapeRef(input.dropBroadcast().broadcastTo(input.shape).strides).drop_back(),
                    isMaskAligned))
    return false;
  const Tensor &values = weights.buffer->contents;
  return values.elem() != ElemType::F32 ||
         llvm::all_of(values.values<float>(), [](float w) { return std::isfinite(w); });
}

/// Computes the mask of all the memory that `input` spans, and returns it with the axes of `input`.
BufferView addNonzeroMask(ProgramBuilder &builder, const BufferView &input, NonzeroMask plan = {}) {
  const int64_t inputsPerByte = NonzeroMask::inputBytesPerByte / getByteSize(input.elem);
  const Shape lastIndex =
      llvm::map_to_vector<6>(input.shape, [](int64_t extent) { return extent - 1; });
  const int64_t bytes = (computeOffset(lastIndex, input.strides) + 1) / inputsPerByte;
  // The contraction reads it 64 bits at a time.
  BufferView mask = builder.addTemporary({ElemType::U8, {bytes + 8}}).slice(0, 0, bytes);
  const BufferView flatInput = {
      input.buffer, input.elem, input.offset, {bytes * inputsPerByte}, {1}};
  builder.addKernel({.algorithm = plan,
                     .operands = {{OperandName::Input, flatInput}},
                     .epilogue = Epilogue::makeStore(mask)});
  mask.shape = input.shape;
  mask.shape.back() /= inputsPerByte;
  mask.strides =
      llvm::map_to_vector<6>(input.strides, [&](int64_t stride) { return stride / inputsPerByte; });
  mask.strides.back() = 1;
  return mask;
}

class GemmLowering : GemmOperands {
public:
  GemmLowering(ProgramBuilder &builder, GemmOperands operands)
      : GemmOperands(std::move(operands)), builder(builder), hardware(builder.target.hardware) {}

  void lower() {
    mergeInputAxes();
    reshapeWeights();
    selectInstruction();
    padInputToDepth();
    planAndPackWeights();
    switch (plan.kind) {
    case ContractionPlan::Kind::Dense:
      return addDenseKernel();
    case ContractionPlan::Kind::Int16Accumulation:
      return addInt16Kernel();
    case ContractionPlan::Kind::Sparse:
      return addSparseKernel();
    }
  }

private:
  ShapeRef getRows() const {
    return ShapeRef(input.shape).slice(batchRank, firstKAxis - batchRank);
  }
  int64_t getColumnCount() const { return epilogue.output.shape.back(); }
  int64_t getK() const { return countElements(ShapeRef(input.shape).drop_front(firstKAxis)); }
  int64_t getKPerTap() const { return input.shape.back(); }

  /// Leaves the input as [batch..., rows..., taps..., K], with as few axes as possible.
  void mergeInputAxes() {
    SmallVector<BufferView *> rowViews = epilogue.getViews();
    rowViews.push_back(&input);
    firstKAxis = batchRank + mergeAxes(rowViews, batchRank, epilogue.output.rank() - batchRank - 1);
    mergeAxes(&input, firstKAxis, input.rank() - firstKAxis);
    const int64_t depth = hardware.selectDotInstruction(input.elem, weights.elem, false).depth;
    if (depth > 1 && !input.isContiguousAlong(input.rank() - 1))
      input = input.insertAxis(input.rank(), 1, 1);
    if (getKPerTap() <= maxTapForIm2col * depth && depth >= minDepthForIm2col &&
        input.rank() > firstKAxis + 1) {
      input = builder.makeRowMajor(input);
      mergeAxes(&input, firstKAxis, input.rank() - firstKAxis);
    }
  }

  /// Gives the weights the K axes of the input.
  void reshapeWeights() {
    Shape shape(ShapeRef(weights.shape).take_front(batchRank + 1));
    shape.append(input.shape.begin() + firstKAxis, input.shape.end());
    const std::optional<BufferView> reshaped = weights.tryReshape(shape);
    weights = reshaped ? *reshaped : *builder.makeRowMajor(weights).tryReshape(shape);
  }

  void selectInstruction() {
    dot = hardware.selectDotInstruction(input.elem, weights.elem, /*hasNonSaturatingPairs=*/true);
    if (dot.saturatesPairs && !provesNonSaturatingPairs(builder, weights))
      dot =
          hardware.selectDotInstruction(input.elem, weights.elem, /*hasNonSaturatingPairs=*/false);
  }

  /// An iteration reads `depth` adjacent inputs. Those past the end of K are multiplied by zero
  /// weights, but must lie within the buffer.
  void padInputToDepth() {
    const int64_t overread = roundUp(getKPerTap(), dot.depth) - getKPerTap(),
                  elemBytes = getByteSize(input.elem);
    const ByteRange range = input.computeByteRange();
    const int64_t begin = range.begin / elemBytes, end = range.end / elemBytes;
    if (overread == 0 || (end + overread) * elemBytes <= input.buffer->bytes)
      return;
    if (input.isWorkspace()) {
      input.buffer->bytes = (end + overread) * elemBytes;
      return;
    }
    const BufferView flat = {input.buffer, input.elem, begin, {end - begin}, {1}};
    input.buffer = builder.makeZeroPadded(flat, {end + overread - begin}).buffer;
    input.offset -= begin;
  }

  ContractionShape describeShape() const {
    const int64_t k = getK(), kPerTap = getKPerTap(),
                  rowStride = std::abs(input.strides[firstKAxis - 1]);
    ContractionShape shape = {
        .batchCount = countElements(ShapeRef(input.shape).take_front(batchRank)),
        .rows = Shape(getRows()),
        .columns = getColumnCount(),
        .kIterations = k / kPerTap * ceilDiv(kPerTap, dot.depth),
        .rowBytes =
            std::clamp(rowStride, ceilDiv(k, maxWindowOverlap), k) * getByteSize(input.elem),
        .allowsInt16Accumulation =
            dot.saturatesPairs && kPerTap == k && k % algorithm::InputNorms::segmentInputs == 0};
    if (canSkipZeros(input, weights)) {
      shape.density = density;
      shape.iterationsPerTap = kPerTap / dot.depth;
    }
    return shape;
  }

  bool shouldPackWeights() const {
    if (weights.isConstant() || dot.depth > 1 || !weights.isContiguousAlong(batchRank))
      return true;
    return hardware.hasCaches() && countElements(getRows()) >= minRowsForPacking &&
           getColumnCount() * getK() * getByteSize(weights.elem) >
               maxUnpackedWeights * hardware.l2CacheBytes;
  }

  /// If the same weights were packed before, their panel width constrains the plan.
  void planAndPackWeights() {
    ContractionShape shape = describeShape();
    const BufferView cacheKey = weights.insertAxis(batchRank, dot.depth, 0);
    const BufferView *cached = builder.findPackedWeights(cacheKey);
    wasPackedBefore = cached != nullptr;
    if (cached)
      shape.tileVectors = cached->shape.back() / (dot.lanes * dot.depth);

    plan = builder.costModel.planContraction(shape, dot);
    algorithm::Tiling &tiling = plan.tiling;
    tiling.batchRank = batchRank;
    tiling.tileAxis += batchRank;
    tiling.blockAxis += batchRank;
    tiling.prefetchesWeights &= weights.isConstant();

    const int64_t width = tiling.getPanelWidth();
    if (cached && shape.tileVectors == tiling.tileVectors) {
      panels = *cached;
    } else if (shouldPackWeights()) {
      panels = packWeights(builder, weights, batchRank, width, dot.depth);
      builder.cachePackedWeights(cacheKey, panels);
    } else {
      panels = weights.splitAxis(batchRank, width)
                   .transpose(getOrderWithAxisLast(weights.rank() + 1, batchRank + 1));
    }
  }

  /// The input, the weights and any bias. Only the dense kernel can do without a bias.
  OperandList makeCommonOperands() {
    OperandList operands = {{OperandName::Input, input}, {OperandName::Weights, panels}};
    if (!bias && plan.kind != ContractionPlan::Kind::Dense)
      bias = builder.addConstant(
          Tensor(dot.accumulator, ShapeRef(weights.shape).take_front(batchRank + 1)));
    if (bias)
      operands.push_back(
          {OperandName::Bias,
           builder.padToMultiples(*bias, {{batchRank, plan.tiling.getPanelWidth()}})});
    return operands;
  }

  void addContraction(Algorithm algorithm, OperandList operands) {
    builder.addKernel({.algorithm = std::move(algorithm),
                       .operands = std::move(operands),
                       .epilogue = epilogue,
                       .multiplyAdds = multiplyAdds,
                       .estimatedCycles = plan.cycles});
  }

  void addDenseKernel() {
    const bool sumsEachTap = builder.target.costs.usesPartialFloatSums && isFloat(input.elem) &&
                             getK() >= minKForPartialSums && getKPerTap() >= minPartialSumLength &&
                             getKPerTap() < getK();
    addContraction(algorithm::Contraction{.tiling = plan.tiling,
                                          .hasPaddedPanels = shouldPackWeights(),
                                          .partialSumIterations =
                                              sumsEachTap ? getKPerTap() : partialSumIterations},
                   makeCommonOperands());
  }

  void addInt16Kernel() {
    OperandList operands = makeCommonOperands();
    const OperandList tables = addWeightNormTables(builder, panels);
    operands.push_back({OperandName::InputNorms, addInputNorms(builder, input)});
    operands.append(tables);
    for (const Operand &table : tables)
      builder.program.speedOnlyWeightBytes += wasPackedBefore ? 0 : table.view.buffer->bytes;
    addContraction(algorithm::Int16Contraction{plan.tiling}, std::move(operands));
  }

  void addSparseKernel() {
    const algorithm::Tiling &tiling = plan.tiling;
    const ShapeRef outputShape = epilogue.output.shape;
    OperandList operands = makeCommonOperands();
    operands.push_back({OperandName::NonzeroMask, addNonzeroMask(builder, input)});
    const bool hasSeveralChunks = getK() / dot.depth > plan.chunkIterations;
    const Shape partialSums = {countElements(tiling.getTaskShape(outputShape)),
                               hasSeveralChunks ? tiling.countTilesPerBlock(outputShape) : 0,
                               tiling.getPanelWidth()};
    operands.push_back(
        {OperandName::PartialSums, builder.addTemporary({dot.accumulator, partialSums})});
    if (dot.saturatesPairs) {
      constexpr uint32_t largeBits =
          0x01010101U * static_cast<uint8_t>(~algorithm::SparseContraction::maxSmallInput);
      operands.push_back(
          {OperandName::LargeInputMask, addNonzeroMask(builder, input, {.testedBits = largeBits})});
    }
    addContraction(algorithm::SparseContraction{tiling, plan.chunkIterations}, std::move(operands));
  }

  ProgramBuilder &builder;
  const HardwareInfo &hardware;
  int64_t firstKAxis = 0;
  DotInstruction dot;
  ContractionPlan plan;
  /// The weights, in the kernel's layout.
  BufferView panels;
  bool wasPackedBefore = false;
};

} // namespace

void lowerGemm(ProgramBuilder &builder, GemmOperands operands) {
  GemmLowering(builder, std::move(operands)).lower();
}

} // namespace ingot
