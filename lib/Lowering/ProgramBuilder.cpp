#include "ProgramBuilder.h"

#include "Words.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot {

BufferView ProgramBuilder::addIoBuffer(Buffer::Kind kind, const TensorType &type) {
  Buffer &buffer = program.buffers.emplace_back(
      Buffer{.kind = kind, .bytes = type.bytes(), .ioIndex = program.ioCount++});
  program.inputCount += kind == Buffer::Kind::Input;
  program.ioBytes += buffer.bytes;
  return BufferView::makeDense(&buffer, type, getAllAxes(type.rank()));
}

BufferView ProgramBuilder::addConstant(Tensor value) {
  const TensorType type = value.type();
  Buffer &buffer = program.buffers.emplace_back(
      Buffer{.kind = Buffer::Kind::Constant, .bytes = type.bytes(), .contents = std::move(value)});
  return BufferView::makeDense(&buffer, type, getAllAxes(type.rank()));
}

BufferView ProgramBuilder::addTemporary(const TensorType &type, ShapeRef order) {
  return BufferView::makeDense(&program.addWorkspaceBuffer(type.bytes()), type, order);
}

void ProgramBuilder::addKernel(Kernel kernel) {
  // An in-place update of an empty output still checks its indices.
  if (kernel.epilogue.output.size() == 0 &&
      getSignature(kernel.algorithm).outputRole == OperandRole::Write)
    return;
  if (kernel.estimatedCycles == 0)
    kernel.estimatedCycles = costModel.estimateCycles(kernel);
  kernel.isParallel = target.options.useThreads && !isInFork &&
                      kernel.estimatedCycles > target.costs.minParallelCycles;
  kernel.origin = origin;
  addInstruction({std::move(kernel)});
}

/// Puts the first `count` axes in the order of `reference`, and merges them. Returns the new count.
static int64_t orderLoops(ArrayRef<BufferView *> views, const BufferView &reference,
                          int64_t count) {
  Shape order = reference.getAxisOrder();
  llvm::erase_if(order, [&](int64_t axis) { return axis >= count; });
  for (BufferView *view : views) {
    Shape fullOrder = getAllAxes(view->rank());
    llvm::copy(order, fullOrder.begin());
    *view = view->transpose(fullOrder);
  }
  return mergeAxes(views, 0, count);
}

void ProgramBuilder::addElementwise(Algorithm algorithm, OperandList operands, Epilogue epilogue) {
  SmallVector<BufferView *> views = epilogue.getViews();
  for (Operand &operand : operands)
    views.push_back(&operand.view);
  orderLoops(views, epilogue.output, epilogue.output.rank());
  addKernel({.algorithm = std::move(algorithm),
             .operands = std::move(operands),
             .epilogue = std::move(epilogue)});
}

void ProgramBuilder::addRowwise(int64_t axis, Algorithm algorithm, OperandList operands,
                                const Epilogue &epilogue) {
  const Shape order = getOrderWithAxisLast(epilogue.output.rank(), axis);
  Epilogue rows = epilogue.transformViews([&](const BufferView &v) { return v.transpose(order); });
  SmallVector<BufferView *> views = rows.getViews();
  for (Operand &operand : operands)
    views.push_back(&(operand.view = operand.view.transpose(order)));
  orderLoops(views, operands.front().view, std::ssize(order) - 1);
  addKernel({.algorithm = std::move(algorithm),
             .operands = std::move(operands),
             .epilogue = std::move(rows)});
}

void ProgramBuilder::addReduce(const algorithm::Reduce &reduce, BufferView input,
                               Epilogue epilogue) {
  SmallVector<BufferView *> views = epilogue.getViews();
  views.push_back(&input);
  const int64_t keptRank = orderLoops(views, input, epilogue.output.rank());
  Shape order = getAllAxes(keptRank);
  llvm::copy_if(input.getAxisOrder(), std::back_inserter(order),
                [&](int64_t axis) { return axis >= keptRank; });
  input = input.transpose(order);
  mergeAxes(&input, keptRank, input.rank() - keptRank);
  addKernel({.algorithm = reduce,
             .operands = {{OperandName::Input, input}},
             .epilogue = std::move(epilogue)});
}

void ProgramBuilder::addMap(const Expr &body, ArrayRef<BufferView> operands,
                            const BufferView &output) {
  auto broadcast = [&](const BufferView &operand) { return operand.broadcastTo(output.shape); };
  addElementwise(algorithm::Map{}, {}, {body, llvm::map_to_vector<2>(operands, broadcast), output});
}

