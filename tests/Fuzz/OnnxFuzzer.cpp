#include "Import.h"
#include "Mutator.h"

#include <onnx/onnx_pb.h>

llvm::Error ingot::fuzz::consume(StringRef bytes) {
  return importModel(InputFile("onnx", bytes).path());
}

extern "C" size_t LLVMFuzzerCustomMutator(char *bytes, size_t size, size_t maxSize, unsigned seed) {
  using namespace ingot::fuzz;
  onnx::ModelProto model;
  return storeMutation(mutateMessage(model, {bytes, size}, seed), bytes, size, maxSize);
}
