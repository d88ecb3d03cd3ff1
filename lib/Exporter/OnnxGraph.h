// An ONNX graph as plain data, and a writer that appends to one.
#pragma once

#include "ingot/Graph/Graph.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace ingot::exporter {

struct OnnxGraph;

using Attribute =
    std::variant<int64_t, float, std::string, Shape, ElemType, std::shared_ptr<OnnxGraph>>;
using Attributes = std::vector<std::pair<StringRef, Attribute>>;

struct OnnxNode {
  std::string name;
  StringRef opType;
  std::vector<std::string> inputs, outputs;
  Attributes attributes;
};

struct OnnxValueInfo {
  std::string name;
  TensorType type;
  /// Whether the extents of `type` are upper bounds.
  bool hasRuntimeShape = false;
};

struct OnnxGraph {
  std::string name;
  std::vector<OnnxValueInfo> inputs, outputs;
  std::vector<OnnxNode> nodes;
  std::vector<std::pair<std::string, Tensor>> initializers;
};

Expected<std::string> serialize(const OnnxGraph &graph);

/// Makes names unique.
class NameAllocator {
public:
  std::string allocate(StringRef requested);

private:
  llvm::StringMap<int64_t> uses;
};

/// Adds nodes to a graph or one of its bodies. Values are their names.
class Writer {
public:
  explicit Writer(OnnxGraph &model) : current(&model), model(model) {}

  /// A node with one result.
  std::string add(StringRef opType, ArrayRef<std::string> inputs, Attributes attributes = {});
  std::vector<std::string> addWithResults(StringRef opType, ArrayRef<std::string> inputs,
                                          size_t results, Attributes attributes = {});
  std::string constant(const Tensor &value, StringRef name = {});
  template <typename T> std::string scalar(ElemType type, T value) {
    return constant(Tensor(Scalar(type, value)));
  }
  std::string makeIntVector(ShapeRef values);
  std::string cast(const std::string &x, ElemType from, ElemType to);
  std::string reshape(const std::string &x, ShapeRef shape);
  std::string slice(const std::string &x, const std::string &end);

  /// Records that ONNX cannot express `what`, unless an earlier failure is recorded.
  std::string reject(const Twine &what);

  OnnxGraph *current;
  /// What new nodes are named after.
  SourceLocation origin;
  NameAllocator tensorNames, nodeNames;
  std::string failure;

private:
  OnnxGraph &model;
  std::map<std::tuple<ElemType, Shape, std::string>, std::string> smallConstants;
};

/// The type in which ONNX Runtime has all the arithmetic that `type` needs.
ElemType getArithmeticType(ElemType type);

/// `body` over the broadcast operands, in `shape`.
std::string writeMap(Writer &writer, const Expr &body, ArrayRef<std::string> operands,
                     ArrayRef<Shape> operandShapes, ShapeRef shape);

std::string writeView(Writer &writer, const std::string &x, ShapeRef from, const op::View &view,
                      ShapeRef shape);

/// Any node but an input, an output, a constant or control flow. `operand` gives the value at an
/// operand index.
std::string writePrimitive(Writer &writer, const Node &node,
                           function_ref<std::string(size_t)> operand);

} // namespace ingot::exporter