void ProgramBuilder::addCopy(const BufferView &from, const BufferView &to) {
  if (from.broadcastTo(to.shape) == to.broadcastTo(to.shape))
    return;
  // Packing transposes pairs or quads of narrow elements, which is a transpose of words.
  if (from.shape == to.shape && to.rank() > 1 && to.shape.back() > 1 &&
      to.shape.back() * getByteSize(to.elem) == wordBytes && consistsOfWords(from) &&
      consistsOfWords(to))
    return addMap(Expr::operand(0, ElemType::U32), reinterpretAsWords(from),
                  reinterpretAsWords(to));
  addMap(Expr::operand(0, from.elem), from, to);
}

Region ProgramBuilder::buildRegion(function_ref<void()> addInstructions) {
  Region nested;
  llvm::SaveAndRestore insertionPoint(region, &nested);
  // Weights that are packed at run time may be missing or stale across a region's boundary.
  dropRunTimePackedWeights();
  addInstructions();
  dropRunTimePackedWeights();
  return nested;
}

void ProgramBuilder::addFork(int64_t count, int64_t maxBranches,
                             function_ref<void(int64_t)> addWorkItem) {
  const int64_t branchCount = std::min(maxBranches, count);
  if (branchCount < 2 || isInFork || !target.options.useThreads) {
    llvm::for_each(getAllAxes(count), addWorkItem);
    return;
  }
  llvm::SaveAndRestore inFork(isInFork, true);
  Fork fork;
  for (int64_t branch = 0; branch < branchCount; ++branch) {
    fork.branches.push_back(buildRegion([&] {
      for (int64_t i = count * branch / branchCount; i < count * (branch + 1) / branchCount; ++i)
        addWorkItem(i);
    }));
  }
  addInstruction({std::move(fork)});
}

BufferView ProgramBuilder::copyToNewBuffer(const BufferView &source, ShapeRef shape,
                                           ShapeRef order) {
  const TensorType type = {source.elem, Shape(shape)};
  BufferView result = source.isConstant()
                          ? BufferView::makeDense(addConstant(Tensor(type)).buffer, type, order)
                          : addTemporary(type, order);
  BufferView destination = result;
  destination.shape = source.shape;
  if (source.isConstant()) {
    copyStrided(permute(source.shape, order), getByteSize(source.elem), source.data(),
                permute(source.strides, order), destination.data(),
                permute(destination.strides, order));
    return result;
  }
  if (destination.shape != result.shape)
    addFill(result, Scalar(source.elem, 0));
  addCopy(source, destination);
  return result;
}

BufferView ProgramBuilder::makeDense(const BufferView &source, ShapeRef order) {
  const BufferView distinct = source.dropBroadcast();
  if (distinct.isDenseIn(order))
    return source;
  return copyToNewBuffer(distinct, distinct.shape, order).broadcastTo(source.shape);
}

BufferView ProgramBuilder::makeZeroPadded(const BufferView &source, ShapeRef shape) {
  const Shape order = getAllAxes(source.rank());
  if (ShapeRef(source.shape) == shape && source.isDenseIn(order))
    return source;
  return copyToNewBuffer(source, shape, order);
}

BufferView ProgramBuilder::padToMultiples(const BufferView &source,
                                          ArrayRef<std::pair<int64_t, int64_t>> axisMultiples) {
  Shape shape = source.shape;
  for (auto [axis, multiple] : axisMultiples)
    shape[axis] = roundUp(shape[axis], multiple);
  return makeZeroPadded(source, shape);
}

BufferView ProgramBuilder::makeContiguous(const BufferView &source, ShapeRef order) {
  return source.isContiguousAlong(order.back()) ? source
                                                : copyToNewBuffer(source, source.shape, order);
}

Epilogue ProgramBuilder::makeOperandsContiguous(Epilogue epilogue) {
  for (BufferView &operand : epilogue.operands)
    if (!operand.isCoordinate() && operand.strides.back() != 0 &&
        !operand.isContiguousAlong(operand.rank() - 1))
      operand = makeDense(operand);
  return epilogue;
}

const BufferView *ProgramBuilder::findPackedWeights(const BufferView &weights) const {
  for (const auto &[key, entry] :
       llvm::make_range(packedWeights.equal_range({weights.buffer, weights.offset})))
    if (entry.source == weights)
      return &entry.packed;
  return nullptr;
}

void ProgramBuilder::cachePackedWeights(const BufferView &weights, const BufferView &packed) {
  packedWeights.insert({{weights.buffer, weights.offset}, {weights, packed}});
}

void ProgramBuilder::dropRunTimePackedWeights() {
  std::erase_if(packedWeights, [](const auto &entry) { return !entry.second.source.isConstant(); });
}

} // namespace ingot
