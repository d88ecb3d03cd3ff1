// Conversions between float and quantized tensors, and products of integer tensors.
#include "Common/Compositions/Matrices.h"
#include "Operators.h"
#include "WindowAttributes.h"
#include "ingot/Graph/IntegerEncoding.h"

namespace ingot::importer::onnx {
namespace {

/// A scale or zero point, for the whole tensor, an axis or blocks, made to broadcast to `x`.
Node *broadcastQuantParam(NodeContext &c, Node *parameter, const Node *x) {
  int64_t block = c.getIntAttribute("block_size", 0), axisAttribute = c.getIntAttribute("axis", 1);
  if (parameter->size() == 1)
    return c.reshape(parameter, {});
  int64_t axis = c.resolveAxis(axisAttribute, x->rank()), extent = x->dim(axis);
  if (block <= 0)
    return compose::alignAt(c, parameter, axis, x->rank());
  block = std::clamp<int64_t>(extent, 1, block);
  c.require(parameter->shape() ==
                compose::spliceShape(x->shape(), axis, 1, {ceilDiv(extent, block)}),
            "{0} does not have one value for each block of {1}", parameter->type(), x->type());
  if (block == extent)
    return parameter;
  return c.slice(compose::repeatEach(c, parameter, axis, block), axis, 0, extent);
}

Node *readZeroPoint(NodeContext &c, const Node *x, ElemType type) {
  return c.hasOperand(2) ? broadcastQuantParam(c, c.getOperand(2), x) : c.scalar(type, 0);
}

void importQuantizeLinear(NodeContext &c) {
  c.ignoreAttribute("saturate"); // Applies only to 8-bit floats.
  Node *x = c.cast(c.getOperand(0), ElemType::F32);
  Node *scale = broadcastQuantParam(c, c.cast(c.getOperand(1), ElemType::F32), x);
  Node *zeroPoint = readZeroPoint(c, x, readElemType(c, "output_dtype", ElemType::U8));
  if (ElemType precision = readElemType(c, "precision", c.getStoredType(1)); isHalf(precision)) {
    x = c.map(x, scale, [&](const Expr &value, const Expr &divisor) {
      return cast(cast(value / divisor, precision), ElemType::F32);
    });
    scale = c.scalar(ElemType::F32, 1);
  }
  c.setResult(c.add(op::Quantize{}, {x, scale, zeroPoint}));
}

void importDequantizeLinear(NodeContext &c) {
  Node *x = c.getOperand(0), *scale = broadcastQuantParam(c, c.getOperand(1), x);
  Node *y = c.add(op::Dequantize{}, {x, scale, readZeroPoint(c, x, x->elem())});
  c.setResultWithoutCast(0, c.cast(y, readElemType(c, "output_dtype", c.getStoredType(1))));
}

struct QuantizedTensor {
  Node *values, *scale, *zeroPoint;
};

/// To U8, over the range of `x` widened to hold zero.
QuantizedTensor quantizeDynamically(Builder &b, Node *x) {
  auto reduceWithZero = [&](ReductionKind reduction) {
    return b.map(b.reshape(b.reduce(x, reduction, getAllAxes(x->rank())), {}),
                 [&](const Expr &e) { return combine(reduction, e, e.makeLiteral(0)); });
  };
  Node *minValue = reduceWithZero(ReductionKind::Min);
  Node *scale =
      b.map(minValue, reduceWithZero(ReductionKind::Max), [](const Expr &low, const Expr &high) {
        return select(equal(low, high), 1, (high - low) / 255);
      });
  Node *zeroPoint = b.map(minValue, scale, [](const Expr &low, const Expr &divisor) {
    return cast(roundEven(-low / divisor), ElemType::U8);
  });
  return {b.add(op::Quantize{}, {x, scale, zeroPoint}), scale, zeroPoint};
}

void importDynamicQuantizeLinear(NodeContext &c) {
  auto [values, scale, zeroPoint] = quantizeDynamically(c, c.getOperand(0));
  c.setResult(0, values);
  c.setResult(1, scale);
  c.setResult(2, zeroPoint);
}

/// The sum of (x - xZeroPoint) (w - wZeroPoint), as a product of 8-bit tensors and corrections to
/// it:
///   sum(x w) - xZeroPoint sum(w) - wZeroPoint (sum(x) - xZeroPoint depth)
/// Weights become signed, which is what dot-product instructions take.
class IntegerProduct {
public:
  /// The zero points broadcast to the result, and may be null.
  IntegerProduct(NodeContext &c, Node *x, Node *sourceWeights, Node *xZeroPoint, Node *wZeroPoint)
      : weights(sourceWeights), c(c) {
    c.require(isInteger(x->elem()) && isInteger(weights->elem()) && getByteSize(x->elem()) == 1 &&
                  getByteSize(weights->elem()) == 1,
              "the inputs must be 8-bit integers, not {0} and {1}", x->elem(), weights->elem());
    int64_t shift = weights->elem() == ElemType::U8 ? getSignFlipOffset(ElemType::U8) : 0;
    if (shift != 0)
      weights = c.map(weights, flipSign);
    weightZeroPoint =
        c.map(wZeroPoint ? wZeroPoint : c.scalar(ElemType::I32, 0),
              [&](const Expr &zeroPoint) { return cast(zeroPoint, ElemType::I32) + shift; });
    if (getUniformValue(weightZeroPoint) == 0)
      weightZeroPoint = nullptr;
    if (std::optional<int64_t> constant = xZeroPoint ? getUniformValue(xZeroPoint) : 0)
      inputZeroPoint = *constant;
    else
      runtimeZeroPoint = xZeroPoint;
  }

