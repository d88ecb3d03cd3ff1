#include "KernelEmitter.h"

#include <bit>

namespace ingot {

Cursor Cursor::advance(ArrayRef<Int> index, int64_t first) const {
  Cursor result = *this;
  for (Int count : index)
    result = result.advance(first++, count);
  return result;
}

Cursors Cursors::advance(int64_t axis, Int count) const {
  return {llvm::map_to_vector<4>(all, [&](const Cursor &c) { return c.advance(axis, count); })};
}

Cursors Cursors::advance(ArrayRef<Int> index, int64_t first) const {
  return {llvm::map_to_vector<4>(all, [&](const Cursor &c) { return c.advance(index, first); })};
}

Lanes fitLanes(int64_t lanes, int64_t active) {
  return {std::min<int64_t>(lanes, std::bit_ceil<uint64_t>(active)), std::min(lanes, active)};
}

KernelEmitter::KernelEmitter(llvm::Function &function, const Kernel &kernel,
                             const TargetInfo &target, const InstructionSet &instructions)
    : Emitter(function, target, instructions), kernel(kernel), shape(kernel.epilogue.output.shape) {
  for (auto [index, view] : llvm::enumerate(kernel.getViews())) {
    Address address = view->buffer ? Address{loadPointer(getPointerArgument(0), index), view->elem}
                                   : Address{nullptr, view->elem} + view->offset;
    // A broadcast operand never aliases the output, so marking it read-only lets rows share its
    // loads.
    address.readOnly = target.costs.sharesBroadcastLoads && index >= kernel.operands.size() &&
                       view->dropBroadcast().size() < view->size();
    if (index < kernel.operands.size())
      operandCursors.push_back({address, view->strides});
    else
      results.all.push_back({address, view->strides});
  }
}

Cursor KernelEmitter::getCursor(OperandName name) const {
  for (auto [operand, cursor] : llvm::zip_equal(kernel.operands, operandCursors))
    if (operand.name == name)
      return cursor;
  llvm_unreachable("the kernel lacks this operand");
}

void KernelEmitter::forEachTask(ShapeRef extents, function_ref<void(ArrayRef<Int>)> body) {
  if (!kernel.isParallel || countElements(extents) == 1)
    return emitLoopNest(extents, body);
  taskCount = countElements(extents);
  size_t inner = extents.size() - 1;
  while (extents[inner] == 1)
    --inner;
  // Tasks are numbered in row-major order. One division for each line keeps the innermost loop
  // simple.
  Int first = firstTask = getArgument(1), end = getArgument(2);
  emitLoop(first / extents[inner], (end + (extents[inner] - 1)) / extents[inner], [&](Int line) {
    SmallVector<Int> index(extents.size(), 0);
    Int remaining = line, base = line * extents[inner];
    for (size_t axis = inner; axis-- > 0; remaining = remaining / extents[axis])
      index[axis] = axis == 0 && extents[0] > 1 ? remaining : remaining % extents[axis];
    emitLoop(0 - minimum(base - first, 0), minimum(end - base, extents[inner]), [&](Int i) {
      index[inner] = i;
      body(index);
    });
  });
}

void KernelEmitter::forEachVector(int64_t extent, int64_t lanes,
                                  function_ref<void(Int, Lanes)> body) {
  emitTiledLoop(0, extent, extent, lanes,
                [&](Int start, int64_t count) { body(start, {lanes, count}); });
}

void KernelEmitter::emitEpilogue(const Cursors &start, Vec value, int64_t active) {
  emitPartsEpilogue(start, value, active);
}

void KernelEmitter::emitPartsEpilogue(ArrayRef<Cursors> parts, Vec value, int64_t activePerPart) {
  const Lanes partLanes = {value.lanes / std::ssize(parts), activePerPart};
  // Parts of one tile differ only in their displacements.
  auto areSpaced = [&](size_t viewIndex, int64_t distance) {
    return llvm::all_of(llvm::enumerate(parts), [&](auto part) {
      return part.value().all[viewIndex].address.displacement ==
             parts[0].all[viewIndex].address.displacement + distance * part.index();
    });
  };
  auto areAdjacent = [&](size_t viewIndex) {
    return partLanes.active == partLanes.count &&
           areSpaced(viewIndex, partLanes.count * parts[0].all[viewIndex].strides.back());
  };

  SmallVector<Vec> operands;
  const size_t output = results.all.size() - 1;
  for (size_t viewIndex = 0; viewIndex < output; ++viewIndex) {
    auto loadAt = [&](const Cursors &part, Lanes lanes) {
      return load(part.all[viewIndex].address, lanes, part.all[viewIndex].strides.back());
    };
    operands.push_back(areAdjacent(viewIndex) ? loadAt(parts[0], value.lanes)
                       : areSpaced(viewIndex, 0)
                           ? repeat(loadAt(parts[0], partLanes), value.lanes)
                           : concat(llvm::map_to_vector(
                                 parts, [&](const Cursors &p) { return loadAt(p, partLanes); })));
  }
  operands.push_back(value);
  Vec result = evaluate(kernel.epilogue.body, operands, value.lanes);

  const int64_t stride = results.all[output].strides.back();
  if (areAdjacent(output))
    return store(parts[0].all[output].address, result, result.lanes, stride);
  for (auto [index, part] : llvm::enumerate(parts))
    store(part.all[output].address, slice(result, index * partLanes.count, partLanes.count),
          partLanes.active, stride);
}

int64_t KernelEmitter::getEpilogueGroupSize(ElemType accumulator, int64_t vectors) const {
  bool packs = target.hardware.vectorBytes && target.hardware.hasVectorPacks;
  int64_t narrowing =
      packs ? getByteSize(accumulator) / getByteSize(kernel.epilogue.output.elem) : 1;
  return std::max<int64_t>(1, narrowing / vectors);
}

void KernelEmitter::emitEpilogue(ArrayRef<ResultRow> rows, int64_t active) {
  const Vec firstVector = rows[0].values[0];
  const size_t maxVectors = firstVector.lanes == 1 ? getLaneCount(firstVector.elem)
                                                   : getEpilogueGroupSize(firstVector.elem, 1);
  for (size_t first = 0, count = 0; first < rows[0].values.size(); first += count) {
    count = std::min(maxVectors, std::bit_floor(rows[0].values.size() - first));
    const int64_t start = first * firstVector.lanes;
    for (ArrayRef<ResultRow> remaining = rows; !remaining.empty();) {
      ArrayRef<ResultRow> group =
          remaining.take_front(std::min(maxVectors / count, std::bit_floor(remaining.size())));
      std::vector<Cursors> parts;
      SmallVector<Vec> values;
      for (const ResultRow &row : group) {
        parts.push_back(row.start.advance(std::ssize(shape) - 1, start));
        llvm::append_range(values, ArrayRef(row.values).slice(first, count));
      }
      emitPartsEpilogue(parts, concat(values),
                        std::min<int64_t>(count * firstVector.lanes, active - start));
      remaining = remaining.drop_front(group.size());
    }
  }
}

void KernelEmitter::emitFailure(RunStatus status) {
  assert(kernel.canFail());
  store({loadPointer(getPointerArgument(0), std::ssize(kernel.getViews())), ElemType::I32},
        splat(Scalar(ElemType::I32, static_cast<int>(status))));
}

Vec KernelEmitter::combine(ReductionKind reduction, Vec a, Vec b) {
  return apply(
      [&](const Expr &x, const Expr &y) { return ingot::combine(reduction, x, cast(y, x.type())); },
      a, b);
}

Vec KernelEmitter::reduceLanes(ReductionKind reduction, Vec value) {
  for (int64_t half = value.lanes / 2; half > 0; half /= 2)
    value = combine(reduction, slice(value, 0, half), slice(value, half, half));
  return value;
}

} // namespace ingot
