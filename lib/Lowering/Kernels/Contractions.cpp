#include "Contractions.h"

#include "Gemm.h"
#include "Packing.h"
#include "Sparsity.h"

namespace ingot {
namespace {

/// `x` is [N, spatial..., input channels, taps...], and the weights have the node's layout.
void lowerDepthwise(ProgramBuilder &builder, const Node &node, BufferView x, BufferView weights,
                    const BufferView &bias, Epilogue epilogue) {
  if (node.rank() == 3) {
    x = x.insertAxis(3, 1, 0).insertAxis(1, 1, 0);
    weights = weights.insertAxis(2, 1, 0);
    epilogue = epilogue.transformViews([](const BufferView &v) { return v.insertAxis(1, 1, 0); });
  }
  // K runs down the tap rows, so that adjacent pixels share each column of inputs.
  const int64_t channels = node.dim(1), groupInputs = weights.shape[1];
  BufferView columns = weights.transpose({0, 3, 2, 1});
  columns = *builder.makeRowMajor(columns).tryReshape(
      {channels, columns.shape[1], columns.shape[2] * groupInputs});
  const DotInstruction dot = builder.target.hardware.selectDepthwiseInstruction(
      x.elem, weights.elem, provesNonSaturatingPairs(builder, columns));
  const algorithm::Depthwise plan =
      builder.costModel.planDepthwise(x, {.dot = dot,
                                          .groupInputs = groupInputs,
                                          .groupOutputs = channels / node.as<op::Conv>()->groups});
  const BufferView packed = packWeights(builder, columns, 0, plan.getPanelWidth(), dot.depth);
  builder.addKernel(
      {.algorithm = plan,
       .operands = {{OperandName::Input, x},
                    {OperandName::Weights, packed.transpose({0, 2, 1, 3})},
                    {OperandName::Bias, builder.padToMultiples(bias, {{0, plan.getPanelWidth()}})}},
       .epilogue = epilogue,
       .multiplyAdds = node.multiplyAdds()});
}

/// Run-time weights that are contiguous along K would have to be transposed, which a few rows do
/// not amortize. An example is a decoder's query against its cached keys.
bool shouldLowerAsReduction(const Node &node, const BufferView &weights,
                            const CostParameters &costs) {
  constexpr int64_t minK = 16;
  const int64_t kAxis = weights.rank() - 2;
  return isFloat(node.elem()) && !getBias(node) && !weights.isConstant() &&
         weights.strides[kAxis] == 1 && weights.shape[kAxis] >= minK &&
         node.multiplyAdds() <= costs.maxReductionMatMulRows * weights.dropBroadcast().size();
}

/// Both operands have the node's batch axes.
void lowerAsReduction(ProgramBuilder &builder, const Node &node, const BufferView &x,
                      const BufferView &weights, const Epilogue &epilogue) {
  const int64_t rank = node.rank();
  const BufferView columns = weights.transpose(getOrderWithAxisLast(rank, rank - 2));
  builder.addKernel(
      {.algorithm = algorithm::Reduce{ReductionKind::Sum,
                                      Expr::operand(0, x.elem) * Expr::operand(1, x.elem)},
       .operands = {{OperandName::Input, columns.insertAxis(rank - 2, node.dim(-2), 0)},
                    {OperandName::SecondInput, x.insertAxis(rank - 1, node.dim(-1), 0)}},
       .epilogue = epilogue,
       .multiplyAdds = node.multiplyAdds()});
}

} // namespace

BufferView makeWindowView(const BufferView &x, const Window &window, ShapeRef outputExtents) {
  BufferView result = x;
  for (auto [axis, extent] : llvm::enumerate(outputExtents)) {
    result.shape[axis + 2] = extent;
    result.strides[axis + 2] *= window.strides[axis];
    result = result.insertAxis(result.rank(), window.kernel[axis],
                               x.strides[axis + 2] * window.dilations[axis]);
  }
  return result;
}

void lowerConv(ProgramBuilder &builder, const Node &node, const ConvAlgorithm &algorithm,
               const BufferView &x, const BufferView &weights, const Epilogue &epilogue) {
  const auto &conv = *node.as<op::Conv>();
  const int64_t rank = node.rank(), channels = node.dim(1), groups = conv.groups;
  const Shape imageOrder = getChannelsLastOrder(rank);
  const Epilogue pixels = builder.makeOperandsContiguous(
      epilogue.transformViews([&](const BufferView &v) { return v.transpose(imageOrder); }));
  const std::optional<BufferView> bias = foldZeroPointIntoBias(builder, node, weights, rank - 1);
  auto getBiasOrZeros = [&] {
    return bias ? *bias : builder.addConstant(Tensor(node.elem(), {channels}));
  };
  if (const auto *winograd = std::get_if<WinogradConv>(&algorithm))
    return lowerWinograd(builder, node, *winograd, x, getBiasOrZeros(), pixels);

  const BufferView windows = makeWindowView(x, conv.window, ShapeRef(node.shape()).drop_front(2));
  if (std::holds_alternative<DepthwiseConv>(algorithm)) {
    Shape order = getAllAxes(windows.rank());
    llvm::copy(imageOrder, order.begin());
    return lowerDepthwise(builder, node, windows.transpose(order), weights, getBiasOrZeros(),
                          pixels);
  }

  // Each group is one matrix product of a batch. The channels of `view` are its last axis.
  auto moveGroupsFirst = [&](const BufferView &view) {
    const int64_t last = view.rank() - 1;
    Shape order = invertPermutation(getOrderWithAxisLast(last + 1, 0));
    order.push_back(last + 1);
    return view.splitAxis(last, view.shape[last] / groups).transpose(order);
  };
  lowerGemm(builder,
            {.input = moveGroupsFirst(windows.transpose(getChannelsLastOrder(windows.rank()))),
             .weights = weights.transpose(imageOrder).splitAxis(0, channels / groups),
             .bias = bias ? moveGroupsFirst(*bias) : bias,
             .epilogue = pixels.transformViews(moveGroupsFirst),
             .batchRank = 1,
             .multiplyAdds = node.multiplyAdds(),
             .density = estimateDensity(node)});
}

void lowerMatMul(ProgramBuilder &builder, const Node &node, const BufferView &x,
                 const BufferView &weights, const Epilogue &epilogue) {
  const int64_t rank = node.rank();
  auto broadcastBatch = [&](const BufferView &matrix) {
    Shape shape = node.shape();
    llvm::copy(ShapeRef(matrix.shape).take_back(2), shape.end() - 2);
    return matrix.broadcastTo(shape);
  };
  const BufferView left = broadcastBatch(builder.makeContiguous(x, getAllAxes(x.rank())));
  BufferView right = broadcastBatch(weights);
  if (shouldLowerAsReduction(node, right, builder.target.costs))
    return lowerAsReduction(builder, node, left, right, epilogue);

  // Batch axes that share their weights become row axes.
  Shape order = getAllAxes(rank);
  const int64_t batchRank =
      std::stable_partition(order.begin(), order.end() - 2,
                            [&](int64_t axis) { return right.strides[axis] != 0; }) -
      order.begin();
  Shape weightOrder(ShapeRef(order).take_front(batchRank));
  weightOrder.append({rank - 1, rank - 2});
  right = right.transpose(weightOrder);

  lowerGemm(builder, {.input = left.transpose(order),
                      .weights = right,
                      .bias = foldZeroPointIntoBias(builder, node, right, 1),
                      .epilogue = builder.makeOperandsContiguous(epilogue.transformViews(
                          [&](const BufferView &v) { return v.transpose(order); })),
                      .batchRank = batchRank,
                      .multiplyAdds = node.multiplyAdds(),
                      .density = estimateDensity(node)});
}

} // namespace ingot
