// Evaluates a map a block of elements at a time, so that dispatch costs little and values stay in
// cache.
#include "ScalarOps.h"

#include "ingot/Interpreter/Interpreter.h"

#include "llvm/ADT/DenseMap.h"

#include <numeric>

namespace ingot {
namespace {

using namespace interpreter;

constexpr int64_t blockSize = 1024;

/// Reads a tensor as if it were broadcast to a larger shape.
class BroadcastReader {
public:
  BroadcastReader(Tensor source, ShapeRef shape) : source(std::move(source)) {
    const Shape &own = this->source.shape();
    // Merging the axes that can be walked as one makes the runs long.
    for (auto [extent, stride] : llvm::zip_equal(
             shape, broadcastStrides(own, computeDenseStrides(own), std::ssize(shape)))) {
      if (extent == 1)
        continue;
      if (strides.back() == stride * extent) {
        extents.back() *= extent;
        strides.back() = stride;
      } else {
        extents.push_back(extent);
        strides.push_back(stride);
      }
    }
  }

  /// `count` elements from the row-major position `first`, in `buffer` if they must be gathered.
  const std::byte *read(int64_t first, int64_t count, std::byte *buffer) const {
    return withType(source.elem(), [&]<typename T>() {
      return reinterpret_cast<const std::byte *>(read(first, count, reinterpret_cast<T *>(buffer)));
    });
  }

private:
  template <typename T> const T *read(int64_t first, int64_t count, T *buffer) const {
    const bool repeats = strides.back() == 0;
    for (int64_t done = 0; done < count;) {
      const T *from = reinterpret_cast<const T *>(source.data()) + getOffset(first + done);
      int64_t run = std::min(count - done, extents.back() - (first + done) % extents.back());
      if (!repeats && run == count)
        return from;
      if (repeats)
        std::fill_n(buffer + done, run, *from);
      else
        std::copy_n(from, run, buffer + done);
      done += run;
    }
    return buffer;
  }

  int64_t getOffset(int64_t index) const {
    int64_t offset = 0;
    for (size_t axis = extents.size(); axis-- > 0; index /= extents[axis])
      offset += index % extents[axis] * strides[axis];
    return offset;
  }

  Tensor source;
  Shape extents = {1}, strides = {0};
};

/// The coordinates along one axis of `shape`, ready to broadcast.
Tensor makeCoordinates(ShapeRef shape, int64_t axis, ElemType type) {
  Shape column(shape.size() - axis, 1);
  column[0] = shape[axis];
  Tensor wide(ElemType::I64, column);
  MutableArrayRef<int64_t> values = wide.mutableValues<int64_t>();
  std::iota(values.begin(), values.end(), 0);
  return evaluateMap(cast(Expr::operand(0, ElemType::I64), type), wide, column);
}

Tensor evaluateLeaf(const Expr &leaf, ArrayRef<Tensor> operands, ShapeRef shape) {
  if (leaf.is(ScalarOp::Literal))
    return Tensor(leaf->literal);
  if (leaf.is(ScalarOp::Index))
    return makeCoordinates(shape, leaf->index, leaf.type());
  assert(operands[leaf->index].elem() == leaf.type());
  return operands[leaf->index];
}

/// One subexpression: a leaf with its reader, or an operation on earlier steps.
struct Step {
  const ExprNode *expr;
  std::optional<BroadcastReader> reader;
  ArrayKernel kernel = nullptr;
  SmallVector<size_t, 3> args;
  Tensor buffer;
  const std::byte *values = nullptr;
};

} // namespace

Tensor evaluateMap(const Expr &body, ArrayRef<Tensor> operands, ShapeRef shape) {
  if (body.is(ScalarOp::Operand) && ShapeRef(operands[body->index].shape()) == shape)
    return operands[body->index];
  Tensor result(body.type(), shape);
  const int64_t size = result.size(), elementBytes = getByteSize(result.elem());
  if (size == 0)
    return result;

  std::vector<Step> steps;
  llvm::SmallDenseMap<const ExprNode *, size_t, 16> indices;
  for (const Expr &expr : body.postOrder()) {
    Step step = {.expr = expr.get(), .buffer = Tensor(expr.type(), {std::min(size, blockSize)})};
    if (expr->args.empty())
      step.reader.emplace(evaluateLeaf(expr, operands, shape), shape);
    else
      step.kernel = getKernel(*expr.get());
    for (const Expr &arg : expr->args)
      step.args.push_back(indices.at(arg.get()));
    indices[expr.get()] = steps.size();
    steps.push_back(std::move(step));
  }

  for (int64_t first = 0; first < size; first += blockSize) {
    const int64_t count = std::min(blockSize, size - first);
    for (Step &step : steps) {
      if (step.reader) {
        step.values = step.reader->read(first, count, step.buffer.data());
        continue;
      }
      const std::byte *args[3] = {};
      for (auto [pointer, arg] : llvm::zip(args, step.args))
        pointer = steps[arg].values;
      step.kernel(*step.expr, args, step.buffer.data(), count);
      step.values = step.buffer.data();
    }
    std::copy_n(steps.back().values, count * elementBytes, result.data() + first * elementBytes);
  }
  return result;
}

} // namespace ingot
