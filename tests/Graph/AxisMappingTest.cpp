#include "Optimizer/GraphFixture.h"

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/BatchAxes.h"

namespace ingot::test {
namespace {

class AxisMappingTest : public GraphFixture {
protected:
  Tensor slice(const Tensor &tensor, int64_t axis, int64_t index) {
    Graph scratch;
    Builder builder(scratch);
    builder.output("y", builder.slice(builder.constant(tensor), axis, index, 1));
    return unwrapOrFail(interpret(scratch, {}))[0];
  }

  /// Changing operand 0 at all other indices must leave each mapped slice of the result unchanged.
  /// Returns the result axis of each operand axis, or -1.
  Shape checkMappings(const Node &node) {
    std::vector<Tensor> operands;
    for (const Node *operand : node.operands())
      operands.push_back(operand->constant() ? *operand->constant() : normal(operand->shape()));
    const Tensor original = operands[0], expected = unwrapOrFail(evaluate(node, operands));
    Shape resultAxes;
    for (int64_t axis = 0; axis < original.rank(); ++axis) {
      const std::optional<AxisMapping> mapping = mapAxis(node, 0, axis);
      resultAxes.push_back(mapping ? mapping->resultAxis : -1);
      for (int64_t i = 0; mapping && i < mapping->count; ++i) {
        const Expr isRead =
            equal(Expr::index(axis), mapping->operandStart + i * mapping->operandStep);
        operands[0] = evaluateMap(select(isRead, Expr::operand(0, ElemType::F32), 100), original,
                                  original.shape());
        EXPECT_EQ(slice(unwrapOrFail(evaluate(node, operands)), mapping->resultAxis,
                        mapping->resultStart + i),
                  slice(expected, mapping->resultAxis, mapping->resultStart + i));
      }
    }
    return resultAxes;
  }
};

TEST_F(AxisMappingTest, MappedSlicesDependOnlyOnTheirSource) {
  Node *x = input({2, 3, 4, 5});
  const std::pair<Node *, Shape> cases[] = {
      {b.apply(ScalarOp::Add, {x, input({6, 1, 3, 1, 1})}), {1, 2, 3, 4}},
      {b.transpose(x, {3, 0, 2, 1}), {1, 3, 2, 0}},
      {b.slice(x, 3, 4, 2, -2), {0, 1, 2, 3}},
      {b.reshape(x, {6, 4, 1, 5}), {-1, -1, 1, 3}},
      {b.concat({x, x}, 1), {0, 1, 2, 3}},
      {b.pad(x, {0, 1, 0, 2}, {0, 0, 1, 0}, Scalar()), {0, 1, 2, 3}},
      {b.gather(x, b.constant(Tensor::from<int64_t>({1, 2}, {2, 0})), 1), {0, -1, 3, 4}},
      {b.reduce(x, ReductionKind::Sum, {2}), {0, 1, -1, 3}},
      {b.add(op::Softmax{1}, x), {0, -1, 2, 3}},
      {b.add(op::Normalize{2, 0}, x), {0, 1, -1, -1}},
      {b.add(op::Pool{ReductionKind::Max, Window::fromKernel({2, 2})}, x), {0, 1, -1, -1}},
      {conv(x, 3, 3), {0, -1, -1, -1}},
      {conv(x, 3, 3, 1, 3), {0, 1, -1, -1}},
      {dense(x, 5), {0, 1, 2, -1}}};
  for (const auto &[node, expected] : cases)
    EXPECT_EQ(checkMappings(*node), expected) << getName(node->op()).str();
}

TEST_F(AxisMappingTest, SlicedAndIndexedAxesAreNotPreserved) {
  Node *x = input({2, 3});
  EXPECT_EQ(findPreservedAxis(*b.slice(x, 1, 0, 2), 0, 1), std::nullopt);
  EXPECT_EQ(findPreservedAxis(*b.slice(x, 1, 2, 3, -1), 0, 1), std::nullopt);
  EXPECT_EQ(findSourceAxis(*b.transpose(x, {1, 0}), 0, 0), 1);
  Node *indexed = b.map(x, [](const Expr &v) { return v + cast(Expr::index(0), v.type()); });
  EXPECT_EQ(findPreservedAxis(*indexed, 0, 0), std::nullopt);
}

TEST_F(AxisMappingTest, BatchAxisSurvivesMergingAndSplitting) {
  Node *x = input({4, 6, 8});
  Node *rows = dense(b.reshape(x, {24, 8}), 8);
  Node *timeMajor = b.transpose(b.reshape(rows, {4, 6, 8}), {1, 0, 2});
  Node *mixed = b.reduce(x, ReductionKind::Sum, {0});
  const auto axes = findBatchAxes(graph, 4);
  EXPECT_EQ(axes.at(rows).blockSize, 6);
  EXPECT_EQ(std::pair(axes.at(timeMajor).axis, axes.at(timeMajor).blockSize), std::pair(1L, 1L));
  EXPECT_FALSE(axes.contains(mixed));
}

} // namespace
} // namespace ingot::test
