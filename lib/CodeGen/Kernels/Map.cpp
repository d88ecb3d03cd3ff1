// Elementwise kernels: maps, with any transposition between their operands, and gathers.
#include "KernelEmitter.h"

namespace ingot {
namespace {

/// A task is at most this many vectors of a row.
constexpr int64_t vectorsPerTask = 64;

/// Fills a register with the narrowest type, within four registers of the widest.
int64_t chooseLanes(const KernelEmitter &e) {
  int64_t minBytes = 8, maxBytes = 1;
  std::vector<Expr> operations = e.kernel.epilogue.body.postOrder();
  for (const Expr &operation : operations)
    maxBytes = std::max(maxBytes, getByteSize(operation.type()));
  for (const BufferView *view : e.kernel.getViews())
    minBytes = std::min(minBytes, getByteSize(view->elem));
  return std::max<int64_t>(1, std::min(e.target.hardware.vectorBytes / minBytes,
                                       4 * e.target.hardware.vectorBytes / maxBytes));
}

/// Visits `axis` in vectors of `lanes`, `crossAxis` (if not negative) in groups of `height` rows,
/// and the other axes one index at a time.
void forEachTile(KernelEmitter &e, int64_t axis, int64_t lanes, int64_t crossAxis, int64_t height,
                 function_ref<void(ArrayRef<Int> index, Lanes, int64_t rows)> body) {
  const int64_t extent = e.shape[axis],
                chunk = e.kernel.isParallel ? lanes * vectorsPerTask : extent;
  Shape tasks = e.shape;
  tasks[axis] = ceilDiv(extent, chunk);
  if (crossAxis >= 0)
    tasks[crossAxis] = ceilDiv(tasks[crossAxis], height);
  e.forEachTask(tasks, [&](ArrayRef<Int> task) {
    SmallVector<Int> index(task);
    auto emitRows = [&](int64_t rows) {
      Int begin = task[axis] * chunk;
      e.emitTiledLoop(begin, minimum(begin + chunk, extent), extent, lanes,
                      [&](Int start, int64_t count) {
                        index[axis] = start;
                        body(index, fitLanes(lanes, count), rows);
                      });
    };
    if (crossAxis < 0)
      return emitRows(1);
    index[crossAxis] = task[crossAxis] * height;
    int64_t fullTiles = e.shape[crossAxis] / height, remainder = e.shape[crossAxis] % height;
    if (remainder == 0)
      return emitRows(height);
    e.emitIf(
        e.compareLess(task[crossAxis], fullTiles), [&] { emitRows(height); },
        [&] { emitRows(remainder); });
  });
}

/// Loads and stores `rows` vectors that lie along `axis`, at consecutive indices of `crossAxis`.
struct Tile {
  KernelEmitter &e;
  int64_t axis, crossAxis, rows;
  Lanes lanes;

  bool isTransposed(const Cursor &at) const {
    return at.address.pointer && rows > 1 && at.strides[crossAxis] == 1 &&
           std::abs(at.strides[axis]) > 1;
  }
  Address getRow(const Cursor &at, int64_t rowIndex) const {
    return rowIndex ? at.advance(crossAxis, rowIndex).address : at.address;
  }

  SmallVector<Vec> load(const Cursor &at) const {
    SmallVector<Vec> vectors;
    if (!isTransposed(at)) {
      for (int64_t rowIndex = 0; rowIndex < rows; ++rowIndex)
        vectors.push_back(e.load(getRow(at, rowIndex), lanes, at.strides[axis]));
    } else if (at.strides[axis] == rows && rows < lanes.count) {
      Vec all = e.load(at.address, {lanes.count * rows, lanes.active * rows});
      for (int64_t rowIndex = 0; rowIndex < rows; ++rowIndex)
        vectors.push_back(
            e.shuffle(all, {}, lanes.count, [&](int64_t lane) { return lane * rows + rowIndex; }));
    } else {
      Lanes column = fitLanes(INT64_MAX, rows);
      SmallVector<Vec> columns;
      for (int64_t lane = 0; lane < lanes.count; ++lane)
        columns.push_back(
            e.load(at.advance(axis, std::min(lane, lanes.active - 1)).address, column));
      columns = e.interleave(columns);
      for (int64_t rowIndex = 0; rowIndex < rows; ++rowIndex) {
        int64_t first = rowIndex * lanes.count;
        ArrayRef<Vec> pieces =
            ArrayRef(columns).slice(first / column.count, ceilDiv(lanes.count, column.count));
        vectors.push_back(e.slice(e.concat(pieces), first % column.count, lanes.count));
      }
    }
    return vectors;
  }

