// Builds small graphs with random weights, for tests that rewrite them.
#pragma once

#include "TestSupport.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Interpreter/Interpreter.h"

namespace ingot::test {

template <typename Kind> std::vector<Node *> findNodes(const Graph &graph) {
  std::vector<Node *> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node *node) { return !node->is<Kind>(); });
  return nodes;
}

class GraphFixture : public testing::Test {
protected:
  int64_t drawInteger(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  }

  Tensor normal(ShapeRef shape, double deviation = 1) {
    return evaluateMap(Expr::operand(0, ElemType::F32) * deviation,
                       makeRandomTensor({ElemType::F32, Shape(shape)}, random), shape);
  }

  Node *input(ShapeRef shape, ElemType elem = ElemType::F32) {
    return b.input("in" + std::to_string(graph.inputs().size()), {elem, Shape(shape)});
  }
  void output(Node *value) { b.output("out" + std::to_string(graph.outputs().size()), value); }
  Node *constant(ShapeRef shape, double deviation = 1) {
    return b.constant(normal(shape, deviation));
  }

  /// Starts a new node of the source model, named after its kind and position.
  void source(const std::string &opType) {
    b.origin = {{opType + std::to_string(sources++), opType}};
  }

  /// Padded so that a stride of 1 keeps the size.
  Node *conv(Node *x, int64_t channels, int64_t size = 1, int64_t stride = 1, int64_t groups = 1) {
    source("Conv");
    Window window = Window::fromKernel({size, size});
    window.strides = {stride, stride};
    window.padBefore = window.padAfter = {size / 2, size / 2};
    const int64_t depth = x->dim(1) / groups;
    Node *weights = constant({channels, depth, size, size}, 1 / std::sqrt(depth * size * size));
    return b.conv(x, weights, constant({channels}, 0.2), {window, groups});
  }
  Node *dense(Node *x, int64_t width) {
    source("MatMul");
    return b.matMul(x, constant({x->dim(-1), width}, 1 / std::sqrt(x->dim(-1))));
  }
  Node *relu(Node *x) {
    source("Relu");
    return b.map(x, [](const Expr &value) { return maximum(value, 0); });
  }
  Node *apply(ScalarOp op, ArrayRef<Node *> operands) {
    source(getName(op).str());
    return b.apply(op, operands);
  }
  Node *mean(Node *x, ShapeRef axes) {
    source("ReduceMean");
    Node *sum = b.reduce(x, ReductionKind::Sum, axes);
    return b.map(sum, [&](const Expr &total) { return total / (x->size() / sum->size()); });
  }

  std::vector<Tensor> drawInputs(const Graph &of) {
    std::vector<Tensor> values;
    for (const Node *port : of.inputs())
      values.push_back(makeRandomTensor(port->type(), random));
    return values;
  }

  /// The least SQNR among the outputs of `changed`, against those of `graph`.
  double computeMinSqnr(const Graph &changed, ArrayRef<Tensor> inputs) {
    EXPECT_EQ(getErrorMessage(b.takeError()), "");
    EXPECT_EQ(getErrorMessage(verify(changed)), "");
    const std::vector<Tensor> expected = unwrapOrFail(interpret(graph, inputs));
    const std::vector<Tensor> actual = unwrapOrFail(interpret(changed, inputs));
    double minValue = HUGE_VAL;
    for (auto [expectedOutput, actualOutput] : llvm::zip_equal(expected, actual)) {
      EXPECT_EQ(expectedOutput.type(), actualOutput.type());
      const double ratio = computeSqnr(expectedOutput, actualOutput);
      minValue = std::isnan(ratio) ? -HUGE_VAL : std::min(minValue, ratio);
    }
    return minValue;
  }

  void reset() { graph = Graph(); }

  std::mt19937_64 random{1};
  Graph graph;
  Builder b{graph};
  int sources = 0;
};

} // namespace ingot::test
