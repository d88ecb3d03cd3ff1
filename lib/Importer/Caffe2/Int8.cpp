// The Int8 operators. A quantized blob carries its scale and zero point, so here it is a Dequantize
// node. Each operator is then its float form and a Quantize, which the quantizer folds into
// integers.
//
// Caffe2 has two implementations. The default one, on QNNPACK, ignores several arguments of the
// float operators. The DNNLOWP engines read them all.
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::caffe2 {
namespace {

using enum ElemType;

struct QuantizationParams {
  /// Both are constants.
  Node *scale, *zeroPoint;

  bool operator==(const QuantizationParams &other) const {
    return *scale->constant() == *other.scale->constant() &&
           *zeroPoint->constant() == *other.zeroPoint->constant();
  }
};

bool isDnnLowP(const NodeContext &c) { return c.getOverload().starts_with("DNNLOWP"); }

/// False for a subgraph input, which holds dequantized values.
bool isQuantizedBlob(const Node *x) { return x->is<op::Dequantize>(); }

QuantizationParams getParams(const Node *blob) { return {blob->operand(1), blob->operand(2)}; }

QuantizationParams readOutputParams(NodeContext &c, ElemType type, double defaultScale = 1) {
  const double scale = c.getFloatAttribute("Y_scale", defaultScale);
  const int64_t zeroPoint = c.getIntAttribute("Y_zero_point", 0);
  c.require(scale > 0 && scale < HUGE_VAL, "Y_scale must be positive, not {0}", scale);
  c.require(Scalar(type, zeroPoint).asInt() == zeroPoint, "Y_zero_point {0} is outside {1}",
            zeroPoint, type);
  return {c.scalar(F32, scale), c.scalar(type, zeroPoint)};
}

Node *makeBlob(Builder &b, Node *integers, QuantizationParams params) {
  return b.add(op::Dequantize{}, {integers, params.scale, params.zeroPoint});
}

void setQuantizedResult(NodeContext &c, Node *values, QuantizationParams params) {
  c.setResult(makeBlob(c, c.add(op::Quantize{}, {values, params.scale, params.zeroPoint}), params));
}

template <ElemType Type> void importFill(NodeContext &c) {
  c.setResult(makeBlob(c, buildGivenTensor(c, Type), readOutputParams(c, Type)));
}

template <Node *(*Compute)(NodeContext &)> void importRequantized(NodeContext &c) {
  Node *values = Compute(c);
  setQuantizedResult(c, values, readOutputParams(c, U8));
}

/// For a result in [0, 1], whose only valid scale in Caffe2 is 1/256.
template <Node *(*Compute)(NodeContext &)> void importProbabilities(NodeContext &c) {
  Node *values = Compute(c);
  setQuantizedResult(c, values, readOutputParams(c, U8, 1.0 / 256));
}

/// For an operator that only selects elements, and so keeps its input's parameters.
template <Node *(*Compute)(NodeContext &)> void importWithInputParams(NodeContext &c) {
  Node *x = c.getOperand(0), *values = Compute(c);
  if (isQuantizedBlob(x))
    setQuantizedResult(c, values, getParams(x));
  else
    c.setResult(values);
}

template <Node *(*Compute)(NodeContext &)> Node *buildWithRelu(NodeContext &c) {
  return buildRelu(c, Compute(c));
}

Node *getInput(NodeContext &c) { return c.getOperand(0); }

/// Caffe2 adds the bias to the integer accumulator, whatever scale its own blob declares.
Node *getBias(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1), *bias = c.getOptionalOperand(2);
  if (!bias || !llvm::all_of(std::array{x, weights, bias}, isQuantizedBlob))
    return bias;
  auto getScale = [](Node *blob) { return getParams(blob).scale->constant()->get(0).asDouble(); };
  Node *scale = c.scalar(F32, getScale(x) * getScale(weights));
  return makeBlob(c, bias->operand(0), {scale, c.scalar(bias->operand(0)->elem(), 0)});
}

Node *buildInt8Conv(NodeContext &c) { return buildConvolution(c, getBias(c)); }

Node *buildInt8ConvTranspose(NodeContext &c) {
  return buildTransposedConvolution(c, getBias(c), /*groupCount=*/1);
}

Node *buildInt8FullyConnected(NodeContext &c) {
  auto readAxis = [&](StringRef name) { return isDnnLowP(c) ? c.getIntAttribute(name, 1) : 1; };
  return buildFullyConnected(c, getBias(c), readAxis("axis"), readAxis("axis_w"));
}

Node *buildInt8AveragePool(NodeContext &c) {
  return buildAveragePool(c, /*countsPadding=*/!isDnnLowP(c));
}

Node *buildInt8ResizeNearest(NodeContext &c) {
  return buildResizeNearest(c, /*firstAxis=*/1, readResizeScales(c),
                            c.getIntsAttribute("output_size", Shape()));
}

Node *buildInt8Sigmoid(NodeContext &c) { return c.apply(ScalarOp::Sigmoid, c.getOperand(0)); }

Node *buildInt8Softmax(NodeContext &c) {
  return compose::buildFlattenedSoftmax(c, c.getOperand(0), 1);
}

Node *buildInt8Slice(NodeContext &c) {
  if (c.hasOperand(1) || !c.hasAttribute("dim"))
    return buildSlice(c);
  Node *x = c.getOperand(0);
  return sliceAxis(c, x, c.getAxisAttribute(x->rank(), 0, "dim"), c.getIntAttribute("start_idx"),
                   c.getIntAttribute("end_idx"));
}

void importInt8Concat(NodeContext &c) {
  if (isDnnLowP(c))
    return importRequantized<buildConcat>(c);
  Node *first = c.getOperand(0);
  const int64_t defaultAxis = !c.hasAttribute("order") ? 0 : isChannelsLast(c) ? 3 : 1;
  const int64_t axis = c.getAxisAttribute(first->rank(), defaultAxis);
  SmallVector<Node *> parts = c.getOperandsFrom(0);
  const QuantizationParams params = isQuantizedBlob(first) && !c.hasAttribute("Y_scale")
                                        ? getParams(first)
                                        : readOutputParams(c, U8);
  // Caffe2 copies the bytes of each input, whatever its parameters. It fails unless the output has
  // those of the first input, so other output parameters can only mean a requantization.
  if (isQuantizedBlob(first) && getParams(first) == params)
    for (Node *&part : parts)
      if (isQuantizedBlob(part) && getParams(part) != params)
        part = makeBlob(c, part->operand(0), params);
  setQuantizedResult(c, c.concat(parts, axis), params);
}

} // namespace

