// What differs between instruction sets. Loops, tiling and epilogues are shared. The base class
// emits everything as plain LLVM IR: it serves any other target, and emulates each subclass.
#pragma once

#include "Emitter.h"

namespace llvm {
class MCSubtargetInfo;
} // namespace llvm

namespace ingot {

/// The loops of one tile of scalar accumulators: at each tap, K iterations over contiguous bytes.
struct TileLoops {
  /// The offset of each row's inputs from the first row's.
  Shape rowOffsets;
  /// The tile has the first `columns` of the weights' `panelWidth`.
  int64_t columns, panelWidth;
  ShapeRef taps, tapStrides;
  int64_t iterationsPerTap, unrolledIterations;

  int64_t getRowCount() const { return std::ssize(rowOffsets); }
};

/// Those loops as assembly for a 32-bit core. The operands are the accumulators in row-major order,
/// pointers to the first `rowPointers` rows, a pointer to the weights, and the scratch registers.
struct TileAssembly {
  std::string text;
  std::string accumulatorConstraint;
  int64_t rowPointers = 1;
  int64_t scratchRegisters = 0;
  std::vector<std::string> clobbers;
  int64_t pushedBytes = 0;
};

class InstructionSet {
public:
  InstructionSet() = default;
  /// Those of `optional` that the subtarget has become features().
  InstructionSet(const llvm::MCSubtargetInfo &subtarget, ArrayRef<StringRef> optional);
  virtual ~InstructionSet() = default;

  /// The defaults describe a scalar core without caches.
  virtual HardwareInfo getHardwareInfo() const;
  virtual CostParameters getCostParameters() const;
  /// The optional instruction sets that generated code may use.
  const std::vector<std::string> &features() const { return enabled; }
  /// If not empty, LLVM selects instructions for this CPU and features(), and only tunes for the
  /// real one, so that a bundle needs no feature that it does not report.
  virtual StringRef getBaselineCpu() const { return ""; }
  /// Whether emitCpuCheck() can compute at run time that the CPU has features().
  virtual bool hasCpuCheck() const { return false; }
  virtual Vec emitCpuCheck(Emitter &) const { return {}; }

  /// Whether each operation is an instruction, and not a library call or an expansion.
  virtual bool hasRoundInstruction(ElemType) const { return false; }
  virtual bool hasSquareRoot(ElemType) const { return true; }
  virtual bool hasMaskedLoadStore(ElemType) const { return false; }
  virtual bool hasIntegerDivide(ElemType type) const { return is64Bit || getByteSize(type) <= 4; }
  virtual bool hasMulHigh() const { return true; }

  /// The inputs of one K iteration: those of one row in every lane, or of several rows in turn.
  virtual Vec loadInputs(Emitter &e, const DotInstruction &dot, ArrayRef<Address> rows) const;
  /// The same for `count` consecutive iterations: a power of two up to `iterationsPerInput`.
  virtual SmallVector<Vec> loadIterations(Emitter &e, const DotInstruction &dot,
                                          ArrayRef<Address> rows, int64_t count) const;
  /// Emits one of the hardware's dot instructions, or a plain multiply and add.
  virtual Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
                      Vec weights) const;
  /// The two halves of a pair-saturating instruction: bytes to I16 sums of two products, and those,
  /// two at a time, into `sum`.
  virtual Vec multiplyPairs(Emitter &e, Vec inputs, Vec weights) const;
  virtual Vec addPairs(Emitter &e, Vec sum, Vec pairs) const;
  /// I16 `sums` plus multiplyPairs(), wrapping.
  virtual Vec accumulatePairs(Emitter &e, Vec sums, Vec inputs, Vec weights) const;
  /// For a core with so few registers that LLVM would spill. If it returns std::nullopt, emitDot()
  /// is used.
  virtual std::optional<TileAssembly> assembleTile(const DotInstruction &,
                                                   const TileLoops &) const {
    return std::nullopt;
  }
  /// Returns a shorter instruction sequence for `x` from some of its subexpressions, or
  /// std::nullopt.
  virtual std::optional<Vec> matchPeephole(Emitter &, const Expr & /*x*/,
                                           function_ref<Vec(const Expr &)> /*getValue*/) const {
    return std::nullopt;
  }
  /// The same address, in a base register that nearby accesses use with displacements. LLVM might
  /// otherwise give each its own register, or hoist all of their loads.
  virtual Address pinBaseRegister(Emitter &, const Address &address) const { return address; }
  virtual Vec saturate(Emitter &e, Vec value, ElemType to) const;
  virtual Vec lookup(Emitter &e, const Tensor &table, Vec indices) const;
  /// As Emitter::interleave, for 2 or 4 rows that each fill a register.
  virtual SmallVector<Vec> interleave(Emitter &e, ArrayRef<Vec> rows) const {
    return e.interleave(rows);
  }

protected:
  bool hasFeature(StringRef feature) const { return llvm::is_contained(enabled, feature); }
  /// `value` in a register of an inline assembly constraint, with its definition hidden from LLVM.
  /// With `isBarrier`, no instruction is scheduled across it.
  static Vec makeOpaque(Emitter &e, Vec value, StringRef constraint, bool isBarrier = false);

  /// The costs of a single-issue core with 32-bit arithmetic, where a load costs as much as a
  /// multiply.
  CostParameters getMicrocontrollerCosts() const;

  bool is64Bit = true;

private:
  std::vector<std::string> enabled;
};

std::unique_ptr<InstructionSet> makeX86(const llvm::MCSubtargetInfo &subtarget);
std::unique_ptr<InstructionSet> makeNeon(const llvm::MCSubtargetInfo &subtarget);
std::unique_ptr<InstructionSet> makeCortexM(const llvm::MCSubtargetInfo &subtarget);
std::unique_ptr<InstructionSet> makeRiscV(const llvm::MCSubtargetInfo &subtarget);
std::unique_ptr<InstructionSet> makeWebAssembly(const llvm::MCSubtargetInfo &subtarget);

} // namespace ingot
