// Reductions and running totals.
#include "Common/Compositions/Functions.h"
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

/// One reduction node: its input, its axes, and the steps that its kinds are made of.
class Reduction {
public:
  Reduction(NodeContext &c, Value input, Shape resolvedAxes)
      : x(input.node), c(c), input(std::move(input)), axes(std::move(resolvedAxes)) {}

  /// `operandSince` is the opset in which the axes became an operand.
  static Reduction read(NodeContext &c, int64_t operandSince = 18) {
    Value input = c.getBoundedOperand(0);
    Shape axes = c.getIntsOperandSince(operandSince, 1, "axes").value_or(Shape());
    if (!c.getBoolAttribute("noop_with_empty_axes") && axes.empty())
      axes = getAllAxes(input.node->rank());
    for (int64_t &axis : axes)
      axis = c.resolveAxis(axis, input.node->rank());
    return {c, input, axes};
  }

  /// `values` has the shape of the input.
  Node *combine(ReductionKind reduction, Node *values) const {
    return c.reduce(
        maskInvalidElements(c, input.withNode(values), getIdentity(reduction, values->elem())),
        reduction, axes);
  }
  Node *sumTerms(function_ref<Expr(Expr)> term) const {
    return combine(ReductionKind::Sum, c.map(x, term));
  }

  Node *mean() const {
    if (!input.hasRuntimeExtents())
      return compose::buildMean(c, x, axes);
    Node *count = combine(ReductionKind::Sum, c.fill(x->shape(), Scalar(x->elem(), 1)));
    return c.apply(ScalarOp::Div, {combine(ReductionKind::Sum, x), count});
  }

  /// Sets the node's result from `result`, which still has the reduced axes.
  void setResult(Node *result) const {
    bool keepDims = c.getBoolAttribute("keepdims", true);
    Shape shape, sources;
    for (auto [axis, extent] : llvm::enumerate(x->shape())) {
      bool reduced = llvm::is_contained(axes, axis);
      if (reduced && !keepDims)
        continue;
      shape.push_back(reduced ? 1 : extent);
      sources.push_back(reduced ? -1 : static_cast<int64_t>(axis));
    }
    c.setResult(input.withNode(c.reshape(result, shape), sources));
  }
  /// The same, in the input's type, after a function that is computed in float.
  void setResult(Node *result, function_ref<Expr(const Expr &)> function) const {
    setResult(
        c.map(result, [&](const Expr &e) { return cast(function(castToFloat(e)), x->elem()); }));
  }

  static Expr castToFloat(const Expr &e) { return isFloat(e.type()) ? e : cast(e, ElemType::F64); }

  Node *const x;

private:
  NodeContext &c;
  Value input;
  Shape axes;
};

Expr square(const Expr &x) { return x * x; }

template <ReductionKind Kind> void importReduce(NodeContext &c) {
  Reduction r = Reduction::read(c, Kind == ReductionKind::Sum ? 13 : 18);
  r.setResult(c.cast(r.combine(Kind, r.x), r.x->elem()));
}

template <Expr (*Term)(const Expr &)> void importReduceSumOf(NodeContext &c) {
  Reduction r = Reduction::read(c);
  r.setResult(c.cast(r.sumTerms(Term), r.x->elem()));
}

void importReduceMean(NodeContext &c) {
  Reduction r = Reduction::read(c);
  r.setResult(r.mean());
}

void importReduceL2(NodeContext &c) {
  Reduction r = Reduction::read(c);
  r.setResult(r.sumTerms(square), [](const Expr &sum) { return sqrt(sum); });
}

void importReduceLogSum(NodeContext &c) {
  Reduction r = Reduction::read(c);
  r.setResult(r.combine(ReductionKind::Sum, r.x), [](const Expr &sum) { return log(sum); });
}

