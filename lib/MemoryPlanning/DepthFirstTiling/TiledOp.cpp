#include "TiledOp.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {
namespace {

/// The next axis is tiled too only if one index of this axis is this many times the tile size.
constexpr int64_t minOversizeFactor = 8;
/// A tile stays parallel only if it is at least 1 / this of its kernel.
constexpr int64_t maxParallelTileCount = 8;
/// A reduction is tiled only if it has more than this many inputs for each output.
constexpr int64_t minReductionFactor = 16;

using UseCounts = llvm::DenseMap<const Buffer *, int64_t>;

bool isTileable(const Instruction &instruction) {
  const auto *kernel = instruction.as<Kernel>();
  return kernel && kernel->getParallelRank() > 0;
}

/// An instruction that cannot be tiled may access any byte of its buffers, in any order.
BufferUse describeUse(const MemoryAccess &access, bool isTileable) {
  const Buffer *buffer = access.view->buffer;
  if (!isTileable)
    return {.buffer = buffer,
            .needed = {0, buffer->bytes},
            .accessed = {0, buffer->bytes},
            .isExclusive = true};
  const ByteRange needed = access.view->computeByteRange();
  return {
      .buffer = buffer,
      .needed = needed,
      .accessed = {needed.begin, std::min(std::max(needed.end, access.range.end), buffer->bytes)},
      .isExclusive = writesMemory(access.role)};
}

SmallVector<BufferUse, 3> collectUses(const Instruction &root) {
  SmallVector<BufferUse, 3> uses;
  llvm::SmallDenseMap<const Buffer *, size_t> indices;
  walk(root, [&](const Instruction &instruction) {
    for (const MemoryAccess &access : instruction.getAccesses()) {
      if (access.view->isCoordinate() || access.view->isConstant())
        continue;
      const BufferUse use = describeUse(access, isTileable(instruction));
      auto [entry, isNew] = indices.try_emplace(use.buffer, uses.size());
      BufferUse &merged = isNew ? uses.emplace_back(use) : uses[entry->second];
      merged.needed = merged.needed.unionWith(use.needed);
      merged.accessed = merged.accessed.unionWith(use.accessed);
      merged.isExclusive |= use.isExclusive;
    }
  });
  return uses;
}

/// Floats are excluded, since the order of their additions changes the result.
bool isAccumulationProfitable(const Kernel &kernel) {
  const auto *reduce = kernel.as<algorithm::Reduce>();
  if (!reduce || isFloat(reduce->term.type()))
    return false;
  const BufferView &input = kernel.getOperand(OperandName::Input), &output = kernel.epilogue.output;
  return input.isWorkspace() && input.size() > minReductionFactor * output.size() &&
         input.getAxisOrder()[0] >= output.rank();
}

/// Adds a Reduce as three ops: initialize the accumulators, update them, and run the epilogue.
void addAccumulatingReduce(std::vector<TiledOp> &ops, Program &program, const Kernel &kernel) {
  const auto &[reduction, term] = *kernel.as<algorithm::Reduce>();
  const TensorType type = {getAccumulatorType(reduction, term.type()),
                           kernel.epilogue.output.shape};
  const BufferView accumulators = BufferView::makeDense(&program.addWorkspaceBuffer(type.bytes()),
                                                        type, getAllAxes(type.rank()));
  auto addMap = [&](Epilogue epilogue) {
    ops.emplace_back(Instruction{Kernel{
        .algorithm = algorithm::Map{}, .epilogue = std::move(epilogue), .origin = kernel.origin}});
  };
  addMap({.body = Expr(getIdentity(reduction, type.elem)), .output = accumulators});
  Kernel update = kernel;
  update.epilogue = {
      .body = combine(reduction, Expr::operand(0, type.elem), Expr::operand(1, type.elem)),
      .operands = {accumulators},
      .output = accumulators};
  ops.emplace_back(Instruction{update}, /*accumulates=*/true);
  Epilogue epilogue = kernel.epilogue;
  epilogue.operands.push_back(accumulators);
  addMap(epilogue);
}

UseCounts countUses(ArrayRef<Instruction> instructions) {
  UseCounts counts;
  walk(instructions, [&](const Instruction &instruction) {
    for (const BufferView *view : instruction.getViews())
      ++counts[view->buffer];
  });
  return counts;
}

/// Merges the buffers that only `root` uses into one, in which they keep their planned overlaps.
void mergeLocalBuffers(Instruction &root, Program &program, const UseCounts &programUses) {
  const UseCounts localUses = countUses(root);
  SmallVector<BufferView *> views;
  ByteRange range = {INT64_MAX, 0};
  walkMutable(root, [&](Instruction &instruction) {
    for (BufferView *view : instruction.getViews()) {
      const Buffer *buffer = view->buffer;
      if (!view->isWorkspace() || localUses.at(buffer) != programUses.at(buffer))
        continue;
      views.push_back(view);
      range = range.unionWith({buffer->byteOffset, buffer->byteOffset + buffer->bytes});
    }
  });
  if (views.empty())
    return;
  Buffer &merged = program.addWorkspaceBuffer(range.size());
  for (BufferView *view : views) {
    view->offset += (view->buffer->byteOffset - range.begin) / getByteSize(view->elem);
    view->buffer = &merged;
  }
}

/// Replaces each fork, at any depth, with its branches in order.
Region inlineForks(Region region) {
  Region result;
  for (Instruction &instruction : region) {
    for (Region *nested : instruction.getRegions())
      *nested = inlineForks(std::move(*nested));
    if (auto *fork = instruction.as<Fork>())
      for (Region &branch : fork->branches)
        llvm::move(branch, std::back_inserter(result));
    else
      result.push_back(std::move(instruction));
  }
  return result;
}

/// The largest workspace view among the input, the epilogue's operands and the output, or null.
const BufferView *findLargestView(const Kernel &kernel) {
  SmallVector<const BufferView *> views;
  if (const BufferView *input = kernel.findOperand(OperandName::Input))
    views.push_back(input);
  llvm::append_range(views, ArrayRef(kernel.getViews()).drop_front(kernel.operands.size()));
  const BufferView *largest = std::ranges::max(views, {}, [](const BufferView *view) {
    return view->isWorkspace() ? view->computeByteRange().size() : 0;
  });
  return largest->isWorkspace() ? largest : nullptr;
}

} // namespace