ArrayRef<Definition> getInt8Operators() {
  static const Definition operators[] = {
      {"Int8Add", importRequantized<buildSum>},
      {"Int8AddRelu", importRequantized<buildWithRelu<buildSum>>},
      {"Int8AveragePool", importRequantized<buildInt8AveragePool>},
      {"Int8AveragePoolRelu", importRequantized<buildWithRelu<buildInt8AveragePool>>},
      {"Int8ChannelShuffle", importWithInputParams<buildChannelShuffle>},
      {"Int8Concat", importInt8Concat},
      {"Int8Conv", importRequantized<buildInt8Conv>},
      {"Int8ConvRelu", importRequantized<buildWithRelu<buildInt8Conv>>},
      {"Int8ConvTranspose", importRequantized<buildInt8ConvTranspose>},
      {"Int8Dequantize", importWith<getInput>},
      {"Int8FC", importRequantized<buildInt8FullyConnected>},
      {"Int8FCRelu", importRequantized<buildWithRelu<buildInt8FullyConnected>>},
      {"Int8Flatten", importWithInputParams<buildFlatten>},
      {"Int8GivenIntTensorFill", importFill<I32>},
      {"Int8GivenTensorFill", importFill<U8>},
      {"Int8LeakyRelu", importRequantized<buildLeakyRelu>},
      {"Int8MaxPool", importWithInputParams<buildMaxPool>},
      {"Int8MaxPoolRelu", importWithInputParams<buildWithRelu<buildMaxPool>>},
      {"Int8Quantize", importRequantized<getInput>},
      {"Int8Relu", importWithInputParams<buildWithRelu<getInput>>},
      {"Int8Reshape", importWithInputParams<buildReshape>},
      {"Int8ResizeNearest", importWithInputParams<buildInt8ResizeNearest>},
      {"Int8Sigmoid", importProbabilities<buildInt8Sigmoid>},
      {"Int8Slice", importWithInputParams<buildInt8Slice>},
      {"Int8Softmax", importProbabilities<buildInt8Softmax>},
      {"Int8Sum", importRequantized<buildSum>},
      {"Int8SumRelu", importRequantized<buildWithRelu<buildSum>>},
      {"Int8Transpose", importWithInputParams<buildTranspose>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
