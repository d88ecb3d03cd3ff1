// Adds type-checked nodes to a graph.
#pragma once

#include "ingot/Graph/Graph.h"
#include "ingot/Support/Error.h"

namespace ingot {

/// A call that is invalid records an error and returns a scalar poison value, as does every call
/// after it, so that a composition reads as straight-line code and is checked once, with
/// takeError(). Axes may be negative, counting from the end. A call that would change nothing adds
/// no node.
class Builder {
public:
  explicit Builder(Graph &graph, SourceLocation origin = {})
      : origin(std::move(origin)), target(graph) {}

  Graph &graph() const { return target; }
  bool failed() const { return failure.has_value(); }
  Error takeError();
  /// Records an error, unless there is one already.
  Node *fail(Error error);
  template <typename... Values> Node *fail(const char *format, Values &&...values) {
    return fail(makeError(format, std::forward<Values>(values)...));
  }
  /// `axis` made non-negative. One outside the rank records an error and gives 0.
  int64_t resolveAxis(int64_t axis, int64_t rank);

  /// Any primitive. See inferType() for `declared`.
  Node *add(Op op, ArrayRef<Node *> operands, const TensorType &declared = {});

  Node *input(StringRef name, const TensorType &type);
  Node *output(StringRef name, Node *value);
  Node *constant(Tensor value);
  template <typename T> Node *scalar(ElemType type, T value) {
    return constant(Tensor(Scalar(type, value)));
  }

  /// A map over the broadcast of its operands' shapes and `shape`.
  Node *map(ArrayRef<Node *> operands, const Expr &body, ShapeRef shape = {});
  /// `map(std::array{x, y}, [](Expr a, Expr b) { return a + b; })`
  template <size_t Count, typename Body>
  Node *map(const std::array<Node *, Count> &operands, Body &&body, ShapeRef shape = {})
    requires(!std::is_convertible_v<Body, Expr>)
  {
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return map(operands, Expr(body(Expr::operand(Index, operands[Index]->elem())...)), shape);
    }(std::make_index_sequence<Count>());
  }
  /// `map(x, [](Expr a) { return maximum(a, 0); })`
  Node *map(Node *x, function_ref<Expr(Expr)> body);
  Node *map(Node *x, Node *y, function_ref<Expr(Expr, Expr)> body);
  Node *map(Node *x, Node *y, Node *z, function_ref<Expr(Expr, Expr, Expr)> body);
  Node *apply(ScalarOp op, ArrayRef<Node *> operands);
  Node *cast(Node *x, ElemType to);
  Node *fill(ShapeRef shape, Scalar value);
  /// Each element's coordinate along `axis`.
  Node *iota(ShapeRef shape, int64_t axis, ElemType type = ElemType::I64);

  Node *reshape(Node *x, ShapeRef shape);
  Node *view(Node *x, ShapeRef shape, op::View view);
  Node *transpose(Node *x, ShapeRef order);
  /// `count` elements along `axis`, from `start`, `step` apart.
  Node *slice(Node *x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
  Node *broadcast(Node *x, ShapeRef shape);
  Node *concat(ArrayRef<Node *> parts, int64_t axis);
  Node *pad(Node *x, ShapeRef before, ShapeRef after, Scalar value);
  Node *gather(Node *data, Node *indices, int64_t axis);
  Node *reduce(Node *x, ReductionKind reduction, ShapeRef axes);

  /// `bias` may be null.
  Node *conv(Node *x, Node *weights, Node *bias, op::Conv conv);
  Node *matMul(Node *x, Node *weights, Node *bias = nullptr, op::MatMul matMul = {});

  /// Every result of a node that has several.
  SmallVector<Node *> results(Node *node);

  /// Given to each new node.
  SourceLocation origin;

private:
  Node *makePoison();

  Graph &target;
  std::optional<std::string> failure;
};

/// Applies `rule` to each live node, operands first, with a builder that has the node's origin. A
/// result other than null replaces the node, and must not use it. Nodes that the rule creates are
/// not visited, and bodies are not entered. Returns whether anything changed.
bool rewriteNodes(Graph &graph, function_ref<Node *(Builder &, Node &)> rule);

/// Visits the bodies inside `graph`, innermost first, and then `graph`.
void forEachGraph(Graph &graph, function_ref<void(Graph &)> visit);

/// An Operand expression for each node.
SmallVector<Expr> makeOperandExprs(ArrayRef<Node *> operands);

} // namespace ingot
