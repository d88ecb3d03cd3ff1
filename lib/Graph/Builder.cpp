#include "ingot/Graph/Builder.h"

namespace ingot {

Error Builder::takeError() {
  if (!failure)
    return Error::success();
  return llvm::createStringError(*std::exchange(failure, std::nullopt));
}

Node *Builder::fail(Error error) {
  std::string message = llvm::toString(std::move(error));
  if (!failure)
    failure = std::move(message);
  return makePoison();
}

Node *Builder::makePoison() { return target.add(op::Constant{Tensor(Scalar())}, {}, {}); }

int64_t Builder::resolveAxis(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank)
    return axis < 0 ? axis + rank : axis;
  fail("axis {0} is outside a tensor of rank {1}", axis, rank);
  return 0;
}

Node *Builder::add(Op op, ArrayRef<Node *> operands, const TensorType &declared) {
  if (failed())
    return makePoison();
  Expected<TensorType> type = inferType(op, operands, declared);
  if (!type)
    return fail(type.takeError());
  Node *node = target.add(std::move(op), operands, std::move(*type));
  node->origin = origin;
  return node;
}

Node *Builder::input(StringRef name, const TensorType &type) {
  return add(op::Input{name.str()}, {}, type);
}

Node *Builder::output(StringRef name, Node *value) { return add(op::Output{name.str()}, value); }

Node *Builder::constant(Tensor value) { return add(op::Constant{std::move(value)}, {}); }

Node *Builder::map(ArrayRef<Node *> operands, const Expr &body, ShapeRef shape) {
  Shape result(shape);
  for (Node *operand : operands) {
    std::optional<Shape> merged = broadcastShapes(result, operand->shape());
    if (!merged)
      return fail("shapes {0} and {1} do not broadcast", toString(result),
                  toString(operand->shape()));
    result = *merged;
  }
  if (body.is(ScalarOp::Operand) && operands[body->index]->shape() == result)
    return operands[body->index];
  return add(op::Map{body}, operands, {body.type(), result});
}

Node *Builder::map(Node *x, function_ref<Expr(Expr)> body) { return map(std::array{x}, body); }

Node *Builder::map(Node *x, Node *y, function_ref<Expr(Expr, Expr)> body) {
  return map(std::array{x, y}, body);
}

Node *Builder::map(Node *x, Node *y, Node *z, function_ref<Expr(Expr, Expr, Expr)> body) {
  return map(std::array{x, y, z}, body);
}

Node *Builder::apply(ScalarOp op, ArrayRef<Node *> operands) {
  return map(operands, Expr::apply(op, makeOperandExprs(operands)));
}

Node *Builder::cast(Node *x, ElemType to) {
  return map(x, [&](const Expr &value) { return ingot::cast(value, to); });
}

Node *Builder::fill(ShapeRef shape, Scalar value) {
  return map(ArrayRef<Node *>(), Expr(value), shape);
}

Node *Builder::iota(ShapeRef shape, int64_t axis, ElemType type) {
  Expr index =
      Expr::index(resolveAxis(axis, std::ssize(shape)), isInteger(type) ? type : ElemType::I32);
  return map(ArrayRef<Node *>(), ingot::cast(index, type), shape);
}

Node *Builder::reshape(Node *x, ShapeRef shape) {
  return shape == ShapeRef(x->shape()) ? x : add(op::Reshape{}, x, {x->elem(), Shape(shape)});
}

Node *Builder::view(Node *x, ShapeRef shape, op::View view) {
  bool identity = shape == ShapeRef(x->shape()) && view.start == Shape(x->rank(), 0);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    identity = identity && (extent == 1 || (view.axes[axis] == axis && view.steps[axis] == 1));
    // A step that is never taken may be huge, and must not reach stride arithmetic.
    if (extent <= 1 && view.steps[axis] != 0)
      view.steps[axis] = 1;
  }
  return identity ? x : add(std::move(view), x, {x->elem(), Shape(shape)});
}

Node *Builder::transpose(Node *x, ShapeRef order) {
  Shape axes = getAllAxes(x->rank());
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()))
    return fail("{0} is not an order of the axes of {1}", toString(order), x->type());
  return view(x, permute(x->shape(), order),
              {Shape(x->rank(), 0), Shape(order), Shape(x->rank(), 1)});
}

