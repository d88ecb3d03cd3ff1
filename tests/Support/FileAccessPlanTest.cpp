#include "ingot/Support/FileAccessPlan.h"

#include "TestDirectory.h"

#include <filesystem>

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const FileKind anyKind = {"any file", [](StringRef) { return true; }};

TEST(FileAccessPlan, RejectsAnOutputThatIsAnInputUnderAnyName) {
  TestDirectory directory;
  const std::string input = directory.write("data/input", "contents");
  fs::create_symlink("data/input", directory.path("symbolic"));
  fs::create_hard_link(input, directory.path("hard"));
  fs::create_directory_symlink("data", directory.path("alias"));
  for (StringRef name : {"data/input", "data/../data/input", "symbolic", "hard", "alias/input"}) {
    FileAccessPlan plan;
    plan.addOutput(directory.path(name), "the output", anyKind);
    plan.addInput(input, "the input");
    EXPECT_THAT(getErrorMessage(plan.check()),
                AllOf(HasSubstr("cannot write '" + directory.path(name) + "' (the output)"),
                      HasSubstr("'" + input + "' (the input)")));
  }
}

TEST(FileAccessPlan, RejectsTheRemovalOfAnInput) {
  TestDirectory directory;
  FileAccessPlan plan;
  plan.addInput(directory.write("file"), "the input");
  plan.addRemoval(directory.path("file"), "a stale file");
  EXPECT_THAT(getErrorMessage(plan.check()), HasSubstr("cannot remove"));
}

TEST(FileAccessPlan, RejectsOutputsThatCollideBeforeTheyExist) {
  TestDirectory directory;
  fs::create_symlink("new", directory.path("dangling"));
  fs::create_directory_symlink(".", directory.path("alias"));
  auto checkPair = [&](StringRef other) {
    FileAccessPlan plan;
    plan.addOutput(directory.path("new"), "first", anyKind);
    plan.addOutput(directory.path(other), "second", anyKind);
    return getErrorMessage(plan.check());
  };
  for (StringRef name : {"new", "./new", "dangling", "alias/new", "new/child"})
    EXPECT_THAT(checkPair(name), HasSubstr("overwrite each other")) << name.str();
  EXPECT_EQ(checkPair("newer"), "");
}

TEST(FileAccessPlan, AcceptsARepeatedDeclaration) {
  TestDirectory directory;
  FileAccessPlan plan;
  for (int repetition = 0; repetition < 2; ++repetition)
    plan.addOutput(directory.path("log"), "the log", anyKind);
  EXPECT_EQ(getErrorMessage(plan.check()), "");
}

TEST(FileAccessPlan, AcceptsADeviceInAnyNumberOfRoles) {
  FileAccessPlan plan;
  plan.addInput("/dev/null", "the input");
  plan.addOutput("/dev/null", "first", getTemporaryFileKind());
  plan.addOutput("/dev/null", "second", getTemporaryFileKind());
  EXPECT_EQ(getErrorMessage(plan.check()), "");
}

TEST(FileAccessPlan, ChecksOneOutputIndependentlyOfTheOthers) {
  TestDirectory directory;
  FileAccessPlan plan;
  plan.addOutput(directory.write("notes", "text"), "first", getTemporaryFileKind());
  plan.addOutput(directory.path("log"), "second", getTemporaryFileKind());
  EXPECT_THAT(getErrorMessage(plan.check()), HasSubstr("cannot replace"));
  EXPECT_EQ(getErrorMessage(plan.checkOutput(directory.path("log"))), "");
}

TEST(FileAccessPlan, ListsEachInputOnce) {
  FileAccessPlan plan;
  plan.addInputs({"b", "", "a", "b"}, "an input");
  EXPECT_THAT(plan.getInputPaths(), ElementsAre("b", "a"));
}

} // namespace
} // namespace ingot::test
