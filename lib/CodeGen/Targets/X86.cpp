// x86: SSE2, AVX2, AVX-VNNI, AVX-512 and AVX-512 VNNI.
#include "InstructionSet.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace ingot {
namespace {

using enum ElemType;

enum Opcode : DotOpcode {
  Fma = multiplyAddOpcode + 1,
  Mulps,
  Vpdpbusd,
  Vpdpwssd,
  Pmaddubsw,
  PmaddwdWidening,
  Pmaddwd
};

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

/// The only features that generated code may use, with where CPUID reports each.
struct Feature {
  const char *name;
  uint32_t leaf, subleaf;
  Register word;
  int bit;
};

constexpr Feature knownFeatures[] = {
    {"sse2", 1, 0, Edx, 26},      {"sse3", 1, 0, Ecx, 0},       {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},    {"sse4.2", 1, 0, Ecx, 20},    {"avx", 1, 0, Ecx, 28},
    {"fma", 1, 0, Ecx, 12},       {"f16c", 1, 0, Ecx, 29},      {"avx2", 7, 0, Ebx, 5},
    {"bmi", 7, 0, Ebx, 3},        {"avxvnni", 7, 1, Eax, 4},    {"avx512f", 7, 0, Ebx, 16},
    {"avx512dq", 7, 0, Ebx, 17},  {"avx512bw", 7, 0, Ebx, 30},  {"avx512vl", 7, 0, Ebx, 31},
    {"avx512vbmi", 7, 0, Ecx, 1}, {"avx512vnni", 7, 0, Ecx, 11}};

/// Packing and unpacking work within 16-byte blocks of a register.
constexpr int64_t blockBytes = 16;

class X86 : public InstructionSet {
public:
  explicit X86(const llvm::MCSubtargetInfo &subtarget)
      : InstructionSet(subtarget, llvm::map_to_vector(knownFeatures, [](const Feature &feature) {
                         return StringRef(feature.name);
                       })) {
    vectorBytes = hasFeature("avx512bw") && hasFeature("avx512vl") ? 64
                  : hasFeature("avx2")                             ? 32
                  : hasFeature("sse2")                             ? 16
                                                                   : 0;
    // Ice Lake, Alder Lake and Zen 5, and their successors.
    bool hasLargerL1 = hasFeature("avxvnni") ||
                       (hasFeature("avx512vbmi") && !subtarget.getCPU().starts_with("znver"));
    l1CacheBytes = hasLargerL1 ? 48 << 10 : 32 << 10;
    hasVnni = hasFeature(vectorBytes == 64 ? "avx512vnni" : "avxvnni");
  }

  StringRef getBaselineCpu() const override { return is64Bit ? "x86-64" : "i686"; }
  bool hasRoundInstruction(ElemType) const override { return hasFeature("sse4.1"); }
  bool hasMaskedLoadStore(ElemType) const override { return vectorBytes == 64; }

  HardwareInfo getHardwareInfo() const override {
    return {.vectorBytes = vectorBytes,
            .accumulatorRegisters = !is64Bit            ? 8
                                    : vectorBytes == 64 ? 32
                                                        : 16,
            .l1CacheBytes = l1CacheBytes,
            .l2CacheBytes = vectorBytes == 64 ? 1 << 20 : 512 << 10,
            .dotInstructions = getDotInstructions()};
  }

  CostParameters getCostParameters() const override {
    return {.dotCosts = {{Fma, {.issue = 0.5, .latency = 4}},
                         {Mulps, {.issue = 1, .latency = 4}},
                         {Vpdpbusd, {.issue = 0.5, .latency = 5}},
                         {Vpdpwssd, {.issue = 0.5, .latency = 5}},
                         {Pmaddubsw, {.issue = 1, .latency = 1}},
                         {PmaddwdWidening,
                          {.issue = 1.2, .latency = 2, .inputSetup = 0.5, .weightSetup = 1.5}},
                         {Pmaddwd, {.issue = 0.6, .latency = 1}}},
            .loadsPerCycle = 2,
            .scoreTreeFanout = vectorBytes == 64 ? 32 : 16};
  }

