// compileBundle obeys the options of a C++ caller.
#include "ingot/Driver/Bundle.h"
#include "ModelFixture.h"

namespace ingot::test {
namespace {

using BundleTest = ModelFixture;

/// Its input and output take 800 bytes.
constexpr StringRef relu = "g (float[100] x) => (float[100] y) { y = Relu(x) }";

TEST_F(BundleTest, PipelineMaxRamIsEnforced) {
  PipelineOptions pipeline;
  pipeline.compile.maxRam = 799;
  EXPECT_THAT(getErrorMessage(compileBundle(*openTextModel(relu), pipeline, {})),
              testing::HasSubstr("max-ram=799"));
  pipeline.compile.maxRam = 1024;
  EXPECT_EQ(getErrorMessage(compileBundle(*openTextModel(relu), pipeline, {})), "");
}

TEST_F(BundleTest, SingleEntryOfCpusSelectsTheTarget) {
  const Bundle bundle =
      unwrapOrFail(compileBundle(*openTextModel(relu), {}, {.name = "net", .cpus = {"cortex-m4"}}));
  ASSERT_EQ(bundle.object.variants.size(), 1);
  EXPECT_EQ(bundle.object.variants[0].cpu, "cortex-m4");
  EXPECT_EQ(bundle.object.variants[0].name, "net");
}

} // namespace
} // namespace ingot::test
