#include "ProgramFixture.h"

#include "ingot/IR/Verifier.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

class Verifier : public ProgramFixture {
protected:
  std::string verifyBody(Region body) {
    program.body = std::move(body);
    return getErrorMessage(verify(program));
  }
  std::string verifyKernel(const Kernel &kernel) { return verifyBody({{kernel}}); }

  const BufferView input = addInput(matrix), condition = addInput(flag), output = addOutput(matrix),
                   temporary = addTemporary(matrix);
};

TEST_F(Verifier, AcceptsNestedControlFlow) {
  const Fork fork = {{{{makeCopy(temporary.slice(0, 0, 2), output.slice(0, 0, 2))}},
                      {{makeCopy(temporary.slice(0, 2, 2), output.slice(0, 2, 2))}}}};
  const If branch = {condition, {{fork}}, {{TableLoop{{{makeScan(temporary, output)}}}}}};
  EXPECT_EQ(verifyBody({{makeCopy(input, temporary)}, {While{condition, {{branch}}}}}), "");
}

TEST_F(Verifier, RejectsOperandsThatDifferFromTheSignature) {
  Kernel kernel = makeScan(input, output);
  kernel.origin = {{"cumulative", "CumSum"}};
  kernel.operands.push_back({OperandName::Bias, input});
  EXPECT_EQ(verifyKernel(kernel), "kernel from CumSum 'cumulative': operand 'bias' is unexpected");
  kernel.operands.erase(kernel.operands.begin());
  EXPECT_THAT(verifyKernel(kernel), HasSubstr("operand 'input' is missing"));
}

TEST_F(Verifier, RejectsAnOperandWithOtherRowsThanTheOutput) {
  Kernel kernel = makeScan(input.slice(0, 0, 3), output);
  kernel.algorithm = algorithm::Normalize{.epsilon = 1e-5, .center = true};
  EXPECT_THAT(verifyKernel(kernel), HasSubstr("does not share 1 axes"));
}

TEST_F(Verifier, RejectsIllTypedEpilogues) {
  auto verifyWithBody = [&](const Expr &body) {
    Kernel kernel = makeCopy(input, output);
    kernel.epilogue.body = body;
    return verifyKernel(kernel);
  };
  EXPECT_THAT(verifyWithBody(Expr(ElemType::I32, 1)), HasSubstr("computes i32"));
  EXPECT_THAT(verifyWithBody(Expr::operand(1, ElemType::F32)), HasSubstr("reads operand 1 of 1"));
  EXPECT_THAT(verifyWithBody(cast(Expr::operand(0, ElemType::I32), ElemType::F32)),
              HasSubstr("as i32"));
  EXPECT_THAT(verifyWithBody(cast(Expr::index(0), ElemType::F32)), HasSubstr("Index"));
  EXPECT_THAT(verifyKernel(makeCopy(input.slice(1, 0, 8), output)), HasSubstr("has shape [4, 8]"));

  Kernel scan = makeScan(input, output);
  scan.epilogue.body = -scan.epilogue.body;
  EXPECT_THAT(verifyKernel(scan), HasSubstr("takes no epilogue"));
}

TEST_F(Verifier, RejectsAccessesOutsideTheBuffer) {
  EXPECT_THAT(verifyKernel(makeCopy(input.slice(0, 1, 4), output)),
              HasSubstr("bytes [64, 320) of a buffer of 256"));
  EXPECT_THAT(verifyKernel(makeCopy(input, output.slice(1, -1, 16))), HasSubstr("bytes [-4, 252)"));
}

TEST_F(Verifier, CountsTheBytesThatADotInstructionReadsPastK) {
  using enum ElemType;
  const BufferView x = addInput({U8, {2, 3}});
  const DotInstruction dot = {.input = U8, .weight = I8, .accumulator = I32, .depth = 4};
  const Kernel kernel = {
      .algorithm = algorithm::Contraction{.tiling = {.dot = dot}},
      .operands = {{OperandName::Input, x},
                   {OperandName::Weights, addBuffer(Buffer::Kind::Constant, {I8, {1, 1, 4}})}},
      .epilogue = Epilogue::makeStore(addOutput({I32, {2, 1}}))};
  EXPECT_THAT(verifyKernel(kernel), HasSubstr("bytes [0, 7) of a buffer of 6"));
  x.buffer->bytes = 7;
  EXPECT_EQ(verifyKernel(kernel), "");
}

TEST_F(Verifier, RejectsWritesToReadOnlyBuffers) {
  EXPECT_THAT(verifyKernel(makeCopy(input, input)), HasSubstr("writes an input"));
  const Kernel softmax = {
      .algorithm = algorithm::Softmax{},
      .operands = {{OperandName::Input, input},
                   {OperandName::Exponentials, addBuffer(Buffer::Kind::Constant, matrix)}},
      .epilogue = Epilogue::makeStore(output)};
  EXPECT_THAT(verifyKernel(softmax), HasSubstr("a constant"));
}

TEST_F(Verifier, RejectsAReadBeforeAnyWrite) {
  EXPECT_THAT(verifyKernel(makeCopy(temporary, output)),
              HasSubstr("no earlier instruction writes"));
  const Kernel scatter = {.algorithm = algorithm::Scatter{},
                          .operands = {{OperandName::Indices, addInput({ElemType::I32, {4}})},
                                       {OperandName::Updates, input}},
                          .epilogue = Epilogue::makeStore(output)};
  EXPECT_THAT(verifyKernel(scatter), HasSubstr("no earlier instruction writes"));
  EXPECT_EQ(verifyBody({{makeCopy(input, output)}, {scatter}}), "");
}

TEST_F(Verifier, RejectsInvalidRegions) {
  EXPECT_THAT(verifyBody({{While{input, {}}}}), HasSubstr("not a single bool"));
  EXPECT_THAT(verifyBody({{TableLoop{{{While{condition, {}}}}}}}), HasSubstr("not a kernel"));
  Kernel parallel = makeCopy(input, output);
  parallel.isParallel = true;
  Fork fork;
  fork.branches.push_back({{parallel}});
  EXPECT_THAT(verifyBody({{fork}}), HasSubstr("is parallel"));
  EXPECT_THAT(verifyBody({{If{condition, {}, {{makeCopy(input, input)}}}}}),
              HasSubstr("writes an input"));
}

TEST_F(Verifier, RejectsABufferOfAnotherProgram) {
  Buffer foreign = *input.buffer;
  BufferView view = input;
  view.buffer = &foreign;
  EXPECT_THAT(verifyKernel(makeCopy(view, output)), HasSubstr("not in this program"));
}

TEST_F(Verifier, RejectsAPlannedBufferOutsideTheWorkspace) {
  program.body = {{makeCopy(input, temporary)}};
  program.workspaceBytes = 256;
  EXPECT_EQ(getErrorMessage(verifyPlanned(program)), "");
  temporary.buffer->byteOffset = 64;
  EXPECT_THAT(getErrorMessage(verifyPlanned(program)),
              HasSubstr("outside the workspace of 256 bytes"));
}

} // namespace
} // namespace ingot::test
