// Non-maximum suppression. Scores are read once. After that, a box costs time only when it is
// popped, and is then compared with a vector of selected boxes at a time.
#include "KernelEmitter.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemType;
using algorithm::NonMaxSuppression;

/// Below the key of every score.
constexpr int32_t emptyKey = INT32_MIN;

Expr makeScoreKey(const Expr &score) {
  return select(isNaN(score), emptyKey, makeOrderedKey(score));
}

/// Yields indices by descending key, and equal keys by ascending index. Each level of the tree
/// holds the maximum of each block of `fanout` keys in the level below.
class TournamentTree {
public:
  TournamentTree(KernelEmitter &e, const NonMaxSuppression &plan, Address storage, int64_t count)
      : e(e), fanout(plan.treeFanout), count(count), extents(plan.getTreeLevels(count)),
        maxKey(e.createVariable(makeEmptyKeys(1))) {
    for (int64_t extent : extents) {
      levels.push_back(storage);
      storage = storage + extent;
      // The padding of a level is never the maximum.
      e.store(storage + -fanout, makeEmptyKeys(fanout));
    }
  }

  void fill(const Address &scores) {
    e.forEachVector(count, fanout, [&](Int start, Lanes lanes) {
      Vec keys = e.fillInactiveLanes(e.apply(makeScoreKey, e.load(scores + start, lanes)),
                                     lanes.active, Scalar(I32, emptyKey));
      e.store(levels[0] + start, keys);
      promote(0, start / fanout, keys);
    });
    for (size_t level = 1; level < levels.size(); ++level)
      e.emitLoop(0, extents[level] / fanout,
                 [&](Int i) { promote(level, i, e.load(levels[level] + i * fanout, fanout)); });
  }

  Vec getMax() { return e.get(maxKey); }

  /// Removes the maximum key, and returns its index.
  Int popMax() {
    const Vec searchKey = e.repeat(getMax(), fanout), lanes = e.load({nullptr, I32}, fanout);
    SmallVector<std::tuple<Address, Vec, Vec>> path;
    Int index = 0;
    for (const Address &level : llvm::reverse(levels)) {
      Address at = level + index * fanout;
      Vec keys = e.load(at, fanout);
      Int lane = findFirstLane(e.apply([](Expr a, Expr b) { return equal(a, b); }, keys, searchKey),
                               lanes);
      path.emplace_back(at, keys, e.apply([](Expr i) { return cast(i, I32); }, e.toVec(lane)));
      index = index * fanout + lane;
    }
    // Whole blocks are written, since reading one just after a store to part of it would stall.
    Vec newMax = makeEmptyKeys(1);
    for (auto &[at, keys, lane] : llvm::reverse(path)) {
      Vec updated = e.apply([](Expr i, Expr taken, Expr next,
                               Expr key) { return select(equal(i, taken), next, key); },
                            lanes, e.repeat(lane, fanout), e.repeat(newMax, fanout), keys);
      e.store(at, updated);
      newMax = e.reduceLanes(ReductionKind::Max, updated);
    }
    e.set(maxKey, newMax);
    return index;
  }

private:
  Vec makeEmptyKeys(int64_t lanes) { return e.splat(Scalar(I32, emptyKey), lanes); }

  void promote(size_t level, Int index, Vec keys) {
    Vec blockMax = e.reduceLanes(ReductionKind::Max, keys);
    if (level + 1 < levels.size())
      e.store(levels[level + 1] + index, blockMax);
    else
      e.set(maxKey, blockMax);
  }

  Int findFirstLane(Vec flags, Vec lanes) {
    if (fanout >= 16)
      return e.findLowestBit(e.reinterpret(e.packBits(flags), getIntegerType(fanout / 8, false)));
    return e.toInt(e.reduceLanes(
        ReductionKind::Min,
        e.apply([&](Expr flag, Expr i) { return select(flag, i, fanout); }, flags, lanes)));
  }

  KernelEmitter &e;
  const int64_t fanout, count;
  const Shape extents;
  SmallVector<Address> levels;
  Variable maxKey;
};

/// Two low edges, two high ones, and the area.
using Box = std::array<Vec, NonMaxSuppression::fieldsPerBox>;

Box loadBox(KernelEmitter &e, const Cursor &at, bool centered) {
  Box box;
  for (int64_t axis : {0, 1}) {
    Vec first = e.load(at.advance(2, axis).address),
        second = e.load(at.advance(2, axis + 2).address);
    box[axis] = e.apply([&](Expr a, Expr b) { return centered ? a - b * 0.5 : minimum(a, b); },
                        first, second);
    box[axis + 2] = e.apply([&](Expr a, Expr b) { return centered ? a + b * 0.5 : maximum(a, b); },
                            first, second);
  }
  box[4] = e.apply([](Expr y, Expr x, Expr yEnd, Expr xEnd) { return (yEnd - y) * (xEnd - x); },
                   box[0], box[1], box[2], box[3]);
  return box;
}

