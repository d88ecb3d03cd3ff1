// Saves a quantized model for other runtimes.
#pragma once

#include "ingot/Driver/Pipeline.h"

namespace ingot {

/// Writes the model as ONNX, in QDQ form if `options` quantize it. The write is atomic.
Expected<QuantizationSummary> exportModel(const Model &model, const PipelineOptions &options,
                                          StringRef name, StringRef path);

} // namespace ingot
