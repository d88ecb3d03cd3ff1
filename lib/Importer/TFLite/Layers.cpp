// Convolutions, matrix products and pooling.
#include "ChannelsFirst.h"
#include "Common/Compositions/Windows.h"
#include "Operators.h"

namespace ingot::importer::tflite {
namespace {

using namespace compose;

struct LayerOperands {
  /// The bias may be null.
  Node *x, *weights, *bias;
};

/// A layer with a float input runs in float, even if its weights are stored as integers.
LayerOperands getLayerOperands(NodeContext &c, size_t inputIndex, size_t weightsIndex,
                               size_t biasIndex) {
  Node *inputScale = findOperandScale(c, inputIndex);
  Node *weightScale = findOperandScale(c, weightsIndex);
  LayerOperands layer = {getRealOperand(c, inputIndex),
                         inputScale ? getRealOperand(c, weightsIndex)
                                    : getFloatOperand(c, weightsIndex),
                         c.getOptionalOperand(biasIndex)};
  c.require(isFloat(layer.x->elem()) && isFloat(layer.weights->elem()),
            "the input {0} and the weights {1} must be floats, or have a scale", layer.x->type(),
            layer.weights->type());
  if (layer.bias)
    layer.bias = c.reshape(layer.bias, {layer.bias->size()});
  // An integer bias is added to the accumulator, whatever scale it declares.
  if (layer.bias && isInteger(layer.bias->elem()) && inputScale && weightScale)
    layer.bias = c.map(layer.bias, inputScale, c.reshape(weightScale, {weightScale->size()}),
                       [](const Expr &bias, const Expr &first, const Expr &second) {
                         return cast(bias, ElemType::F32) * (first * second);
                       });
  return layer;
}

bool hasSamePadding(NodeContext &c) {
  constexpr int64_t same = 0, valid = 1;
  const int64_t padding = c.getIntAttribute("padding", same);
  c.require(padding == same || padding == valid, "the padding {0} is neither SAME nor VALID",
            padding);
  return padding == same;
}

/// The options `prefix`_height and `prefix`_width.
Shape readHeightAndWidth(NodeContext &c, const std::string &prefix, int64_t defaultValue) {
  return {c.getIntAttribute(prefix + "_height", defaultValue),
          c.getIntAttribute(prefix + "_width", defaultValue)};
}

/// `x` is NCHW.
Window readWindow(NodeContext &c, const Node *x, ShapeRef kernel) {
  Window window = Window::fromKernel(kernel);
  window.strides = readHeightAndWidth(c, "stride", 0);
  window.dilations = readHeightAndWidth(c, "dilation", 1);
  if (checkWindow(c, x, window) && hasSamePadding(c))
    padToSame(c, x, window);
  return window;
}

/// Weights are [O, H, W, C / groups], or if `IsDepthwise`, [1, H, W, O].
template <bool IsDepthwise> Node *buildConv(NodeContext &c) {
  auto [x, weights, bias] = getLayerOperands(c, 0, 1, 2);
  if (!c.requireRank(x, 4, "the input") || !c.requireRank(weights, 4, "the weights"))
    return x;
  x = transposeToChannelsFirst(c, x);
  weights = IsDepthwise ? c.transpose(weights, {3, 0, 1, 2}) : transposeToChannelsFirst(c, weights);
  const Window window = readWindow(c, x, getSpatialExtents(weights));
  const int64_t groupCount = x->dim(1) / std::max<int64_t>(weights->dim(1), 1);
  Node *y = c.conv(x, weights, bias, {window, groupCount});
  return transposeToChannelsLast(c, applyFusedActivation(c, y));
}

Node *buildTransposeConv(NodeContext &c) {
  const Shape shape = c.getIntsOperand(0);
  auto [x, weights, bias] = getLayerOperands(c, 2, 1, 3);
  if (!c.requireRank(x, 4, "the input") || !c.requireRank(weights, 4, "the weights") ||
      !c.require(shape.size() == 4 && !llvm::errorToBool(checkShape(shape)),
                 "the output shape {0} is not that of an image", toString(shape)))
    return x;
  // The padding is that of the convolution from the output to the input.
  Node *output = c.fill({1, 1, shape[1], shape[2]}, Scalar(ElemType::F32, 0));
  const Window window = readWindow(c, output, {weights->dim(1), weights->dim(2)});
  if (c.failed())
    return x;
  Node *y =
      buildConvTranspose(c, transposeToChannelsFirst(c, x), c.transpose(weights, {3, 0, 1, 2}),
                         bias, window, 1, {shape[1], shape[2]});
  return transposeToChannelsLast(c, applyFusedActivation(c, y));
}

Node *buildFullyConnected(NodeContext &c) {
  auto [x, weights, bias] = getLayerOperands(c, 0, 1, 2);
  c.require(c.getIntAttribute("weights_format", 0) == 0, "shuffled weights are not supported");
  c.require(!c.hasAttribute("quantization_spec"), "a quantization spec is not supported");
  const int64_t depth = weights->dim(1);
  if (!c.requireRank(weights, 2, "the weights") ||
      !c.require(depth > 0 && x->size() % depth == 0, "the input {0} does not fit the weights {1}",
                 x->type(), weights->type()))
    return x;
  const bool keepsDims = c.getBoolAttribute("keep_dims") && x->rank() > 1;
  Node *rows = keepsDims ? x : c.reshape(x, {x->size() / depth, depth});
  Node *y = applyFusedActivation(c, c.matMul(rows, transposeMatrices(c, weights), bias));
  return c.getBoolAttribute("keep_dims") && x->rank() == 1 ? squeeze(c, y, 0) : y;
}

Node *buildBatchMatMul(NodeContext &c) {
  auto [x, y, bias] = getLayerOperands(c, 0, 1, 2);
  if (!c.require(x->rank() >= 2 && y->rank() >= 2, "the inputs {0} and {1} must be matrices",
                 x->type(), y->type()))
    return x;
  return c.matMul(c.getBoolAttribute("adjoint_x") ? transposeMatrices(c, x) : x,
                  c.getBoolAttribute("adjoint_y") ? transposeMatrices(c, y) : y, bias);
}

Node *poolAverage(Builder &b, Node *x, const Window &window) {
  const bool isGlobal = !window.hasPadding() && window.kernel == getSpatialExtents(x);
  return isGlobal ? buildGlobalAveragePool(b, x) : buildAveragePool(b, x, window);
}

Node *poolMax(Builder &b, Node *x, const Window &window) {
  return b.add(op::Pool{ReductionKind::Max, window}, x);
}

Node *poolL2(Builder &b, Node *x, const Window &window) {
  return b.apply(ScalarOp::Sqrt, poolAverage(b, b.apply(ScalarOp::Mul, {x, x}), window));
}

template <Node *(*Pool)(Builder &, Node *, const Window &)> Node *buildPool(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  if (!c.requireRank(x, 4, "the input"))
    return x;
  x = transposeToChannelsFirst(c, x);
  const Window window = readWindow(c, x, readHeightAndWidth(c, "filter", 0));
  return c.failed() ? x : transposeToChannelsLast(c, applyFusedActivation(c, Pool(c, x, window)));
}

} // namespace

ArrayRef<Definition> getLayerOperators() {
  static const Definition operators[] = {
      {"AVERAGE_POOL_2D", importWith<buildPool<poolAverage>>},
      {"BATCH_MATMUL", importWith<buildBatchMatMul>},
      {"CONV_2D", importWith<buildConv<false>>},
      {"DEPTHWISE_CONV_2D", importWith<buildConv<true>>},
      {"FULLY_CONNECTED", importWith<buildFullyConnected>},
      {"L2_POOL_2D", importWith<buildPool<poolL2>>},
      {"MAX_POOL_2D", importWith<buildPool<poolMax>>},
      {"TRANSPOSE_CONV", importWith<buildTransposeConv>},
  };
  return operators;
}

} // namespace ingot::importer::tflite
