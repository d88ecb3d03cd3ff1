#include "ThumbTiles.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot {
namespace {

/// The range of a displacement or of an immediate addend.
constexpr int64_t maxImmediate = 4095;

class TileWriter {
public:
  TileWriter(const TileLoops &tile, int64_t depth, TileAssembly operands)
      : tile(tile), depth(depth), result(std::move(operands)) {}

  std::string getAccumulator(int64_t row, int64_t column) const {
    return getOperand(row * tile.columns + column);
  }
  std::string getInputPointer(int64_t row) const {
    return getOperand(tile.getRowCount() * tile.columns + row);
  }
  std::string getWeightPointer() const { return getInputPointer(result.rowPointers); }
  std::string getScratch(int64_t index) const {
    return getInputPointer(result.rowPointers + 1 + index);
  }

  /// The weight pointer's increment after `count` columns from `column`.
  int64_t getWeightIncrement(int64_t column, int64_t count) const {
    return depth * (column + count == tile.columns ? tile.panelWidth - column : count);
  }

  template <typename... Values> void emit(const char *format, Values &&...values) {
    result.text += llvm::formatv(format, std::forward<Values>(values)...).str() + "\n\t";
  }

  /// Emits the whole tile, given one iteration that advances the pointers past what it reads.
  TileAssembly emitTile(function_ref<void()> emitIteration) {
    emitTaps(0, emitIteration);
    result.clobbers.emplace_back("cc");
    return result;
  }

private:
  static std::string getOperand(int64_t index) { return "$" + std::to_string(index); }

  void setScratch(int64_t value) {
    emit("movw {0}, #{1}", getScratch(0), value & 0xFFFF);
    if (value >> 16)
      emit("movt {0}, #{1}", getScratch(0), value >> 16 & 0xFFFF);
  }

  static void unroll(int64_t count, function_ref<void()> body) {
    while (count-- > 0)
      body();
  }

  /// The counter is on the stack, since no register is left for it.
  void emitLoop(int64_t count, function_ref<void()> body) {
    if (count < 2)
      return unroll(count, body);
    result.pushedBytes = std::max(result.pushedBytes, 4 * ++nesting);
    setScratch(count);
    emit("{0}:\tstr {1}, [sp, #-4]!", nesting, getScratch(0));
    body();
    emit("ldr {0}, [sp], #4", getScratch(0));
    emit("subs {0}, {0}, #1", getScratch(0));
    emit("bne {0}b", nesting--);
  }

  void skipInputs(int64_t bytes) {
    if (std::abs(bytes) > maxImmediate)
      setScratch(bytes);
    for (int64_t row = 0; bytes && row < result.rowPointers; ++row) {
      if (std::abs(bytes) > maxImmediate)
        emit("add {0}, {1}", getInputPointer(row), getScratch(0));
      else
        emit("{0} {1}, {1}, #{2}", bytes < 0 ? "subw" : "addw", getInputPointer(row),
             std::abs(bytes));
    }
  }

  void emitKLoop(function_ref<void()> emitIteration) {
    const int64_t iterations = tile.iterationsPerTap,
                  maxCopies = std::min(iterations, tile.unrolledIterations);
    // A remainder is more code, so a divisor that is nearly as large is better.
    int64_t copies = maxCopies;
    while (iterations % copies != 0)
      --copies;
    copies = 2 * copies > maxCopies ? copies : maxCopies;
    emitLoop(iterations / copies, [&] { unroll(copies, emitIteration); });
    unroll(iterations % copies, emitIteration);
  }

  /// Emits the tap axes from `axis` on, and returns how far that advances the inputs.
  int64_t emitTaps(size_t axis, function_ref<void()> emitIteration) {
    if (axis == tile.taps.size()) {
      emitKLoop(emitIteration);
      return tile.iterationsPerTap * depth;
    }
    auto emitTap = [&] { skipInputs(tile.tapStrides[axis] - emitTaps(axis + 1, emitIteration)); };
    if (countElements(tile.taps.drop_front(axis)) * tile.iterationsPerTap <=
        tile.unrolledIterations)
      unroll(tile.taps[axis], emitTap);
    else
      emitLoop(tile.taps[axis], emitTap);
    return tile.taps[axis] * tile.tapStrides[axis];
  }

