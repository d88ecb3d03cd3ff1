#include "ingot/Importer/OperatorPage.h"
#include "TestSupport.h"
#include "ingot/Support/Files.h"

using namespace ingot;
using namespace ingot::test;

TEST(OperatorPage, IsUpToDate) {
  constexpr const char *path = INGOT_DOCS "/operators.md";
  if (std::getenv("INGOT_UPDATE_DOCS"))
    ASSERT_EQ(getErrorMessage(writeFile(path, {"the operator page", [](StringRef) { return true; }},
                                        printOperatorPage)),
              "");
  std::string page;
  llvm::raw_string_ostream out(page);
  printOperatorPage(out);
  EXPECT_EQ(unwrapOrFail(readFile(path))->getBuffer().str(), page)
      << "Run this test with INGOT_UPDATE_DOCS=1 to refresh the page.";
}
