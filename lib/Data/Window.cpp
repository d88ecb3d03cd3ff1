#include "Window.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

static constexpr int64_t dynamicExtent = -1;

std::optional<WindowLayout> WindowLayout::infer(const IoTensorInfo &input, int64_t channelCount) {
  if (!input.dimensions)
    return WindowLayout{1, false, {channelCount}};
  ArrayRef<Dimension> dimensions = *input.dimensions;
  Shape shape;
  for (const Dimension &dimension : dimensions.drop_front(dimensions.size() > 1))
    shape.push_back(dimension.extent.value_or(dynamicExtent));
  const auto extents = llvm::filter_to_vector(shape, [](int64_t extent) { return extent != 1; });
  if (llvm::is_contained(extents, 0))
    return std::nullopt;
  auto makeLayout = [&](int64_t timeExtent, bool isChannelsFirst) {
    return WindowLayout{timeExtent == dynamicExtent ? std::nullopt : std::optional(timeExtent),
                        isChannelsFirst, shape};
  };

  if (!llvm::is_contained(extents, dynamicExtent) && countElements(shape) == channelCount)
    return makeLayout(1, false);
  if (extents.size() == 1 && channelCount == 1)
    return makeLayout(extents[0], false);
  if (extents.size() == 2 && (extents[0] == channelCount) != (extents[1] == channelCount))
    return extents[0] == channelCount ? makeLayout(extents[1], true)
                                      : makeLayout(extents[0], false);
  return std::nullopt;
}

Tensor WindowLayout::makeSample(const Tensor &steps) const {
  Shape shape = sampleShape;
  std::ranges::replace(shape, dynamicExtent, steps.shape()[0]);
  return (isChannelsFirst ? steps.transposed({1, 0}) : steps).reshaped(shape);
}

std::string describeInputShape(const IoTensorInfo &input) {
  if (!input.dimensions)
    return "input '" + input.name + "' has no declared shape";
  auto formatDimension = [](const Dimension &dimension) {
    if (dimension.extent)
      return std::to_string(*dimension.extent);
    return dimension.symbol.empty() ? "?" : dimension.symbol;
  };
  return "input '" + input.name + "' has shape [" +
         llvm::join(llvm::map_range(*input.dimensions, formatDimension), ", ") + "]";
}

} // namespace ingot