  const TileLoops &tile;
  int64_t depth;
  TileAssembly result;
  int64_t nesting = 0;
};

} // namespace

/// SMLAD multiplies two pairs of halfwords, so each word of bytes is split into its even and its
/// odd ones. Several rows share weights that stay split; a single row splits them as it goes.
std::optional<TileAssembly> assembleSmlad(const TileLoops &tile) {
  constexpr int64_t registers = 14, pointers = 2, minDisplacement = -255;
  const int64_t rows = tile.getRowCount(), columns = tile.columns,
                scratch = rows > 1 ? 2 + 2 * columns : 4;
  if (rows * columns + pointers + scratch > registers ||
      llvm::any_of(tile.rowOffsets, [](int64_t offset) {
        return offset < minDisplacement || offset > maxImmediate;
      }))
    return std::nullopt;
  TileWriter out(tile, 4, {.accumulatorConstraint = "r", .scratchRegisters = scratch});
  auto even = [&](int64_t column) { return out.getScratch(2 + 2 * column); };
  auto odd = [&](int64_t column) { return out.getScratch(3 + 2 * column); };
  const std::string evenInputs = out.getScratch(0), oddInputs = out.getScratch(1);
  auto split = [&](StringRef extend, StringRef toEven, StringRef word) {
    out.emit("{0} {1}, {2}", extend, toEven, word);
    out.emit("{0} {1}, {1}, ror #8", extend, word);
  };
  auto loadWeights = [&](int64_t column, int64_t slot, bool loadsTwo) {
    if (loadsTwo)
      out.emit("ldrd {0}, {1}, [{2}], #{3}", odd(slot), odd(slot + 1), out.getWeightPointer(),
               out.getWeightIncrement(column, 2));
    else
      out.emit("ldr {0}, [{1}], #{2}", odd(slot), out.getWeightPointer(),
               out.getWeightIncrement(column, 1));
  };

  return out.emitTile([&] {
    for (int64_t column = 0; rows > 1 && column < columns; column += 2)
      loadWeights(column, column, column + 1 < columns);
    for (int64_t row = rows - 1; row >= 0; --row) {
      if (row > 0)
        out.emit("ldr {0}, [{1}, #{2}]", oddInputs, out.getInputPointer(0), tile.rowOffsets[row]);
      else
        out.emit("ldr {0}, [{1}], #4", oddInputs, out.getInputPointer(0));
      split("uxtb16", evenInputs, oddInputs);
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t slot = rows > 1 ? column : 0;
        if (rows == 1)
          loadWeights(column, slot, false);
        if (row == rows - 1)
          split("sxtb16", even(slot), odd(slot));
        out.emit("smlad {0}, {1}, {2}, {0}", out.getAccumulator(row, column), evenInputs,
                 even(slot));
        out.emit("smlad {0}, {1}, {2}, {0}", out.getAccumulator(row, column), oddInputs, odd(slot));
      }
    }
  });
}

/// Loads alternate with multiplies where they can, since Helium overlaps the two.
std::optional<TileAssembly> assembleVmladava(const TileLoops &tile) {
  constexpr int64_t maxRows = 4, maxIncrement = 127;
  const int64_t rows = tile.getRowCount();
  TileAssembly operands = {
      .accumulatorConstraint = "^Te", .rowPointers = rows, .scratchRegisters = 1};
  for (int64_t index = 0; index <= rows; ++index)
    operands.clobbers.push_back("q" + std::to_string(index));
  TileWriter out(tile, 16, operands);
  if (rows > maxRows || out.getWeightIncrement(tile.columns - 1, 1) > maxIncrement)
    return std::nullopt;
  return out.emitTile([&] {
    for (int64_t column = 0; column < tile.columns; ++column) {
      out.emit("vldrb.u8 q{0}, [{1}], #{2}", rows, out.getWeightPointer(),
               out.getWeightIncrement(column, 1));
      for (int64_t row = 0; row < rows; ++row) {
        if (column == 0)
          out.emit("vldrb.u8 q{0}, [{1}], #16", row, out.getInputPointer(row));
        out.emit("vmladava.s8 {0}, q{1}, q{2}", out.getAccumulator(row, column), row, rows);
      }
    }
  });
}

} // namespace ingot
