#include "ingot/Optimizer/Coefficients.h"
#include "ingot/Quantization/Requantize.h"

namespace ingot {
namespace {

int64_t getTypeBound(ElemType type, int64_t zeroPoint = 0) {
  return std::max(Scalar::highest(type).asInt() - zeroPoint,
                  zeroPoint - Scalar::lowest(type).asInt());
}

/// The largest sum of magnitudes among the output channels of a layer's weights.
int64_t computeWeightBound(const Node &layer) {
  const Node &weights = *layer.operand(1);
  const int64_t depth = layer.multiplyAdds() / layer.size();
  // Most layers are too shallow for the weights' values to matter.
  constexpr int64_t shallow = 1 << 14;
  if (!weights.constant())
    return depth * computeMagnitudeBound(weights);
  if (depth <= shallow && getByteSize(weights.elem()) + getByteSize(layer.operand(0)->elem()) == 2)
    return depth * getTypeBound(weights.elem());
  const int64_t axis = getWeightChannelAxis(layer),
                run = computeDenseStrides(weights.shape())[axis];
  const Tensor wide = convertTensor(*weights.constant(), ElemType::I32);
  std::vector<int64_t> sums(weights.dim(axis));
  for (ArrayRef<int32_t> rest = wide.values<int32_t>(); !rest.empty();)
    for (int64_t &sum : sums) {
      for (int32_t weight : rest.take_front(run))
        sum += std::abs(weight);
      rest = rest.drop_front(run);
    }
  return *llvm::max_element(sums);
}

/// The largest sum along a row of rounded attention weights, if that is what `x` is.
std::optional<int64_t> computeRowSumBound(const Node &x) {
  if (!x.is<op::Quantize>() || !isSoftmaxOutput(*x.operand(0)) || !x.operand(1)->constant() ||
      x.operand(1)->size() != 1 || computeMagnitudeBound(*x.operand(2)) != 0)
    return std::nullopt;
  // The margin is for the softmax's own rounding.
  const double sum = 1.01 / x.operand(1)->constant()->get(0).asDouble() + x.dim(-1);
  return sum > x.dim(-1) && sum < INT32_MAX ? std::optional<int64_t>(sum) : std::nullopt;
}

int64_t computeLayerBound(const Node &layer) {
  const int64_t zeroPoint = getInputZeroPoint(layer);
  const Node *bias = getBias(layer);
  const Node &x = *layer.operand(0);
  if (std::optional<int64_t> sum = computeRowSumBound(x);
      sum && layer.is<op::MatMul>() && zeroPoint == 0 && !bias && !layer.operand(1)->constant())
    return *sum * computeMagnitudeBound(*layer.operand(1));
  return (zeroPoint == 0 ? computeMagnitudeBound(x) : getTypeBound(x.elem(), zeroPoint)) *
             computeWeightBound(layer) +
         (bias ? computeMagnitudeBound(*bias) : 0);
}

struct Interval {
  int64_t low, high;
};

/// Of `expr` in the integer map `node`. Handles only casts and clamps, and looks through `depth`
/// more maps, as an importer makes one for each.
Interval computeInterval(const Node &node, const Expr &expr, int depth) {
  const Interval whole = {Scalar::lowest(expr.type()).asInt(),
                          Scalar::highest(expr.type()).asInt()};
  if (expr.is(ScalarOp::Literal))
    return {expr->literal.asInt(), expr->literal.asInt()};
  if (expr.is(ScalarOp::Operand)) {
    const Node &operand = *node.operand(expr->index);
    const auto *map = operand.as<op::Map>();
    return map && depth > 0 ? computeInterval(operand, map->body, depth - 1) : whole;
  }
  if (expr.is(ScalarOp::Cast) && isSignedInteger(expr->args[0].type())) {
    const Interval x = computeInterval(node, expr->args[0], depth);
    return x.low >= whole.low && x.high <= whole.high ? x : whole;
  }
  if ((expr.is(ScalarOp::Min) || expr.is(ScalarOp::Max)) && expr->args[1].is(ScalarOp::Literal)) {
    const Interval x = computeInterval(node, expr->args[0], depth);
    const int64_t limit = expr->args[1]->literal.asInt();
    return expr.is(ScalarOp::Min) ? Interval{std::min(x.low, limit), std::min(x.high, limit)}
                                  : Interval{std::max(x.low, limit), std::max(x.high, limit)};
  }
  return whole;
}

} // namespace

bool isSoftmaxOutput(const Node &node) {
  if (const auto *softmax = node.as<op::Softmax>())
    return !softmax->logarithm && softmax->axis == node.rank() - 1;
  const Node *kept = node.is<op::Reshape>() ? node.operand(0) : nullptr;
  // Exporters zero the rows that were masked entirely.
  if (const auto *map = node.as<op::Map>(); map && map->body.is(ScalarOp::Select)) {
    const Expr &zeroPoint = map->body->args[1], &other = map->body->args[2];
    if (zeroPoint.is(ScalarOp::Literal) && zeroPoint->literal.asDouble() == 0 &&
        other.is(ScalarOp::Operand))
      kept = node.operand(other->index);
  }
  return kept && kept->dim(-1) == node.dim(-1) && isSoftmaxOutput(*kept);
}

int64_t computeMagnitudeBound(const Node &node) {
  if (const Tensor *value = node.constant()) {
    int64_t bound = 0;
    for (int64_t element : value->toInts())
      bound = std::max(bound, std::abs(element));
    return bound;
  }
  if (!isSignedInteger(node.elem()) || node.size() == 0)
    return getTypeBound(node.elem());
  if (const auto *map = node.as<op::Map>(); map && getByteSize(node.elem()) <= 4) {
    constexpr int depth = 8;
    const Interval values = computeInterval(node, map->body, depth);
    return std::max(-values.low, values.high);
  }
  if (node.elem() != ElemType::I32 || node.operands().empty() ||
      getByteSize(node.operand(0)->elem()) > 2)
    return getTypeBound(node.elem());
  if (isContraction(node))
    return computeLayerBound(node);
  const int64_t each = getTypeBound(node.operand(0)->elem());
  if (const auto *pool = node.as<op::Pool>())
    return each * countElements(pool->window.kernel);
  return node.is<op::Reduce>() ? each * (node.operand(0)->size() / node.size())
                               : getTypeBound(node.elem());
}

} // namespace ingot
