// Softmax and normalization: a few passes over each row while it is in the cache.
#include "RowGroup.h"

#include "ingot/Graph/LogSumExp.h"

namespace ingot {

static void forEachGroup(KernelEmitter &e, function_ref<void(const RowGroup &)> body) {
  forEachRowGroup(e, ShapeRef(e.shape).drop_back(), e.shape.back(),
                  e.getView(OperandName::Input).elem, body);
}

void emitKernel(KernelEmitter &e, const algorithm::Softmax &softmax) {
  const ElemType type = e.getView(OperandName::Input).elem;
  // The maximum may ignore a NaN, since that propagates through the sum.
  const RowReduction maxReduction = {
      [](const Expr &max, const Expr &x) { return select(max < x, x, max); }, Scalar::lowest(type)};
  forEachGroup(e, [&](const RowGroup &group) {
    auto loadInput = [&](int64_t row, Int start, Lanes piece) {
      return e.load(group.getRow(e.getCursor(OperandName::Input), row).address + start, piece);
    };
    auto getScratch = [&](int64_t row, Int start) {
      return group.getRow(e.getCursor(OperandName::Exponentials), row).address + start;
    };
    const SmallVector<Vec> maxima = group.broadcastLanes(group.reduceRows(maxReduction, loadInput));
    const Vec sums = group.reduceRows(
        RowReduction::get(ReductionKind::Sum, type), [&](int64_t row, Int start, Lanes piece) {
          Vec shifted = e.apply(std::minus<>(), loadInput(row, start, piece), maxima[row]);
          Vec exponentials = e.apply(
              [&](const Expr &x) { return softmax.logarithm ? getTailTerm(x) : exp(x); }, shifted);
          e.store(getScratch(row, start), softmax.logarithm ? shifted : exponentials, piece.active);
          return exponentials;
        });
    auto countMaxima = [&] {
      return group.reduceRows(
          RowReduction::get(ReductionKind::Sum, type), [&](int64_t row, Int start, Lanes piece) {
            return e.apply(getMaximumTerm, e.load(getScratch(row, start), piece));
          });
    };
    const SmallVector<Vec> scales = group.broadcastLanes(
        softmax.logarithm ? e.apply(computeLogSumExp, countMaxima(), sums)
                          : e.apply([](const Expr &sum) { return 1 / sum; }, sums));
    group.emitEpilogue([&](int64_t row, Int start, Lanes piece) {
      return e.apply(
          [&](const Expr &x, const Expr &s) { return softmax.logarithm ? x - s : x * s; },
          e.load(getScratch(row, start), piece), scales[row]);
    });
  });
}

void emitKernel(KernelEmitter &e, const algorithm::Normalize &normalize) {
  const ElemType type = e.getView(OperandName::Input).elem;
  forEachGroup(e, [&](const RowGroup &group) {
    SmallVector<Vec> means;
    auto loadCentered = [&](int64_t row, Int start, Lanes piece) {
      Vec x = e.load(group.getRow(e.getCursor(OperandName::Input), row).address + start, piece);
      return means.empty() ? x : e.apply(std::minus<>(), x, means[row]);
    };
    auto computeMean = [&](RowGroup::Term term) {
      return e.apply([&](const Expr &sum) { return sum / group.length; },
                     group.reduceRows(RowReduction::get(ReductionKind::Sum, type), term));
    };
    if (normalize.center)
      means = group.broadcastLanes(computeMean(loadCentered));
    const Vec variances = computeMean([&](int64_t row, Int start, Lanes piece) {
      return e.apply([](const Expr &x) { return x * x; }, loadCentered(row, start, piece));
    });
    const SmallVector<Vec> scales = group.broadcastLanes(
        e.apply([&](const Expr &v) { return 1 / sqrt(v + normalize.epsilon); }, variances));
    group.emitEpilogue([&](int64_t row, Int start, Lanes piece) {
      return e.apply(std::multiplies<>(), loadCentered(row, start, piece), scales[row]);
    });
  });
}

} // namespace ingot