  Node *applyCorrections(Node *product, int64_t depth, function_ref<Node *()> weightSums,
                         function_ref<Node *()> inputSums) const {
    SmallVector<Node *> operands;
    auto operand = [&](Node *x) {
      operands.push_back(x);
      return cast(makeOperandExprs(operands).back(), ElemType::I32);
    };
    Expr total = operand(product),
         zeroPoint = runtimeZeroPoint ? operand(runtimeZeroPoint) : Expr();
    if (runtimeZeroPoint)
      total = total - zeroPoint * operand(weightSums());
    if (weightZeroPoint) {
      Expr sums = operand(inputSums());
      total =
          total - (runtimeZeroPoint ? sums - zeroPoint * depth : sums) * operand(weightZeroPoint);
    }
    Node *result = c.map(operands, total);
    c.require(result->shape() == product->shape(), "a zero point does not fit the product {0}",
              product->type());
    return result;
  }

  Node *weights;
  /// The input's zero point is one of these.
  int64_t inputZeroPoint = 0;
  Node *runtimeZeroPoint = nullptr;

private:
  std::optional<int64_t> getUniformValue(Node *x) const {
    std::optional<Tensor> constant = c.tryEvaluateConstant(x);
    if (!constant || constant->size() == 0 || !llvm::all_equal(constant->toInts()))
      return std::nullopt;
    return constant->get(0).asInt();
  }

