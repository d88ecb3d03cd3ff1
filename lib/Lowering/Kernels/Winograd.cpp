// A Winograd convolution is three kernels for each strip: transform the inputs, multiply each point
// of the tile by its own matrix, and transform the products back.
#include "Contractions.h"
#include "Gemm.h"

#include "ingot/IR/Winograd.h"

namespace ingot {

/// Scratch for [images, tile rows, tile columns, channels, size, size], stored as one matrix for
/// each point, and repeated for each branch.
static BufferView addPointMatrices(ProgramBuilder &builder, ElemType elem, Shape matrixShape,
                                   int64_t channels, int64_t size, int64_t branchCount) {
  matrixShape.push_back(channels);
  // With an odd number of cache lines in a matrix, the points of a tile map to different sets.
  const int64_t line = Program::alignment / getByteSize(elem),
                pitch = roundUp(countElements(matrixShape), 2 * line) + line;
  Buffer *buffer = builder.addTemporary({elem, {branchCount, size, size, pitch}}).buffer;
  buffer->bytesPerBranch = branchCount > 1 ? buffer->bytes / branchCount : 0;
  const BufferView matrix = BufferView::makeDense(buffer, {elem, matrixShape}, getAllAxes(4));
  return matrix.insertAxis(4, size, size * pitch).insertAxis(5, size, pitch);
}

/// The output transform of F(4x4) magnifies the float rounding error of long sums, so they are
/// split into parts.
static int64_t choosePartialSumIterations(const BufferView &x, int64_t tile) {
  constexpr int64_t minPartLength = 32, maxPartCount = 4;
  const int64_t channels = x.shape[1];
  const int64_t partCount =
      isFloat(x.elem) && tile == 4 ? std::min(channels / minPartLength, maxPartCount) : 1;
  return partCount > 1 ? ceilDiv(channels, partCount) : 0;
}

static BufferView movePointsFirst(const BufferView &view) {
  return view.transpose({4, 5, 0, 1, 2, 3});
}

void lowerWinograd(ProgramBuilder &builder, const Node &node, const WinogradConv &plan,
                   const BufferView &x, const BufferView &bias, const Epilogue &epilogue) {
  constexpr int64_t channelAxis = 3;
  const int64_t size = plan.tile + 2, outputs = node.dim(1);
  const Tensor &filters = *node.operand(1)->constant();
  const BufferView weights = builder.addConstant(winograd::transformWeights(filters, size));
  builder.program.speedOnlyWeightBytes += weights.buffer->bytes - filters.type().bytes();

  const int64_t stripCount = countElements(plan.stripCounts),
                blockCount = ceilDiv(outputs, plan.blockChannels);
  const int64_t branchCount = std::min(plan.maxBranches, stripCount > 1 ? stripCount : blockCount);
  Window window = Window::fromKernel({size, size});
  window.strides = {plan.tile, plan.tile};
  const BufferView allPatches = makeWindowView(x, window, ShapeRef(plan.tileCounts).drop_front())
                                    .transpose({0, 2, 3, 1, 4, 5});
  const BufferView inputScratch =
      addPointMatrices(builder, weights.elem, plan.getStripShape(), x.shape[1], size,
                       stripCount > 1 ? branchCount : 1);
  const BufferView productScratch = addPointMatrices(builder, node.elem(), plan.getStripShape(),
                                                     plan.blockChannels, size, branchCount);

  builder.addFork(stripCount, branchCount, [&](int64_t strip) {
    BufferView patches = allPatches, inputs = inputScratch, products = productScratch;
    Epilogue pixels = epilogue;
    for (int64_t axis = 2; axis >= 0; strip /= plan.stripCounts[axis--]) {
      auto getFirstTile = [&](int64_t index) {
        return plan.tileCounts[axis] * index / plan.stripCounts[axis];
      };
      const int64_t index = strip % plan.stripCounts[axis];
      const int64_t first = getFirstTile(index), count = getFirstTile(index + 1) - first;
      patches = patches.slice(axis, first, count);
      inputs.shape[axis] = products.shape[axis] = count;
      const int64_t side = axis == 0 ? 1 : plan.tile;
      pixels = pixels.transformViews([&](const BufferView &v) {
        return v.slice(axis, first * side, std::min(count * side, v.shape[axis] - first * side));
      });
    }
    builder.addKernel({.algorithm = algorithm::WinogradInput{},
                       .operands = {{OperandName::Input, patches}},
                       .epilogue = Epilogue::makeStore(inputs)});

    builder.addFork(blockCount, branchCount, [&](int64_t block) {
      const int64_t first = block * plan.blockChannels,
                    count = std::min(plan.blockChannels, outputs - first);
      const BufferView blockProducts = products.slice(channelAxis, 0, count);
      const Epilogue blockPixels = pixels.transformViews(
          [&](const BufferView &v) { return v.slice(channelAxis, first, count); });
      lowerGemm(builder, {.input = movePointsFirst(inputs),
                          .weights = weights.slice(2, first, count),
                          .epilogue = Epilogue::makeStore(movePointsFirst(blockProducts)),
                          .batchRank = 2,
                          .multiplyAdds = blockPixels.output.size() * (filters.size() / outputs),
                          .partialSumIterations = choosePartialSumIterations(x, plan.tile)});
      builder.addKernel({.algorithm = algorithm::WinogradOutput{},
                         .operands = {{OperandName::Input, blockProducts},
                                      {OperandName::Bias, bias.slice(0, first, count)}},
                         .epilogue = blockPixels});
    });
  });
}

} // namespace ingot
