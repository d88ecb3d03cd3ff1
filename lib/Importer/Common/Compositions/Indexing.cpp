#include "Common/Compositions/Indexing.h"

#include "Common/Compositions/Layout.h"

namespace ingot::importer::compose {
namespace {

/// A row-major index, built an axis at a time, that is -1 if any coordinate is out of range.
class FlatIndex {
public:
  /// Appends an axis whose coordinate is known to be inside it.
  void append(const Expr &coordinate, int64_t extent) {
    index = index ? index * extent + coordinate : coordinate;
  }
  void appendIndex(const Expr &axisIndex, int64_t extent) {
    Expr coordinate = wrapNegativeIndex(cast(axisIndex, ElemType::I64), extent);
    Expr inside = (coordinate >= 0) & (coordinate < extent);
    valid = valid ? valid & inside : inside;
    append(coordinate, extent);
  }
  Expr get() const {
    if (valid)
      return select(valid, index, -1);
    return index ? index : Expr(ElemType::I64, 0);
  }

private:
  Expr index, valid;
};

bool checkIndices(Builder &b, const Node *indices) {
  if (indices->elem() != ElemType::I32 && indices->elem() != ElemType::I64)
    b.fail("indices must be i32 or i64, not {0}", indices->elem());
  return !b.failed();
}

Node *buildElementIndices(Builder &b, Node *data, Node *indices, int64_t axis) {
  axis = b.resolveAxis(axis, data->rank());
  FlatIndex index;
  bool fits = checkIndices(b, indices) && indices->rank() == data->rank();
  for (auto [other, extent] : llvm::enumerate(data->shape())) {
    fits = fits && (other == axis || indices->dim(other) <= extent);
    if (other == axis)
      index.appendIndex(Expr::operand(0, indices->elem()), extent);
    else
      index.append(Expr::index(other), extent);
  }
  if (!fits)
    return b.fail("indices {0} do not fit data {1}", indices->type(), data->type());
  return b.map(indices, index.get());
}

/// `data` with the axes that `indices` address merged into the first, and the indices along that.
std::pair<Node *, Node *> buildSliceIndices(Builder &b, Node *data, Node *indices,
                                            int64_t batchRank) {
  int64_t depth = indices->dim(-1);
  if (!checkIndices(b, indices) || batchRank < 0 || batchRank >= indices->rank() ||
      batchRank + depth > data->rank() ||
      ShapeRef(data->shape()).take_front(batchRank) !=
          ShapeRef(indices->shape()).take_front(batchRank))
    return {data, b.fail("indices {0} do not fit data {1}", indices->type(), data->type())};
  FlatIndex index;
  SmallVector<Node *> coordinates;
  for (int64_t axis : getAllAxes(batchRank))
    index.append(Expr::index(axis), data->dim(axis));
  for (int64_t i : getAllAxes(depth)) {
    coordinates.push_back(squeeze(b, b.slice(indices, -1, i, 1), -1));
    index.appendIndex(Expr::operand(i, indices->elem()), data->dim(batchRank + i));
  }
  return {reshapeAxes(b, data, 0, batchRank + depth, {multiplyExtents(data, 0, batchRank + depth)}),
          b.map(coordinates, index.get(), ShapeRef(indices->shape()).drop_back())};
}

Node *scatterMean(Builder &b, Node *rows, Node *indices, Node *updates) {
  using enum ElemType;
  const op::Scatter sum = {ReductionKind::Sum};
  const Scalar one(I64, 1);
  Node *counts = b.add(sum, {b.fill({rows->dim(0)}, one), indices, b.fill(indices->shape(), one)});
  counts = alignAt(b, counts, 0, rows->rank());
  auto sumTerms = [&](function_ref<Expr(Expr)> getTerm) {
    return b.add(sum, {b.map(rows, getTerm), indices, b.map(updates, getTerm)});
  };
  if (isFloat(rows->elem()))
    return b.map(b.add(sum, {rows, indices, updates}), counts,
                 [](const Expr &total, const Expr &n) { return total / cast(n, total.type()); });
  // The upper and lower 32 bits are summed separately, so that neither sum overflows.
  constexpr int64_t base = int64_t{1} << 32;
  const ElemType wideType = rows->elem() == U64 ? U64 : I64;
  auto getLowPart = [&](const Expr &x) { return cast(x, wideType) & (base - 1); };
  auto getHighPart = [&](const Expr &x) { return (cast(x, wideType) - getLowPart(x)) / base; };
  Node *highSums = sumTerms(getHighPart);
  return b.map(highSums, sumTerms(getLowPart), counts,
               [&](const Expr &high, const Expr &low, const Expr &count) {
                 Expr n = cast(count, wideType), carry = (high % n + n) % n;
                 return cast((high - carry) / n * base + (carry * base + low) / n, rows->elem());
               });
}

Node *scatterRows(Builder &b, Node *rows, Node *indices, Node *updates, ScatterMode mode) {
  if (updates->shape() != spliceShape(rows->shape(), 0, 1, indices->shape()))
    return b.fail("updates {0} do not have one entry for each index", updates->type());
  if (mode.isMean && (rows->elem() == ElemType::Bool || updates->elem() != rows->elem()))
    return b.fail("there is no mean of {0} and {1}", rows->elem(), updates->elem());
  Node *indexVector = b.reshape(indices, {indices->size()});
  Node *updateRows = reshapeAxes(b, updates, 0, indices->rank(), {indices->size()});
  return mode.isMean ? scatterMean(b, rows, indexVector, updateRows)
                     : b.add(op::Scatter{mode.reduction}, {rows, indexVector, updateRows});
}

} // namespace

Node *gather(Builder &b, Node *data, Node *indices, int64_t axis) {
  checkIndices(b, indices);
  return b.gather(
      data, b.map(indices, [&](const Expr &i) { return wrapNegativeIndex(i, data->dim(axis)); }),
      axis);
}

Node *gatherElements(Builder &b, Node *data, Node *indices, int64_t axis) {
  return b.gather(b.reshape(data, {data->size()}), buildElementIndices(b, data, indices, axis), 0);
}

Node *gatherSlices(Builder &b, Node *data, Node *indices, int64_t batchRank) {
  auto [rows, rowIndices] = buildSliceIndices(b, data, indices, batchRank);
  return b.gather(rows, rowIndices, 0);
}

Node *scatterElements(Builder &b, Node *data, Node *indices, Node *updates, int64_t axis,
                      ScatterMode mode) {
  Node *flatIndices = buildElementIndices(b, data, indices, axis);
  return b.reshape(scatterRows(b, b.reshape(data, {data->size()}), flatIndices, updates, mode),
                   data->shape());
}

Node *scatterSlices(Builder &b, Node *data, Node *indices, Node *updates, ScatterMode mode) {
  auto [rows, rowIndices] = buildSliceIndices(b, data, indices, 0);
  return b.reshape(scatterRows(b, rows, rowIndices, updates, mode), data->shape());
}

Node *buildArgMinMax(Builder &b, Node *x, ReductionKind reduction, int64_t axis, bool last) {
  axis = b.resolveAxis(axis, x->rank());
  int64_t extent = x->dim(axis);
  if (extent == 0)
    return b.fail("axis {0} of {1} is empty, so it has no minimum or maximum", axis, x->type());
  Node *candidates = b.map(x, b.reduce(x, reduction, {axis}), [&](const Expr &e, const Expr &best) {
    Expr matches = isFloat(e.type()) ? equal(e, best) | isNaN(e) : equal(e, best);
    return select(matches, Expr::index(axis, extent <= INT32_MAX ? ElemType::I32 : ElemType::I64),
                  last ? 0 : extent - 1);
  });
  return b.cast(b.reduce(candidates, last ? ReductionKind::Max : ReductionKind::Min, {axis}),
                ElemType::I64);
}

Node *buildTopKIndices(Builder &b, Node *x, ReductionKind reduction, int64_t axis, int64_t count) {
  if (count == 1)
    return buildArgMinMax(b, x, reduction, axis);
  auto sortTopK = [&](Node *keys) {
    return b.slice(b.add(op::ArgSort{axis, reduction == ReductionKind::Max}, keys), axis, 0, count);
  };
  // The top `count` elements are all in the `count` blocks with the best extrema, which are cheap
  // to find. This fails for float minima: a NaN, which sorts last, would become its block's
  // minimum.
  constexpr int64_t blockSize = 32, minReductionFactor = 4;
  int64_t blockCount = ceilDiv(x->dim(axis), blockSize);
  if (axis != x->rank() - 1 || count == 0 || blockCount < minReductionFactor * count ||
      (reduction == ReductionKind::Min && isFloat(x->elem())))
    return sortTopK(x);
  Shape zeros(x->rank(), 0);
  Node *padded =
      b.pad(x, zeros, spliceShape(zeros, axis, 1, {blockCount * blockSize - x->dim(axis)}),
            getIdentity(reduction, x->elem()));
  Node *grouped = reshapeAxes(b, padded, axis, 1, {blockCount, blockSize});
  Node *topBlocks = sortTopK(squeeze(b, b.reduce(grouped, reduction, {-1}), -1));
  topBlocks = unsqueeze(
      b, gatherElements(b, topBlocks, b.add(op::ArgSort{axis, false}, topBlocks), axis), -1);
  auto mergeBlocks = [&](Node *each) { return reshapeAxes(b, each, axis, 2, {count * blockSize}); };
  Node *topOffsets = sortTopK(mergeBlocks(gatherSlices(b, grouped, topBlocks, axis)));
  Node *blockRanks = b.map(topOffsets, [](const Expr &offset) { return offset / blockSize; });
  return b.map(
      gatherElements(b, squeeze(b, topBlocks, -1), blockRanks, axis), topOffsets,
      [](const Expr &block, const Expr &offset) { return block * blockSize + offset % blockSize; });
}

Selection buildNonZero(Builder &b, Node *maskVector) {
  int64_t size = maskVector->size();
  Node *ones = b.cast(maskVector, ElemType::I64);
  // The false elements all scatter to one extra slot at the end.
  Node *slots = b.map(maskVector, b.add(op::Scan{ReductionKind::Sum, 0}, ones),
                      [&](const Expr &holds, const Expr &n) { return select(holds, n - 1, size); });
  Node *zeros = b.fill({size + 1}, Scalar(ElemType::I64, 0));
  return {b.slice(b.add(op::Scatter{}, {zeros, slots, b.iota({size}, 0)}), 0, 0, size),
          b.reshape(b.reduce(ones, ReductionKind::Sum, {0}), {})};
}

} // namespace ingot::importer::compose
