#include "FuzzSupport.h"

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
  llvm::consumeError(ingot::fuzz::consume({bytes, size}));
  return 0;
}
