// Adds buffers, kernels and control flow to a program, and orders each kernel's loops.
#pragma once

#include "ingot/IR/Program.h"
#include "ingot/Lowering/CostModel.h"

#include <map>

namespace ingot {

class ProgramBuilder {
public:
  ProgramBuilder(Program &program, const TargetInfo &target, SelectionGoal goal)
      : program(program), target(target), costModel(target, goal) {}

  /// `kind` is Input or Output.
  BufferView addIoBuffer(Buffer::Kind kind, const TensorType &type);
  BufferView addConstant(Tensor value);
  BufferView addTemporary(const TensorType &type, ShapeRef order);
  BufferView addTemporary(const TensorType &type) {
    return addTemporary(type, getAllAxes(type.rank()));
  }

  /// Sets the kernel's origin and whether it is parallel, and estimates its cycles unless it has an
  /// estimate. A kernel that only writes an empty output is dropped.
  void addKernel(Kernel kernel);
  /// A Map or Gather, whose operands have the output's shape.
  void addElementwise(Algorithm algorithm, OperandList operands, Epilogue epilogue);
  /// An algorithm that works along `axis` of operands that have the output's shape.
  void addRowwise(int64_t axis, Algorithm algorithm, OperandList operands,
                  const Epilogue &epilogue);
  /// `input` has the output's axes, and then the reduced ones.
  void addReduce(const algorithm::Reduce &reduce, BufferView input, Epilogue epilogue);
  void addMap(const Expr &body, ArrayRef<BufferView> operands, const BufferView &output);
  void addCopy(const BufferView &from, const BufferView &to);
  void addFill(const BufferView &to, Scalar value) { addMap(Expr(value), {}, to); }

  void addInstruction(Instruction instruction) { region->push_back(std::move(instruction)); }
  /// Returns the instructions that `addInstructions` adds, as a new region.
  Region buildRegion(function_ref<void()> addInstructions);
  /// Divides `count` work items, in order, among at most `maxBranches` concurrent branches.
  void addFork(int64_t count, int64_t maxBranches, function_ref<void(int64_t index)> addWorkItem);

  // Layout conversions. Each returns `source` if it already has the layout. Otherwise a constant is
  // copied now, and any other value by a new kernel.
  /// Dense in `order`. Broadcast axes stay broadcast.
  BufferView makeDense(const BufferView &source, ShapeRef order);
  BufferView makeDense(const BufferView &source) {
    return makeDense(source, getAllAxes(source.rank()));
  }
  /// Dense and row-major, with zeros at the end of each axis to fill `shape`.
  BufferView makeZeroPadded(const BufferView &source, ShapeRef shape);
  BufferView makeRowMajor(const BufferView &source) { return makeZeroPadded(source, source.shape); }
  /// Row-major, with zeros to fill a multiple along each of the given axes.
  BufferView padToMultiples(const BufferView &source,
                            ArrayRef<std::pair<int64_t, int64_t>> axisMultiples);
  /// Contiguous along the last axis of `order`.
  BufferView makeContiguous(const BufferView &source, ShapeRef order);
  /// Each operand is contiguous or broadcast along the last axis.
  Epilogue makeOperandsContiguous(Epilogue epilogue);

  /// Returns the packed form of `weights`, or null. The strips of a layer share their weights.
  const BufferView *findPackedWeights(const BufferView &weights) const;
  void cachePackedWeights(const BufferView &weights, const BufferView &packed);

  Program &program;
  const TargetInfo &target;
  const CostModel costModel;
  /// Given to each new kernel.
  SourceLocation origin;

private:
  struct PackedWeights {
    BufferView source, packed;
  };

  BufferView copyToNewBuffer(const BufferView &source, ShapeRef shape, ShapeRef order);
  void dropRunTimePackedWeights();

  Region *region = &program.body;
  bool isInFork = false;
  /// Keyed by the source's buffer and offset.
  std::multimap<std::pair<const Buffer *, int64_t>, PackedWeights> packedWeights;
};

} // namespace ingot