  Vec emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
              Vec weights) const override {
    auto callVnni = [&](const char *mnemonic) {
      return e.callIntrinsic(
          llvm::formatv("llvm.x86.avx512.{0}.{1}", mnemonic, 8 * vectorBytes).str(), I32, sum.lanes,
          {sum, inputs, weights});
    };
    switch (dot.opcode) {
    case Vpdpbusd:
      return callVnni("vpdpbusd");
    case Vpdpwssd:
      return callVnni("vpdpwssd");
    case Pmaddwd:
      return multiplyWords(e, sum, inputs, weights);
    case PmaddwdWidening: {
      auto evenBytes = [](const Expr &x) { return shiftRight(shiftLeft(x, 8), 8); };
      auto oddBytes = [](const Expr &x) { return shiftRight(x, 8); };
      Vec x = e.reinterpret(inputs, U16), w = e.reinterpret(weights, I16);
      sum = multiplyWords(e, sum, e.apply(evenBytes, x), e.apply(evenBytes, w));
      return multiplyWords(e, sum, e.apply(oddBytes, x), e.apply(oddBytes, w));
    }
    default:
      return InstructionSet::emitDot(e, dot, sum, inputs, weights);
    }
  }

  Vec multiplyPairs(Emitter &e, Vec inputs, Vec weights) const override {
    return e.callIntrinsic(
        selectIntrinsic("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"), I16,
        inputs.lanes / 2, {inputs, weights});
  }

  Vec addPairs(Emitter &e, Vec sum, Vec pairs) const override {
    return multiplyWords(e, sum, pairs, e.splat(Scalar(I16, 1), pairs.lanes));
  }

  /// LLVM would reassociate the additions of unrolled iterations, and spill.
  Vec accumulatePairs(Emitter &e, Vec sums, Vec inputs, Vec weights) const override {
    return makeOpaque(e, InstructionSet::accumulatePairs(e, sums, inputs, weights), "v",
                      /*isBarrier=*/true);
  }

  /// LLVM would narrow each register alone. Packing does two at once.
  Vec saturate(Emitter &e, Vec value, ElemType to) const override {
    const int64_t perRegister = vectorBytes / getByteSize(value.elem);
    bool halves = (value.elem == I32 && to == I16) || (value.elem == I16 && getByteSize(to) == 1);
    if (value.elem == I32 && getByteSize(to) == 1 && vectorBytes == 64 && value.lanes > perRegister)
      return saturate(e, saturate(e, value, I16), to);
    if (vectorBytes != 64 || !halves || value.lanes % (2 * perRegister) != 0)
      return InstructionSet::saturate(e, value, to);
    std::string name = to == I16 ? "packssdw" : to == I8 ? "packsswb" : "packuswb";
    SmallVector<Vec> parts;
    for (int64_t start = 0; start < value.lanes; start += 2 * perRegister) {
      Vec packed = e.callIntrinsic(
          "llvm.x86.avx512." + name + ".512", to, 2 * perRegister,
          {e.slice(value, start, perRegister), e.slice(value, start + perRegister, perRegister)});
      Vec ordered =
          e.shuffle(e.reinterpret(packed, I64), {}, 8, [](int64_t i) { return i % 4 * 2 + i / 4; });
      parts.push_back(e.reinterpret(ordered, to));
    }
    return e.concat(parts);
  }

  Vec lookup(Emitter &e, const Tensor &table, Vec indices) const override {
    if (!hasFeature("ssse3") || getByteSize(table.elem()) != 1 || table.elem() == Bool ||
        indices.lanes < 8)
      return InstructionSet::lookup(e, table, indices);
    SmallVector<Vec> parts;
    for (int64_t start = 0; start < indices.lanes; start += vectorBytes) {
      Vec part = e.slice(indices, start, vectorBytes);
      parts.push_back(hasFeature("avx512vbmi") && vectorBytes == 64
                          ? lookupByPermutes(e, table, part)
                          : lookupByShuffles(e, table, part));
    }
    return e.slice(e.concat(parts), 0, indices.lanes);
  }

