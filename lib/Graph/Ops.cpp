#include "ingot/Graph/Ops.h"

namespace ingot {

Window Window::fromKernel(ShapeRef kernel) {
  Shape ones(kernel.size(), 1), zeros(kernel.size(), 0);
  return {Shape(kernel), ones, ones, zeros, zeros};
}

bool Window::hasPadding() const {
  auto positive = [](int64_t amount) { return amount > 0; };
  return llvm::any_of(padBefore, positive) || llvm::any_of(padAfter, positive);
}

Shape Window::outputExtents(ShapeRef inputExtents) const {
  Shape extents;
  for (auto [axis, extent] : llvm::enumerate(inputExtents))
    extents.push_back((extent + padBefore[axis] + padAfter[axis] - span(axis)) / strides[axis] + 1);
  return extents;
}

Shape op::View::computeStrides(ShapeRef strides) const {
  Shape result;
  for (auto [axis, step] : llvm::zip_equal(axes, steps))
    result.push_back(step == 0 ? 0 : strides[axis] * step);
  return result;
}

StringRef getName(const Op &op) {
  constexpr const char *names[] = {
      "input", "output", "constant", "map",     "reshape",   "view",     "concat",
      "pad",   "gather", "scatter",  "reduce",  "scan",      "argsort",  "nonmaxsuppression",
      "conv",  "matmul", "pool",     "softmax", "normalize", "quantize", "dequantize",
      "if",    "loop",   "result",   "observe"};
  static_assert(std::size(names) == std::variant_size_v<Op>);
  return names[op.index()];
}

StringRef getName(ReductionKind reduction) {
  constexpr const char *names[] = {"sum", "product", "min", "max"};
  return names[static_cast<size_t>(reduction)];
}

Expr combine(ReductionKind reduction, const Expr &a, const Expr &b) {
  constexpr ScalarOp ops[] = {ScalarOp::Add, ScalarOp::Mul, ScalarOp::Min, ScalarOp::Max};
  return Expr::apply(ops[static_cast<size_t>(reduction)], {a, b});
}

Scalar getIdentity(ReductionKind reduction, ElemType type) {
  if (reduction == ReductionKind::Min)
    return Scalar::highest(type);
  if (reduction == ReductionKind::Max)
    return Scalar::lowest(type);
  return {type, reduction == ReductionKind::Product ? 1 : 0};
}

ElemType getAccumulatorType(ReductionKind reduction, ElemType type) {
  return reduction == ReductionKind::Sum && !isFloat(type) && getByteSize(type) < 4 ? ElemType::I32
                                                                                    : type;
}

} // namespace ingot
