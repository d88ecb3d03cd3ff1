// Arm application processors: NEON in 32 and 64 bits, the dot product extension and i8mm.
#include "InstructionSet.h"

#include "llvm/MC/MCSubtargetInfo.h"

namespace ingot {
namespace {

using enum ElemType;

enum Opcode : DotOpcode {
  Fmla = multiplyAddOpcode + 1,
  Usmmla,
  Usdot,
  Sdot,
  SmullSadalp,
  Vmla,
  VmullVpadal
};

class AArch64 : public InstructionSet {
public:
  explicit AArch64(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, {"neon", "dotprod", "i8mm"}),
        hasFpu(subtarget.checkFeatures("+fp-armv8")) {}

  StringRef getBaselineCpu() const override { return "generic"; }
  bool hasRoundInstruction(ElemType) const override { return hasFpu; }
  bool hasSquareRoot(ElemType) const override { return hasFpu; }

  HardwareInfo getHardwareInfo() const override {
    if (!hasFeature("neon"))
      return InstructionSet::getHardwareInfo();
    HardwareInfo hardware = {.vectorBytes = 16,
                             .accumulatorRegisters = 32,
                             .l1CacheBytes = 32 << 10,
                             .l2CacheBytes = 512 << 10};
    std::vector<DotInstruction> &dots = hardware.dotInstructions;
    dots.push_back({.opcode = Fmla,
                    .name = "fmla",
                    .input = F32,
                    .weight = F32,
                    .accumulator = F32,
                    .lanes = 4,
                    .registers = {.temporaries = 4, .iterationsPerInput = 4}});
    if (hasFeature("i8mm")) {
      dots.push_back({.opcode = Usmmla,
                      .name = "usmmla",
                      .input = U8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = 4,
                      .depth = 8,
                      .rows = 2,
                      .registers = {.perAccumulator = 2,
                                    .perWeightVector = 2,
                                    .temporaries = 4,
                                    .iterationsPerInput = 1}});
      dots.push_back({.opcode = Usdot,
                      .name = "usdot",
                      .input = U8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = 4,
                      .depth = 4,
                      .registers = {.temporaries = 3}});
    } else if (hasFeature("dotprod")) {
      dots.push_back({.opcode = Sdot,
                      .name = "sdot",
                      .input = I8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = 4,
                      .depth = 4,
                      .registers = {.temporaries = 4, .iterationsPerInput = 4}});
    } else {
      dots.push_back({.opcode = SmullSadalp,
                      .name = "smull-sadalp",
                      .input = I8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = 8,
                      .depth = 2,
                      .registers = {.perAccumulator = 2, .temporaries = 6}});
    }
    return hardware;
  }

  CostParameters getCostParameters() const override {
    if (!hasFeature("neon"))
      return InstructionSet::getCostParameters();
    return {.dotCosts = {{Fmla, {.issue = 0.5, .latency = 4}},
                         {Usmmla, {.issue = 1, .latency = 3, .inputSetup = 0.5}},
                         {Usdot, {.issue = 0.5, .latency = 3}},
                         {Sdot, {.issue = 0.5, .latency = 3}},
                         {SmullSadalp, {.issue = 2, .latency = 3}}},
            .loadsPerCycle = 2,
            .maxOverlappedAccumulators = 0};
  }

  /// A multiply can take its input from one lane. LLVM would rather broadcast it with LD1R, which
  /// has no displacement and occupies a vector pipe.
  SmallVector<Vec> loadIterations(Emitter &e, const DotInstruction &dot, ArrayRef<Address> rows,
                                  int64_t count) const override {
    if (dot.rows > 1)
      return InstructionSet::loadIterations(e, dot, rows, count);
    Vec words = makeOpaque(e, e.reinterpret(e.load(rows[0], count * dot.depth), F32), "w");
    words = e.shuffle(words, {}, 4, [&](int64_t i) { return i < count ? i : -1; });
    // A dot product matches only a lane of integers.
    words = makeOpaque(e, e.reinterpret(words, dot.accumulator), "w");
    return llvm::map_to_vector<3>(getAllAxes(count), [&](int64_t lane) {
      return e.reinterpret(e.shuffle(words, {}, 4, [&](int64_t) { return lane; }), dot.input);
    });
  }

  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    auto call = [&](StringRef name, ElemType elem, int64_t lanes, ArrayRef<Vec> args) {
      return e.callIntrinsic(("llvm.aarch64.neon." + name).str(), elem, lanes, args);
    };
    if (dot.opcode == multiplyAddOpcode || dot.opcode == Fmla)
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    // Only the second factor can be a lane, and USDOT's first is the unsigned one.
    if (dot.opcode == Sdot)
      return call("sdot", I32, 4, {sum, weights, inputs});
    if (dot.opcode == Usdot)
      return call("usdot", I32, 4, {sum, inputs, weights});
    SmallVector<Vec> halves;
    for (int64_t half : {0, 1}) {
      Vec total = e.slice(sum, 4 * half, 4);
      if (dot.opcode == Usmmla) {
        halves.push_back(call("usmmla", I32, 4, {total, inputs, e.slice(weights, 16 * half, 16)}));
        continue;
      }
      Vec products =
          call("smull", I16, 8, {e.slice(inputs, 8 * half, 8), e.slice(weights, 8 * half, 8)});
      halves.push_back(e.apply(std::plus<>(), total, call("saddlp", I32, 4, products)));
    }
    return e.concat(halves);
  }

