#include "TestDirectory.h"

#include <filesystem>

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const FileKind oldKind = {"an old file", [](StringRef contents) { return contents == "old"; }};

void writeNew(raw_ostream &out) { out << "new"; }

int64_t countFiles(const TestDirectory &directory) {
  return std::distance(fs::directory_iterator(directory.path()), fs::directory_iterator());
}

TEST(OutputFiles, ChangesNothingUntilAllAreCommitted) {
  TestDirectory directory;
  OutputFiles files;
  EXPECT_EQ(getErrorMessage(files.add(directory.write("a", "old"), oldKind, writeNew)), "");
  EXPECT_EQ(getErrorMessage(files.add(directory.write("b", "old"), oldKind, writeNew)), "");
  EXPECT_EQ(directory.read("a") + directory.read("b"), "oldold");
  EXPECT_EQ(getErrorMessage(files.commit()), "");
  EXPECT_EQ(directory.read("a") + directory.read("b"), "newnew");
  EXPECT_EQ(countFiles(directory), 2);
}

TEST(OutputFiles, FailureLeavesNoTemporaryFile) {
  TestDirectory directory;
  fs::create_directory(directory.path("b"));
  {
    OutputFiles files;
    EXPECT_EQ(getErrorMessage(files.add(directory.write("a", "old"), oldKind, writeNew)), "");
    EXPECT_THAT(getErrorMessage(files.add(directory.path("b"), oldKind, writeNew)),
                HasSubstr("it is a directory"));
  }
  EXPECT_EQ(directory.read("a"), "old");
  EXPECT_EQ(countFiles(directory), 2);
}

TEST(OutputFiles, KeepsLinksAndPermissions) {
  TestDirectory directory;
  fs::perms ownerOnly = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(directory.write("real", "old"), ownerOnly);
  fs::create_symlink("real", directory.path("link"));
  directory.write("link", "new");
  EXPECT_TRUE(fs::is_symlink(directory.path("link")));
  EXPECT_EQ(directory.read("real"), "new");
  EXPECT_EQ(fs::status(directory.path("real")).permissions(), ownerOnly);
}

TEST(OutputFiles, ChecksPathsWithoutChangingThem) {
  TestDirectory directory;
  EXPECT_EQ(getErrorMessage(checkWritableFile(directory.path("file"))), "");
  EXPECT_EQ(getErrorMessage(checkWritableDirectory(directory.path("a/b/"))), "");
  EXPECT_THAT(getErrorMessage(checkWritableFile(directory.path("a/file"))),
              HasSubstr("no directory"));
  EXPECT_EQ(countFiles(directory), 0);
  EXPECT_THAT(getErrorMessage(checkWritableDirectory(directory.write("file") + "/a")),
              HasSubstr("is not a directory"));
}

TEST(OutputFiles, WritesThroughADanglingLink) {
  TestDirectory directory;
  fs::create_symlink("target", directory.path("link"));
  EXPECT_EQ(getErrorMessage(writeFile(directory.path("link"), oldKind, writeNew)), "");
  EXPECT_TRUE(fs::is_symlink(directory.path("link")));
  EXPECT_EQ(directory.read("target"), "new");
}

TEST(OutputFiles, ReplacesOnlyAnEmptyFileOrItsOwnKind) {
  TestDirectory directory;
  EXPECT_EQ(getErrorMessage(writeFile(directory.write("empty"), oldKind, writeNew)), "");
  EXPECT_THAT(getErrorMessage(writeFile(directory.write("notes", "text"), oldKind, writeNew)),
              HasSubstr("is not an old file"));
  EXPECT_EQ(directory.read("empty") + directory.read("notes"), "newtext");
}

} // namespace
} // namespace ingot::test
