#include "TestSupport.h"

#include "ingot/Backends/Compile.h"
#include "ingot/Graph/Builder.h"

#include <unistd.h>

namespace ingot::test {
namespace {

TEST(JitDeathTest, ThreadsWorkInAForkedChild) {
  std::mt19937_64 random;
  const Tensor input = makeRandomTensor({ElemType::F32, {256, 256}}, random);
  Graph graph;
  Builder builder(graph);
  Node *x = builder.input("x", input.type());
  builder.output("y", builder.matMul(x, builder.constant(input)));
  std::unique_ptr<JitExecutable> jit = unwrapOrFail(compileToJit(std::move(graph), {}, 3));
  const std::vector<Tensor> expected = unwrapOrFail(jit->run(input));

  auto runInChild = [&] {
    constexpr unsigned timeoutSeconds = 60;
    alarm(timeoutSeconds);
    const bool isEqual = unwrapOrFail(jit->run(input)) == expected;
    jit.reset();
    _exit(isEqual ? 0 : 1);
  };
  // This style forks without exec.
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(runInChild(), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace ingot::test
