// The C++ API protects a user's files as the tools do.
#include "ModelFixture.h"
#include "ingot/Driver/Bundle.h"
#include "ingot/Driver/Export.h"
#include "ingot/Driver/Profiling.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;
using Outputs = ModelFixture;

constexpr StringRef relu = "g (float[2] x) => (float[2] y) { y = Relu(x) }";

TEST_F(Outputs, ABundleReplacesOnlyAnEarlierBundle) {
  const Bundle bundle = unwrapOrFail(compileBundle(*openTextModel(relu), {}, {.name = "net"}));
  directory.write("net.weights.bin", "external data");
  EXPECT_EQ(getErrorMessage(bundle.write(directory.path())), "");
  EXPECT_EQ(getErrorMessage(bundle.write(directory.path())), "");
  EXPECT_EQ(directory.read("net.weights.bin"), "external data");

  directory.write("net.h", "int net(void);\n");
  EXPECT_THAT(getErrorMessage(bundle.write(directory.path())), HasSubstr("net.h"));
  EXPECT_EQ(directory.read("net.h"), "int net(void);\n");
}

TEST_F(Outputs, AnExportNeverReplacesItsSource) {
  const std::string path = directory.path("exported.onnx");
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(getErrorMessage(exportModel(*openTextModel(relu), {}, "net", path)), "");
  EXPECT_THAT(getErrorMessage(exportModel(*unwrapOrFail(openModel(path)), {}, "net", path)),
              HasSubstr("which this command reads"));
}

TEST_F(Outputs, AProfileReplacesOnlyAProfile) {
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(getErrorMessage(saveProfile({}, directory.path("p.yaml"))), "");
  EXPECT_THAT(getErrorMessage(saveProfile({}, directory.write("config.yaml", "epochs: 3\n"))),
              HasSubstr("not an Ingot profile"));
}

} // namespace
} // namespace ingot::test
