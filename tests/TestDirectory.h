// A directory that lasts for one test.
#pragma once

#include "TestSupport.h"
#include "ingot/Support/Files.h"

#include "llvm/Support/FileSystem.h"

namespace ingot::test {

class TestDirectory {
public:
  TestDirectory() { EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("ingot-test", root)); }
  ~TestDirectory() { EXPECT_FALSE(llvm::sys::fs::remove_directories(root)); }

  std::string path(StringRef name = "") const {
    return name.empty() ? root.str().str() : joinPath(root, name);
  }
  /// Returns the file's path.
  std::string write(StringRef name, StringRef contents = "") const {
    const FileKind anyKind = {"any file", [](StringRef) { return true; }};
    EXPECT_EQ(
        getErrorMessage(writeFile(path(name), anyKind, [&](raw_ostream &out) { out << contents; })),
        "");
    return path(name);
  }
  std::string read(StringRef name) const {
    return unwrapOrFail(readFile(path(name)))->getBuffer().str();
  }

private:
  llvm::SmallString<128> root;
};

} // namespace ingot::test
