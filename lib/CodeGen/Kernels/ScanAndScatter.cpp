// Scan and scatter, whose iterations depend on the earlier ones.
#include "KernelEmitter.h"

namespace ingot {

/// Rows that are adjacent in memory are scanned together, one in each lane.
void emitKernel(KernelEmitter &e, const algorithm::Scan &scan) {
  const int64_t scanAxis = std::ssize(e.shape) - 1, rowAxis = scanAxis - 1, rows = e.shape[rowAxis];
  const ElemType type = e.kernel.epilogue.output.elem;
  const int64_t lanes =
      e.getCursor(OperandName::Input).strides[rowAxis] == 1 && e.target.hardware.vectorBytes
          ? 4 * e.getLaneCount(type)
          : 1;
  Shape tasks(ShapeRef(e.shape).drop_back());
  tasks.back() = ceilDiv(rows, lanes);
  e.forEachTask(tasks, [&](ArrayRef<Int> task) {
    Int begin = task.back() * lanes;
    e.emitTiledLoop(begin, minimum(begin + lanes, rows), rows, lanes, [&](Int row, int64_t count) {
      const Lanes piece = fitLanes(lanes, count);
      Cursor in = e.getCursor(OperandName::Input).advance(task.drop_back()).advance(rowAxis, row);
      Cursor out = e.getOutputCursor().advance(task.drop_back()).advance(rowAxis, row);
      Variable accumulator =
          e.createVariable(e.splat(getIdentity(scan.reduction, type), piece.count));
      e.emitLoop(0, e.shape[scanAxis], [&](Int i) {
        e.set(accumulator, e.combine(scan.reduction, e.get(accumulator),
                                     e.load(in.advance(scanAxis, i).address, piece)));
        e.store(out.advance(scanAxis, i).address, e.get(accumulator), count, out.strides[rowAxis]);
      });
    });
  });
}

void emitKernel(KernelEmitter &e, const algorithm::Scatter &scatter) {
  const int64_t last = std::ssize(e.shape) - 1,
                lanes = e.getLaneCount(e.getView(OperandName::Updates).elem);
  auto writeRow = [&](const Cursor &from, const Cursor &to) {
    e.emitLoopNest(ShapeRef(e.shape).slice(1, last - 1), [&](ArrayRef<Int> index) {
      e.forEachVector(e.shape[last], lanes, [&](Int start, Lanes piece) {
        piece = fitLanes(lanes, piece.active);
        Address destination = to.advance(index, 1).advance(last, start).address;
        Vec value =
            e.load(from.advance(index, 1).advance(last, start).address, piece, from.strides[last]);
        if (scatter.reduction)
          value =
              e.combine(*scatter.reduction, e.load(destination, piece, to.strides[last]), value);
        e.store(destination, value, piece.active, to.strides[last]);
      });
    });
  };
  e.emitLoop(0, e.getView(OperandName::Indices).shape[0], [&](Int update) {
    Vec row = e.load(e.getCursor(OperandName::Indices).advance(0, update).address);
    Vec isInRange = e.apply(
        [&](const Expr &i) { return cast(cast(i, ElemType::I64), ElemType::U64) < e.shape[0]; },
        row);
    e.emitIf(
        isInRange,
        [&] {
          writeRow(e.getCursor(OperandName::Updates).advance(0, update),
                   e.getOutputCursor().advance(0, e.toInt(row)));
        },
        [&] { e.emitFailure(scatter.failure); });
  });
}

} // namespace ingot