Node *Builder::slice(Node *x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  axis = resolveAxis(axis, x->rank());
  if (failed())
    return makePoison();
  op::View sliced = {Shape(x->rank(), 0), getAllAxes(x->rank()), Shape(x->rank(), 1)};
  Shape shape = x->shape();
  sliced.start[axis] = count == 0 ? 0 : start;
  sliced.steps[axis] = step;
  shape[axis] = count;
  return view(x, shape, std::move(sliced));
}

Node *Builder::broadcast(Node *x, ShapeRef shape) {
  if (broadcastShapes(x->shape(), shape) != Shape(shape))
    return fail("{0} does not broadcast to {1}", x->type(), toString(shape));
  Shape axes(shape.size() - x->rank(), 0);
  axes.append(getAllAxes(x->rank()));
  Shape steps = broadcastStrides(x->shape(), Shape(x->rank(), 1), std::ssize(shape));
  return view(x, shape, {Shape(x->rank(), 0), axes, steps});
}

Node *Builder::concat(ArrayRef<Node *> parts, int64_t axis) {
  if (parts.empty())
    return fail("there is nothing to join");
  axis = resolveAxis(axis, parts[0]->rank());
  return parts.size() == 1 ? parts[0] : add(op::Concat{axis}, parts);
}

Node *Builder::pad(Node *x, ShapeRef before, ShapeRef after, Scalar value) {
  Shape none(x->rank(), 0);
  if (before == ShapeRef(none) && after == ShapeRef(none))
    return x;
  return add(op::Pad{Shape(before), Shape(after), value.cast(x->elem())}, x);
}

Node *Builder::gather(Node *data, Node *indices, int64_t axis) {
  return add(op::Gather{resolveAxis(axis, data->rank())}, {data, indices});
}

Node *Builder::reduce(Node *x, ReductionKind reduction, ShapeRef axes) {
  Shape resolved;
  for (int64_t axis : axes)
    resolved.push_back(resolveAxis(axis, x->rank()));
  llvm::sort(resolved);
  resolved.erase(llvm::unique(resolved), resolved.end());
  if (resolved.empty())
    return cast(x, getAccumulatorType(reduction, x->elem()));
  return add(op::Reduce{reduction, resolved}, x);
}

Node *Builder::conv(Node *x, Node *weights, Node *bias, op::Conv conv) {
  return add(std::move(conv), ArrayRef<Node *>({x, weights, bias}).drop_back(bias ? 0 : 1));
}

Node *Builder::matMul(Node *x, Node *weights, Node *bias, op::MatMul matMul) {
  return add(matMul, ArrayRef<Node *>({x, weights, bias}).drop_back(bias ? 0 : 1));
}

SmallVector<Node *> Builder::results(Node *node) {
  const int64_t count = node->is<op::NonMaxSuppression>() ? 2
                        : node->hasResults() ? std::ssize(node->bodies().front()->outputs())
                                             : 0;
  return llvm::map_to_vector(getAllAxes(count),
                             [&](int64_t index) { return add(op::Result{index}, node); });
}

bool rewriteNodes(Graph &graph, function_ref<Node *(Builder &, Node &)> rule) {
  graph.removeDeadNodesAndSort();
  bool changed = false;
  for (Node *node : graph.nodes()) {
    if (node->users().empty())
      continue;
    Builder builder(graph, node->origin);
    Node *replacement = rule(builder, *node);
    if (Error error = builder.takeError())
      llvm::reportFatalInternalError(
          withContext(std::move(error), "rewriting " + toString(node->origin)));
    if (replacement && replacement != node) {
      graph.replace(node, replacement);
      changed = true;
    }
  }
  graph.removeDeadNodesAndSort();
  return changed;
}

void forEachGraph(Graph &graph, function_ref<void(Graph &)> visit) {
  for (Node *node : graph.nodes())
    for (Graph *body : node->bodies())
      forEachGraph(*body, visit);
  visit(graph);
}

SmallVector<Expr> makeOperandExprs(ArrayRef<Node *> operands) {
  SmallVector<Expr> exprs;
  for (Node *operand : operands)
    exprs.push_back(Expr::operand(std::ssize(exprs), operand->elem()));
  return exprs;
}

} // namespace ingot
