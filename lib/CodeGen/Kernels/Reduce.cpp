// Reductions, which include pooling.
#include "RowGroup.h"

namespace ingot {
namespace {

/// Enough independent accumulators to hide the latency of an addition.
constexpr int64_t vectorsInFlight = 4;
constexpr int64_t maxUnrolledWindow = 9;

/// Lanes run along the reduced axis, and end in a horizontal reduction.
void reduceAlongRows(KernelEmitter &e, const algorithm::Reduce &reduce, ElemType type,
                     ShapeRef reducedShape) {
  const RowReduction reducer = RowReduction::get(reduce.reduction, type);
  forEachRowGroup(e, e.shape, reducedShape.back(), type, [&](const RowGroup &group) {
    const SmallVector<Variable> accumulators = group.createAccumulators(reducer);
    e.emitLoopNest(reducedShape.drop_back(), [&](ArrayRef<Int> outer) {
      group.accumulate(accumulators, reducer, [&](int64_t row, Int start, Lanes pieceLanes) {
        auto load = [&](const Operand &operand) {
          const Cursor x = e.getCursor(operand.name);
          return e.load(group.getRow(x, row).advance(outer, std::ssize(e.shape)).address + start,
                        pieceLanes);
        };
        return e.evaluate(reduce.term, llvm::map_to_vector(e.kernel.operands, load),
                          pieceLanes.count);
      });
    });
    e.emitEpilogue(group.getRow(e.results), group.reduceAccumulators(accumulators, reducer),
                   group.count);
  });
}

/// Each lane is a separate output.
void reduceAcrossRows(KernelEmitter &e, const algorithm::Reduce &reduce, ElemType type,
                      ShapeRef reducedShape) {
  const RowReduction reducer = RowReduction::get(reduce.reduction, type);
  const int64_t keptRank = std::ssize(e.shape), last = keptRank - 1,
                stride = e.getCursor(OperandName::Input).strides[last];
  const bool isUnrolled =
      countElements(reducedShape) <= maxUnrolledWindow && !e.target.options.optimizeForSize;
  const int64_t lanes = e.getLaneCount(type) * (isUnrolled || stride != 1 ? 1 : vectorsInFlight);
  Shape tasks = e.shape;
  const int64_t extent = tasks[last], chunk = keptRank == 1 ? lanes : extent;
  tasks[last] = ceilDiv(extent, chunk);
  e.forEachTask(tasks, [&](ArrayRef<Int> task) {
    Int begin = task[last] * chunk;
    e.emitTiledLoop(
        begin, minimum(begin + chunk, extent), extent, lanes, [&](Int start, int64_t count) {
          Lanes pieceLanes = fitLanes(lanes, count);
          Cursor window =
              e.getCursor(OperandName::Input).advance(task.drop_back()).advance(last, start);
          Variable accumulator = e.createVariable(e.splat(reducer.identity, pieceLanes.count));
          auto add = [&](ArrayRef<Int> tap) {
            Vec x = e.load(window.advance(tap, keptRank).address, pieceLanes, stride);
            e.set(accumulator, e.apply(reducer.combine, e.get(accumulator),
                                       e.evaluate(reduce.term, x, x.lanes)));
          };
          if (isUnrolled)
            forEachIndex(reducedShape,
                         [&](ShapeRef tap) { add(SmallVector<Int>(tap.begin(), tap.end())); });
          else
            e.emitLoopNest(reducedShape, add);
          e.emitEpilogue(e.results.advance(task.drop_back()).advance(last, start),
                         e.get(accumulator), count);
        });
  });
}

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::Reduce &reduce) {
  const BufferView &x = e.getView(OperandName::Input);
  ShapeRef reducedShape = ShapeRef(x.shape).drop_front(e.shape.size());
  ElemType type = getAccumulatorType(reduce.reduction, reduce.term.type());
  constexpr int64_t minRowLength = 8;
  bool keptIsContiguous = e.shape.back() >= minRowLength && x.strides[e.shape.size() - 1] == 1;
  if (e.hasOperand(OperandName::SecondInput) ||
      (x.strides.back() == 1 && reducedShape.back() >= minRowLength && !keptIsContiguous))
    reduceAlongRows(e, reduce, type, reducedShape);
  else
    reduceAcrossRows(e, reduce, type, reducedShape);
}

} // namespace ingot
