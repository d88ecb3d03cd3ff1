// Slices, and reading and writing by indices.
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

#include "llvm/ADT/Sequence.h"

namespace ingot::importer::tflite {
namespace {

using namespace compose;
using enum ElemType;

Node *buildSlice(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0), *begin = c.getOperand(1);
  const Shape sizes = c.getIntsOperand(2);
  if (!c.require(begin->shape() == Shape{x->rank()} && sizes.size() == x->rank(),
                 "begin {0} and size {1} do not fit {2}", begin->type(), toString(sizes),
                 x->type()))
    return x;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Node *start = c.cast(c.extractElement(begin, axis), I64);
    if (!c.isConstant(start) && size >= 0) {
      x = c.gather(x, c.apply(ScalarOp::Add, {start, c.iota({size}, 0)}), axis);
    } else if (const Tensor value = c.evaluateConstant(start, "begin"); !c.failed()) {
      const int64_t first = value.get(0).asInt();
      x = c.slice(x, axis, first, size == -1 && first >= 0 ? x->dim(axis) - first : size);
    }
    if (c.failed())
      break;
  }
  return x;
}

/// Python's `x[begin:end:step]` along `axis`. An absent bound is the end of the axis.
Node *sliceRange(Builder &b, Node *x, int64_t axis, std::optional<int64_t> begin,
                 std::optional<int64_t> end, int64_t step) {
  const int64_t extent = x->dim(axis);
  const int64_t low = step > 0 ? 0 : -1, high = low + extent;
  auto resolveIndex = [&](int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, low, high);
  };
  const int64_t first = begin ? resolveIndex(*begin) : step > 0 ? low : high;
  const int64_t last = end ? resolveIndex(*end) : step > 0 ? high : low;
  const int64_t distance = step > 0 ? last - first : first - last;
  return distance > 0 ? b.slice(x, axis, first, ceilDiv(distance, std::abs(step)), step)
                      : b.slice(x, axis, 0, 0);
}

Node *buildStridedSlice(NodeContext &c) {
  constexpr size_t maskBitCount = 32;
  Node *x = getCopiedOperand(c, 0);
  auto readInt32Operand = [&](size_t index) {
    return c.getConstantOperand(index).cast(I32).toInts();
  };
  const Shape begins = readInt32Operand(1), ends = readInt32Operand(2), steps = readInt32Operand(3);
  if (!c.require(begins.size() == ends.size() && begins.size() == steps.size() &&
                     begins.size() <= maskBitCount && !llvm::is_contained(steps, 0),
                 "begin {0}, end {1} and strides {2} must have one length, and no stride may be 0",
                 toString(begins), toString(ends), toString(steps)))
    return x;
  auto isSet = [&](StringRef mask, size_t entry) {
    return (c.getIntAttribute(mask, 0) >> entry & 1) != 0;
  };
  const int64_t rank = x->rank();
  int64_t axis = 0;
  Shape shape;
  auto keepAxesUntil = [&](int64_t endAxis) {
    for (; axis < endAxis; ++axis)
      shape.push_back(x->dim(axis));
  };
  for (auto [entry, begin, end, step] : llvm::enumerate(begins, ends, steps)) {
    if (isSet("ellipsis_mask", entry)) {
      keepAxesUntil(rank - llvm::count_if(llvm::seq(entry + 1, begins.size()), [&](size_t later) {
                      return !isSet("new_axis_mask", later);
                    }));
    } else if (isSet("new_axis_mask", entry)) {
      shape.push_back(1);
    } else if (!c.require(axis < rank, "begin {0} is too long for {1} dimensions", toString(begins),
                          rank)) {
      return x;
    } else if (isSet("shrink_axis_mask", entry)) {
      const int64_t index = isSet("begin_mask", entry) ? 0 : begin;
      x = c.slice(x, axis, index < 0 ? index + x->dim(axis) : index, 1);
      ++axis;
    } else {
      const int64_t absoluteEnd = c.getBoolAttribute("offset") ? begin + end : end;
      x = sliceRange(c, x, axis, isSet("begin_mask", entry) ? std::nullopt : std::optional(begin),
                     isSet("end_mask", entry) ? std::nullopt : std::optional(absoluteEnd), step);
      keepAxesUntil(axis + 1);
    }
  }
  keepAxesUntil(rank);
  return c.reshape(x, shape);
}

