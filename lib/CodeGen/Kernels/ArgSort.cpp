// Sorts indices by their values. Ties are ordered by index, as in a stable sort.
#include "KernelEmitter.h"

namespace ingot {
namespace {

/// One row to sort.
struct Row {
  KernelEmitter &e;
  Address values, indices;
  bool descending;

  /// Whether value `x` sorts strictly before `y`.
  Expr isBefore(Expr x, Expr y) const {
    if (descending)
      std::swap(x, y);
    return isFloat(x.type()) ? (x < y) | (isNaN(y) & !isNaN(x)) : x < y;
  }

  /// The same order, as an I32, for values of up to 32 bits.
  Expr makeKey(const Expr &x) const { return descending ? !makeOrderedKey(x) : makeOrderedKey(x); }

  /// Visits each index from `first` on whose value sorts before `last()`. Most do not, which one
  /// vector comparison shows.
  void forEachCandidate(int64_t first, function_ref<Vec()> last,
                        function_ref<void(Int)> body) const {
    auto testAnyCandidate = [&](Int start, Lanes lanes) {
      return e.testAnyLane(e.apply([&](const Expr &x, const Expr &y) { return isBefore(x, y); },
                                   e.load(values + start, lanes), e.repeat(last(), lanes.count)));
    };
    e.forEachVector(
        e.shape.back() - first, e.getLaneCount(values.elem), [&](Int start, Lanes lanes) {
          e.emitIf(testAnyCandidate(start + first, lanes), [&] {
            e.emitLoop(start + first, start + first + lanes.active,
                       [&](Int i) { e.emitIf(testAnyCandidate(i, 1), [&] { body(i); }); });
          });
        });
  }
};

Vec castTo(Emitter &e, ElemType type, Vec value) {
  return e.apply([&](const Expr &x) { return cast(x, type); }, value);
}

/// Keeps the first `size` in order, one in each lane, and inserts without a branch.
void sortInRegisters(const Row &row, int64_t size) {
  KernelEmitter &e = row.e;
  const int64_t lanes = fitLanes(INT64_MAX, size).count;
  // A negative index marks an empty lane.
  Variable best = e.createVariable(e.splat(Scalar(row.values.elem, 0), lanes));
  Variable indices = e.createVariable(e.splat(Scalar(ElemType::I32, -1), lanes));
  auto insert = [&](Int index) {
    Vec value = e.repeat(e.load(row.values + index), lanes);
    Vec isDisplaced =
        e.apply([&](const Expr &x, const Expr &held,
                    const Expr &heldIndex) { return row.isBefore(x, held) | (heldIndex < 0); },
                value, e.get(best), e.get(indices));
    auto insertInto = [&](const Variable &list, Vec inserted) {
      auto choose = [](const Expr &c, const Expr &a, const Expr &b) { return select(c, a, b); };
      Vec candidates = e.apply(choose, isDisplaced, e.get(list), inserted);
      Vec shifted = e.shuffle(candidates, inserted, lanes,
                              [&](int64_t lane) { return lane == 0 ? lanes : lane - 1; });
      e.set(list, e.apply(choose, isDisplaced, shifted, e.get(list)));
    };
    insertInto(best, value);
    insertInto(indices, e.repeat(castTo(e, ElemType::I32, e.toVec(index)), lanes));
  };
  e.emitLoop(0, size, insert);
  row.forEachCandidate(size, [&] { return e.slice(e.get(best), size - 1, 1); }, insert);
  e.store(row.indices, castTo(e, ElemType::I64, e.get(indices)), size);
}

/// Rank sort: an element's rank is the number of elements that precede it. Counting them is
/// quadratic, but has no branch and fills every lane.
void sortByRank(const Row &row) {
  KernelEmitter &e = row.e;
  const int64_t length = e.shape.back(), lanes = 4 * e.getLaneCount(ElemType::I32);
  auto loadKeys = [&](Int start, Lanes piece) {
    return e.apply([&](const Expr &x) { return row.makeKey(x); },
                   e.load(row.values + start, piece));
  };
  e.emitTiledLoop(0, length, length, lanes, [&](Int start, int64_t count) {
    const Lanes piece = fitLanes(lanes, count);
    const Vec keys = loadKeys(start, piece);
    const Vec ownIndices = e.load(Address{nullptr, ElemType::I32} + start, piece.count);
    Variable ranks = e.createVariable(e.splat(Scalar(ElemType::I32, 0), piece.count));
    auto countPredecessors = [&](Int begin, Int end,
                                 function_ref<Expr(Expr, Expr, Expr)> precedes) {
      e.emitLoop(begin, end, [&](Int i) {
        auto updateRank = [&](Expr rank, Expr other, Expr key, Expr otherIndex, Expr ownIndex) {
          return select(precedes(other, key, otherIndex < ownIndex), rank + 1, rank);
        };
        e.set(ranks,
              e.apply(updateRank, e.get(ranks), e.repeat(loadKeys(i, 1), piece.count), keys,
                      e.repeat(castTo(e, ElemType::I32, e.toVec(i)), piece.count), ownIndices));
      });
    };
    countPredecessors(0, start, [](Expr a, Expr b, Expr) { return a <= b; });
    countPredecessors(start, start + count, [](Expr a, Expr b, Expr isEarlier) {
      return (a < b) | (equal(a, b) & isEarlier);
    });
    countPredecessors(start + count, length, [](Expr a, Expr b, Expr) { return a < b; });
    for (int64_t lane = 0; lane < count; ++lane)
      e.store(row.indices + e.toInt(e.slice(e.get(ranks), lane, 1)),
              castTo(e, ElemType::I64, e.toVec(start + lane)));
  });
}

/// Heapsort, which needs no memory but the output. The heap holds the first `size` in order so far,
/// the last of them at its root.
class IndexHeap {
public:
  explicit IndexHeap(const Row &row)
      : row(row), e(row.e),
        hasPackedKeys(getByteSize(row.values.elem) <= 4 && e.shape.back() <= UINT32_MAX) {}

