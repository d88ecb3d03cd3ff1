// The text files that describe a dataset: lists of samples, class names and raw text tensors.
#include "FuzzSupport.h"

#include "ingot/Data/Labels.h"
#include "ingot/Data/TensorFile.h"

llvm::Error ingot::fuzz::consume(StringRef bytes) {
  InputFile file("csv", bytes);
  llvm::consumeError(readClassNames(file.path()).takeError());
  for (ElemType type : {ElemType::F32, ElemType::I8, ElemType::U64})
    llvm::consumeError(parseRawText(bytes, {type, {2, 2}}).takeError());
  // Only a line that names a real file, such as 000.npy, is read as far as its label.
  Samples samples = INGOT_TRY(Samples::open(
      {.path = file.path(), .baseDirectory = CASES "/all-zero-range-scale/calibration/0"}));
  return readLabels(samples).takeError();
}