Node *getIndices(NodeContext &c, size_t operandIndex) {
  Node *indices = c.getOperand(operandIndex);
  c.require(isInteger(indices->elem()), "the indices must be integers, not {0}", indices->elem());
  return indices->elem() == I64 ? indices : c.cast(indices, I32);
}

Node *buildGather(NodeContext &c) {
  Node *data = getCopiedOperand(c, 0), *indices = getIndices(c, 1);
  const int64_t axis = c.getAxisAttribute(data->rank(), 0);
  int64_t batchRank = c.getIntAttribute("batch_dims", 0);
  if (batchRank == 0)
    return c.gather(data, indices, axis);
  batchRank += batchRank < 0 ? indices->rank() : 0;
  if (!c.require(batchRank >= 0 && batchRank <= std::min(axis, indices->rank()),
                 "batch_dims {0} does not fit axis {1} and the indices {2}", batchRank, axis,
                 indices->type()))
    return data;
  Node *y = gatherSlices(c, moveAxis(c, data, axis, batchRank),
                         unsqueeze(c, indices, indices->rank()), batchRank);
  // The axes between the batch and `axis` go back in front of those of the indices.
  for (int64_t offset = 0; offset < axis - batchRank; ++offset)
    y = moveAxis(c, y, indices->rank() + offset, batchRank + offset);
  return y;
}

Node *buildGatherNd(NodeContext &c) {
  return gatherSlices(c, getCopiedOperand(c, 0), getIndices(c, 1));
}

Node *buildEmbeddingLookup(NodeContext &c) {
  Node *table = isFloat(getResultType(c)) ? getRealOperand(c, 1) : getCopiedOperand(c, 1);
  return c.gather(table, getIndices(c, 0), 0);
}

Node *buildOneHot(NodeContext &c) {
  Node *indices = c.cast(getIndices(c, 0), I64);
  const int64_t depth = c.getScalarOperand(1).asInt();
  const int64_t axis = c.getAxisAttribute(indices->rank() + 1, 0);
  Node *classes = alignAt(c, c.iota({depth}, 0), axis, indices->rank() + 1);
  return c.apply(ScalarOp::Select,
                 {c.apply(ScalarOp::Equal, {unsqueeze(c, indices, axis), classes}),
                  getCopiedOperand(c, 2), getCopiedOperand(c, 3)});
}

/// The start indices are clamped so that the update fits.
Node *buildDynamicUpdateSlice(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0), *update = getCopiedOperand(c, 1), *starts = getIndices(c, 2);
  if (!c.require(starts->shape() == Shape{x->rank()} &&
                     llvm::equal(update->shape(), x->shape(), std::less_equal()),
                 "the update {0} and the start indices {1} do not fit {2}", update->type(),
                 starts->type(), x->type()))
    return x;
  SmallVector<Node *> operands;
  Expr offset(I64, 0);
  for (auto [axis, stride] : llvm::enumerate(computeDenseStrides(x->shape()))) {
    operands.push_back(c.cast(c.extractElement(starts, axis), I64));
    const Expr start = clamp(Expr::operand(axis, I64), 0, x->dim(axis) - update->dim(axis));
    offset = offset + (start + Expr::index(axis)) * stride;
  }
  auto flattenAll = [&](Node *node) { return c.reshape(node, {node->size()}); };
  Node *offsets = c.map(operands, offset, update->shape());
  return c.reshape(c.add(op::Scatter{}, {flattenAll(x), flattenAll(offsets), flattenAll(update)}),
                   x->shape());
}

} // namespace

ArrayRef<Definition> getIndexingOperators() {
  static const Definition operators[] = {
      {"DYNAMIC_UPDATE_SLICE", importWith<buildDynamicUpdateSlice>},
      {"EMBEDDING_LOOKUP", importWith<buildEmbeddingLookup>},
      {"GATHER", importWith<buildGather>},
      {"GATHER_ND", importWith<buildGatherNd>},
      {"ONE_HOT", importWith<buildOneHot>},
      {"SLICE", importWith<buildSlice>},
      {"STRIDED_SLICE", importWith<buildStridedSlice>},
  };
  return operators;
}

} // namespace ingot::importer::tflite
