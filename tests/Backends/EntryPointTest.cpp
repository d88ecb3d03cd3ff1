#include "Graphs.h"

#include "ingot/Backends/BundleInterface.h"
#include "ingot/Backends/IoBuffers.h"

#include "llvm/Support/JSON.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char *runParameters = "const float *input0, const int64_t *input1, float *output0, "
                                      "int64_t *output0_shape, float *output1, void *workspace";

class BundleInterfaceTest : public testing::Test {
protected:
  void compile(const TargetOptions &target) {
    Graph graph = makeRuntimeShapeGraph();
    network = {"net", BundleSignature::fromGraph(graph, {}), {"net"}};
    ObjectRequest request = {"net"};
    request.variants.push_back({"net", std::move(graph), target});
    object = unwrapOrFail(compileToObject(std::move(request), {}));
  }

  std::string formatHeader() const {
    std::string text;
    llvm::raw_string_ostream out(text);
    printHeader(out, "net", network, object);
    return text;
  }

  BundleNetwork network;
  ObjectCode object;
};

TEST(EntryPointTest, RuntimeShapeFollowsItsOutput) {
  const EntryPoint entry = describeRun("net", getIoSlots(makeRuntimeShapeGraph()));
  EXPECT_EQ(entry.symbol, "net_run");
  EXPECT_EQ(entry.formatParameters(), runParameters);
}

TEST(EntryPointTest, ParallelEntryAppendsParallelForAndPool) {
  const EntryPoint entry = describeRunParallel("net", getIoSlots(makeTableGraph()));
  EXPECT_EQ(entry.symbol, "net_run_parallel");
  EXPECT_EQ(entry.formatArguments(), "input0, output0, workspace, parallel_for, pool");
}

TEST(EntryPointTest, GlowEntryPlacesEverySlotInTheMutableArea) {
  const BundleSignature signature = BundleSignature::fromGraph(makeRuntimeShapeGraph(), {});
  const GlowLayout layout = makeGlowLayout(signature, "predict", /*hasConfig=*/false);
  const EntryPoint entry = describeGlowRun(layout, signature.slots);
  EXPECT_EQ(entry.symbol, "predict");
  EXPECT_EQ(entry.formatArguments(), "constantWeight, mutableWeight, activations");
  EXPECT_THAT(entry.slotOffsets, ElementsAre(0, 64, 128, 192, 256));
  EXPECT_EQ(layout.placeholders[3].name, "first_shape");
}

TEST(EntryPointTest, JitFillsTheSlotsOfIoBuffers) {
  const Graph graph = makeRuntimeShapeGraph();
  const IoBuffers buffers(getIoSlots(graph), {Tensor::from<float>({4}, {1, 2, 3, 4}),
                                              Tensor::from<int64_t>({1}, {int64_t{3}})});
  ASSERT_EQ(unwrapOrFail(compileToJit(graph.clone()))->runInPlace(buffers.getPointers()),
            RunStatus::Success);
  const std::vector<Tensor> outputs = buffers.getOutputs();
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_THAT(outputs[0].toDoubles(), ElementsAre(1, 2, 3));
  EXPECT_THAT(outputs[1].toDoubles(), ElementsAre(-1, -2, -3, -4));
}

TEST_F(BundleInterfaceTest, HeaderAndDescriptionListTheSameArguments) {
  compile({.cpu = "haswell"});
  EXPECT_THAT(formatHeader(), HasSubstr(std::string("\nint net_run(") + runParameters + ");"));
  std::string text;
  llvm::raw_string_ostream out(text);
  printDescription(out, network, object);
  EXPECT_TRUE(*unwrapOrFail(llvm::json::parse(text)).getAsObject()->get("arguments") ==
              unwrapOrFail(llvm::json::parse(R"([
                {"role": "input", "index": 0}, {"role": "input", "index": 1},
                {"role": "output", "index": 0}, {"role": "output_shape", "index": 0},
                {"role": "output", "index": 1}, {"role": "workspace"}])")))
      << text;
}

TEST_F(BundleInterfaceTest, FirmwareHeaderHasNoParallelEntryOrCpuCheck) {
  compile({.cpu = "cortex-m4"});
  EXPECT_THAT(formatHeader(), HasSubstr("NET_STACK_SIZE"));
  EXPECT_THAT(formatHeader(), Not(HasSubstr("parallel")));
  EXPECT_THAT(formatHeader(), Not(HasSubstr("cpu_supported")));
}

TEST_F(BundleInterfaceTest, ArmHeaderQueriesTheSystemOnlyForTheHostCpu) {
  compile({.cpu = "cortex-a76"});
  EXPECT_THAT(formatHeader(), Not(HasSubstr("getauxval")));
  // What an AArch64 host records for its own CPU.
  object.cpuCheck = CpuCheck::InHeader;
  EXPECT_THAT(formatHeader(), HasSubstr("getauxval(AT_HWCAP) >> 20"));
  EXPECT_THAT(formatHeader(), HasSubstr("result == (NET_CPU_NEON | NET_CPU_DOTPROD)"));
  EXPECT_THAT(formatHeader(), HasSubstr("#define net_run net_run_checked"));
}

TEST(IdentifierTest, EncodesNonAsciiCharacters) {
  EXPECT_EQ(toIdentifier("gpu_0/data"), "gpu_0_data");
  EXPECT_EQ(toIdentifier("473"), "A473");
  EXPECT_EQ(toIdentifier("größe"), "gru00f6u00dfe");
  EXPECT_EQ(toIdentifier("😀"), "U0001f600");
  EXPECT_EQ(toIdentifier("a\xE9-\xFF"), "axe9_xff");
}

} // namespace
} // namespace ingot::test