  /// Where the halfwords are widened again, LLVM misses SQXTN2 and clamps in three instructions.
  Vec saturate(Emitter &e, Vec value, ElemType to) const override {
    if (!hasFeature("neon") || value.elem != I32 || to != I16 || value.lanes % 8 != 0)
      return InstructionSet::saturate(e, value, to);
    SmallVector<Vec> parts;
    for (int64_t start = 0; start < value.lanes; start += 4)
      parts.push_back(e.callIntrinsic("llvm.aarch64.neon.sqxtn", I16, 4, e.slice(value, start, 4)));
    return e.concat(parts);
  }

  /// TBL reaches 64 bytes, and gives 0 for an index past them.
  Vec lookup(Emitter &e, const Tensor &table, Vec indices) const override {
    if (!hasFeature("neon") || getByteSize(table.elem()) != 1 || table.elem() == Bool ||
        indices.lanes < 8)
      return InstructionSet::lookup(e, table, indices);
    Address entries = e.getConstantData(table);
    SmallVector<Vec> parts;
    for (int64_t start = 0; start < indices.lanes; start += 16) {
      Vec values = e.splat(Scalar(table.elem(), 0), 16);
      for (int64_t first = 0; first < 256; first += 64) {
        SmallVector<Vec> args;
        for (int64_t row = first; row < first + 64; row += 16)
          args.push_back(e.load(entries + row, 16));
        args.push_back(
            e.apply([&](const Expr &i) { return i - first; }, e.slice(indices, start, 16)));
        values = e.apply(std::bit_or<>(), values,
                         e.callIntrinsic("llvm.aarch64.neon.tbl4", table.elem(), 16, args));
      }
      parts.push_back(values);
    }
    return e.slice(e.concat(parts), 0, indices.lanes);
  }

private:
  bool hasFpu;
};

class Arm32 : public InstructionSet {
public:
  explicit Arm32(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, {"vfp2sp", "fp64", "neon", "hwdiv-arm"}) {}

  bool hasSquareRoot(ElemType type) const override {
    return hasFeature(type == F32 ? "vfp2sp" : "fp64");
  }
  bool hasIntegerDivide(ElemType type) const override {
    return hasFeature("hwdiv-arm") && getByteSize(type) <= 4;
  }

  HardwareInfo getHardwareInfo() const override {
    if (!hasFeature("neon"))
      return InstructionSet::getHardwareInfo();
    return {.vectorBytes = 16,
            .accumulatorRegisters = 16,
            .l1CacheBytes = 32 << 10,
            .l2CacheBytes = 256 << 10,
            .dotInstructions = {{.opcode = Vmla,
                                 .name = "vmla",
                                 .input = F32,
                                 .weight = F32,
                                 .accumulator = F32,
                                 .lanes = 4,
                                 .registers = {.temporaries = 3}},
                                {.opcode = VmullVpadal,
                                 .name = "vmull-vpadal",
                                 .input = I8,
                                 .weight = I8,
                                 .accumulator = I32,
                                 .lanes = 4,
                                 .depth = 2,
                                 .registers = {.temporaries = 3}}}};
  }

  CostParameters getCostParameters() const override {
    if (!hasFeature("neon"))
      return InstructionSet::getCostParameters();
    return {.dotCosts = {{Vmla, {.issue = 2, .latency = 8}},
                         {VmullVpadal, {.issue = 2, .latency = 4}}}};
  }

  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    if (dot.opcode != VmullVpadal)
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    return e.callIntrinsic(
        "llvm.arm.neon.vpadals", I32, 4,
        {sum, e.callIntrinsic("llvm.arm.neon.vmulls", I16, 8, {inputs, weights})});
  }
};

} // namespace

std::unique_ptr<InstructionSet> makeNeon(const llvm::MCSubtargetInfo &subtarget) {
  if (subtarget.getTargetTriple().isAArch64())
    return std::make_unique<AArch64>(subtarget);
  return std::make_unique<Arm32>(subtarget);
}

} // namespace ingot
