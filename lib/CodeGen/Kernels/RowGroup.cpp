#include "RowGroup.h"

#include <bit>

namespace ingot {

RowReduction RowReduction::get(ReductionKind reduction, ElemType type) {
  return {[=](const Expr &a, const Expr &b) { return ingot::combine(reduction, a, cast(b, type)); },
          getIdentity(reduction, type)};
}

SmallVector<Variable> RowGroup::createAccumulators(const RowReduction &reducer) const {
  SmallVector<Variable> accumulators;
  for (int64_t row = 0; row < count; ++row)
    accumulators.push_back(e.createVariable(e.splat(reducer.identity, lanes)));
  return accumulators;
}

void RowGroup::accumulate(ArrayRef<Variable> accumulators, const RowReduction &reducer,
                          Term term) const {
  e.forEachVector(length, lanes, [&](Int start, Lanes piece) {
    for (auto [row, accumulator] : llvm::enumerate(accumulators)) {
      Vec value = e.apply([&](const Expr &x) { return cast(x, accumulator.elem); },
                          term(static_cast<int64_t>(row), start, piece));
      e.set(accumulator, e.apply(reducer.combine, e.get(accumulator),
                                 e.fillInactiveLanes(value, piece.active, reducer.identity)));
    }
  });
}

Vec RowGroup::reduceAccumulators(ArrayRef<Variable> accumulators,
                                 const RowReduction &reducer) const {
  SmallVector<Vec, 4> parts = e.get(accumulators);
  parts.resize(std::bit_ceil(parts.size()), parts.back());
  // Each round halves the lanes that a row has, and so fits the rows of two vectors into one.
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    SmallVector<Vec, 4> next;
    for (size_t i = 0; i < parts.size(); i += 2) {
      const Vec a = parts[i], b = parts.size() > 1 ? parts[i + 1] : Vec();
      auto takeHalves = [&](int64_t start) {
        return e.shuffle(a, b, b.value ? a.lanes : a.lanes / 2, [&](int64_t lane) {
          return lane / half * 2 * half + start + lane % half;
        });
      };
      next.push_back(e.apply(reducer.combine, takeHalves(0), takeHalves(half)));
    }
    parts = std::move(next);
  }
  return e.concat(parts);
}

Vec RowGroup::reduceRows(const RowReduction &reducer, Term term) const {
  SmallVector<Variable> accumulators = createAccumulators(reducer);
  accumulate(accumulators, reducer, term);
  return reduceAccumulators(accumulators, reducer);
}

SmallVector<Vec> RowGroup::broadcastLanes(Vec totals) const {
  SmallVector<Vec> rows;
  for (int64_t row = 0; row < count; ++row)
    rows.push_back(e.shuffle(totals, {}, lanes, [&](int64_t) { return row; }));
  return rows;
}

void RowGroup::emitEpilogue(Term value) const {
  const int64_t vectors = e.getEpilogueGroupSize(e.getView(OperandName::Input).elem, 1);
  e.forEachVector(length, lanes * vectors, [&](Int start, Lanes piece) {
    for (int64_t row = 0; row < count; ++row) {
      ResultRow result = {getRow(e.results, row).advance(std::ssize(first), start)};
      for (int64_t done = 0; done < piece.active; done += lanes)
        result.values.push_back(
            value(row, start + done, {lanes, std::min(lanes, piece.active - done)}));
      e.emitEpilogue(result, piece.active);
    }
  });
}

void forEachRowGroup(KernelEmitter &e, ShapeRef extents, int64_t length, ElemType type,
                     function_ref<void(const RowGroup &)> body) {
  // Enough independent accumulators to hide the latency of an addition.
  constexpr int64_t vectorsInFlight = 4, longRowVectors = 16;
  const HardwareInfo &hardware = e.target.hardware;
  const int64_t rows = extents.back();
  int64_t lanes = hardware.getLaneCount(type), height = 1;
  if (hardware.hasCaches() && !e.target.options.optimizeForSize && lanes > 1) {
    // A later pass should find the rows in the cache.
    const int64_t cachedRows =
        std::max<int64_t>(1, hardware.l1CacheBytes / 2 / (length * getByteSize(type)));
    const int64_t preferredRows =
        length >= longRowVectors * lanes ? vectorsInFlight : hardware.accumulatorRegisters / 4;
    height =
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::min({rows, cachedRows, preferredRows})));
  }
  for (int64_t inFlight = height; inFlight < vectorsInFlight && lanes > 1 && length >= 4 * lanes;
       inFlight *= 2)
    lanes *= 2;
  lanes = fitLanes(lanes, length).count;

  Shape tasks(extents);
  tasks.back() = ceilDiv(rows, height);
  e.forEachTask(tasks, [&](ArrayRef<Int> task) {
    SmallVector<Int> first(task);
    const Int begin = task.back() * height;
    e.emitTiledLoop(begin, minimum(begin + height, rows), rows, height,
                    [&](Int start, int64_t count) {
                      first.back() = start;
                      body({e, first, count, length, lanes});
                    });
  });
}

} // namespace ingot
