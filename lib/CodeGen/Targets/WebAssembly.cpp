// WebAssembly with 128-bit SIMD. Relaxed SIMD is left out, since its results vary by engine.
#include "InstructionSet.h"

namespace ingot {
namespace {

using enum ElemType;

enum Opcode : DotOpcode { F32x4Mul = multiplyAddOpcode + 1, I32x4DotWidening, I32x4Dot };

class WebAssembly : public InstructionSet {
public:
  explicit WebAssembly(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, {"simd128"}) {}

  bool hasRoundInstruction(ElemType) const override { return true; }
  bool hasIntegerDivide(ElemType) const override { return true; }

  /// The engine maps values to the registers of its host. x86-64 has the fewest.
  HardwareInfo getHardwareInfo() const override {
    if (!hasFeature("simd128"))
      return InstructionSet::getHardwareInfo();
    return {.vectorBytes = 16,
            .accumulatorRegisters = 14,
            .l1CacheBytes = 32 << 10,
            .l2CacheBytes = 512 << 10,
            .dotInstructions = {{.opcode = F32x4Mul,
                                 .name = "f32x4.mul",
                                 .input = F32,
                                 .weight = F32,
                                 .accumulator = F32,
                                 .lanes = 4,
                                 .registers = {.temporaries = 2}},
                                {.opcode = I32x4DotWidening,
                                 .name = "i32x4.dot-widening",
                                 .input = U8,
                                 .weight = I8,
                                 .accumulator = I32,
                                 .lanes = 4,
                                 .depth = 2,
                                 .registers = {.temporaries = 2}},
                                {.opcode = I32x4Dot,
                                 .name = "i32x4.dot",
                                 .input = I16,
                                 .weight = I16,
                                 .accumulator = I32,
                                 .lanes = 4,
                                 .depth = 2,
                                 .registers = {.temporaries = 2}}}};
  }

  CostParameters getCostParameters() const override {
    if (!hasFeature("simd128"))
      return InstructionSet::getCostParameters();
    return {.dotCosts = {{F32x4Mul, {.issue = 1, .latency = 4}},
                         {I32x4DotWidening,
                          {.issue = 0.6, .latency = 1, .inputSetup = 0.6, .weightSetup = 0.3}},
                         {I32x4Dot, {.issue = 0.6, .latency = 1}}},
            .loadsPerCycle = 2};
  }

  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    if (dot.opcode != I32x4DotWidening && dot.opcode != I32x4Dot)
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    auto widen = [&](Vec v) { return e.apply([](const Expr &x) { return cast(x, I16); }, v); };
    return e.apply(std::plus<>(), sum,
                   e.callIntrinsic("llvm.wasm.dot", I32, 4, {widen(inputs), widen(weights)}));
  }
};

} // namespace

std::unique_ptr<InstructionSet> makeWebAssembly(const llvm::MCSubtargetInfo &subtarget) {
  return std::make_unique<WebAssembly>(subtarget);
}

} // namespace ingot