  void store(const Cursor &at, ArrayRef<Vec> vectors) const {
    if (!isTransposed(at)) {
      for (auto [rowIndex, vector] : llvm::enumerate(vectors))
        e.store(getRow(at, rowIndex), vector, lanes.active, at.strides[axis]);
      return;
    }
    SmallVector<Vec> interleaved = e.interleave(vectors);
    if (at.strides[axis] == rows) {
      for (int64_t done = 0; done < lanes.active * rows; done += lanes.count)
        e.store(at.address + done, interleaved[done / lanes.count],
                std::min(lanes.count, lanes.active * rows - done));
      return;
    }
    Vec all = e.concat(interleaved);
    for (int64_t lane = 0; lane < lanes.active; ++lane)
      e.store(at.advance(axis, lane).address, e.slice(all, lane * rows, rows));
  }
};

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::Map &) {
  const int64_t last = std::ssize(e.shape) - 1;
  int64_t lanes = chooseLanes(e), axis = last, crossAxis = -1, height = 1;
  // The axis along which some operand is contiguous when the output is not.
  for (const BufferView &operand : e.kernel.epilogue.operands)
    if (operand.buffer && std::abs(operand.strides[last]) > 1 && lanes > 1 &&
        llvm::is_contained(operand.strides, 1))
      crossAxis = llvm::find(operand.strides, 1) - operand.strides.begin();
  constexpr int64_t maxShortRow = 4, maxTransposeSide = 16;
  // Without shuffles, a transpose would move each lane through a scalar register.
  if (!e.target.hardware.hasVectorShuffles && crossAxis < 0) {
    lanes = fitLanes(lanes, e.shape[last]).count;
  } else if (last > 0 && e.shape[last] <= maxShortRow && lanes > maxShortRow &&
             e.shape[last - 1] > e.shape[last]) {
    // For example the three channels of an image: vectors run across rows, and are interleaved when
    // stored.
    axis = crossAxis >= 0 ? crossAxis : last - 1;
    crossAxis = last;
    height = e.shape[last];
    lanes = std::min(lanes, maxTransposeSide);
  } else if (crossAxis >= 0) {
    lanes = std::min({lanes, maxTransposeSide, e.getLaneCount(ElemType::F32)});
    height = std::min(lanes, e.shape[crossAxis]);
  }

  forEachTile(
      e, axis, lanes, crossAxis, height, [&](ArrayRef<Int> index, Lanes tileLanes, int64_t rows) {
        Cursors at = e.results.advance(index);
        Tile tile = {e, axis, crossAxis, rows, tileLanes};
        auto operands = llvm::map_to_vector(llvm::drop_end(at.all),
                                            [&](const Cursor &c) { return tile.load(c); });
        SmallVector<Vec> values;
        for (int64_t row = 0; row < rows; ++row)
          values.push_back(
              e.evaluate(e.kernel.epilogue.body,
                         llvm::map_to_vector(operands, [&](ArrayRef<Vec> all) { return all[row]; }),
                         tileLanes.count));
        tile.store(at.all.back(), values);
      });
}

void emitKernel(KernelEmitter &e, const algorithm::Gather &gather) {
  if (gather.extent == 0)
    return e.emitFailure(RunStatus::IndexOutOfRange);
  const int64_t last = std::ssize(e.shape) - 1;
  constexpr int64_t maxGatheredLanes = 8;
  const bool sharesIndex = e.getCursor(OperandName::Indices).strides[last] == 0;
  // An index that is out of range fails the run, and reads row 0.
  auto getElementAddress = [&](Address data, const Address &indices) {
    Vec index = e.load(indices);
    if (gather.checksBounds) {
      auto isOutOfRange = [&](const Expr &i) {
        return cast(cast(i, ElemType::I64), ElemType::U64) >= gather.extent;
      };
      e.emitIf(e.apply(isOutOfRange, index), [&] { e.emitFailure(RunStatus::IndexOutOfRange); });
      index = e.apply([&](const Expr &i) { return select(isOutOfRange(i), 0, i); }, index);
    }
    return data + e.toInt(index) * gather.stride;
  };
  int64_t lanes =
      sharesIndex ? chooseLanes(e) : std::min<int64_t>(chooseLanes(e), maxGatheredLanes);
  forEachTile(e, last, lanes, -1, 1, [&](ArrayRef<Int> index, Lanes tileLanes, int64_t) {
    Cursor data = e.getCursor(OperandName::Input).advance(index),
           indices = e.getCursor(OperandName::Indices).advance(index);
    SmallVector<Vec> parts;
    if (sharesIndex)
      parts.push_back(
          e.load(getElementAddress(data.address, indices.address), tileLanes, data.strides[last]));
    else
      for (int64_t lane = 0; lane < tileLanes.active; ++lane)
        parts.push_back(e.load(getElementAddress(data.advance(last, lane).address,
                                                 indices.advance(last, lane).address)));
    e.emitEpilogue(e.results.advance(index), e.slice(e.concat(parts), 0, tileLanes.count),
                   tileLanes.active);
  });
}

} // namespace ingot
