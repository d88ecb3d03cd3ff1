// Opens a TFLite file.
#pragma once

#include "ingot/Importer/Importer.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace ingot::importer::tflite {

inline bool hasFileIdentifier(StringRef bytes) { return bytes.substr(4, 4) == "TFL3"; }

/// The model keeps no reference to `file`.
Expected<std::unique_ptr<Model>> openModel(llvm::MemoryBufferRef file);

} // namespace ingot::importer::tflite
