// The ONNX importer's entry point: converts a ModelProto to a SourceModel.
#pragma once

#include "ingot/Importer/Importer.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::importer::onnx {

/// `file` holds the contents of `path`, in protobuf's binary form or in ONNX's text syntax.
/// External data is read relative to the directory of `path`.
Expected<std::unique_ptr<Model>> openModel(StringRef path, std::unique_ptr<llvm::MemoryBuffer> file,
                                           bool isText);

} // namespace ingot::importer::onnx
