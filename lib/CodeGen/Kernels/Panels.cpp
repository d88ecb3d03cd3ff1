#include "Panels.h"

namespace ingot {

/// Covers [begin, end) of a row axis, and the row axes after it, with tiles.
static void emitTiles(const Panel &panel, const TileRow &origin, int64_t axis, Int begin, Int end,
                      function_ref<void(ArrayRef<TileRow>)> body) {
  KernelEmitter &e = panel.e;
  if (axis < panel.tiling.tileAxis)
    return e.emitLoop(begin, end, [&](Int i) {
      emitTiles(panel, origin.advance(i, axis), axis + 1, 0, e.shape[axis + 1], body);
    });
  e.emitTiledLoop(
      begin, end, e.shape[axis], panel.tiling.tileExtent, [&](Int start, int64_t count) {
        Shape extents(ShapeRef(e.shape).drop_front(axis).drop_back());
        extents[0] = count;
        TileRow corner = origin.advance(start, axis);
        std::vector<TileRow> rows;
        forEachIndex(extents, [&](ShapeRef row) {
          rows.push_back(corner.advance(SmallVector<Int>(row.begin(), row.end()), axis));
        });
        body(rows);
      });
}

void Panel::forEachTile(function_ref<void(ArrayRef<TileRow>)> body) const {
  emitTiles(*this, corner, tiling.blockAxis, begin, end, body);
}

Variable Panel::createPrefetchOffset() const {
  return e.createVariable(e.toVec(countElements(getTaps()) * getIterationsPerTap() *
                                  tiling.getPanelWidth() * tiling.dot.depth));
}

void Panel::emitPrefetch(const Variable &next, int64_t elements) const {
  Int offset = e.toInt(e.get(next));
  for (int64_t done = 0; done < elements; done += cacheLineBytes / getByteSize(tiling.dot.weight))
    e.prefetch(weights.address + offset + done, CacheLevel::Second);
  e.set(next, e.toVec(offset + elements));
}

void forEachPanel(KernelEmitter &e, const algorithm::Tiling &tiling, const Cursors &rowOperands,
                  function_ref<void(const Panel &)> body) {
  const int64_t columns = e.shape.back(), width = tiling.getPanelWidth();
  e.forEachTask(tiling.getTaskShape(e.shape), [&](ArrayRef<Int> task) {
    ArrayRef<Int> outer = task.drop_back(2), batch = task.take_front(tiling.batchRank);
    Int panelNumber = task.back(), begin = task[tiling.blockAxis] * tiling.blockExtent;
    SmallVector<Int> panelIndex(batch);
    panelIndex.push_back(panelNumber);
    Panel panel = {e,
                   tiling,
                   {e.getCursor(OperandName::Input).advance(outer), rowOperands.advance(outer),
                    e.results.advance(outer).advance(std::ssize(e.shape) - 1, panelNumber * width)},
                   begin,
                   minimum(begin + tiling.blockExtent, e.shape[tiling.blockAxis]),
                   panelIndex,
                   e.getCursor(OperandName::Weights).advance(panelIndex)};
    if (e.hasOperand(OperandName::Bias))
      panel.bias = e.getCursor(OperandName::Bias)
                       .advance(batch)
                       .advance(tiling.batchRank, panelNumber * width)
                       .address;
    auto emitPanel = [&](int64_t count) {
      panel.columns = count;
      body(panel);
    };
    if (columns % width == 0)
      return emitPanel(width);
    e.emitIf(
        e.compareLess(panelNumber, columns / width), [&] { emitPanel(width); },
        [&] { emitPanel(columns % width); });
  });
}

} // namespace ingot
