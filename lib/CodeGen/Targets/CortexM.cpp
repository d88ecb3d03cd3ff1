// Arm microcontrollers: plain Thumb, the DSP extension's SMLAD, and Helium.
#include "ThumbTiles.h"

#include "llvm/MC/MCSubtargetInfo.h"

namespace ingot {
namespace {

using enum ElemType;

enum Opcode : DotOpcode { Smlad = multiplyAddOpcode + 1, Vmladava };

/// Returns the first argument of `x` if `x` is `op` with the literal `second`, and otherwise null.
Expr matchWithLiteral(const Expr &x, ScalarOp op, int64_t second) {
  bool matches =
      x && x.is(op) && x->args[1].is(ScalarOp::Literal) && x->args[1]->literal.asInt() == second;
  return matches ? x->args[0] : Expr();
}

Expr matchClamp(const Expr &x, int64_t low, int64_t high) {
  return matchWithLiteral(matchWithLiteral(x, ScalarOp::Min, high), ScalarOp::Max, low);
}

Vec emitRequantize(Emitter &e, Vec sum, Vec multiplier, int64_t bits) {
  const Vec no = e.splat(Scalar(I32, 0)), yes = e.splat(Scalar(I32, 1));
  // After the two vectors: whether the result and the source are unsigned, and the top half.
  Vec narrow =
      e.callIntrinsic("llvm.arm.mve.vqmovn", I16, 8, {e.reinterpret(sum, I16), sum, no, no, no});
  Vec high =
      e.callIntrinsic("llvm.arm.mve.vmulh", I16, 8, {narrow, e.reinterpret(multiplier, I16), no});
  // After the count: saturating, rounding, and then as above.
  Vec bytes = e.callIntrinsic(
      "llvm.arm.mve.vshrn", U8, 16,
      {e.reinterpret(high, U8), high, e.splat(Scalar(I32, bits)), yes, no, yes, no, no});
  return e.apply([](const Expr &word) { return cast(word, U8); }, e.reinterpret(bytes, I32));
}

class CortexM : public InstructionSet {
public:
  explicit CortexM(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, {"thumb2", "hwdiv", "dsp", "vfp2sp", "fp64", "fp-armv8d16sp",
                                   "mve", "mve.fp"}),
        allowsUnalignedWords(!subtarget.checkFeatures("+strict-align")) {}

  bool hasSquareRoot(ElemType type) const override {
    return hasFeature(type == F32 ? "vfp2sp" : "fp64");
  }
  bool hasRoundInstruction(ElemType type) const override {
    return hasFeature("fp-armv8d16sp") && hasSquareRoot(type);
  }
  bool hasIntegerDivide(ElemType type) const override {
    return hasFeature("hwdiv") && getByteSize(type) <= 4;
  }
  bool hasMulHigh() const override { return hasFeature("thumb2"); }
  bool hasMaskedLoadStore(ElemType type) const override {
    return hasFeature("mve") && getByteSize(type) <= 4;
  }

  HardwareInfo getHardwareInfo() const override {
    HardwareInfo hardware = {.accumulatorRegisters = hasFeature("thumb2") ? 14 : 8,
                             .hasVectorShuffles = false,
                             .hasVectorPacks = false};
    if (hasFeature("mve")) {
      hardware.vectorBytes = 16;
      // There are eight vector registers, and only the eight even core registers can accumulate.
      hardware.accumulatorRegisters = 8;
      hardware.dotInstructions = {{.opcode = Vmladava,
                                   .name = "vmladava",
                                   .input = I8,
                                   .weight = I8,
                                   .accumulator = I32,
                                   .lanes = 1,
                                   .depth = 16,
                                   .registers = {.perWeightVector = 0, .temporaries = 0}}};
    } else if (hasFeature("dsp")) {
      hardware.dotInstructions = {{.opcode = Smlad,
                                   .name = "smlad",
                                   .input = U8,
                                   .weight = I8,
                                   .accumulator = I32,
                                   .lanes = 1,
                                   .depth = 4,
                                   .registers = {.perWeightVector = 2, .temporaries = 4}}};
    }
    return hardware;
  }

