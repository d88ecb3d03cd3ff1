// Writes a graph as an ONNX model.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// A serialized model that uses only the standard operators of opset 21. `graph` is from optimize()
/// or insertQdqNodes(), whose Quantize and Dequantize nodes make it a QDQ model.
Expected<std::string> exportOnnx(Graph graph, StringRef name);

} // namespace ingot
