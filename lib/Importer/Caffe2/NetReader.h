// Reads one Caffe2 NetDef. No other file knows about its protobuf messages.
#pragma once

#include "Common/SourceModel.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace ingot::importer::caffe2 {

/// Operators run in order, and may overwrite the blobs that they name.
struct Net {
  std::vector<SourceOp> ops;
  std::vector<std::string> inputs, outputs;
};

/// Whether the file's name says that it is in protobuf's text format.
bool isTextNet(StringRef path);

Expected<Net> readNet(llvm::MemoryBufferRef file);

} // namespace ingot::importer::caffe2
