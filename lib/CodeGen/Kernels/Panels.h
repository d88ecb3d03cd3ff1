// The loops that all contractions share: tasks, panels, blocks and tiles.
#pragma once

#include "KernelEmitter.h"

namespace ingot {

/// One row of a tile, at the first column of the panel.
struct TileRow {
  Cursor input;
  /// The operands that have the row axes of the input, in the order given to forEachPanel().
  Cursors rowOperands;
  Cursors results;

  TileRow advance(ArrayRef<Int> index, int64_t first) const {
    return {input.advance(index, first), rowOperands.advance(index, first),
            results.advance(index, first)};
  }
};

/// For each row of a tile, its accumulator vectors.
using Accumulators = SmallVector<SmallVector<Variable>>;

/// The work of one task.
struct Panel {
  KernelEmitter &e;
  const algorithm::Tiling &tiling;
  TileRow corner;
  Int begin, end;
  /// The batch indices, and the index of the panel.
  SmallVector<Int> panelIndex;
  Cursor weights;
  std::optional<Address> bias;
  /// Fewer than the panel's width in the last one.
  int64_t columns;

  int64_t getVectorCount() const { return ceilDiv(columns, tiling.dot.lanes); }
  /// The axes of the weights that come after the panel's own.
  int64_t getFirstTapAxis() const { return tiling.batchRank + 1; }
  ShapeRef getTaps() const {
    return ShapeRef(e.getView(OperandName::Weights).shape)
        .drop_front(getFirstTapAxis())
        .drop_back(2);
  }
  int64_t getIterationAxis() const { return e.getView(OperandName::Weights).rank() - 2; }
  int64_t getIterationsPerTap() const {
    return e.getView(OperandName::Weights).shape[getIterationAxis()];
  }

  void forEachTile(function_ref<void(ArrayRef<TileRow>)> body) const;
  /// This panel's part of an operand whose leading axes are those of the weights.
  Cursor getPanelPart(const Cursor &input) const { return input.advance(panelIndex); }
  /// For emitPrefetch(): the offset of the weights that follow this panel's.
  Variable createPrefetchOffset() const;
  /// Prefetches `elements` weights from offset `next`, and advances it past them.
  void emitPrefetch(const Variable &next, int64_t elements) const;
};

void forEachPanel(KernelEmitter &e, const algorithm::Tiling &tiling, const Cursors &rowOperands,
                  function_ref<void(const Panel &)> body);

} // namespace ingot
