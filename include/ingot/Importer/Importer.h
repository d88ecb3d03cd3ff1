// Reads an ONNX, TFLite or Caffe2 model into a graph.
#pragma once

#include "ingot/Graph/Graph.h"

#include <functional>
#include <map>

namespace ingot {

enum class ModelFormat : uint8_t { Onnx, Caffe2, TFLite };

/// A static extent, or a dynamic one with an optional symbol.
struct Dimension {
  std::optional<int64_t> extent;
  std::string symbol;
};

/// An input or output, as far as the model file declares it.
struct IoTensorInfo {
  std::string name;
  std::optional<ElemType> elem;
  std::optional<std::vector<Dimension>> dimensions;
};

struct OperatorUse {
  std::string opType;
  std::vector<std::string> nodeNames;
  bool supported;
};

/// The type or shape of one input. Naming an intermediate tensor starts the model at that tensor.
struct InputOverride {
  std::string name;
  std::optional<ElemType> elem;
  std::optional<Shape> shape;
};

struct ImportOptions {
  std::vector<InputOverride> inputs;
  /// Tensors to compute instead of the model's own outputs.
  std::vector<std::string> outputNames;
  std::map<std::string, int64_t> symbols;
  /// Inputs that become constants, and so leave the graph's inputs.
  std::map<std::string, Tensor> constantInputs;
  /// Values for inputs that become constants only if they determine a shape.
  std::map<std::string, Tensor> availableInputs;
  /// Called for each assumption that the user should know about.
  std::function<void(const Twine &)> note;
};

/// A parsed model file, before shapes are bound.
class Model {
public:
  virtual ~Model() = default;

  /// `paths` is an ONNX or TFLite file, a directory, or two Caffe2 files.
  static Expected<std::unique_ptr<Model>> open(ArrayRef<std::string> paths);

  virtual ModelFormat format() const = 0;
  /// Every file that belongs to the model, once each: the model files, then the external data of
  /// all its tensors, including those in subgraphs, functions and attributes.
  virtual std::vector<std::string> getFilePaths() const = 0;
  /// A hash of the operators and weights, which ties a profile to its model.
  virtual std::string fingerprint() const = 0;
  /// The inputs that the caller must supply, in graph order.
  virtual std::vector<IoTensorInfo> inputs() const = 0;
  virtual std::vector<IoTensorInfo> outputs() const = 0;
  virtual std::vector<OperatorUse> operators() const = 0;
  /// The inputs of the graph that import() makes with `options`, before any becomes a constant
  /// through `availableInputs`.
  virtual Expected<std::vector<std::string>>
  getRequiredInputNames(const ImportOptions &options) const = 0;

  /// Each node has its origin, and each one that is a tensor of the model has its tensorName.
  virtual Expected<Graph> import(const ImportOptions &options) const = 0;
};

} // namespace ingot
