#include "TestSupport.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Graph/Printer.h"

namespace ingot {
namespace {

using enum ElemType;
using test::getErrorMessage;
using testing::HasSubstr;

template <typename T> std::string formatProfile(const T &value) {
  return llvm::formatv("{0}", value);
}

class GraphTest : public testing::Test {
protected:
  Graph graph;
  Builder b{graph};
  Node *x = b.input("x", {F32, {1, 4, 8, 8}});
};

TEST(Expr, PrintsASharedSubexpressionOnce) {
  Expr sum = Expr::operand(0, F32) + cast(Expr::index(1), F32);
  EXPECT_EQ(formatProfile(sum * sum - 0.5),
            "t0 = add($0, cast<f32>(index(1))); sub(mul(t0, t0), 0.5)");
}

TEST(Expr, SharingKeepsTraversalLinear) {
  auto doubled = [](Expr value) {
    for (int i = 0; i < 200; ++i)
      value = value + value;
    return value;
  };
  Expr original = doubled(Expr::operand(0, I32));
  EXPECT_EQ(original.postOrder().size(), 201);
  EXPECT_TRUE(original.substitute({Expr(I32, 1)}).isSameAs(doubled(Expr(I32, 1))));
  EXPECT_FALSE(original.isSameAs(doubled(Expr(I32, 1))));
}

TEST(Expr, VerifyNamesTheIllTypedOperation) {
  EXPECT_THAT(getErrorMessage(exp(Expr(I32, 1)).verify()), HasSubstr("'exp'"));
  EXPECT_THAT(getErrorMessage((Expr(F32, 1) + Expr(F64, 1)).verify()), HasSubstr("f32, f64"));
  EXPECT_THAT(getErrorMessage((-Expr(F16, 1)).verify()), HasSubstr("f16"));
}

TEST_F(GraphTest, InfersTheShapeOfAConvolution) {
  Window window = {{3, 3}, {2, 1}, {1, 2}, {1, 0}, {1, 0}};
  Node *y = b.conv(x, b.constant(Tensor(F32, {6, 2, 3, 3})), nullptr, {window, 2});
  EXPECT_EQ(formatProfile(y->type()), "f32[1, 6, 4, 4]");
  EXPECT_EQ(y->multiplyAdds(), 96 * 18);
}

TEST_F(GraphTest, KeepsTheFirstError) {
  b.reduce(b.slice(x, 1, 2, 3), ReductionKind::Sum, {9});
  EXPECT_THAT(getErrorMessage(b.takeError()), HasSubstr("reach outside"));
  EXPECT_FALSE(b.failed());
}

TEST_F(GraphTest, AddsNoNodeThatChangesNothing) {
  EXPECT_EQ(b.transpose(x, {0, 1, 2, 3}), x);
  EXPECT_EQ(b.slice(x, -1, 0, 8), x);
  EXPECT_EQ(b.cast(b.reshape(b.broadcast(x, x->shape()), x->shape()), F32), x);
  EXPECT_EQ(graph.nodes().size(), 1);
}

TEST_F(GraphTest, RewritingReplacesUsesAndDropsDeadNodes) {
  Node *negated = b.apply(ScalarOp::Neg, b.apply(ScalarOp::Exp, x));
  negated->tensorName = "t";
  b.output("y", negated);
  Graph before = graph.clone();
  EXPECT_TRUE(rewriteNodes(graph, [&](Builder &builder, Node &node) {
    return &node == negated ? builder.apply(ScalarOp::Abs, x) : nullptr;
  }));
  EXPECT_EQ(getErrorMessage(verify(graph)), "");
  EXPECT_EQ(graph.nodes().size(), 3);
  EXPECT_EQ(x->getSingleUser()->tensorName, "t");
  EXPECT_EQ(before.nodes().size(), 4);
}

TEST_F(GraphTest, PrintsOneLinePerNode) {
  b.origin = {{"scale\n1", "Mul"}};
  b.output("y", b.apply(ScalarOp::Mul, {x, b.scalar(F32, 2)}));
  EXPECT_EQ(formatProfile(graph), R"(%0 = input "x" : f32[1, 4, 8, 8]
%1 = constant {2} : f32[]  // Mul 'scale\0A1'
%2 = map %0, %1 {mul($0, $1)} : f32[1, 4, 8, 8]  // Mul 'scale\0A1'
%3 = output %2 "y" : f32[1, 4, 8, 8]  // Mul 'scale\0A1'
)");
}

TEST_F(GraphTest, DotColoursByTypeAndKeepsNamesAsText) {
  b.origin = {{"a\"];\n\\N&lt;é\xff", "Cast"}};
  b.output("y", b.cast(x, I8));
  std::string dot;
  llvm::raw_string_ostream out(dot);
  printDot(out, graph);
  EXPECT_THAT(dot, HasSubstr(R"(Cast 'a\"]; \\N&amp;lt;é�'\n)"));
  EXPECT_THAT(dot, HasSubstr("lightskyblue"));
  EXPECT_THAT(dot, HasSubstr("palegreen"));
}

} // namespace
} // namespace ingot
