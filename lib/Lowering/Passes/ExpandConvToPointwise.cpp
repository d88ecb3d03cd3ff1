// A convolution to a few channels, such as the last one of an image generator, leaves most lanes
// idle. Its taps can fill them: a 1x1 convolution computes each pixel's contribution through each
// tap, and a map sums the shifted contributions.
#include "Passes.h"

#include "ingot/Graph/Builder.h"

#include <numeric>

namespace ingot {
namespace {

/// With more channels Winograd does better, and each tap is an operand of the map.
constexpr int64_t maxOutputChannels = 4, maxTaps = 49;
/// The cost of storing a vector or adding a shifted one, in dot instructions.
constexpr int64_t opsPerMove = 4;
constexpr double minSpeedup = 1.5;
/// The products are stored, so they should not be much larger than the input.
constexpr int64_t maxColumnsPerInput = 3;

const Window &getWindow(const Node *node) { return node->as<op::Conv>()->window; }
int64_t countTaps(const Node *node) { return countElements(getWindow(node).kernel); }

bool isNarrowConv(const Node *node, const Node *x) {
  const auto *conv = node->as<op::Conv>();
  return conv && node->operand(0) == x && !x->constant() && node->elem() == ElemType::F32 &&
         conv->groups == 1 && node->size() > 0 && node->dim(1) <= maxOutputChannels &&
         countTaps(node) <= maxTaps && countElements(conv->window.strides) == 1 &&
         llvm::all_of(node->operands().drop_front(), [](Node *part) { return part->constant(); });
}

/// A single tap, over the widest padding of any of them.
Window makePointwiseWindow(ArrayRef<Node *> convs) {
  Window pointwise = Window::fromKernel(Shape(convs[0]->rank() - 2, 1));
  for (const Node *conv : convs)
    for (size_t axis = 0; axis < pointwise.kernel.size(); ++axis) {
      pointwise.padBefore[axis] =
          std::max(pointwise.padBefore[axis], getWindow(conv).padBefore[axis]);
      pointwise.padAfter[axis] = std::max(pointwise.padAfter[axis], getWindow(conv).padAfter[axis]);
    }
  return pointwise;
}

int64_t countColumns(ArrayRef<Node *> convs) {
  return llvm::sum_of(llvm::map_range(convs, [](Node *c) { return countTaps(c) * c->dim(1); }));
}

bool isProfitable(const Node &x, ArrayRef<Node *> convs, int64_t lanes) {
  const int64_t inputs = x.dim(1), columns = countColumns(convs);
  const Shape pixels = makePointwiseWindow(convs).outputExtents(ShapeRef(x.shape()).drop_front(2));
  double directOps = 0, pointwiseOps = static_cast<double>(x.dim(0)) * countElements(pixels) *
                                       ceilDiv(columns, lanes) * (inputs + opsPerMove);
  for (const Node *conv : convs) {
    const double taps = static_cast<double>(conv->size()) / conv->dim(1) * countTaps(conv);
    directOps += taps * inputs * ceilDiv(conv->dim(1), lanes);
    pointwiseOps += taps * opsPerMove;
  }
  return minSpeedup * pointwiseOps < directOps && columns <= maxColumnsPerInput * inputs;
}

/// [columns, inputs, 1...], with a column for each output channel of each tap of each convolution.
Tensor makePointwiseWeights(const Node &x, ArrayRef<Node *> convs) {
  Shape shape = {countColumns(convs), x.dim(1)};
  shape.resize(x.rank(), 1);
  Tensor result(ElemType::F32, shape);
  float *next = result.mutableValues<float>().data();
  for (const Node *conv : convs) {
    const ArrayRef<float> weights = conv->operand(1)->constant()->values<float>();
    for (int64_t taps = countTaps(conv), tap = 0; tap < taps; ++tap)
      for (int64_t index = tap; index < std::ssize(weights); index += taps)
        *next++ = weights[index];
  }
  return result;
}

void expandConvs(Graph &graph, Node *x, ArrayRef<Node *> convs) {
  Builder b(graph);
  for (const Node *conv : convs)
    mergeOrigin(b.origin, conv->origin);
  const Window pointwise = makePointwiseWindow(convs);
  Node *products = b.conv(x, b.constant(makePointwiseWeights(*x, convs)), nullptr,
                          {.window = pointwise, .inputDensities = getInputDensities(*convs[0])});
  int64_t column = 0;
  for (Node *conv : convs) {
    b.origin = conv->origin;
    const Window &window = getWindow(conv);
    SmallVector<Node *> terms;
    forEachIndex(window.kernel, [&](ShapeRef tap) {
      Shape start = {0, std::exchange(column, column + conv->dim(1))};
      for (auto [axis, tapIndex] : llvm::enumerate(tap))
        start.push_back(pointwise.padBefore[axis] - window.padBefore[axis] +
                        tapIndex * window.dilations[axis]);
      terms.push_back(
          b.view(products, conv->shape(), {start, getAllAxes(x->rank()), Shape(x->rank(), 1)}));
    });
    if (const Node *bias = getBias(*conv)) {
      Shape perChannel = {conv->dim(1)};
      perChannel.resize(x->rank() - 1, 1);
      terms.push_back(b.constant(bias->constant()->reshaped(perChannel)));
    }
    const SmallVector<Expr> values = makeOperandExprs(terms);
    graph.replace(conv, b.map(terms, std::accumulate(values.begin() + 1, values.end(), values[0])));
  }
  llvm::cantFail(b.takeError());
}

} // namespace

void passes::expandConvToPointwise(Graph &graph, const TargetInfo &target) {
  graph.removeDeadNodesAndSort();
  for (Node *node : graph.nodes()) {
    if (node->users().empty() || !node->is<op::Conv>())
      continue;
    // The phases of a transposed convolution share their input, and can share their lanes.
    Node *x = node->operand(0);
    SmallVector<Node *> convs;
    llvm::copy_if(x->users(), std::back_inserter(convs),
                  [&](const Node *user) { return isNarrowConv(user, x); });
    if (!convs.empty() && isProfitable(*x, convs, target.hardware.getLaneCount(ElemType::F32)))
      expandConvs(graph, x, convs);
  }
  graph.removeDeadNodesAndSort();
}

} // namespace ingot
