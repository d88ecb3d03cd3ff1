#include "Passes.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Graph/IntegerEncoding.h"
#include "ingot/Graph/LogSumExp.h"
#include "ingot/Graph/NodeTraits.h"

namespace ingot {
namespace {

/// A shorter row would leave most of a vector idle.
constexpr int64_t minRowLength = 8;

/// Whether the axes from `first` to `last` amount to one long innermost row.
bool isLongRow(const Node &node, int64_t first, int64_t last) {
  int64_t length = countElements(ShapeRef(node.shape()).drop_front(first));
  return length >= minRowLength && length == node.dim(first == last ? first : -1);
}

Node *expandSoftmax(Builder &b, Node *x, const op::Softmax &softmax) {
  Node *rowMax = b.reduce(x, ReductionKind::Max, softmax.axis);
  if (softmax.logarithm) {
    auto sumTerms = [&](Expr (*getTerm)(const Expr &)) {
      Node *terms =
          b.map(x, rowMax, [&](const Expr &v, const Expr &max) { return getTerm(v - max); });
      return b.reduce(terms, ReductionKind::Sum, softmax.axis);
    };
    Node *maximumCount = sumTerms(getMaximumTerm);
    return b.map(x, rowMax, b.map(maximumCount, sumTerms(getTailTerm), computeLogSumExp),
                 [](const Expr &v, const Expr &max, const Expr &shift) { return v - max - shift; });
  }
  Node *exponentials =
      b.map(x, rowMax, [](const Expr &v, const Expr &max) { return exp(v - max); });
  Node *sum = b.reduce(exponentials, ReductionKind::Sum, softmax.axis);
  return b.apply(ScalarOp::Mul, {exponentials, b.map(sum, [](const Expr &v) { return 1 / v; })});
}

Node *expandNormalize(Builder &b, Node *x, const op::Normalize &normalize) {
  Shape axes(ShapeRef(getAllAxes(x->rank())).drop_front(normalize.firstAxis));
  int64_t count = countElements(permute(x->shape(), axes));
  auto buildMean = [&](Node *values) {
    return b.map(b.reduce(values, ReductionKind::Sum, axes),
                 [&](const Expr &v) { return v / count; });
  };
  Node *center = normalize.center ? buildMean(x) : b.scalar(x->elem(), 0);
  Node *variance = buildMean(b.map(x, center, [](const Expr &v, const Expr &c) {
    Expr deviation = v - c;
    return deviation * deviation;
  }));
  Node *scale = b.map(variance, [&](const Expr &v) { return 1 / sqrt(v + normalize.epsilon); });
  return b.map(x, center, scale,
               [](const Expr &v, const Expr &c, const Expr &s) { return (v - c) * s; });
}

/// The parts of a Conv or MatMul that legalization may change.
struct ContractionOperands {
  explicit ContractionOperands(const Node &node)
      : x(node.operand(0)), weights(node.operand(1)), bias(getBias(node)),
        inputZeroPoint(getInputZeroPoint(node)) {}
  bool operator==(const ContractionOperands &) const = default;

  Node *x, *weights, *bias;
  int64_t inputZeroPoint;
};

void widenOperands(Builder &b, ContractionOperands &c, ElemType type) {
  c.x = b.map(c.x, [&](const Expr &v) {
    return c.inputZeroPoint ? cast(v, type) - c.inputZeroPoint : cast(v, type);
  });
  c.inputZeroPoint = 0;
  const Tensor *constant = c.weights->constant();
  if (c.weights->elem() != type)
    c.weights = constant ? b.constant(constant->cast(type)) : b.cast(c.weights, type);
}

void chooseIntegerTypes(Builder &b, ContractionOperands &c, const TargetInfo &target) {
  const HardwareInfo &hardware = target.hardware;
  const ElemType input = c.x->elem(), weight = c.weights->elem();
  // The zero point can be folded into the bias only if the weights are constant.
  const bool isConstant = c.weights->constant() != nullptr;
  if (hardware.hasDotInstruction(input, weight) && (isConstant || c.inputZeroPoint == 0))
    return;
  if (isConstant && hardware.hasDotInstruction(getSignFlippedType(input), weight)) {
    c.x = b.map(c.x, flipSign);
    c.inputZeroPoint += getSignFlipOffset(input);
    return;
  }
  const bool fitsInt16 =
      weight != ElemType::U16 &&
      (getByteSize(input) == 1 || (input == ElemType::I16 && c.inputZeroPoint == 0));
  const bool prefersInt16 =
      hardware.hasDotInstruction(ElemType::I16, ElemType::I16) && !target.options.optimizeForSize;
  if (isConstant && prefersInt16 && input == ElemType::I16 && weight != ElemType::U16)
    c.weights = b.constant(c.weights->constant()->cast(ElemType::I16));
  else if (fitsInt16 && (prefersInt16 || !isConstant))
    widenOperands(b, c, ElemType::I16);
  else if (!isConstant)
    widenOperands(b, c, ElemType::I32);
}

/// A copy of `node` with other operands, and all of its other attributes.
Node *rebuildContraction(Builder &b, const Node &node, const ContractionOperands &c) {
  Op op = node.op();
  setInputZeroPoint(op, c.inputZeroPoint);
  SmallVector<Node *> operands = {c.x, c.weights};
  if (c.bias)
    operands.push_back(c.bias);
  return b.add(std::move(op), operands);
}

Node *legalizeContraction(Builder &b, const Node &node, const TargetInfo &target) {
  ContractionOperands c(node);
  const bool isEmpty = c.weights->size() == 0;
  if (!isEmpty && getByteSize(c.x->elem()) < 4)
    chooseIntegerTypes(b, c, target);
  Node *separateBias =
      c.bias && (isEmpty || !c.bias->constant()) ? std::exchange(c.bias, nullptr) : nullptr;
  if (c == ContractionOperands(node) && !isEmpty)
    return nullptr;

  Node *result =
      isEmpty ? b.fill(node.shape(), Scalar(node.elem(), 0)) : rebuildContraction(b, node, c);
  if (!separateBias)
    return result;
  Shape biasShape(node.is<op::Conv>() ? node.rank() - 1 : 1, 1);
  biasShape[0] = separateBias->size();
  return b.apply(ScalarOp::Add, {result, b.reshape(separateBias, biasShape)});
}

Node *legalizeNode(Builder &b, Node &node, const TargetInfo &target) {
  if (isContraction(node))
    return legalizeContraction(b, node, target);
  if (const auto *softmax = node.as<op::Softmax>();
      softmax && !isLongRow(node, softmax->axis, softmax->axis))
    return expandSoftmax(b, node.operand(0), *softmax);
  if (const auto *norm = node.as<op::Normalize>();
      norm && !isLongRow(node, norm->firstAxis, node.rank() - 1))
    return expandNormalize(b, node.operand(0), *norm);
  return nullptr;
}

} // namespace

void passes::legalize(Graph &graph, const TargetInfo &target) {
  rewriteNodes(graph, [&](Builder &b, Node &node) { return legalizeNode(b, node, target); });
}

} // namespace ingot
