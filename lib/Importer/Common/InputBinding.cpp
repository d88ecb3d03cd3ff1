#include "Common/InputBinding.h"

#include "Common/Limits.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

namespace ingot::importer {
namespace {

class InputBinder {
public:
  explicit InputBinder(const ImportOptions &options) : options(options), symbols(options.symbols) {}

  /// Applies the type and shape that the options give the input, and binds its symbols.
  Error applyOptions(SourceTensorInfo &info) {
    if (!info.unsupportedReason.empty())
      return makeError("{0}", info.unsupportedReason);
    for (const InputOverride &inputOverride : options.inputs) {
      if (inputOverride.name != info.name)
        continue;
      if (inputOverride.elem && info.elem && inputOverride.elem != info.elem)
        return makeError("its type is {0}, not {1}", *info.elem, *inputOverride.elem);
      info.elem = info.elem ? info.elem : inputOverride.elem;
      if (inputOverride.shape)
        INGOT_TRY(applyShape(info, *inputOverride.shape, true));
    }
    for (const auto *tensors : {&options.constantInputs, &options.availableInputs})
      if (auto found = tensors->find(info.name); found != tensors->end()) {
        info.elem = info.elem.value_or(found->second.elem());
        if (!info.dimensions || info.dimensions->size() == found->second.rank())
          INGOT_TRY(applyShape(info, found->second.shape(), false));
      }
    return Error::success();
  }

  void assumeLeadingDimension(SourceTensorInfo &info) {
    if (!info.dimensions || info.dimensions->empty())
      return;
    auto &[extent, symbol] = info.dimensions->front();
    if (extent || symbols.contains(symbol))
      return;
    extent = 1;
    if (!symbol.empty())
      symbols[symbol] = 1;
    if (options.note)
      options.note("assuming that the leading dimension of input '" + info.name +
                   "' is 1; to change that, add " + formatShapeOption(info, symbol));
  }

  /// Adds a line for each flag that the input needs. A symbol is listed only for its first use.
  void listUnboundDimensions(const SourceTensorInfo &info, std::vector<std::string> &lines) {
    if (!info.dimensions)
      return lines.push_back(
          llvm::formatv("input '{0}': the model does not declare its shape; add {1}", info.name,
                        formatShapeOption(info, "")));
    std::vector<std::string> unnamedAxes;
    for (auto [axis, dimension] : llvm::enumerate(*info.dimensions)) {
      if (findExtent(dimension))
        continue;
      if (dimension.symbol.empty())
        unnamedAxes.push_back(std::to_string(axis));
      else if (reportedSymbols.insert(dimension.symbol).second)
        lines.push_back(llvm::formatv("input '{0}': dimension {1} is dynamic; add {2}", info.name,
                                      axis, formatShapeOption(info, dimension.symbol)));
    }
    const bool isPlural = unnamedAxes.size() > 1;
    if (!unnamedAxes.empty())
      lines.push_back(llvm::formatv("input '{0}': dimension{1} {2} {3} dynamic; add {4}", info.name,
                                    isPlural ? "s" : "", llvm::join(unnamedAxes, ", "),
                                    isPlural ? "are" : "is", formatShapeOption(info, "")));
  }

  /// For an input whose dimensions are all bound.
  Expected<TensorType> getType(const SourceTensorInfo &info) const {
    if (info.dimensions->size() > limits::maxRank)
      return makeError("its {0} dimensions are past the limit of {1}", info.dimensions->size(),
                       limits::maxRank);
    TensorType type = {info.elem.value_or(ElemType::F32)};
    for (const Dimension &dimension : *info.dimensions)
      type.shape.push_back(*findExtent(dimension));
    INGOT_TRY(checkShape(type.shape));
    return type;
  }

private:
  std::optional<int64_t> findExtent(const Dimension &dimension) const {
    const auto bound = symbols.find(dimension.symbol);
    return dimension.extent || bound == symbols.end() ? dimension.extent : bound->second;
  }

  std::string formatShapeOption(const SourceTensorInfo &info, StringRef symbol) const {
    if (!symbol.empty())
      return formatOption("onnx-define-symbol", symbol + ",SIZE");
    std::vector<std::string> extents;
    for (const Dimension &dimension : info.dimensions.value_or(std::vector<Dimension>())) {
      const std::optional<int64_t> extent = findExtent(dimension);
      extents.push_back(extent ? std::to_string(*extent) : "SIZE");
    }
    return formatOption("model-input",
                        llvm::formatv("{0},{1},[{2}]", info.name, info.elem.value_or(ElemType::F32),
                                      extents.empty() ? "SIZE,..." : llvm::join(extents, ",")));
  }

