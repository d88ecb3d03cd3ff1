// The top-level instructions of a program, each divided into tiles that access few bytes.
#pragma once

#include "ingot/IR/Program.h"

#include <map>

namespace ingot {

/// What a tile does with one buffer that is not a constant.
struct BufferUse {
  const Buffer *buffer;
  /// The bytes whose values matter, and the bytes that must be addressable.
  ByteRange needed, accessed;
  /// Whether it must stay in program order with every other use of the same bytes.
  bool isExclusive = false;
  /// The lowest byte that this tile or a later one of its op accesses.
  int64_t minRemainingByte = 0;
};

struct Tile {
  /// Along each tiled axis of the op.
  Shape starts, extents;
  /// Every tile of an op has the same buffers in the same order.
  SmallVector<BufferUse, 3> uses;
};

/// A kernel, or another instruction, which is always a single tile.
class TiledOp {
public:
  /// With `accumulates`, the instruction is a Reduce that combines its result into its output, and
  /// is tiled along its reduced axes.
  explicit TiledOp(Instruction instruction, bool accumulates = false);

  /// Tiles that each advance about `tileBytes` through the op's largest view, in order. All but the
  /// last along an axis have the same extent, so that they share their code.
  ArrayRef<Tile> getTiles(int64_t tileBytes);
  const Tile &getSingleTile() { return getTiles(INT64_MAX)[0]; }
  /// The size of the largest view, or 0 if the op cannot be tiled.
  int64_t getTileableBytes() const {
    return tiledAxes.empty() ? 0 : largestView.computeByteRange().size();
  }
  Instruction makeInstruction(const Tile &tile) const;
  bool isKernel() const { return instruction.as<Kernel>(); }
  /// That of the first kernel.
  SourceLocation getOrigin() const;

private:
  int64_t chooseTileExtent(int64_t axis, int64_t maxExtent) const;

  Instruction instruction;
  BufferView largestView;
  /// By descending stride in the largest view.
  Shape tiledAxes;
  std::map<int64_t, std::vector<Tile>> tilesByBytes;
};

/// Forks become plain sequences. `program` is planned, and gains buffers.
std::vector<TiledOp> makeTiledOps(Program &program, bool tilesReductions);

} // namespace ingot
