// What all kernel generators share: cursors into their views, tasks, and the epilogue.
#pragma once

#include "Emitter.h"

#include "ingot/IR/Kernel.h"

namespace ingot {

/// An element of a BufferView.
struct Cursor {
  Address address;
  ShapeRef strides;

  Cursor advance(int64_t axis, Int count) const {
    return {address + count * strides[axis], strides};
  }
  /// Advances along the axes from `first` on.
  Cursor advance(ArrayRef<Int> index, int64_t first = 0) const;
};

/// The same index in several views.
struct Cursors {
  SmallVector<Cursor, 4> all;

  Cursors advance(int64_t axis, Int count) const;
  Cursors advance(ArrayRef<Int> index, int64_t first = 0) const;
};

/// Adjacent vectors along the output's last axis, and where they begin.
struct ResultRow {
  Cursors start;
  SmallVector<Vec, 4> values;
};

/// Emits `void kernel(void *const *pointers, size_t firstTask, size_t endTask)`. The pointers are
/// those of Kernel::getViews() and then, if the kernel can fail, that of the run's status.
class KernelEmitter : public Emitter {
public:
  KernelEmitter(llvm::Function &function, const Kernel &kernel, const TargetInfo &target,
                const InstructionSet &instructions);

  /// The first element of an operand.
  Cursor getCursor(OperandName name) const;
  const Cursor &getOutputCursor() const { return results.all.back(); }
  bool hasOperand(OperandName name) const { return kernel.findOperand(name); }
  const BufferView &getView(OperandName name) const { return kernel.getOperand(name); }

  /// The kernel's outermost loops, which threads may share. Called once.
  void forEachTask(ShapeRef extents, function_ref<void(ArrayRef<Int>)> body);
  /// Visits a row of `extent` a vector at a time.
  void forEachVector(int64_t extent, int64_t lanes, function_ref<void(Int start, Lanes)> body);

  /// Runs the epilogue on `value`, whose lanes lie along the output's last axis from `start`.
  void emitEpilogue(const Cursors &start, Vec value, int64_t active);
  /// The same for a tile. Narrowing is cheapest for several vectors at once, so they are grouped,
  /// from one row or from several.
  void emitEpilogue(ArrayRef<ResultRow> rows, int64_t active);
  /// The number of rows of `vectors` that emitEpilogue() narrows together.
  int64_t getEpilogueGroupSize(ElemType accumulator, int64_t vectors) const;
  void emitFailure(RunStatus status);

  /// Combines the lanes of a vector into one.
  Vec reduceLanes(ReductionKind reduction, Vec value);
  Vec combine(ReductionKind reduction, Vec a, Vec b);

  const Kernel &kernel;
  const Shape &shape;
  /// The epilogue's operands, then the output.
  Cursors results;
  int64_t taskCount = 1;
  /// The first task of this call, which no concurrent call shares.
  Int firstTask;

private:
  /// Runs the epilogue on one vector that consists of equal parts at different addresses.
  void emitPartsEpilogue(ArrayRef<Cursors> parts, Vec value, int64_t activePerPart);

  /// For each of Kernel::operands.
  SmallVector<Cursor, 3> operandCursors;
};

/// `lanes`, or the narrowest power of two that holds `active`, if that is less.
Lanes fitLanes(int64_t lanes, int64_t active);

/// An I32 that is monotonic in `x`, which has up to 32 bits. Both zeros have the same key, and
/// every NaN has the maximum.
Expr makeOrderedKey(const Expr &x);

void emitKernel(KernelEmitter &e, const algorithm::Map &);
void emitKernel(KernelEmitter &e, const algorithm::Gather &gather);
void emitKernel(KernelEmitter &e, const algorithm::Reduce &reduce);
void emitKernel(KernelEmitter &e, const algorithm::Contraction &plan);
void emitKernel(KernelEmitter &e, const algorithm::SparseContraction &plan);
void emitKernel(KernelEmitter &e, const algorithm::NonzeroMask &);
void emitKernel(KernelEmitter &e, const algorithm::Int16Contraction &plan);
void emitKernel(KernelEmitter &e, const algorithm::InputNorms &);
void emitKernel(KernelEmitter &e, const algorithm::Depthwise &plan);
void emitKernel(KernelEmitter &e, const algorithm::WinogradInput &);
void emitKernel(KernelEmitter &e, const algorithm::WinogradOutput &);
void emitKernel(KernelEmitter &e, const algorithm::Softmax &softmax);
void emitKernel(KernelEmitter &e, const algorithm::Normalize &normalize);
void emitKernel(KernelEmitter &e, const algorithm::Scan &scan);
void emitKernel(KernelEmitter &e, const algorithm::ArgSort &sort);
void emitKernel(KernelEmitter &e, const algorithm::NonMaxSuppression &plan);
void emitKernel(KernelEmitter &e, const algorithm::Scatter &scatter);
void emitKernel(KernelEmitter &e, const algorithm::Move &);

} // namespace ingot
