// RISC-V: scalar cores, and the vector extension 1.0 at its guaranteed register length.
#include "InstructionSet.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsRISCV.h"

namespace ingot {
namespace {

using enum ElemType;

enum Opcode : DotOpcode { Vfmacc = multiplyAddOpcode + 1, VwmaccBytes, VwmaccHalfwords };

class RiscV : public InstructionSet {
public:
  explicit RiscV(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, {"m", "f", "d", "c", "zbb", "v", "zvl256b"}) {}

  bool hasSquareRoot(ElemType type) const override { return hasFeature(type == F32 ? "f" : "d"); }
  bool hasRoundInstruction(ElemType type) const override { return hasFeature("v") && type == F32; }
  bool hasIntegerDivide(ElemType type) const override {
    return hasFeature("m") && InstructionSet::hasIntegerDivide(type);
  }

  HardwareInfo getHardwareInfo() const override {
    if (!hasFeature("v"))
      return {.accumulatorRegisters = 24};
    // An accumulator is a group of two registers, so that 16-bit operands fill one.
    const int64_t bytes = hasFeature("zvl256b") ? 32 : 16, lanes = bytes / 2;
    return {.vectorBytes = bytes,
            .accumulatorRegisters = 32,
            .l1CacheBytes = 32 << 10,
            .l2CacheBytes = 512 << 10,
            .hasVectorPacks = false,
            .dotInstructions = {
                {.opcode = Vfmacc,
                 .name = "vfmacc",
                 .input = F32,
                 .weight = F32,
                 .accumulator = F32,
                 .lanes = lanes,
                 .registers = {.perAccumulator = 2, .perWeightVector = 2, .temporaries = 4}},
                {.opcode = VwmaccBytes,
                 .name = "vwmacc",
                 .input = U8,
                 .weight = I8,
                 .accumulator = I32,
                 .lanes = lanes,
                 .registers = {.perAccumulator = 2, .perWeightVector = 2, .temporaries = 4}},
                {.opcode = VwmaccHalfwords,
                 .name = "vwmacc",
                 .input = I16,
                 .weight = I16,
                 .accumulator = I32,
                 .lanes = lanes,
                 .registers = {.perAccumulator = 2, .temporaries = 4}}}};
  }

  CostParameters getCostParameters() const override {
    if (!hasFeature("v"))
      return getMicrocontrollerCosts();
    return {.dotCosts = {{Vfmacc, {.issue = 2, .latency = 4}},
                         {VwmaccBytes, {.issue = 2, .latency = 4, .weightSetup = 1}},
                         {VwmaccHalfwords, {.issue = 2, .latency = 4}}}};
  }

  /// Widening the scalar first leaves it in a core register, as the operand of VWMACC.VX.
  Vec loadInputs(Emitter &e, const DotInstruction &dot, ArrayRef<Address> rows) const override {
    Vec input = e.apply([&](const Expr &x) { return cast(x, dot.accumulator); }, e.load(rows[0]));
    return e.repeat(input, dot.lanes);
  }

  /// LLVM would widen vectors of bytes to 32 bits, which takes twice the registers of VWMACC.VV.
  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    if (dot.opcode != VwmaccBytes || getByteSize(inputs.elem) != 1)
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    // The intrinsic takes scalable vectors. One register holds 4 halfwords for each 64 bits.
    auto toScalable = [&](Vec value, ElemType elem) {
      auto *type = llvm::ScalableVectorType::get(e.getType(elem, 1), 4);
      const Vec wide = e.apply([&](const Expr &x) { return cast(x, elem); }, value);
      return e.ir().CreateInsertVector(type, llvm::PoisonValue::get(type), wide.value, uint64_t{0});
    };
    constexpr int64_t tailAgnostic = 3;
    llvm::Value *before = toScalable(sum, I32);
    llvm::Value *after =
        e.ir().CreateIntrinsic(before->getType(), llvm::Intrinsic::riscv_vwmacc,
                               {before, toScalable(inputs, I16), toScalable(weights, I16),
                                e.getValue(sum.lanes), e.getValue(tailAgnostic)});
    return {e.ir().CreateExtractVector(sum.value->getType(), after, uint64_t{0}), I32, sum.lanes};
  }
};

} // namespace

std::unique_ptr<InstructionSet> makeRiscV(const llvm::MCSubtargetInfo &subtarget) {
  return std::make_unique<RiscV>(subtarget);
}

} // namespace ingot
