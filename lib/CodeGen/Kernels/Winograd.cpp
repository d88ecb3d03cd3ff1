// Winograd's input and output transforms. Each lane is a channel.
#include "KernelEmitter.h"

#include "ingot/IR/Winograd.h"

namespace ingot {
namespace {

constexpr int64_t channelAxis = 3, rowAxis = 4;

using Transform = SmallVector<Expr> (*)(ArrayRef<Expr>);

SmallVector<Vec> transformLine(KernelEmitter &e, Transform transform, ArrayRef<Vec> line) {
  SmallVector<Expr> operands;
  for (Vec value : line)
    operands.push_back(Expr::operand(std::ssize(operands), value.elem));
  return llvm::map_to_vector(transform(operands), [&](const Expr &result) {
    return e.evaluate(result, line, line[0].lanes);
  });
}

/// Loads a tile as `type`, transforms its columns and rows, and visits each row of the result.
void transformTile(KernelEmitter &e, Transform transform, const Cursor &tile, Lanes lanes,
                   ElemType type, function_ref<void(int64_t row, ArrayRef<Vec>)> visitRow) {
  const int64_t size = e.getView(OperandName::Input).shape.back();
  SmallVector<SmallVector<Vec>> columns;
  for (int64_t column = 0; column < size; ++column) {
    SmallVector<Vec> line;
    for (int64_t row = 0; row < size; ++row)
      line.push_back(e.apply(
          [&](const Expr &x) { return cast(x, type); },
          e.load(tile.advance({row, column}, rowAxis).address, lanes, tile.strides[channelAxis])));
    columns.push_back(transformLine(e, transform, line));
  }
  for (int64_t row = 0; row < std::ssize(columns[0]); ++row)
    visitRow(row,
             transformLine(e, transform, llvm::map_to_vector(columns, [&](ArrayRef<Vec> column) {
                             return column[row];
                           })));
}

/// Visits each vector of channels of each tile of the first input.
void forEachTile(KernelEmitter &e, ElemType type, function_ref<void(ArrayRef<Int>, Lanes)> body) {
  ShapeRef extents = e.getView(OperandName::Input).shape;
  e.forEachTask(extents.take_front(channelAxis), [&](ArrayRef<Int> tile) {
    e.forEachVector(extents[channelAxis], e.getLaneCount(type), [&](Int channel, Lanes lanes) {
      body({tile[0], tile[1], tile[2], channel}, lanes);
    });
  });
}

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::WinogradInput &) {
  const ElemType type = e.kernel.epilogue.output.elem;
  forEachTile(e, type, [&](ArrayRef<Int> index, Lanes lanes) {
    Cursor output = e.getOutputCursor().advance(index);
    transformTile(e, winograd::transformInputs, e.getCursor(OperandName::Input).advance(index),
                  lanes, type, [&](int64_t row, ArrayRef<Vec> values) {
                    for (auto [column, value] : llvm::enumerate(values))
                      e.store(output.advance({row, static_cast<int64_t>(column)}, rowAxis).address,
                              value, lanes.active);
                  });
  });
}

void emitKernel(KernelEmitter &e, const algorithm::WinogradOutput &) {
  const ElemType type = e.getView(OperandName::Input).elem;
  const int64_t side = e.getView(OperandName::Input).shape.back() - 2, height = e.shape[1],
                width = e.shape[2];
  forEachTile(e, type, [&](ArrayRef<Int> index, Lanes lanes) {
    Int top = index[1] * side, left = index[2] * side;
    Cursors corner = e.results.advance({index[0], top, left, index[channelAxis]});
    auto emitRow = [&](int64_t row, ArrayRef<Vec> values) {
      Vec bias = e.load(e.getCursor(OperandName::Bias).address + index[channelAxis], lanes);
      std::vector<ResultRow> pixels;
      for (Vec value : values)
        pixels.push_back(
            {corner.advance({row, std::ssize(pixels)}, 1),
             {e.apply([](const Expr &x, const Expr &b) { return winograd::removeScale(x) + b; },
                      value, bias)}});
      e.emitEpilogue(pixels, lanes.active);
    };
    // The last tiles may overhang the image.
    auto emitClippedRow = [&](int64_t row, ArrayRef<Vec> values) {
      if (width % side == 0)
        return emitRow(row, values);
      e.emitIf(
          e.compareLess(left, width - side), [&] { emitRow(row, values); },
          [&] { emitRow(row, values.take_front(width % side)); });
    };
    transformTile(e, winograd::transformProducts, e.getCursor(OperandName::Input).advance(index),
                  lanes, type, [&](int64_t row, ArrayRef<Vec> values) {
                    e.emitIf(e.compareLess(row <= (height - 1) % side ? Int(0) : top + row, height),
                             [&] { emitClippedRow(row, values); });
                  });
  });
}

} // namespace ingot
