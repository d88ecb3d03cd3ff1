#include "Passes.h"

#include "llvm/ADT/Hashing.h"

#include <unordered_map>

namespace ingot::passes {
namespace {

auto getAttributes(const Window &w) {
  return std::tie(w.kernel, w.strides, w.dilations, w.padBefore, w.padAfter);
}
auto getAttributes(const op::Constant &op) { return std::tie(op.value); }
auto getAttributes(const op::View &op) { return std::tie(op.start, op.axes, op.steps); }
auto getAttributes(const op::Concat &op) { return op.axis; }
auto getAttributes(const op::Pad &op) { return std::tie(op.before, op.after, op.value); }
auto getAttributes(const op::Gather &op) { return op.axis; }
auto getAttributes(const op::Scatter &op) { return op.reduction; }
auto getAttributes(const op::Reduce &op) { return std::tie(op.reduction, op.axes); }
auto getAttributes(const op::Scan &op) { return std::tie(op.reduction, op.axis); }
auto getAttributes(const op::ArgSort &op) { return std::tie(op.axis, op.descending); }
auto getAttributes(const op::MatMul &op) { return op.inputZeroPoint; }
auto getAttributes(const op::Softmax &op) { return std::tie(op.axis, op.logarithm); }
auto getAttributes(const op::Normalize &op) {
  return std::tie(op.firstAxis, op.epsilon, op.center);
}
auto getAttributes(const op::Quantize &op) { return op.rounding; }
auto getAttributes(const op::Result &op) { return op.index; }
auto getAttributes(const op::Pool &op) {
  return std::tuple(op.reduction, getAttributes(op.window));
}
auto getAttributes(const op::Conv &op) {
  return std::tuple(op.groups, op.inputZeroPoint, getAttributes(op.window));
}

/// Inputs, outputs, observers and control flow are never equivalent.
bool areEquivalent(const Node &a, const Node &b) {
  if (a.op().index() != b.op().index() || a.type() != b.type() || a.operands() != b.operands())
    return false;
  return std::visit(
      [&]<typename T>(const T &op) {
        if constexpr (std::is_same_v<T, op::Map>)
          return op.body.isSameAs(b.as<T>()->body);
        else if constexpr (requires { getAttributes(op); })
          return getAttributes(op) == getAttributes(*b.as<T>());
        else
          return std::is_empty_v<T>;
      },
      a.op());
}

size_t computeHash(const Node &node) {
  // A prefix of a large constant is enough to distinguish it.
  constexpr size_t hashedBytes = 4096;
  llvm::hash_code hash =
      llvm::hash_combine(node.op().index(), node.elem(), ShapeRef(node.shape()), node.operands());
  if (const Tensor *value = node.constant())
    return llvm::hash_combine(hash, value->bytes().take_front(hashedBytes));
  if (const auto *view = node.as<op::View>())
    return llvm::hash_combine(hash, ShapeRef(view->start));
  if (const auto *map = node.as<op::Map>())
    for (const Expr &expr : map->body.postOrder())
      if (expr.is(ScalarOp::Literal))
        hash = llvm::hash_combine(hash, expr->literal.bits());
  return hash;
}

} // namespace

bool mergeDuplicates(Graph &graph) {
  std::unordered_map<size_t, SmallVector<Node *, 1>> seen;
  return rewriteNodes(graph, [&](Builder &, Node &node) -> Node * {
    SmallVector<Node *, 1> &similar = seen[computeHash(node)];
    for (Node *earlier : similar)
      if (areEquivalent(*earlier, node))
        return earlier;
    similar.push_back(&node);
    return nullptr;
  });
}

} // namespace ingot::passes