/// Whether the IoU of two boxes, whose fields are the first operands, exceeds the last operand. A
/// NaN edge needs no special case, because it makes the area NaN.
Expr makeIouTest() {
  constexpr int64_t second = NonMaxSuppression::fieldsPerBox;
  auto field = [](int64_t index) { return Expr::operand(index, F32); };
  auto getOverlap = [&](int64_t axis) {
    Expr low = field(axis), otherLow = field(second + axis);
    Expr high = field(axis + 2), otherHigh = field(second + axis + 2);
    return maximum(
        select(high < otherHigh, high, otherHigh) - select(otherLow < low, low, otherLow), 0);
  };
  Expr intersection = getOverlap(0) * getOverlap(1);
  return intersection / (field(4) + field(second + 4) - intersection) > field(2 * second);
}

/// The boxes that one class has selected, with a row for each field.
class SelectedBoxList {
public:
  SelectedBoxList(KernelEmitter &e, const Cursor &rows)
      : e(e), rows(rows), lanes(e.getLaneCount(F32)), count(e.createVariable(e.toVec(0))) {}

  Int size() { return e.toInt(e.get(count)); }

  /// Copies of the box fill the rest of the last vector.
  void add(const Box &box) {
    for (auto [row, field] : llvm::enumerate(box))
      e.store(rows.advance(0, row).address + size(), e.repeat(field, lanes));
    e.set(count, e.toVec(size() + 1));
  }

  Vec isUnsuppressed(const Box &box, Vec iouThreshold) {
    Variable isClear = e.createVariable(e.splat(Scalar(Bool, true))),
             next = e.createVariable(e.toVec(0));
    auto start = [&] { return e.toInt(e.get(next)); };
    auto compare = [&] {
      auto operands = llvm::map_to_vector(box, [&](Vec x) { return e.repeat(x, lanes); });
      for (int64_t row = 0; row < NonMaxSuppression::fieldsPerBox; ++row)
        operands.push_back(e.load(rows.advance(0, row).address + start(), lanes));
      operands.push_back(e.repeat(iouThreshold, lanes));
      e.set(isClear, e.apply([](Expr overlaps) { return !overlaps; },
                             e.testAnyLane(e.evaluate(makeIouTest(), operands, lanes))));
      e.set(next, e.toVec(start() + lanes));
    };
    e.emitWhile(
        [&] { return e.apply(std::bit_and<>(), e.get(isClear), e.compareLess(start(), size())); },
        compare);
    return e.get(isClear);
  }

private:
  KernelEmitter &e;
  const Cursor rows;
  const int64_t lanes;
  Variable count;
};

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::NonMaxSuppression &plan) {
  using enum OperandName;
  auto loadScalar = [&](OperandName name) { return e.load(e.getCursor(name).address); };
  auto toI64 = [&](Int x) { return e.apply([](Expr i) { return cast(i, I64); }, e.toVec(x)); };
  const ShapeRef lists = e.getView(Scores).shape;
  const int64_t capacity = e.shape[0] / (lists[0] * lists[1]);
  const Int maxBoxes =
      e.toInt(e.apply([&](Expr n) { return clamp(n, 0, capacity); }, loadScalar(MaxBoxesPerClass)));
  const Vec minKey = e.apply(makeScoreKey, loadScalar(ScoreThreshold)),
            iouThreshold = loadScalar(IouThreshold);

  TournamentTree scores(e, plan, e.getCursor(ScoreTree).address, lists[2]);
  Variable total = e.createVariable(e.toVec(0));
  e.emitLoopNest(lists.drop_back(), [&](ArrayRef<Int> list) {
    scores.fill(e.getCursor(Scores).advance(list).address);
    SelectedBoxList selected(e, e.getCursor(SelectedBoxes));
    auto hasCandidate = [&] {
      return e.apply([](Expr best, Expr threshold,
                        Expr hasCapacity) { return (best > threshold) & hasCapacity; },
                     scores.getMax(), minKey, e.compareLess(selected.size(), maxBoxes));
    };
    e.emitWhile(hasCandidate, [&] {
      const Int index = scores.popMax();
      const Box box = loadBox(e, e.getCursor(Boxes).advance({list[0], index}), plan.centered);
      e.emitIf(selected.isUnsuppressed(box, iouThreshold), [&] {
        selected.add(box);
        const Int row = e.toInt(e.get(total));
        for (auto [column, value] : llvm::enumerate(std::array{list[0], list[1], index}))
          e.store(e.getOutputCursor().advance(0, row).advance(1, column).address, toI64(value));
        e.set(total, e.toVec(row + 1));
      });
    });
  });
  e.store(e.getCursor(SelectedCount).address, toI64(e.toInt(e.get(total))));
}

} // namespace ingot