  CostParameters getCostParameters() const override {
    CostParameters costs = getMicrocontrollerCosts();
    if (!hasFeature("mve") && !hasFeature("dsp"))
      return costs;
    costs.dotCosts = {{Vmladava, {.issue = 1, .latency = 1, .inputSetup = 1, .weightSetup = 1}},
                      {Smlad, {.issue = 2, .latency = 1, .inputSetup = 3, .weightSetup = 2.5}}};
    costs.unrolledDotCount = hasFeature("mve") ? 72 : 32;
    costs.countsLoopsDown = true;
    costs.maxDepthwiseTilePixelsForSize = 8;
    return costs;
  }

  std::optional<TileAssembly> assembleTile(const DotInstruction &dot,
                                           const TileLoops &tile) const override {
    if (dot.opcode == Vmladava)
      return assembleVmladava(tile);
    return dot.opcode == Smlad && allowsUnalignedWords ? assembleSmlad(tile) : std::nullopt;
  }

  /// Requantization, as widenIntegers() leaves it, is three instructions on the bottom halves of
  /// the lanes: u8(clamp((clamp16(sum) * multiplier >> 16) >> bits)).
  std::optional<Vec> matchPeephole(Emitter &e, const Expr &x,
                                   function_ref<Vec(const Expr &)> getValue) const override {
    if (!x.is(ScalarOp::Cast) || x.type() != U8 || !hasFeature("mve"))
      return std::nullopt;
    const Expr shifted = matchClamp(x->args[0], 0, UINT8_MAX);
    for (int64_t bits = 1; bits <= 8; ++bits) {
      const Expr product = matchWithLiteral(matchWithLiteral(shifted, ScalarOp::ShiftRight, bits),
                                            ScalarOp::ShiftRight, 16);
      if (!product.get() || !product.is(ScalarOp::Mul) || product.type() != I32)
        continue;
      const Expr sum = matchClamp(product->args[0], INT16_MIN, INT16_MAX),
                 &multiplier = product->args[1];
      if (sum.get() && multiplier.is(ScalarOp::Cast) && multiplier->args[0].type() == I16 &&
          getValue(sum).lanes == 4)
        return emitRequantize(e, getValue(sum), getValue(multiplier), bits);
    }
    return std::nullopt;
  }

  Address pinBaseRegister(Emitter &e, const Address &address) const override {
    return {makeOpaque(e, {e.getPointer(address)}, "r", /*isBarrier=*/true).value, address.elem};
  }

  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    if (dot.opcode == Vmladava) {
      Vec no = e.splat(Scalar(I32, 0));
      return e.callIntrinsic("llvm.arm.mve.vmldava", I32, 1, {no, no, no, sum, inputs, weights});
    }
    if (dot.opcode != Smlad)
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    // Bytes 0 and 2 of a word, and then bytes 1 and 3, as two halfwords.
    auto extendToHalfwords = [&](StringRef extend, Vec bytes, bool odd) {
      Vec word = e.reinterpret(bytes, U32);
      if (odd)
        word = e.apply([](const Expr &x) { return shiftRight(x, 8) | shiftLeft(x, 24); }, word);
      return e.callIntrinsic(extend, I32, 1, word);
    };
    for (bool odd : {false, true})
      sum = e.callIntrinsic("llvm.arm.smlad", I32, 1,
                            {extendToHalfwords("llvm.arm.uxtb16", inputs, odd),
                             extendToHalfwords("llvm.arm.sxtb16", weights, odd), sum});
    return sum;
  }

private:
  /// The SMLAD tiles load four bytes from any address.
  bool allowsUnalignedWords;
};

} // namespace

std::unique_ptr<InstructionSet> makeCortexM(const llvm::MCSubtargetInfo &subtarget) {
  return std::make_unique<CortexM>(subtarget);
}

} // namespace ingot
