#include "ingot/Optimizer/Coefficients.h"

#include "ingot/Interpreter/Interpreter.h"

namespace ingot {

/// Whether `bytes` repeats its first `period` bytes.
static bool repeats(StringRef bytes, size_t period) {
  return bytes.drop_front(period) == bytes.drop_back(period);
}

std::optional<Scalar> getUniformValue(const Tensor &tensor) {
  if (tensor.size() == 0 || !repeats(tensor.bytes(), getByteSize(tensor.elem())))
    return std::nullopt;
  return tensor.get(0);
}

Tensor compactTensor(const Tensor &tensor) {
  if (std::optional<Scalar> value = getUniformValue(tensor))
    return Tensor(*value);
  if (tensor.size() == 0)
    return tensor;
  const Shape strides = computeDenseStrides(tensor.shape());
  Shape shape = tensor.shape();
  for (auto [extent, stride] : llvm::zip_equal(shape, strides)) {
    const int64_t period = stride * getByteSize(tensor.elem()), block = period * extent;
    bool constant = extent > 1;
    for (int64_t start = 0; constant && start < tensor.type().bytes(); start += block)
      constant = repeats(tensor.bytes().substr(start, block), period);
    if (constant)
      extent = 1;
  }
  if (shape == tensor.shape())
    return tensor;
  Tensor result(tensor.elem(), shape);
  copyStrided(shape, getByteSize(tensor.elem()), tensor.data(), strides, result.data(),
              computeDenseStrides(shape));
  return result;
}

Tensor convertTensor(const Tensor &tensor, ElemType to) {
  return evaluateMap(cast(Expr::operand(0, tensor.elem()), to), tensor, tensor.shape());
}

Tensor expandTensor(const Tensor &tensor, ShapeRef shape) {
  return evaluateMap(Expr::operand(0, tensor.elem()), tensor, shape);
}

Tensor applyBinaryOp(ScalarOp operation, const Tensor &a, const Tensor &b) {
  Expr body = Expr::apply(operation, {cast(Expr::operand(0, a.elem()), ElemType::F64),
                                      cast(Expr::operand(1, b.elem()), ElemType::F64)});
  return evaluateMap(body, {a, b}, *broadcastShapes(a.shape(), b.shape()));
}

std::optional<std::vector<double>> getValuesAlongAxis(const Tensor &tensor, ShapeRef shape,
                                                      int64_t axis) {
  Tensor compact = compactTensor(tensor);
  if (compact.size() == 1)
    return std::vector(shape[axis], compact.get(0).asDouble());
  const int64_t ownAxis = axis + compact.rank() - std::ssize(shape);
  if (ownAxis < 0 || compact.shape()[ownAxis] != compact.size())
    return std::nullopt;
  return compact.toDoubles();
}

Tensor makeTensorAlongAxis(ArrayRef<double> values, ElemType type, int64_t rank, int64_t axis) {
  Shape shape(rank, 1);
  shape[axis] = std::ssize(values);
  return convertTensor(Tensor::from(shape, values), type);
}

std::optional<Tensor> evaluateOnConstants(const Node &node) {
  SmallVector<Tensor, 3> operands;
  for (const Node *operand : node.operands()) {
    if (!operand->constant())
      return std::nullopt;
    operands.push_back(*operand->constant());
  }
  return llvm::expectedToOptional(evaluate(node, operands));
}

Node *foldToConstant(Builder &builder, Node *node) {
  std::optional<Tensor> value =
      node->operands().empty() ? std::nullopt : evaluateOnConstants(*node);
  return value ? builder.constant(*value) : node;
}

Expr MapOperands::operator()(Node *node) {
  const int64_t index = llvm::find(nodes, node) - nodes.begin();
  if (index == std::ssize(nodes))
    nodes.push_back(node);
  return Expr::operand(index, node->elem());
}

Expr MapOperands::operator()(const Tensor &constant) {
  Tensor compact = compactTensor(constant);
  return compact.size() == 1 ? Expr(compact.get(0)) : (*this)(builder.constant(compact));
}

} // namespace ingot
