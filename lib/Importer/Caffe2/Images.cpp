// Operators on images, in either `order`.
#include "Operators.h"

#include "Common/Compositions/Resize.h"
#include "Common/Compositions/Statistics.h"
#include "Common/Compositions/Windows.h"
#include "Common/Limits.h"

namespace ingot::importer::caffe2 {
namespace {

/// An image, or a convolution's weights, with the channels second.
Node *getChannelsFirstOperand(NodeContext &c, size_t index) {
  Node *x = c.getOperand(index);
  return isChannelsLast(c) ? compose::moveAxis(c, x, -1, 1) : x;
}

Node *restoreOrder(NodeContext &c, Node *y) {
  return isChannelsLast(c) ? compose::moveAxis(c, y, 1, -1) : y;
}

/// One value for each spatial axis, from `name`, from `name_h` and `name_w`, or from the list
/// `names`.
Shape readPerAxis(NodeContext &c, const std::string &name, const Shape &fallback) {
  if (c.hasAttribute(name))
    return Shape(fallback.size(), c.getIntAttribute(name));
  if (c.hasAttribute(name + "_h") && c.hasAttribute(name + "_w"))
    return {c.getIntAttribute(name + "_h"), c.getIntAttribute(name + "_w")};
  Shape values = c.getIntsAttribute(name + "s", Shape());
  return values.empty() ? fallback : values;
}

void readPads(NodeContext &c, Window &window) {
  const size_t axes = window.padBefore.size();
  Shape pads = c.getIntsAttribute("pads", Shape());
  if (c.hasAttribute("pad"))
    pads.assign(2 * axes, c.getIntAttribute("pad"));
  else if (llvm::all_of(ArrayRef<StringRef>{"pad_t", "pad_l", "pad_b", "pad_r"},
                        [&](StringRef name) { return c.hasAttribute(name); }))
    pads = {c.getIntAttribute("pad_t"), c.getIntAttribute("pad_l"), c.getIntAttribute("pad_b"),
            c.getIntAttribute("pad_r")};
  if (pads.empty() || !c.require(pads.size() == 2 * axes, "pads {0} must have {1} values",
                                 toString(pads), 2 * axes))
    return;
  window.padBefore.assign(pads.begin(), pads.begin() + axes);
  window.padAfter.assign(pads.begin() + axes, pads.end());
}

Window readExplicitWindow(NodeContext &c, const Node *x, const Shape &kernel, bool hasDilation) {
  Window window = Window::fromKernel(compose::getSpatialExtents(x));
  window.kernel = readPerAxis(c, "kernel", kernel);
  window.strides = readPerAxis(c, "stride", window.strides);
  if (hasDilation)
    window.dilations = readPerAxis(c, "dilation", window.dilations);
  readPads(c, window);
  compose::checkWindow(c, x, window);
  return window;
}

/// The original Caffe rounds output sizes up, but drops a last window that starts in the padding.
void padForCaffePooling(const Node *x, Window &window) {
  for (auto [axis, extent] : llvm::enumerate(compose::getSpatialExtents(x))) {
    const int64_t pad = window.padBefore[axis], stride = window.strides[axis];
    int64_t lastStart = roundUp(extent + 2 * pad - window.kernel[axis], stride);
    if (pad > 0 && lastStart >= extent + pad)
      lastStart -= stride;
    window.padAfter[axis] = std::max<int64_t>(lastStart + window.kernel[axis] - extent - pad, 0);
  }
}

Window readWindow(NodeContext &c, const Node *x, const Shape &kernel) {
  enum LegacyPad : uint8_t { Explicit, Valid, Same, CaffePooling };
  Window window = readExplicitWindow(c, x, kernel, /*hasDilation=*/true);
  const int64_t legacy = c.getIntAttribute("legacy_pad", Explicit);
  c.require(legacy >= Explicit && legacy <= CaffePooling, "legacy_pad {0} is unknown", legacy);
  if (!c.require(legacy == Explicit || legacy == CaffePooling || !window.hasPadding(),
                 "legacy_pad {0} does not go with explicit pads", legacy))
    return window;
  if (legacy == Same)
    compose::padToSame(c, x, window);
  else if (legacy == CaffePooling)
    padForCaffePooling(x, window);
  return window;
}

Window readPoolWindow(NodeContext &c, const Node *x) {
  return readWindow(c, x, Shape(compose::getSpatialExtents(x).size(), 0));
}

Node *buildPadImage(NodeContext &c) {
  using enum compose::PadMode;
  Node *x = getChannelsFirstOperand(c, 0);
  Window window = Window::fromKernel(compose::getSpatialExtents(x));
  readPads(c, window);
  auto mode = c.getEnumAttribute<compose::PadMode>(
      "mode", {{"constant", Constant}, {"reflect", Reflect}, {"edge", Edge}});
  return restoreOrder(c, compose::pad(c, x, compose::spliceShape(window.padBefore, 0, 0, {0, 0}),
                                      compose::spliceShape(window.padAfter, 0, 0, {0, 0}), mode,
                                      Scalar(x->elem(), c.getFloatAttribute("value", 0))));
}

Node *buildSpatialBatchNorm(NodeContext &c) {
  c.require(c.getBoolAttribute("is_test", c.getResultCount() == 1),
            "it is in training mode; export the net with is_test=1");
  return restoreOrder(c, compose::buildBatchNorm(c, getChannelsFirstOperand(c, 0), c.getOperand(1),
                                                 c.getOperand(2), c.getOperand(3), c.getOperand(4),
                                                 c.getFloatAttribute("epsilon", 1e-5)));
}

/// `x` times operand 1 plus operand 2, which each hold one value for each channel.
Node *buildAffine(NodeContext &c, Node *x) {
  auto perChannel = [&](size_t index) {
    return compose::alignAt(c, c.reshape(c.getOperand(index), {x->dim(1)}), 1, x->rank());
  };
  return restoreOrder(c, compose::scaleAndShift(c, x, perChannel(1), perChannel(2)));
}

Node *buildAffineChannel(NodeContext &c) { return buildAffine(c, getChannelsFirstOperand(c, 0)); }

template <bool EachChannel> Node *buildGroupNorm(NodeContext &c) {
  Node *x = getChannelsFirstOperand(c, 0);
  int64_t groups = EachChannel ? x->dim(1) : c.getIntAttribute("group", 32);
  return buildAffine(c,
                     compose::normalizeGroups(c, x, groups, c.getFloatAttribute("epsilon", 1e-5)));
}

Node *buildLocalResponseNorm(NodeContext &c) {
  return restoreOrder(c, compose::buildLocalResponseNorm(
                             c, getChannelsFirstOperand(c, 0), c.getIntAttribute("size"),
                             c.getFloatAttribute("alpha"), c.getFloatAttribute("beta"),
                             c.getFloatAttribute("bias", 1)));
}

Node *buildFloatConvolution(NodeContext &c) { return buildConvolution(c, c.getOptionalOperand(2)); }

void importConvTranspose(NodeContext &c) {
  c.setResult(
      buildTransposedConvolution(c, c.getOptionalOperand(2), c.getIntAttribute("group", 1)));
}

void importAveragePool(NodeContext &c) {
  c.setResult(buildAveragePool(c, c.getBoolAttribute("count_include_pad")));
}

void importResizeNearest(NodeContext &c) {
  c.setResult(buildResizeNearest(c, isChannelsLast(c) ? 1 : 2,
                                 c.hasOperand(1) ? c.getConstantOperand(1).toDoubles()
                                                 : readResizeScales(c)));
}

} // namespace

Node *buildConvolution(NodeContext &c, Node *bias) {
  Node *x = getChannelsFirstOperand(c, 0), *weights = getChannelsFirstOperand(c, 1);
  Window window = readWindow(c, x, compose::getSpatialExtents(weights));
  return restoreOrder(c, c.conv(x, weights, bias, {window, c.getIntAttribute("group", 1)}));
}

Node *buildTransposedConvolution(NodeContext &c, Node *bias, int64_t groupCount) {
  Node *x = getChannelsFirstOperand(c, 0), *weights = getChannelsFirstOperand(c, 1);
  Window window =
      readExplicitWindow(c, x, compose::getSpatialExtents(weights), /*hasDilation=*/false);
  Shape extents = compose::getSpatialExtents(x),
        extra = readPerAxis(c, "adj", Shape(extents.size(), 0));
  if (!c.require(extra.size() == extents.size() && x->size() <= INT32_MAX &&
                     llvm::all_of(extra, [](int64_t n) { return n >= 0 && n <= INT32_MAX; }),
                 "adjs {0} do not fit the input {1}", toString(extra), x->type()))
    return x;
  for (auto [axis, extent] : llvm::enumerate(extents))
    extent = (extent - 1) * window.strides[axis] + window.span(axis) + extra[axis] -
             window.padBefore[axis] - window.padAfter[axis];
  return restoreOrder(
      c, compose::buildConvTranspose(c, x, weights, bias, window, groupCount, extents));
}

Node *buildMaxPool(NodeContext &c) {
  Node *x = getChannelsFirstOperand(c, 0);
  return restoreOrder(c, c.getBoolAttribute("global_pooling")
                             ? compose::buildGlobalMaxPool(c, x)
                             : c.add(op::Pool{ReductionKind::Max, readPoolWindow(c, x)}, x));
}

Node *buildAveragePool(NodeContext &c, bool countsPadding) {
  Node *x = getChannelsFirstOperand(c, 0);
  if (c.getBoolAttribute("global_pooling"))
    return restoreOrder(c, compose::buildGlobalAveragePool(c, x));
  Window window = readPoolWindow(c, x);
  return restoreOrder(c,
                      compose::buildAveragePool(c, x, window, countsPadding ? &window : nullptr));
}

Node *buildChannelShuffle(NodeContext &c) {
  Node *x = c.getOperand(0);
  const int64_t groups = c.getIntAttribute("group", 1);
  const int64_t axis = c.resolveAxis(isChannelsLast(c) ? -1 : 1, x->rank());
  if (!c.require(groups > 0 && x->dim(axis) % groups == 0, "{0} channels do not make {1} groups",
                 x->dim(axis), groups))
    return x;
  Node *grouped = compose::reshapeAxes(c, x, axis, 1, {groups, x->dim(axis) / groups});
  return c.reshape(compose::moveAxis(c, grouped, axis, axis + 1), x->shape());
}

std::vector<double> readResizeScales(NodeContext &c) {
  return {c.getFloatAttribute("height_scale", 1), c.getFloatAttribute("width_scale", 1)};
}

Node *buildResizeNearest(NodeContext &c, int64_t firstAxis, ArrayRef<double> scales,
                         ShapeRef sizes) {
  Node *x = c.getOperand(0);
  if (!c.requireRank(x, 4, "the input") ||
      !c.require((sizes.empty() ? scales.size() : sizes.size()) == 2,
                 "it needs two scales or two output sizes"))
    return x;
  // Caffe2 computes in single precision, which determines the source indices.
  SmallVector<compose::ResizedAxis> resized;
  for (int64_t i : {0, 1}) {
    const auto inputExtent = static_cast<float>(x->dim(firstAxis + i));
    const auto scale = static_cast<float>(sizes.empty() ? scales[i] : sizes[i] / inputExtent);
    const float extent = sizes.empty() ? inputExtent * scale : static_cast<float>(sizes[i]);
    if (!c.require(inputExtent >= 1 && extent >= 1 && extent <= limits::maxTableEntries,
                   "{0} cannot be scaled by {1}", x->type(), scale))
      return x;
    resized.push_back({firstAxis + i, static_cast<int64_t>(extent), scale});
  }
  if (!compose::checkResizedShape(c, x, resized))
    return x;
  for (const compose::ResizedAxis &to : resized) {
    auto source = [&](int64_t i) {
      return std::min(static_cast<int64_t>(static_cast<float>(i) / static_cast<float>(to.scale)),
                      x->dim(to.axis) - 1);
    };
    x = compose::take(c, x, to.axis, llvm::map_to_vector(getAllAxes(to.extent), source));
  }
  return x;
}

ArrayRef<Definition> getImageOperators() {
  static const Definition operators[] = {
      {"AffineChannel", importWith<buildAffineChannel>},
      {"AveragePool", importAveragePool},
      {"ChannelShuffle", importWith<buildChannelShuffle>},
      {"Conv", importWith<buildFloatConvolution>},
      {"ConvRelu", [](NodeContext &c) { c.setResult(buildRelu(c, buildFloatConvolution(c))); }},
      {"ConvTranspose", importConvTranspose},
      {"GroupNorm", importWith<buildGroupNorm<false>>},
      {"InstanceNorm", importWith<buildGroupNorm<true>>},
      {"LRN", importWith<buildLocalResponseNorm>},
      {"MaxPool", importWith<buildMaxPool>},
      {"NCHW2NHWC",
       [](NodeContext &c) { c.setResult(compose::moveAxis(c, c.getOperand(0), 1, -1)); }},
      {"NHWC2NCHW",
       [](NodeContext &c) { c.setResult(compose::moveAxis(c, c.getOperand(0), -1, 1)); }},
      {"PadImage", importWith<buildPadImage>},
      {"ResizeNearest", importResizeNearest},
      {"SpatialBN", importWith<buildSpatialBatchNorm>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
