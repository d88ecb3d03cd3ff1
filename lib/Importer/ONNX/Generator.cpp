// Operators that generate a tensor from a few scalars.
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

Tensor readConstant(NodeContext &c) {
  c.require(!c.hasAttribute("value_string") && !c.hasAttribute("value_strings"),
            "strings are out of scope");
  if (c.hasAttribute("value_int"))
    return Tensor(Scalar(ElemType::I64, c.getIntAttribute("value_int")));
  if (c.hasAttribute("value_float"))
    return Tensor(Scalar(ElemType::F32, c.getFloatAttribute("value_float")));
  if (c.hasAttribute("value_ints")) {
    Shape values = c.getIntsAttribute("value_ints");
    return Tensor::from<int64_t>({std::ssize(values)}, values);
  }
  if (c.hasAttribute("value_floats")) {
    std::vector<double> values = c.getFloatsAttribute("value_floats");
    return Tensor::from<double>({std::ssize(values)}, values).cast(ElemType::F32);
  }
  return c.getTensorAttribute(c.hasAttribute("sparse_value") ? "sparse_value" : "value");
}

void importConstant(NodeContext &c) { c.setResult(c.constant(readConstant(c))); }

void importConstantOfShape(NodeContext &c) {
  Tensor value = c.getTensorAttribute("value", Tensor(Scalar()));
  SmallVector<Extent> extents = c.getExtentsOperand(0);
  if (c.require(value.size() == 1, "the value must be one number, not {0}", value.type()))
    c.setResult(Value(c.fill(getUpperBounds(extents), value.get(0)), extents));
}

void importEyeLike(NodeContext &c) {
  Node *x = c.getOperand(0);
  c.requireRank(x, 2, "the input");
  Expr onDiagonal = equal(Expr::index(1) - Expr::index(0), c.getIntAttribute("k", 0));
  c.setResult(
      c.map(ArrayRef<Node *>(), cast(onDiagonal, readElemType(c, "dtype", x->elem())), x->shape()));
}

/// A Range whose limit is data-dependent.
void importDataDependentRange(NodeContext &c) {
  SmallVector<Extent> limit = c.getExtentsOperand(1);
  Scalar start = c.getScalarOperand(0), delta = c.getScalarOperand(2);
  if (c.require(limit.size() == 1 && start.asDouble() == 0 && delta.asDouble() == 1,
                "a range whose limit depends on the data must count from 0 by 1"))
    c.setResult(Value(c.iota(getUpperBounds(limit), 0, start.type()), limit));
}

void importRange(NodeContext &c) {
  c.ignoreAttribute("stash_type");
  if (c.isDataDependent(c.getOperand(1)))
    return importDataDependentRange(c);
  Scalar start = c.getScalarOperand(0), limit = c.getScalarOperand(1),
         delta = c.getScalarOperand(2);
  // A long double holds any int64_t where it is wider than a double.
  auto toLongDouble = [](Scalar x) -> long double {
    return isFloat(x.type()) ? x.asDouble() : static_cast<long double>(x.asInt());
  };
  long double steps = (toLongDouble(limit) - toLongDouble(start)) / toLongDouble(delta);
  if (start.type() == ElemType::F32)
    steps = static_cast<float>(steps);
  if (!c.require(toLongDouble(delta) != 0 && steps <= maxTensorElements,
                 "the range from {0} to {1} by {2} is too long", start, limit, delta))
    return;
  auto count = static_cast<int64_t>(std::ceil(std::max(steps, 0.0L)));
  Expr value = Expr(start) + cast(Expr::index(0), start.type()) * Expr(delta);
  c.setResult(c.map(ArrayRef<Node *>(), value, {count}));
}

void importOneHot(NodeContext &c) {
  Node *indices = c.getOperand(0), *values = c.reshape(c.getOperand(2), {2});
  int64_t depth = c.getScalarOperand(1).asInt(), axis = c.getAxisAttribute(indices->rank() + 1, -1);
  auto body = [&](const Expr &label, const Expr &off, const Expr &on) {
    Expr index = cast(label, ElemType::I64);
    if (c.getOpset() >= 11)
      index = compose::wrapNegativeIndex(index, depth);
    return select(equal(index, Expr::index(axis)), on, off);
  };
  c.setResult(c.map(std::array{compose::unsqueeze(c, indices, axis), c.slice(values, 0, 0, 1),
                               c.slice(values, 0, 1, 1)},
                    body, compose::spliceShape(indices->shape(), axis, 0, {depth})));
}

} // namespace

ArrayRef<Operator> getGeneratorOperators() {
  static const Operator operators[] = {
      {"Constant", 1, importConstant, PreservesHalves},
      {"ConstantOfShape", 9, importConstantOfShape, PreservesHalves},
      {"EyeLike", 9, importEyeLike, PreservesHalves},
      {"OneHot", 9, importOneHot, PreservesHalves},
      {"Range", 11, importRange},
  };
  return operators;
}

} // namespace ingot::importer::onnx