void importReduceLogSumExp(NodeContext &c) {
  Reduction r = Reduction::read(c);
  Node *x = c.map(r.x, Reduction::castToFloat);
  // Subtracting an infinite maximum would give NaN.
  Node *shift = c.map(r.combine(ReductionKind::Max, x), [](const Expr &maxValue) {
    return select(abs(maxValue) < HUGE_VAL, maxValue, 0);
  });
  Node *terms =
      c.map(x, shift, [](const Expr &e, const Expr &maxValue) { return exp(e - maxValue); });
  r.setResult(c.map(r.combine(ReductionKind::Sum, terms), shift,
                    [&](const Expr &sum, const Expr &maxValue) {
                      return cast(log(sum) + maxValue, r.x->elem());
                    }));
}

template <ReductionKind Kind> void importArgMinMax(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t axis = c.getAxisAttribute(x.node->rank(), 0);
  bool last = c.getBoolAttribute("select_last_index");
  c.require(!last || !x.getRuntimeExtent(axis),
            "select_last_index needs an axis of a static extent");
  Node *values = maskInvalidElements(c, x, getIdentity(Kind, x.node->elem()));
  Reduction(c, x, {axis}).setResult(compose::buildArgMinMax(c, values, Kind, axis, last));
}

template <ReductionKind Kind> void importCumulative(NodeContext &c) {
  Value input = c.getBoundedOperand(0);
  Scalar identity = getIdentity(Kind, input.node->elem());
  Node *x = maskInvalidElements(c, input, identity);
  int64_t axis = c.resolveAxis(c.getScalarOperand(1).asInt(), x->rank());
  bool exclusive = c.getBoolAttribute("exclusive"), reversed = c.getBoolAttribute("reverse");
  if (c.failed())
    return;
  auto applyDirection = [&](Node *node) {
    return reversed ? compose::reverse(c, node, axis) : node;
  };
  x = applyDirection(x);
  if (exclusive) {
    Shape zeros(x->rank(), 0);
    x = c.slice(c.pad(x, compose::spliceShape(zeros, axis, 1, {1}), zeros, identity), axis, 0,
                x->dim(axis));
  }
  c.setResult(input.withNode(applyDirection(c.cast(c.add(op::Scan{Kind, axis}, x), x->elem()))));
}

/// A Hillis-Steele scan: each step doubles the number of elements that a result covers.
void importLogCumSumExp(NodeContext &c) {
  Value input = c.getBoundedOperand(0);
  Node *x = input.node;
  const int64_t axis = c.getAxisAttribute(x->rank(), 0), extent = x->dim(axis);
  c.require(isFloat(x->elem()), "the input must be of a float type, not {0}", x->elem());
  const Shape zeros(x->rank(), 0);
  for (int64_t distance = 1; distance < extent && !c.failed(); distance *= 2) {
    Node *shifted =
        c.pad(c.slice(x, axis, 0, extent - distance),
              compose::spliceShape(zeros, axis, 1, {distance}), zeros, Scalar::lowest(x->elem()));
    x = c.map(x, shifted, compose::logAddExp);
  }
  c.setResult(input.withNode(x));
}

} // namespace

ArrayRef<Operator> getReductionOperators() {
  static const Operator operators[] = {
      {"ArgMax", 1, importArgMinMax<ReductionKind::Max>},
      {"ArgMin", 1, importArgMinMax<ReductionKind::Min>},
      {"CumProd", 26, importCumulative<ReductionKind::Product>},
      {"CumSum", 11, importCumulative<ReductionKind::Sum>},
      {"LogCumSumExp", 29, importLogCumSumExp},
      {"ReduceL1", 1, importReduceSumOf<abs>},
      {"ReduceL2", 1, importReduceL2},
      {"ReduceLogSum", 1, importReduceLogSum},
      {"ReduceLogSumExp", 1, importReduceLogSumExp},
      {"ReduceMax", 1, importReduce<ReductionKind::Max>},
      {"ReduceMean", 1, importReduceMean},
      {"ReduceMin", 1, importReduce<ReductionKind::Min>},
      {"ReduceProd", 1, importReduce<ReductionKind::Product>},
      {"ReduceSum", 1, importReduce<ReductionKind::Sum>},
      {"ReduceSumSquare", 1, importReduceSumOf<square>},
  };
  return operators;
}

} // namespace ingot::importer::onnx
