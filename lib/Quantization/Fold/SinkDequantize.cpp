#include "Passes.h"

#include "ingot/Graph/NodeTraits.h"

namespace ingot::fold {
namespace {

/// With leading axes of extent 1, up to `rank`.
Tensor withRank(const Tensor &tensor, int64_t rank) {
  Shape shape(rank - tensor.rank(), 1);
  shape.append(tensor.shape());
  return tensor.reshaped(shape);
}

/// Moves a scale or zero point through a node, given it in the rank of the node's operand.
class ParameterMover {
public:
  ParameterMover(Builder &builder, const Node &node, const Tensor &parameter)
      : builder(builder), node(node), from(node.operand(0)->shape()),
        parameter(withRank(parameter, std::ssize(from))) {}

  using Moved = std::optional<Tensor>;

  Moved operator()(op::View view) const {
    Shape shape = node.shape();
    for (auto [first, extent] : llvm::zip_equal(view.start, parameter.shape()))
      first = extent == 1 ? 0 : first;
    for (auto [extent, axis, step] : llvm::zip_equal(shape, view.axes, view.steps))
      if (step == 0 || parameter.shape()[axis] == 1)
        extent = 1;
    return *foldToConstant(builder, builder.view(builder.constant(parameter), shape, view))
                ->constant();
  }

  /// Expands the parameter over the fewest axes that the two shapes divide alike.
  Moved operator()(const op::Reshape &) const {
    const Shape &own = parameter.shape();
    auto varies = [](int64_t extent) { return extent != 1; };
    ShapeRef before = from.take_front(llvm::find_if(own, varies) - own.begin());
    ShapeRef after = from.take_back(llvm::find_if(llvm::reverse(own), varies) - own.rbegin());
    int64_t outer = countElements(before), inner = countElements(after);
    Shape shape = node.shape();
    size_t first = 0, last = shape.size();
    for (; outer % shape[first] == 0; ++first)
      outer /= std::exchange(shape[first], 1);
    for (; inner % shape[last - 1] == 0; --last)
      inner /= std::exchange(shape[last - 1], 1);
    ShapeRef middle = from.slice(before.size(), from.size() - before.size() - after.size());
    Tensor column =
        expandTensor(parameter.reshaped(ShapeRef(own).slice(before.size(), middle.size())), middle);
    return expandTensor(column.reshaped({column.size(), 1}), {outer, column.size(), inner})
        .reshaped(shape);
  }

  Moved operator()(const op::Gather &gather) const {
    Shape shape = parameter.shape();
    if (shape[gather.axis] != 1)
      return std::nullopt;
    shape.insert(shape.erase(shape.begin() + gather.axis), node.operand(1)->rank(), 1);
    return parameter.reshaped(shape);
  }

  Moved operator()(const op::Pool &) const {
    return countElements(ShapeRef(parameter.shape()).drop_front(2)) == 1 ? Moved(parameter)
                                                                         : std::nullopt;
  }

  /// Pad and Reduce.
  template <typename Other> Moved operator()(const Other &) const {
    for (auto [own, was, is] : llvm::zip_equal(parameter.shape(), from, node.shape()))
      if (own != 1 && was != is)
        return std::nullopt;
    return parameter;
  }

private:
  Builder &builder;
  const Node &node;
  ShapeRef from;
  Tensor parameter;
};

bool isPositive(const Tensor &scale) {
  return llvm::all_of(scale.values<float>(), [](float value) { return value > 0; });
}

/// Sums the integers, and counts the zero point once for each of them.
bool sinkThroughSum(Builder &builder, const Node &node, QdqOperands &x) {
  const auto *pool = node.as<op::Pool>();
  const int64_t count = pool ? countElements(pool->window.kernel) : x.input->size() / node.size();
  if (count > int64_t{INT32_MAX} >> (8 * getByteSize(x.zeroPoint.elem())) || x.zeroPoint.rank() > 0)
    return false;
  const Scalar zeroPoint = x.zeroPoint.get(0);
  Op sum = node.op();
  if (pool && zeroPoint.asInt() != 0) {
    Window &window = std::get<op::Pool>(sum).window;
    Shape before = {0, 0}, after = {0, 0}, none(window.kernel.size(), 0);
    before.append(std::exchange(window.padBefore, none));
    after.append(std::exchange(window.padAfter, none));
    x.input = builder.pad(x.input, before, after, zeroPoint);
  }
  x.input = builder.add(sum, x.input);
  x.zeroPoint = Tensor(Scalar(ElemType::I32, zeroPoint.asInt() * count));
  return true;
}

/// Applies `node` to the integers of `x`, whose parameters have been moved already.
bool sinkThrough(Builder &builder, const Node &node, QdqOperands &x) {
  Op op = node.op();
  if (const std::optional<ReductionKind> reduction = getReductionKind(node)) {
    if (reduction == ReductionKind::Sum)
      return sinkThroughSum(builder, node, x);
    if (reduction == ReductionKind::Product || !isPositive(x.scale))
      return false;
  } else if (auto *pad = std::get_if<op::Pad>(&op)) {
    if (pad->value.asDouble() != 0 || x.zeroPoint.rank() > 0)
      return false;
    pad->value = x.zeroPoint.get(0);
  }
  SmallVector<Node *> operands(node.operands());
  operands[0] = x.input;
  x.input = foldToConstant(builder, builder.add(op, operands, {x.input->elem(), node.shape()}));
  return true;
}

/// Looks up rows of a table that has a scale for each, and their scales with them.
Node *gatherRows(Builder &builder, const Node &node, const QdqOperands &table) {
  auto rowsOf = [&](Node *x) { return builder.add(node.op(), {x, node.operand(1)}); };
  Node *scales = rowsOf(builder.constant(withRank(table.scale, table.input->rank())));
  return builder.add(op::Dequantize{},
                     {rowsOf(table.input), scales, builder.constant(table.zeroPoint)});
}

Node *sink(Builder &builder, Node &node) {
  if (node.size() == 0)
    return nullptr;
  if (isContraction(node))
    return buildIntegerLayer(builder, node);
  if (!node.is<op::Reshape>() && !node.is<op::View>() && !node.is<op::Pad>() &&
      !node.is<op::Gather>() && !node.is<op::Pool>() && !node.is<op::Reduce>())
    return nullptr;
  std::optional<QdqOperands> x = QdqOperands::match<op::Dequantize>(*node.operand(0));
  // An accumulator is scaled where it is made, in its layer's epilogue.
  if (!x || (getByteSize(x->input->elem()) > 2 && !x->input->constant()))
    return nullptr;
  for (Tensor *parameter : {&x->scale, &x->zeroPoint}) {
    if (parameter->rank() == 0)
      continue;
    std::optional<Tensor> moved = std::visit(ParameterMover(builder, node, *parameter), node.op());
    if (!moved)
      return node.is<op::Gather>() && x->zeroPoint.rank() == 0 ? gatherRows(builder, node, *x)
                                                               : nullptr;
    *parameter = compactTensor(*moved);
  }
  return sinkThrough(builder, node, *x) ? x->build(builder, op::Dequantize{}) : nullptr;
}

} // namespace

bool sinkDequantize(Graph &graph) { return rewriteNodes(graph, sink); }

} // namespace ingot::fold