  /// Unpacking cannot cross blocks, so each row is first permuted into the blocks that need it.
  SmallVector<Vec> interleave(Emitter &e, ArrayRef<Vec> rows) const override {
    const int64_t count = std::ssize(rows), blocks = vectorBytes / blockBytes;
    const ElemType elem = rows[0].elem, pieceType = getIntegerType(blockBytes / count, true);
    SmallVector<Vec> results;
    for (Vec row : rows)
      results.push_back(
          e.reinterpret(e.shuffle(e.reinterpret(row, pieceType), {}, blocks * count,
                                  [&](int64_t i) { return i % count * blocks + i / count; }),
                        elem));
    const int64_t lanes = rows[0].lanes, perBlock = lanes / blocks;
    for (int64_t done = 1; done < count; done *= 2) {
      SmallVector<Vec> next;
      for (int64_t row = 0; row < count / 2; ++row)
        for (int64_t start : {int64_t{0}, perBlock / 2})
          next.push_back(e.shuffle(results[row], results[row + count / 2], lanes, [&](int64_t i) {
            return i / perBlock * perBlock + start + i % perBlock / 2 + i % 2 * lanes;
          }));
      results = std::move(next);
    }
    return results;
  }

  bool hasCpuCheck() const override { return true; }

  Vec emitCpuCheck(Emitter &e) const override {
    auto hasBits = [&](Vec word, uint32_t mask) {
      return e.apply([&](const Expr &x) { return equal(x & mask, mask); }, word);
    };
    Variable supported = e.createVariable(e.splat(Scalar(Bool, 1)));
    auto require = [&](Vec condition) {
      e.set(supported, e.apply(std::bit_and<>(), e.get(supported), condition));
    };
    std::map<std::tuple<uint32_t, uint32_t, Register>, uint32_t> masks;
    for (const Feature &feature : knownFeatures)
      if (hasFeature(feature.name))
        masks[{feature.leaf, feature.subleaf, feature.word}] |= 1U << feature.bit;
    constexpr uint32_t systemSavesState = 1U << 27;
    if (hasFeature("avx"))
      masks[{1, 0, Ecx}] |= systemSavesState;
    for (auto [location, mask] : masks) {
      auto [leaf, subleaf, word] = location;
      require(e.apply([&](const Expr &maxLeaf) { return maxLeaf >= leaf; },
                      emitQuery(e, "cpuid", 0, 0, Eax)));
      require(hasBits(emitQuery(e, "cpuid", leaf, subleaf, word), mask));
    }
    // The operating system must also save the wide registers.
    if (hasFeature("avx"))
      e.emitIf(e.get(supported), [&] {
        require(hasBits(emitQuery(e, "xgetbv", 0, 0, Eax), hasFeature("avx512f") ? 0xE6 : 0x6));
      });
    return e.get(supported);
  }

private:
  std::vector<DotInstruction> getDotInstructions() const {
    if (vectorBytes == 0)
      return {};
    const int64_t lanes = vectorBytes / 4;
    std::vector<DotInstruction> dots;
    if (hasFeature("fma"))
      dots.push_back({.opcode = Fma,
                      .name = "fma",
                      .input = F32,
                      .weight = F32,
                      .accumulator = F32,
                      .lanes = lanes});
    else
      dots.push_back({.opcode = Mulps,
                      .name = "mulps",
                      .input = F32,
                      .weight = F32,
                      .accumulator = F32,
                      .lanes = lanes,
                      .registers = {.temporaries = 2}});
    if (hasVnni) {
      dots.push_back({.opcode = Vpdpbusd,
                      .name = "vpdpbusd",
                      .input = U8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = lanes,
                      .depth = 4});
      dots.push_back({.opcode = Vpdpwssd,
                      .name = "vpdpwssd",
                      .input = I16,
                      .weight = I16,
                      .accumulator = I32,
                      .lanes = lanes,
                      .depth = 2});
      return dots;
    }
    if (hasFeature("ssse3"))
      dots.push_back({.opcode = Pmaddubsw,
                      .name = "pmaddubsw",
                      .input = U8,
                      .weight = I8,
                      .accumulator = I32,
                      .lanes = lanes,
                      .depth = 4,
                      .saturatesPairs = true,
                      .hasSeparateAdd = true,
                      .registers = {.temporaries = 3}});
    dots.push_back({.opcode = PmaddwdWidening,
                    .name = "pmaddwd-widening",
                    .input = U8,
                    .weight = I8,
                    .accumulator = I32,
                    .lanes = lanes,
                    .depth = 4,
                    .hasSeparateAdd = true,
                    .registers = {.perWeightVector = 2, .temporaries = 4}});
    dots.push_back({.opcode = Pmaddwd,
                    .name = "pmaddwd",
                    .input = I16,
                    .weight = I16,
                    .accumulator = I32,
                    .lanes = lanes,
                    .depth = 2,
                    .hasSeparateAdd = true,
                    .registers = {.temporaries = 2}});
    return dots;
  }

