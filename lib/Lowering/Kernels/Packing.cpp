#include "Packing.h"

#include "ingot/Graph/IntegerEncoding.h"

namespace ingot {

bool provesNonSaturatingPairs(ProgramBuilder &builder, const BufferView &weights) {
  if (!weights.isConstant() || weights.elem != ElemType::I8)
    return false;
  const BufferView pairs = builder.padToMultiples(weights, {{weights.rank() - 1, 2}});
  return hasNonSaturatingPairs(
      {reinterpret_cast<const int8_t *>(pairs.data()), static_cast<size_t>(pairs.size())});
}

BufferView packWeights(ProgramBuilder &builder, const BufferView &weights, int64_t batchRank,
                       int64_t width, int64_t depth) {
  const int64_t kAxis = weights.rank() - 1;
  const bool needsPadding =
      weights.shape[batchRank] % width != 0 || weights.shape[kAxis] % depth != 0;
  const BufferView padded =
      needsPadding ? builder.padToMultiples(weights, {{batchRank, width}, {kAxis, depth}})
                   : weights;
  BufferView blocked = padded.splitAxis(kAxis, depth).splitAxis(batchRank, width);
  Shape order = getOrderWithAxisLast(blocked.rank() - 1, batchRank + 1);
  order.push_back(blocked.rank() - 1);
  blocked = blocked.transpose(order);
  Shape shape(ShapeRef(blocked.shape).drop_back());
  shape.back() *= depth;
  BufferView packed = builder.makeRowMajor(blocked);
  // A scalar core loads two words of weights at once, which faults unless they are aligned.
  if (!builder.target.hardware.vectorBytes && depth > 1 &&
      (packed.isIo() || packed.offset % depth != 0)) {
    const BufferView aligned = builder.addTemporary({packed.elem, packed.shape});
    builder.addCopy(std::exchange(packed, aligned), aligned);
  }
  return *packed.tryReshape(shape);
}

std::optional<BufferView> foldZeroPointIntoBias(ProgramBuilder &builder, const Node &node,
                                                const BufferView &weights, int64_t kRank) {
  const Shape shape(ShapeRef(weights.shape).drop_back(kRank));
  const Tensor *bias = getBias(node) ? getBias(node)->constant() : nullptr;
  const auto zeroPoint = static_cast<uint64_t>(getInputZeroPoint(node));
  if (zeroPoint == 0)
    return bias ? builder.addConstant(*bias).broadcastTo(shape) : std::optional<BufferView>();
  const Tensor values =
      Tensor::fromBytes({weights.elem, weights.shape}, builder.makeRowMajor(weights).data());
  Tensor folded(ElemType::I32, shape);
  const int64_t k = values.size() / folded.size();
  for (int64_t column = 0; column < folded.size(); ++column) {
    int64_t weightSum = 0;
    for (int64_t i = 0; i < k; ++i)
      weightSum += values.get(column * k + i).asInt();
    const int64_t original = bias ? bias->get(column % bias->size()).asInt() : 0;
    folded.set(column, Scalar(ElemType::I32, original - zeroPoint * weightSum));
  }
  return builder.addConstant(folded);
}

} // namespace ingot
