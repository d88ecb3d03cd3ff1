#include "Import.h"

llvm::Error ingot::fuzz::consume(StringRef bytes) {
  return importModel({InputFile("tflite", bytes).path()});
}
