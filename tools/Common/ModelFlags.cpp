#include "Flags.h"

#include "ingot/Data/TensorFile.h"
#include "ingot/Driver/BundleFiles.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/FileSystem.h"

namespace ingot {

static Expected<ElemType> parseElemType(StringRef text) {
  using enum ElemType;
  CommandLine::Choices<ElemType> choices = {
      {"float", F32},  {"float32", F32}, {"double", F64}, {"float16", F16}, {"bfloat16", BF16},
      {"int8", I8},    {"uint8", U8},    {"int16", I16},  {"uint16", U16},  {"int32", I32},
      {"uint32", U32}, {"int64", I64},   {"uint64", U64}, {"bool", Bool}};
  for (ElemType type : llvm::make_second_range(choices))
    if (text == getName(type))
      return type;
  if (text.ends_with("q"))
    return makeError("'{0}' is not accepted; declare the input as float, and compile with {1} for "
                     "a quantized one",
                     text, formatOption("convert-placeholders"));
  return CommandLine::parseChoice(text, choices);
}

/// "NAME", "NAME,[1,3]" or "NAME,TYPE,[1,3]"
static Error parseModelInput(StringRef text, ImportOptions &options) {
  size_t bracket = text.rfind('[');
  StringRef head = text.take_front(bracket).rtrim();
  if (!text.ends_with("]") || !head.consume_back(",")) {
    if (text.contains(','))
      return makeError("'{0}' is not of the form NAME or NAME,TYPE,[1,3,224,224]", text);
    getOrAddOverride(options, text);
    return Error::success();
  }
  auto [name, rest] = head.split(',');
  InputOverride &input = getOrAddOverride(options, name);
  if (!rest.empty())
    input.elem = INGOT_TRY(parseElemType(rest.split(',').first.trim()));
  SmallVector<StringRef> extents;
  llvm::SplitString(text.slice(bracket + 1, text.size() - 1), extents, ", ");
  input.shape.emplace();
  for (StringRef extent : extents)
    input.shape->push_back(INGOT_TRY(CommandLine::parseInteger(extent, 0, maxTensorElements)));
  return checkShape(*input.shape);
}

/// "NAME,SIZE" or "NAME,SIZE,SIZE,..."
static Error parseSymbol(StringRef text, ToolOptions &options) {
  size_t separator = text.find_first_of(",=");
  if (separator == StringRef::npos)
    return makeError("'{0}' has no size; write NAME,SIZE", text);
  std::string name = text.take_front(separator).str();
  std::vector<int64_t> values;
  for (StringRef size : llvm::split(text.drop_front(separator + 1), ',')) {
    int64_t value = INGOT_TRY(CommandLine::parseInteger(size, 0, maxTensorElements));
    if (!llvm::is_contained(values, value))
      values.push_back(value);
  }
  options.pipeline.import.symbols[name] = values[0];
  options.bundle.symbolValues.erase(name);
  if (values.size() > 1)
    options.bundle.symbolValues[name] = values;
  return Error::success();
}

static Error parseConstantInput(StringRef text, ImportOptions &options, FileAccessPlan &plan) {
  auto [name, path] = text.split(',');
  if (path.empty())
    return makeError("'{0}' names no file; write NAME,FILE", text);
  plan.addInput(path, formatOption("constant-input"));
  options.constantInputs[name.str()] = INGOT_TRY(readTensorFile(path));
  return Error::success();
}

void addModelFlags(CommandLine &commandLine, ToolOptions &options) {
  ImportOptions &import = options.pipeline.import;
  commandLine.beginGroup("Model");
  commandLine.add(
      "model|m=PATH",
      "An ONNX or TFLite file, or a directory with one such model or a Caffe2 pair. Give it twice "
      "for Caffe2's predict net and init net.",
      [&](StringRef path) {
        options.modelPaths.push_back(path.str());
        if (!llvm::sys::fs::is_directory(path))
          commandLine.getFileAccessPlan().addInput(path, "the model");
        return Error::success();
      });
  commandLine.add("model-input|model-input-name=NAME[,TYPE,[D,...]]",
                  "An input's type and shape, where the model leaves them dynamic. Naming an inner "
                  "tensor starts a subgraph there.",
                  [&](StringRef text) { return parseModelInput(text, import); });
  commandLine.add(
      "onnx-define-symbol=NAME,SIZE",
      "Bind a symbolic dimension. For a bundle, NAME,1,8 gives functions for each size.",
      [&](StringRef text) { return parseSymbol(text, options); });
  commandLine.add("constant-input=NAME,FILE",
                  "Make an input constant, with the tensor in a .npy or .pb file.",
                  [&](StringRef text) {
                    return parseConstantInput(text, import, commandLine.getFileAccessPlan());
                  });
  commandLine.add("output-name=NAME", "Compute this tensor, instead of the model's outputs.",
                  import.outputNames);
  commandLine.add("random-seed=N",
                  "The seed of the model's random operators, when a tool runs or exports it. The "
                  "default is 0. A bundle takes its seed as an argument.",
                  [&](StringRef text) -> Error {
                    if (text.getAsInteger(10, options.pipeline.randomSeed))
                      return makeError("'{0}' is not an integer from 0 to {1}", text, UINT64_MAX);
                    return Error::success();
                  });
}

Expected<std::unique_ptr<Model>> ToolOptions::open(CommandLine &commandLine) {
  if (modelPaths.empty())
    return makeError("no model was given; pass -m MODEL, or see --help");
  if (!bundle.symbolValues.empty() && bundleDirectory.empty())
    return makeError("{0} takes several sizes only with {1}; give one",
                     formatOption("onnx-define-symbol"), formatOption("emit-bundle"));
  std::unique_ptr<Model> model = INGOT_TRY(openModel(modelPaths));
  FileAccessPlan &plan = commandLine.getFileAccessPlan();
  plan.addInputs(model->getFilePaths(), "the model");
  if (!bundleDirectory.empty())
    addBundleOutputs(plan, bundleDirectory, bundle);
  for (const IoTensorInfo &input : model->inputs()) {
    auto constant = pipeline.import.constantInputs.find(input.name);
    if (constant != pipeline.import.constantInputs.end() && input.elem)
      constant->second =
          INGOT_TRY(withContext(convertElements(constant->second, *input.elem),
                                formatOption("constant-input") + " '" + input.name + "'"));
  }
  if (!profilePath.empty())
    pipeline.profile = INGOT_TRY(loadProfile(profilePath, *model));
  return model;
}

} // namespace ingot
