// A kernel: one algorithm and its fused epilogue, over views of buffers.
#pragma once

#include "ingot/Graph/Graph.h"
#include "ingot/IR/Algorithms.h"
#include "ingot/IR/BufferView.h"

namespace ingot {

/// The elementwise computation on an algorithm's values while they are still in registers.
struct Epilogue {
  /// Reads `operands`, and the algorithm's value as one more operand.
  Expr body;
  /// Of the output's shape.
  SmallVector<BufferView, 2> operands;
  BufferView output;

  /// Stores the algorithm's value unchanged.
  static Epilogue makeStore(const BufferView &output);
  /// The operands, then the output.
  SmallVector<BufferView *> getViews();
  [[nodiscard]] Epilogue
  transformViews(function_ref<BufferView(const BufferView &)> transform) const;
};

struct Operand {
  OperandName name;
  BufferView view;
};

using OperandList = SmallVector<Operand, 3>;

/// One view of an instruction, and how the instruction uses it.
struct MemoryAccess {
  const BufferView *view;
  OperandRole role = OperandRole::Read;
  /// As in OperandSpec.
  bool canAliasOutput = false;
  bool needsFullAlignment = false;
  /// The bytes of the buffer that are addressed, which may end before or after the view's own.
  ByteRange range = view->computeByteRange();
};

struct Kernel {
  Algorithm algorithm;
  /// In the order of the algorithm's signature.
  OperandList operands;
  Epilogue epilogue;
  /// Whether its tasks are shared among threads.
  bool isParallel = false;
  SourceLocation origin;
  /// Those of the source layers, however many the algorithm executes.
  int64_t multiplyAdds = 0;
  /// The cost model's estimate for one thread, or 0 if the time depends on the data alone.
  double estimatedCycles = 0;

  template <typename T> const T *as() const { return std::get_if<T>(&algorithm); }
  /// Returns null if the kernel lacks the operand.
  const BufferView *findOperand(OperandName name) const;
  const BufferView &getOperand(OperandName name) const;
  /// The operands, the epilogue's operands, then the output: the order of the kernel's arguments.
  SmallVector<const BufferView *> getViews() const;
  /// In the order of getViews().
  SmallVector<MemoryAccess> getAccesses() const;

  /// Whether it can end the run with a RunStatus.
  bool canFail() const;
  /// Whether one function can run both kernels, given different pointers.
  bool hasSameCode(const Kernel &other) const;

  /// The number of leading output axes along which slice() can divide the kernel.
  int64_t getParallelRank() const;
  /// The loop along `axis` is most efficient over multiples of this extent.
  int64_t getPreferredMultiple(int64_t axis) const;
  /// Restricts the kernel to part of a parallel axis, or of an input axis that it reduces.
  void slice(int64_t axis, int64_t start, int64_t count);
};

} // namespace ingot
