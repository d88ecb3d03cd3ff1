// Compares generated code with the interpreter, on each instruction set or its emulation.
#pragma once

#include "TestSupport.h"

#include "ingot/Backends/Compile.h"
#include "ingot/CodeGen/Target.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Graph/Printer.h"
#include "ingot/Interpreter/Interpreter.h"

namespace ingot::test {

struct TestTarget {
  std::string name;
  TargetOptions options;
  /// Whether the tests run the target's tiles and packing as generic code, not its instructions.
  bool isEmulated = false;

  std::string getTestName() const { return isEmulated ? name + "Emulated" : name; }
};

// NOLINTNEXTLINE(readability-identifier-naming)
inline void PrintTo(const TestTarget &target, std::ostream *out) { *out << target.getTestName(); }

/// A target that the host cannot run is emulated.
inline const std::vector<TestTarget> &getTestTargets() {
  static const std::vector<TestTarget> allTargets = [] {
    const std::string x86 = "x86_64-linux-gnu";
    std::vector<TestTarget> targets = {
        {"Avx2", {.triple = x86, .cpu = "znver3"}},
        {"AvxVnni", {.triple = x86, .cpu = "alderlake"}},
        {"Avx512", {.triple = x86, .cpu = "skylake-avx512"}},
        {"Avx512Vnni", {.triple = x86, .cpu = "icelake-server"}},
        {"Sse2ForSize", {.triple = x86, .cpu = "x86-64", .optimizeFor = OptimizeFor::Size}},
        {"Neon", {.cpu = "cortex-a53"}},
        {"NeonDotProduct", {.cpu = "cortex-a76"}},
        {"NeonI8mm", {.cpu = "neoverse-v1"}},
        {"Armv7Neon", {.cpu = "cortex-a7"}},
        {"CortexM4", {.cpu = "cortex-m4"}},
        {"Helium", {.cpu = "cortex-m55"}},
        {"RiscVVector", {.triple = "riscv64-linux-gnu", .features = {"+v"}}},
        {"WebAssembly", {.triple = "wasm32"}},
        {"Generic", {.triple = "mipsel-linux-gnu"}}};
    for (TestTarget &target : targets)
      target.isEmulated =
          llvm::errorToBool(unwrapOrFail(Target::create(target.options)).checkRunsOnHost());
    // Tests the emulation of pair-saturating instructions on a host that has them, too.
    if (const TestTarget avx2 = targets.front(); !avx2.isEmulated)
      targets.push_back({avx2.name, avx2.options, /*isEmulated=*/true});
    return targets;
  }();
  return allTargets;
}

class KernelTest : public testing::TestWithParam<TestTarget> {
protected:
  int64_t randomInt(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  }

  Node *addInput(ElemType elem, ShapeRef shape) {
    return addInput(makeRandomTensor({elem, Shape(shape)}, random));
  }
  Node *addInput(Tensor value) {
    inputs.push_back(std::move(value));
    return b.input("in" + std::to_string(inputs.size()), inputs.back().type());
  }
  Node *addConstant(ElemType elem, ShapeRef shape) {
    return b.constant(makeRandomTensor({elem, Shape(shape)}, random));
  }
  void addOutput(Node *value) { b.output("out" + std::to_string(graph.outputs().size()), value); }

  static TargetInfo getTargetInfo() {
    return unwrapOrFail(Target::create(GetParam().options)).getInfo();
  }
  static bool hasCaches() { return getTargetInfo().hardware.hasCaches(); }
  /// Whether the cost model may select Winograd and data-dependent kernels.
  static bool isFastApplicationCore() {
    return hasCaches() && !getTargetInfo().options.optimizeForSize;
  }
  static bool isAvx() { return GetParam().name.starts_with("Avx"); }
  static bool saturatesPairs() {
    return getTargetInfo()
        .hardware.selectDotInstruction(ElemType::U8, ElemType::I8, true)
        .saturatesPairs;
  }

  std::unique_ptr<JitExecutable> compileGraph() {
    EXPECT_EQ(getErrorMessage(b.takeError()), "");
    programText.clear();
    llvm::raw_string_ostream dump(programText);
    const CompileOptions options = {.target = GetParam().options,
                                    .maxRam = maxRam,
                                    .emulatesTarget = GetParam().isEmulated,
                                    .dumpIR = &dump};
    return unwrapOrFail(compileToJit(graph.clone(), options, /*threads=*/2));
  }

  /// Integer outputs must be bit-exact, and float outputs must reach `minSqnrDb`.
  void expectMatchesInterpreter(double minSqnrDb = 100) {
    std::unique_ptr<JitExecutable> jit = compileGraph();
    graph.removeDeadNodesAndSort();
    const std::vector<Tensor> expectedOutputs = unwrapOrFail(interpret(graph, inputs));
    // A first run leaves stale values in the workspace.
    unwrapOrFail(jit->run(
        llvm::map_to_vector(inputs, [](const Tensor &input) { return Tensor(input.type()); })));
    const std::vector<Tensor> actualOutputs = unwrapOrFail(jit->run(inputs));
    for (auto [index, expected, actual] : llvm::enumerate(expectedOutputs, actualOutputs)) {
      ASSERT_TRUE(expected.type() == actual.type()) << "output " << index;
      if (!(expected == actual) &&
          !(isFloat(expected.elem()) && computeSqnr(expected, actual) > minSqnrDb))
        ADD_FAILURE() << "output " << index << " has an SQNR of " << computeSqnr(expected, actual)
                      << " dB: " << printSubgraph(index);
    }
  }

  /// The kernels of the last compilation whose description starts with `prefix`.
  size_t countKernels(const std::string &prefix) const {
    return StringRef(programText).count("  " + prefix);
  }

  std::mt19937_64 random{static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};
  Graph graph;
  Builder b{graph};
  std::vector<Tensor> inputs;
  std::optional<int64_t> maxRam;
  /// The low-level IR of the last compilation.
  std::string programText;

private:
  std::string printSubgraph(size_t outputIndex) const {
    Graph subgraph = graph.clone();
    Node *value = subgraph.outputs()[outputIndex]->operand(0);
    subgraph.clearOutputs();
    Builder(subgraph).output("mismatch", value);
    subgraph.removeDeadNodesAndSort();
    std::string text;
    llvm::raw_string_ostream(text) << subgraph;
    return text;
  }
};

#define INGOT_TEST_ON_EVERY_TARGET(Suite)                                                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(getTestTargets()),                           \
                           [](const auto &info) { return info.param.getTestName(); })

} // namespace ingot::test