  NodeContext &c;
  Node *weightZeroPoint;
};

Node *buildIntegerMatMul(NodeContext &c, Node *x, Node *weights, Node *xZeroPoint,
                         Node *wZeroPoint) {
  // A vector of zero points for the left operand has one for each row.
  if (xZeroPoint && xZeroPoint->rank() == 1)
    xZeroPoint = compose::unsqueeze(c, xZeroPoint, 1);
  return compose::applyToMatrices(c, x, weights, [&](Node *left, Node *right) {
    IntegerProduct product(c, left, right, xZeroPoint, wZeroPoint);
    int64_t depth = left->dim(-1);
    auto inputSums = [&] {
      return c.map(c.reduce(left, ReductionKind::Sum, {-1}),
                   [&](const Expr &sum) { return sum - product.inputZeroPoint * depth; });
    };
    return product.applyCorrections(
        c.matMul(left, product.weights, nullptr, {product.inputZeroPoint}), depth,
        [&] { return c.reduce(product.weights, ReductionKind::Sum, {-2}); }, inputSums);
  });
}

void importMatMulInteger(NodeContext &c) {
  c.setResult(buildIntegerMatMul(c, c.getOperand(0), c.getOperand(1), c.getOptionalOperand(2),
                                 c.getOptionalOperand(3)));
}

void importConvInteger(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1);
  op::Conv conv = readConv(c, x, weights);
  auto perChannel = [&](Node *values) {
    return compose::alignAt(c, c.reshape(values, {values->size()}), 1, x->rank());
  };
  IntegerProduct product(c, x, weights, c.hasOperand(2) ? c.reshape(c.getOperand(2), {}) : nullptr,
                         c.hasOperand(3) ? perChannel(c.getOperand(3)) : nullptr);
  conv.inputZeroPoint = product.inputZeroPoint;
  if (product.runtimeZeroPoint) {
    // The corrections are the same everywhere once the padding is the zero point.
    Shape zeros(conv.window.kernel.size(), 0);
    x = compose::padWithRuntimeValue(
        c, x, compose::spliceShape(std::exchange(conv.window.padBefore, zeros), 0, 0, {0, 0}),
        compose::spliceShape(std::exchange(conv.window.padAfter, zeros), 0, 0, {0, 0}),
        product.runtimeZeroPoint);
  }
  Node *sums = c.conv(x, product.weights, nullptr, conv);
  if (c.failed())
    return;
  auto weightSums = [&] {
    return perChannel(c.reduce(compose::flatten(c, product.weights, 1), ReductionKind::Sum, {1}));
  };
  auto inputSums = [&] {
    Node *ones = c.fill(compose::spliceShape(weights->shape(), 0, 1, {conv.groups}),
                        Scalar(ElemType::I8, 1));
    Node *perGroup = c.conv(x, ones, nullptr, conv);
    return conv.groups == 1 ? perGroup
                            : compose::repeatEach(c, perGroup, 1, weights->dim(0) / conv.groups);
  };
  c.setResult(product.applyCorrections(sums, compose::multiplyExtents(weights, 1, weights->rank()),
                                       weightSums, inputSums));
}

/// The float product of `x` with the weights in operand 1. The rest are operand indices.
void setScaledProductResult(NodeContext &c, QuantizedTensor x, size_t scale, size_t zeroPoint,
                            size_t bias) {
  Node *sums = buildIntegerMatMul(c, x.values, c.getOperand(1), x.zeroPoint,
                                  c.getOptionalOperand(zeroPoint));
  Node *y =
      c.map(sums, c.apply(ScalarOp::Mul, {x.scale, c.getOperand(scale)}),
            [](const Expr &sum, const Expr &factor) { return cast(sum, factor.type()) * factor; });
  c.setResult(c.hasOperand(bias) ? c.apply(ScalarOp::Add, {y, c.getOperand(bias)}) : y);
}

void importMatMulIntegerToFloat(NodeContext &c) {
  setScaledProductResult(c, {c.getOperand(0), c.getOperand(2), c.getOptionalOperand(4)}, 3, 5, 6);
}

void importDynamicQuantizeMatMul(NodeContext &c) {
  setScaledProductResult(c, quantizeDynamically(c, c.getOperand(0)), 2, 3, 4);
}

} // namespace

ArrayRef<Operator> getQuantizedOperators() {
  static const Operator operators[] = {
      {"ConvInteger", 10, importConvInteger},
      {"DequantizeLinear", 10, importDequantizeLinear},
      {"DynamicQuantizeLinear", 11, importDynamicQuantizeLinear},
      {"MatMulInteger", 10, importMatMulInteger},
      {"QuantizeLinear", 10, importQuantizeLinear},
      {"com.microsoft.DequantizeLinear", 1, importDequantizeLinear},
      {"com.microsoft.DynamicQuantizeMatMul", 1, importDynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", 1, importMatMulIntegerToFloat},
      {"com.microsoft.QuantizeLinear", 1, importQuantizeLinear},
  };
  return operators;
}

} // namespace ingot::importer::onnx