  void sort(int64_t size) {
    e.emitLoop(0, size, [&](Int i) { siftDown(makeEntry(i), size - 1 - i, size); });
    row.forEachCandidate(
        size, [&] { return loadValue(loadEntry(0)); },
        [&](Int i) { siftDown(makeEntry(i), 0, size); });
    e.emitLoop(1, size, [&](Int done) {
      Int last = size - done;
      Vec displaced = loadEntry(last);
      storeEntry(last, loadEntry(0));
      siftDown(displaced, 0, last);
    });
    if (hasPackedKeys)
      e.emitLoop(0, size, [&](Int slot) { storeEntry(slot, getIndex(loadEntry(slot))); });
  }

private:
  Vec loadEntry(Int slot) { return e.load(row.indices + slot); }
  void storeEntry(Int slot, Vec index) { e.store(row.indices + slot, index); }
  Vec loadValue(Vec entry) { return e.load(row.values + e.toInt(getIndex(entry))); }
  Vec getIndex(Vec entry) {
    return hasPackedKeys ? e.apply([](const Expr &x) { return x & UINT32_MAX; }, entry) : entry;
  }

  Vec makeEntry(Int index) {
    Vec wide = castTo(e, ElemType::I64, e.toVec(index));
    auto withKey = [&](const Expr &i, const Expr &x) {
      return shiftLeft(cast(row.makeKey(x), ElemType::I64), 32) | i;
    };
    return hasPackedKeys ? e.apply(withKey, wide, e.load(row.values + index)) : wide;
  }

  Vec precedes(Vec a, Vec b) {
    if (hasPackedKeys)
      return e.apply(std::less<>(), a, b);
    auto order = [&](const Expr &i, const Expr &j, const Expr &x, const Expr &y) {
      return row.isBefore(x, y) | ((!row.isBefore(y, x)) & (i < j));
    };
    return e.apply(order, a, b, loadValue(a), loadValue(b));
  }

  /// Stores the entry `index` in the heap of `size`, at `slot` or below.
  void siftDown(Vec index, Int slot, Int size) {
    Variable hole = e.createVariable(e.toVec(slot)), limit = e.createVariable(e.toVec(size));
    auto getLeftChild = [&] { return e.toInt(e.get(hole)) * 2 + 1; };
    auto descend = [&] {
      Int left = getLeftChild(), right = minimum(left + 1, size - 1);
      Int child = left + e.toInt(precedes(loadEntry(left), loadEntry(right)));
      auto promoteChild = [&] {
        storeEntry(e.toInt(e.get(hole)), loadEntry(child));
        e.set(hole, e.toVec(child));
      };
      e.emitIf(precedes(index, loadEntry(child)), promoteChild, [&] { e.set(limit, e.toVec(0)); });
    };
    e.emitWhile([&] { return e.compareLess(getLeftChild(), e.toInt(e.get(limit))); }, descend);
    storeEntry(e.toInt(e.get(hole)), index);
  }

  const Row &row;
  KernelEmitter &e;
  /// Whether an entry holds its value's key in its upper half, so that entries compare as integers.
  const bool hasPackedKeys;
};

} // namespace

Expr makeOrderedKey(const Expr &x) {
  if (!isFloat(x.type()))
    return x.type() == ElemType::U32 ? bitCast(x, ElemType::I32) ^ INT32_MIN
                                     : cast(x, ElemType::I32);
  Expr bits = bitCast(x, ElemType::I32);
  return select(isNaN(x), INT32_MAX, select(bits < 0, INT32_MIN - bits, bits));
}

void emitKernel(KernelEmitter &e, const algorithm::ArgSort &sort) {
  const int64_t size = std::max<int64_t>(sort.topK, 1);
  const bool fitsRegisters =
      size <= 4 * e.getLaneCount(ElemType::I32) && e.shape.back() <= INT32_MAX;
  const int64_t length = e.shape.back(), lanes = e.getLaneCount(ElemType::I32);
  const bool ranksFaster =
      lanes > 1 && getByteSize(e.getView(OperandName::Input).elem) <= 4 &&
      ceilDiv(length, lanes) <= e.target.costs.comparesPerHeapStep * size / length;
  e.forEachTask(ShapeRef(e.shape).drop_back(), [&](ArrayRef<Int> index) {
    Row row = {e, e.getCursor(OperandName::Input).advance(index).address,
               e.getOutputCursor().advance(index).address, sort.descending};
    if (ranksFaster && (!fitsRegisters || 4 * size >= length))
      sortByRank(row);
    else if (fitsRegisters)
      sortInRegisters(row, size);
    else
      IndexHeap(row).sort(size);
  });
}

} // namespace ingot
