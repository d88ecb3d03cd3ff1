// A pointwise convolution with a stride reads only a grid of its input's pixels. If every user of a
// Map or Conv reads the same grid, then only that grid is computed, and so on up the graph.
#include "Passes.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot::passes {
namespace {

const Window *getWindow(const Node &node) {
  if (const auto *conv = node.as<op::Conv>())
    return &conv->window;
  return node.is<op::Pool>() ? &node.as<op::Pool>()->window : nullptr;
}

class StrideHoister {
public:
  explicit StrideHoister(Graph &graph) : graph(graph) {}

  bool run() {
    graph.removeDeadNodesAndSort();
    const std::vector<Node *> nodes = graph.nodes();
    for (Node *node : llvm::reverse(nodes))
      if (Shape grid = gridReadFrom(*node); countElements(grid) > 1)
        grids[node] = grid;
    if (grids.empty())
      return false;
    SmallVector<std::pair<Node *, Node *>> replacements;
    for (Node *node : nodes) {
      Builder builder(graph, node->origin);
      if (grids.contains(node))
        sampled[node] = getWindow(*node) ? rewindowed(builder, *node) : sampledMap(builder, *node);
      else if (getWindow(*node) && grids.contains(node->operand(0)))
        replacements.emplace_back(node, rewindowed(builder, *node));
      llvm::cantFail(builder.takeError());
    }
    for (auto [from, to] : replacements)
      graph.replace(from, to);
    graph.removeDeadNodesAndSort();
    return true;
  }

private:
  /// The strides of a window, once it computes only its own grid.
  Shape stridesOf(const Node &node) const {
    Shape strides = getWindow(node)->strides;
    for (auto [stride, step] : llvm::zip(strides, grids.lookup(&node)))
      stride *= step;
    return strides;
  }

  /// Empty if `user` may read every pixel.
  Shape gridReadBy(const Node &user, const Node &x) const {
    if (user.is<op::Map>())
      return user.shape() == x.shape() ? grids.lookup(&user) : Shape();
    const Window *window = getWindow(user);
    if (!window || countElements(window->kernel) != 1 || window->hasPadding() ||
        llvm::is_contained(user.operands().drop_front(), &x))
      return {};
    return stridesOf(user);
  }

  Shape gridReadFrom(const Node &node) const {
    const auto *map = node.as<op::Map>();
    if (node.size() == 0 || (map ? map->body.contains(ScalarOp::Index) : !getWindow(node)))
      return {};
    auto expected = llvm::map_to_vector<2>(
        node.users(), [&](const Node *user) { return gridReadBy(*user, node); });
    return llvm::all_equal(expected) ? expected.front() : Shape();
  }

  Node *rewindowed(Builder &builder, const Node &node) const {
    SmallVector<Node *> operands(node.operands());
    Shape strides = stridesOf(node);
    if (Node *input = sampled.lookup(operands[0])) {
      operands[0] = input;
      llvm::fill(strides, 1);
    }
    Op op = node.op();
    (node.is<op::Conv>() ? std::get<op::Conv>(op).window : std::get<op::Pool>(op).window).strides =
        strides;
    return builder.add(op, operands);
  }

  Node *sampledMap(Builder &builder, const Node &node) const {
    const Shape &grid = grids.at(&node);
    auto subsampleShape = [&](Shape shape) {
      for (auto [extent, step] : llvm::zip(llvm::reverse(shape), llvm::reverse(grid)))
        extent = ceilDiv(extent, step);
      return shape;
    };
    auto sample = [&](Node *x) {
      if (Node *done = sampled.lookup(x))
        return done;
      op::View view = {Shape(x->rank(), 0), getAllAxes(x->rank()), Shape(x->rank(), 1)};
      for (auto [own, step] : llvm::zip(llvm::reverse(view.steps), llvm::reverse(grid)))
        own = step;
      return builder.view(x, subsampleShape(x->shape()), view);
    };
    return builder.map(llvm::map_to_vector(node.operands(), sample), node.as<op::Map>()->body,
                       subsampleShape(node.shape()));
  }

  Graph &graph;
  /// For each node that is read only on a grid, the grid's step along each spatial axis.
  llvm::DenseMap<const Node *, Shape> grids;
  llvm::DenseMap<const Node *, Node *> sampled;
};

} // namespace

bool hoistStrides(Graph &graph) { return StrideHoister(graph).run(); }

} // namespace ingot::passes
