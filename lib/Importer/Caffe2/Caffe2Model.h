// The Caffe2 importer's entry point. Converts a pair of nets to a SourceModel.
#pragma once

#include "ingot/Importer/Importer.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::importer::caffe2 {

/// The predict net and the init net, in either order. Each buffer is named after its file.
Expected<std::unique_ptr<Model>> openModel(llvm::MemoryBufferRef first,
                                           llvm::MemoryBufferRef second);

/// The predict net and the init net among a directory's files. Empty unless exactly one pair
/// matches.
std::vector<std::string> findNetPair(ArrayRef<std::string> files);

} // namespace ingot::importer::caffe2