TiledOp::TiledOp(Instruction original, bool accumulates) : instruction(std::move(original)) {
  const auto *kernel = instruction.as<Kernel>();
  const BufferView *largest = isTileable(instruction) ? findLargestView(*kernel) : nullptr;
  if (!largest)
    return;
  largestView = *largest;
  // A coordinate's offset is compiled into the code, which tiles could then not share.
  auto hasCoordinate = [&](int64_t axis) {
    return llvm::any_of(kernel->epilogue.operands, [&](const BufferView &operand) {
      return operand.isCoordinate() && operand.strides[axis] != 0;
    });
  };
  llvm::copy_if(largestView.getAxisOrder(), std::back_inserter(tiledAxes), [&](int64_t axis) {
    const bool isParallel = axis < kernel->getParallelRank();
    return largestView.shape[axis] > 1 && largestView.strides[axis] != 0 &&
           (accumulates ? !isParallel : isParallel && !hasCoordinate(axis));
  });
}

int64_t TiledOp::chooseTileExtent(int64_t axis, int64_t maxExtent) const {
  const int64_t extent = largestView.shape[axis],
                multiple = instruction.as<Kernel>()->getPreferredMultiple(axis);
  if (maxExtent >= extent)
    return extent;
  // A last tile of another extent is a second copy of the kernel, which is worse than a partial
  // register tile.
  auto getPenalty = [&](int64_t size) { return 2 * (extent % size != 0) + (size % multiple != 0); };
  int64_t best = std::max<int64_t>(maxExtent, 1);
  for (int64_t size = best - 1; size > 0 && 2 * size >= maxExtent && getPenalty(best) > 0; --size)
    if (getPenalty(size) < getPenalty(best))
      best = size;
  return best;
}

ArrayRef<Tile> TiledOp::getTiles(int64_t tileBytes) {
  auto [entry, isNew] =
      tilesByBytes.try_emplace(tileBytes < getTileableBytes() ? tileBytes : INT64_MAX);
  std::vector<Tile> &tiles = entry->second;
  if (!isNew)
    return tiles;

  Shape sizes, counts;
  bool dividesAxis = entry->first == tileBytes;
  for (int64_t axis : tiledAxes) {
    const int64_t strideBytes = std::abs(largestView.strides[axis]) * getByteSize(largestView.elem);
    sizes.push_back(dividesAxis ? chooseTileExtent(axis, tileBytes / strideBytes)
                                : largestView.shape[axis]);
    counts.push_back(ceilDiv(largestView.shape[axis], sizes.back()));
    dividesAxis &= strideBytes / minOversizeFactor > tileBytes;
  }
  forEachIndex(counts, [&](ShapeRef indices) {
    Tile &tile = tiles.emplace_back();
    for (auto [axis, size, index] : llvm::zip_equal(tiledAxes, sizes, indices)) {
      tile.starts.push_back(index * size);
      tile.extents.push_back(std::min(size, largestView.shape[axis] - index * size));
    }
    tile.uses = collectUses(makeInstruction(tile));
  });
  for (size_t useIndex = 0; useIndex < tiles[0].uses.size(); ++useIndex) {
    int64_t minByte = INT64_MAX;
    for (Tile &tile : llvm::reverse(tiles)) {
      BufferUse &use = tile.uses[useIndex];
      use.minRemainingByte = minByte = std::min(minByte, use.accessed.begin);
    }
  }
  return tiles;
}

Instruction TiledOp::makeInstruction(const Tile &tile) const {
  Instruction result = instruction;
  if (tiledAxes.empty())
    return result;
  Kernel &kernel = *result.as<Kernel>();
  for (auto [axis, start, extent] : llvm::zip_equal(tiledAxes, tile.starts, tile.extents))
    kernel.slice(axis, start, extent);
  kernel.isParallel &= maxParallelTileCount * countElements(tile.extents) >=
                       countElements(permute(largestView.shape, tiledAxes));
  return result;
}

SourceLocation TiledOp::getOrigin() const {
  for (const Instruction *each : flattenInstructions(instruction))
    if (const auto *kernel = each->as<Kernel>())
      return kernel->origin;
  return {};
}

std::vector<TiledOp> makeTiledOps(Program &program, bool tilesReductions) {
  const UseCounts programUses = countUses(program.body);
  std::vector<TiledOp> ops;
  for (Instruction &instruction : inlineForks(program.body)) {
    if (!instruction.getRegions().empty())
      mergeLocalBuffers(instruction, program, programUses);
    const auto *kernel = instruction.as<Kernel>();
    if (kernel && tilesReductions && isAccumulationProfitable(*kernel))
      addAccumulatingReduce(ops, program, *kernel);
    else
      ops.emplace_back(std::move(instruction));
  }
  return ops;
}

} // namespace ingot
