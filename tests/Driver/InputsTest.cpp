#include "ingot/Driver/Inputs.h"

#include "ModelFixture.h"
#include "ingot/Driver/Classify.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Inputs = ModelFixture;

constexpr StringRef twoStages = R"(g (float[2] a, float[2] b, float[2] c) => (float[2] y) {
  inner = Neg(a)
  difference = Sub(inner, b)
  y = Mul(difference, c)
})";

TEST_F(Inputs, ASubgraphTakesTheModelInputsThatItStillReads) {
  const auto model = openTextModel(twoStages);
  auto getNames = [&](const ImportOptions &options) {
    return llvm::map_to_vector(getUserInputs(*model, options),
                               [](const auto &input) { return input.name; });
  };
  EXPECT_THAT(getNames({}), ElementsAre("a", "b", "c"));
  EXPECT_THAT(getNames({.inputs = {{"inner"}}}), ElementsAre("b", "c", "inner"));
  EXPECT_THAT(getNames({.inputs = {{"difference"}}}), ElementsAre("c", "difference"));
  EXPECT_THAT(getNames({.inputs = {{"inner"}}, .outputNames = {"difference"}}),
              ElementsAre("b", "inner"));
}

TEST_F(Inputs, BindsTensorsToASubgraphInOrder) {
  const auto model = openTextModel(twoStages);
  PipelineOptions options = {.import = {.inputs = {{"inner"}}}, .backend = Backend::Interpreter};
  const std::vector tensors = {Tensor::from<float>({2}, {1, 2}), Tensor::from<float>({2}, {3, 4}),
                               Tensor::from<float>({2}, {10, 20})};
  EXPECT_THAT(getErrorMessage(bindInputTensors(*model, tensors[0], {"0"}, options.import)),
              HasSubstr("takes 3 inputs"));
  ASSERT_EQ(getErrorMessage(bindInputTensors(*model, tensors, {"0", "1", "2"}, options.import)),
            "");
  Graph graph = unwrapOrFail(importGraph(*model, options));
  const std::vector<Tensor> inputs = unwrapOrFail(getBoundInputs(graph, options.import));
  const auto executable = unwrapOrFail(makeExecutable(std::move(graph), options));
  EXPECT_THAT(unwrapOrFail(executable->run(inputs))[0].toDoubles(), ElementsAre(27, 72));
}

TEST_F(Inputs, ASampleMayLackTheBatchAxis) {
  const auto model = openTextModel("g (float[4, 3, T] x) => (float[4, 3, T] y) { y = Neg(x) }");
  const auto input = getUserInputs(*model, {})[0];
  EXPECT_EQ(formatDeclaredType(input), "f32[4, 3, T]");
  for (const Shape &sample : {Shape{3, 7}, Shape{1, 3, 7}, Shape{4, 3, 7}})
    EXPECT_EQ(inferInputShape(input, sample), Shape({4, 3, 7}));
  EXPECT_EQ(inferInputShape(input, {7, 3}), std::nullopt);
}

TEST(Ranking, BreaksTiesByIndexAndPutsNanLast) {
  auto getIndex = [](const RankedClass &entry) { return entry.index; };
  EXPECT_THAT(llvm::map_to_vector(rankTopClasses({NAN, 1, 2, 2, -1e30}, 9), getIndex),
              ElementsAre(2, 3, 1, 4, 0));
}

} // namespace
} // namespace ingot::test
