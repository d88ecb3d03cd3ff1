#include "ingot/Driver/Inputs.h"

#include "ingot/Data/TensorFile.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

std::vector<IoTensorInfo> getUserInputs(const Model &model, const ImportOptions &options) {
  std::vector<IoTensorInfo> inputs = model.inputs();
  const size_t declaredCount = inputs.size();
  for (const InputOverride &inputOverride : options.inputs) {
    auto input = std::ranges::find(inputs, inputOverride.name, &IoTensorInfo::name);
    if (input == inputs.end())
      input = inputs.insert(input, {inputOverride.name});
    input->elem = input->elem ? input->elem : inputOverride.elem;
    if (inputOverride.shape) {
      input->dimensions.emplace();
      for (int64_t extent : *inputOverride.shape)
        input->dimensions->push_back({extent});
    }
  }
  if (inputs.size() > declaredCount) {
    // An invalid name is left for the import to report.
    std::vector<std::string> required =
        llvm::expectedToOptional(model.getRequiredInputNames(options))
            .value_or(std::vector<std::string>());
    for (const InputOverride &inputOverride : options.inputs)
      required.push_back(inputOverride.name);
    std::erase_if(inputs, [&](const IoTensorInfo &input) {
      return !llvm::is_contained(required, input.name);
    });
  }
  std::erase_if(inputs, [&](const IoTensorInfo &input) {
    return options.constantInputs.contains(input.name);
  });
  for (IoTensorInfo &input : inputs)
    if (input.dimensions)
      for (Dimension &dimension : *input.dimensions)
        if (auto symbol = options.symbols.find(dimension.symbol); symbol != options.symbols.end())
          dimension.extent = symbol->second;
  return inputs;
}

std::string formatDeclaredType(const IoTensorInfo &input) {
  std::string elem = input.elem ? getName(*input.elem).str() : "?";
  if (!input.dimensions)
    return elem + "[...]";
  auto extents = llvm::map_range(*input.dimensions, [](const Dimension &dimension) {
    if (dimension.extent)
      return std::to_string(*dimension.extent);
    return dimension.symbol.empty() ? "?" : dimension.symbol;
  });
  return elem + "[" + llvm::join(extents, ", ") + "]";
}

static bool matchesDimensions(ArrayRef<Dimension> dimensions, ShapeRef shape) {
  return llvm::equal(dimensions, shape, [](const Dimension &dimension, int64_t extent) {
    return dimension.extent.value_or(extent) == extent;
  });
}

std::optional<Shape> inferInputShape(const IoTensorInfo &input, ShapeRef sampleShape) {
  Shape result(sampleShape);
  if (!input.dimensions)
    return result;
  ArrayRef<Dimension> dimensions = *input.dimensions;
  while (result.size() > dimensions.size() && result[0] == 1)
    result.erase(result.begin());
  if (result.size() > dimensions.size())
    return std::nullopt;
  result.insert(result.begin(), dimensions.size() - result.size(), 1);
  if (!result.empty() && result[0] == 1)
    result[0] = dimensions[0].extent.value_or(1);
  return matchesDimensions(dimensions, result) ? std::optional(result) : std::nullopt;
}

InputOverride &getOrAddOverride(ImportOptions &options, StringRef name) {
  for (InputOverride &inputOverride : options.inputs)
    if (inputOverride.name == name)
      return inputOverride;
  return options.inputs.emplace_back(InputOverride{name.str()});
}

void bindProfiledShapes(const Model &model, const Profile &profile, ImportOptions &options) {
  for (const IoTensorInfo &input : getUserInputs(model, options))
    for (const ProfiledInput &profiled : profile.inputs)
      if (profiled.name == input.name && !input.dimensions &&
          !options.availableInputs.contains(input.name))
        getOrAddOverride(options, input.name).shape = profiled.shape;
}

static Expected<Tensor> convertForInput(const Tensor &tensor, const IoTensorInfo &input) {
  std::optional<Shape> shape = inferInputShape(input, tensor.shape());
  if (!shape || countElements(*shape) != tensor.size())
    return makeError("the tensor has shape {0}, but input '{1}' takes {2}; save it in that shape, "
                     "and give the tensors in graph order",
                     toString(tensor.shape()), input.name, formatDeclaredType(input));
  ElemType defaultElem = tensor.elem() == ElemType::F64 ? ElemType::F32 : tensor.elem();
  return withContext(convertElements(tensor.reshaped(*shape), input.elem.value_or(defaultElem)),
                     "input '" + input.name + "'");
}

Error bindInputTensors(const Model &model, ArrayRef<Tensor> tensors, ArrayRef<std::string> names,
                       ImportOptions &options) {
  std::vector<IoTensorInfo> inputs = getUserInputs(model, options);
  if (inputs.size() != tensors.size()) {
    auto descriptions = llvm::map_range(inputs, [](const IoTensorInfo &input) {
      return "'" + input.name + "' " + formatDeclaredType(input);
    });
    return makeError(
        "the model takes {0} input{1}, but was given {2}; pass one {3} for each, in order: {4}",
        inputs.size(), inputs.size() == 1 ? "" : "s", tensors.size(), formatOption("input", "FILE"),
        llvm::join(descriptions, ", "));
  }
  for (auto [input, tensor, name] : llvm::zip_equal(inputs, tensors, names))
    options.availableInputs[input.name] =
        INGOT_TRY(withContext(convertForInput(tensor, input), "'" + name + "'"));
  return Error::success();
}

Expected<std::vector<Tensor>> getBoundInputs(const Graph &graph, const ImportOptions &options) {
  std::vector<Tensor> tensors;
  for (const Node *input : graph.inputs()) {
    StringRef name = getIoName(*input);
    auto bound = options.availableInputs.find(name.str());
    if (bound == options.availableInputs.end())
      return makeError("no tensor is bound to input '{0}'", name);
    tensors.push_back(
        INGOT_TRY(withContext(fitTensor(bound->second, input->type()), "input '" + name + "'")));
  }
  return tensors;
}

} // namespace ingot