  std::string selectIntrinsic(const char *sse, const char *avx2, const char *avx512) const {
    return std::string("llvm.x86.") + (vectorBytes == 16 ? sse : vectorBytes == 32 ? avx2 : avx512);
  }

  Vec multiplyWords(Emitter &e, Vec sum, Vec a, Vec b) const {
    Vec products =
        e.callIntrinsic(selectIntrinsic("sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
                        I32, sum.lanes, {a, b});
    return e.apply(std::plus<>(), sum, products);
  }

  static Vec emitQuery(Emitter &e, StringRef instruction, uint32_t eax, uint32_t ecx,
                       Register word) {
    llvm::Type *i32 = e.ir().getInt32Ty();
    auto *type =
        llvm::FunctionType::get(llvm::StructType::get(i32, i32, i32, i32), {i32, i32}, false);
    llvm::Value *words = e.ir().CreateCall(
        llvm::InlineAsm::get(type, instruction, "={ax},={bx},={cx},={dx},0,2", true),
        {e.ir().getInt32(eax), e.ir().getInt32(ecx)});
    return {e.ir().CreateExtractValue(words, word), U32};
  }

  static Vec selectByTopBit(Emitter &e, Vec indices, Vec low, Vec high) {
    return e.apply(
        [](const Expr &i, const Expr &a, const Expr &b) { return select(i < 128, a, b); }, indices,
        low, high);
  }

  static Vec lookupByPermutes(Emitter &e, const Tensor &table, Vec indices) {
    Address entries = e.getConstantData(table);
    auto half = [&](int64_t start) {
      return e.callIntrinsic(
          "llvm.x86.avx512.vpermi2var.qi.512", table.elem(), 64,
          {e.load(entries + start, 64), indices, e.load(entries + (start + 64), 64)});
    };
    return selectByTopBit(e, indices, half(0), half(128));
  }

  /// A shuffle gives 0 for a negative index. Counting each index down by 16 therefore selects the
  /// rows of its half up to its own, and rows hold differences, so that those add up to the entry.
  Vec lookupByShuffles(Emitter &e, const Tensor &table, Vec indices) const {
    Tensor differences(U8, {256});
    for (int64_t i = 0; i < 256; ++i)
      differences.set(
          i, Scalar(U8, table.get(i).bits() - (i % 128 < 16 ? 0 : table.get(i - 16).bits())));
    Address rows = e.getConstantData(differences);
    std::string shuffleBytes =
        selectIntrinsic("ssse3.pshuf.b.128", "avx2.pshuf.b", "avx512.pshuf.b.512");
    Vec remaining = e.apply([](const Expr &i) { return i & 127; }, indices);
    std::array halves = {e.splat(Scalar(U8, 0), vectorBytes), e.splat(Scalar(U8, 0), vectorBytes)};
    for (int64_t start = 0; start < 128; start += 16) {
      for (auto [half, total] : llvm::enumerate(halves)) {
        Vec row =
            e.repeat(e.load(rows + static_cast<int64_t>(128 * half + start), 16), vectorBytes);
        total = e.apply(std::plus<>(), total,
                        e.callIntrinsic(shuffleBytes, U8, vectorBytes, {row, remaining}));
      }
      remaining = e.apply([](const Expr &i) { return i - 16; }, remaining);
    }
    return e.reinterpret(selectByTopBit(e, indices, halves[0], halves[1]), table.elem());
  }

  bool hasVnni;
  int64_t vectorBytes;
  int64_t l1CacheBytes;
};

} // namespace

std::unique_ptr<InstructionSet> makeX86(const llvm::MCSubtargetInfo &subtarget) {
  return std::make_unique<X86>(subtarget);
}

} // namespace ingot