  Error applyShape(SourceTensorInfo &info, ShapeRef shape, bool overrides) {
    if (!info.dimensions)
      info.dimensions.emplace(shape.size());
    if (info.dimensions->size() != shape.size())
      return makeError("it has {0} dimensions, so it cannot have the shape {1}",
                       info.dimensions->size(), toString(shape));
    for (auto [dimension, extent] : llvm::zip_equal(*info.dimensions, shape)) {
      if (auto defined = options.symbols.find(dimension.symbol);
          defined != options.symbols.end() && defined->second != extent)
        return makeError(
            "its shape {0} contradicts {1}", toString(shape),
            formatOption("onnx-define-symbol", defined->first + "," + Twine(defined->second)));
      if (!dimension.symbol.empty())
        symbols.try_emplace(dimension.symbol, extent);
      if (overrides || !dimension.extent)
        dimension.extent = extent;
    }
    return Error::success();
  }

  const ImportOptions &options;
  std::map<std::string, int64_t> symbols;
  std::set<std::string> reportedSymbols;
};

Error checkSymbolsExist(ArrayRef<SourceTensorInfo> tensors, const ImportOptions &options) {
  std::set<std::string> declared;
  for (const SourceTensorInfo &info : tensors)
    for (const Dimension &dimension : info.dimensions.value_or(std::vector<Dimension>()))
      if (!dimension.symbol.empty())
        declared.insert(dimension.symbol);
  for (const std::string &symbol : llvm::make_first_range(options.symbols))
    if (!declared.contains(symbol))
      return makeError("{0}: no input has a dimension named '{1}'; {2}",
                       formatOption("onnx-define-symbol"), symbol,
                       declared.empty() ? "the model has no symbolic dimensions"
                                        : "the names are '" + llvm::join(declared, "', '") + "'");
  return Error::success();
}

Error checkConstant(const SourceTensorInfo &info, const TensorType &type) {
  auto matches = [](const Dimension &dimension, int64_t extent) {
    return dimension.extent.value_or(extent) == extent;
  };
  if (info.elem != type.elem)
    return makeError("its type is {0}, but {1} gives {2}", *info.elem,
                     formatOption("constant-input"), type);
  if (!llvm::equal(*info.dimensions, type.shape, matches))
    return makeError("{0} gives {1}, which is not the shape that the model declares",
                     formatOption("constant-input"), type);
  return Error::success();
}

} // namespace

Expected<std::vector<TensorType>> bindInputs(const SourceGraph &graph,
                                             ArrayRef<SourceTensorInfo> inputs,
                                             const ImportOptions &options) {
  std::vector<SourceTensorInfo> tensors = inputs;
  INGOT_TRY(checkSymbolsExist(
      llvm::to_vector(llvm::concat<const SourceTensorInfo>(graph.inputs, inputs)), options));
  auto describeInput = [](const SourceTensorInfo &info) { return "input '" + info.name + "'"; };
  InputBinder binder(options);
  for (SourceTensorInfo &info : tensors)
    INGOT_TRY(withContext(binder.applyOptions(info), describeInput(info)));
  for (const auto &[name, value] : options.constantInputs) {
    SourceTensorInfo info = *findDeclaration(graph, name);
    INGOT_TRY(withContext(binder.applyOptions(info), describeInput(info)));
    INGOT_TRY(withContext(checkConstant(info, value.type()), describeInput(info)));
  }
  for (SourceTensorInfo &info : tensors)
    binder.assumeLeadingDimension(info);
  std::vector<std::string> unbound;
  for (const SourceTensorInfo &info : tensors)
    binder.listUnboundDimensions(info, unbound);
  if (!unbound.empty())
    return makeError("{0}{1}", unbound.size() > 1 ? "the inputs have unbound dimensions:\n  " : "",
                     llvm::join(unbound, "\n  "));
  std::vector<TensorType> types;
  for (const SourceTensorInfo &info : tensors)
    types.push_back(INGOT_TRY(withContext(binder.getType(info), describeInput(info))));
  return types;
}

} // namespace ingot::importer
