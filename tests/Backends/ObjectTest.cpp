#include "Graphs.h"

#include "ingot/Backends/Object.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ObjectFile.h"

namespace ingot::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

ObjectRequest makeRequest(ArrayRef<std::pair<std::string, TargetOptions>> variants) {
  ObjectRequest request = {"net"};
  for (const auto &[name, target] : variants)
    request.variants.push_back({name, makeTableGraph(), target});
  return request;
}

ObjectCode compileForTriple(const std::string &triple) {
  return unwrapOrFail(compileToObject(makeRequest({{"net", {.triple = triple}}}), {}));
}

size_t countTableCopies(const ObjectCode &object) {
  return llvm::toStringRef(object.bytes).count(makeTable().bytes());
}

std::vector<std::string> getSectionNames(const ObjectCode &object) {
  auto file = unwrapOrFail(
      llvm::object::ObjectFile::createObjectFile({llvm::toStringRef(object.bytes), "net.o"}));
  std::vector<std::string> names;
  for (const llvm::object::SectionRef &section : file->sections())
    names.push_back(unwrapOrFail(section.getName()).str());
  return names;
}

TEST(ObjectTest, WeightsAreWrittenInEveryObjectFormat) {
  for (const char *triple : {"x86_64-linux-gnu", "thumbv7em-none-eabi", "arm64-apple-macos11",
                             "x86_64-windows-msvc", "i686-windows-msvc", "wasm32"})
    EXPECT_EQ(countTableCopies(compileForTriple(triple)), 1) << triple;
}

TEST(ObjectTest, VariantsShareWeights) {
  const ObjectCode object = unwrapOrFail(compileToObject(
      makeRequest({{"new", {.cpu = "x86-64-v3"}}, {"old", {.cpu = "x86-64"}}}), {}));
  EXPECT_EQ(countTableCopies(object), 1);
  EXPECT_EQ(object.getBaselineVariant().name, "old");
  EXPECT_EQ(object.cpuCheck, CpuCheck::InObject);
}

TEST(ObjectTest, GlowWeightsAreExternal) {
  ObjectRequest request = makeRequest({{"net", {}}});
  const TensorType type = {ElemType::U8, {256}};
  // "run" is also the name of an internal function.
  request.glow = {"run", {{"x", type, 0}, {"y", type, 256}}, 512};
  const ObjectCode object = unwrapOrFail(compileToObject(std::move(request), {}));
  EXPECT_EQ(countTableCopies(object), 0);
  EXPECT_EQ(object.externalWeights, makeTable().bytes());
}

TEST(ObjectTest, DuplicateVariantNameIsAnError) {
  EXPECT_THAT(getErrorMessage(compileToObject(makeRequest({{"net", {}}, {"net", {}}}), {})),
              HasSubstr("both named 'net'"));
}

TEST(ObjectTest, OnlyBareMetalArmLacksTheStackNote) {
  EXPECT_THAT(getSectionNames(compileForTriple("thumbv7em-none-eabi")),
              Not(Contains(".note.GNU-stack")));
  EXPECT_THAT(getSectionNames(compileForTriple("armv7-linux-gnueabihf")),
              Contains(".note.GNU-stack"));
}

TEST(ObjectTest, OnlyBareMetalHasFirmwareInfo) {
  const ObjectCode object = compileForTriple("riscv32-none-elf");
  ASSERT_TRUE(object.firmware);
  EXPECT_EQ(object.firmware->ramBytes, 256 + 256 + object.workspaceBytes);
  EXPECT_EQ(object.firmware->flashBytes, object.codeBytes + 256);
  EXPECT_FALSE(compileForTriple("riscv64-linux-gnu").firmware);
}

} // namespace
} // namespace ingot::test
