#include "ProgramFixture.h"

#include "ingot/IR/Printer.h"
#include "ingot/IR/TargetInfo.h"
#include "ingot/IR/Verifier.h"

namespace ingot::test {
namespace {

using enum ElemType;
using ProgramTest = ProgramFixture;

TEST_F(ProgramTest, PrintsOperandRolesAndNestedRegions) {
  const BufferView input = addInput(matrix), condition = addInput(flag), output = addOutput(matrix);
  Kernel scan = makeScan(input, output);
  scan.origin = {{"c", "CumSum"}};
  program.body = {{While{condition, {{If{condition, {{scan}}, {}}}}}}};
  std::string text;
  llvm::raw_string_ostream(text) << program;
  EXPECT_EQ(text, R"(program: 0 bytes of weights, 0 bytes of workspace
  while io1+0 bool[] strides [] {
    if io1+0 bool[] strides [] {
      scan max  ; CumSum 'c'
        read input: io0+0 f32[4, 16] strides [16, 1]
        write output: io2+0 f32[4, 16] strides [16, 1]
    } else {
    }
  }
)");
}

TEST_F(ProgramTest, FlattensEachInstructionBeforeItsRegions) {
  const BufferView input = addInput(matrix), condition = addInput(flag), output = addOutput(matrix);
  program.body = {{If{condition, {{makeCopy(input, output)}}, {{makeScan(input, output)}}}},
                  {makeCopy(input, output)}};
  const If &branch = *program.body[0].as<If>();
  EXPECT_THAT(flattenInstructions(program.body),
              testing::ElementsAre(&program.body[0], &branch.thenRegion[0], &branch.elseRegion[0],
                                   &program.body[1]));
}

TEST_F(ProgramTest, ACloneHasItsOwnBuffers) {
  const BufferView weights = addBuffer(Buffer::Kind::Constant, matrix), condition = addInput(flag);
  program.body = {{While{condition, {{makeCopy(weights, addOutput(matrix))}}}}};
  program.weights = {weights.buffer};
  const Program copy = program.clone();
  EXPECT_EQ(getErrorMessage(verify(copy)), "");
  EXPECT_EQ(copy.weights[0], &copy.buffers[0]);
  EXPECT_EQ(copy.weights[0]->contents.data(), weights.data());
}

TEST_F(ProgramTest, SlicingAContractionMovesItsWeightsOnlyAlongBatchAxes) {
  const DotInstruction dot = {.input = F32, .weight = F32, .accumulator = F32, .lanes = 4};
  Kernel kernel = {.algorithm = algorithm::Contraction{.tiling = {.dot = dot, .batchRank = 1}},
                   .operands = {{OperandName::Input, addInput({F32, {2, 8, 5}})},
                                {OperandName::Weights, addInput({F32, {2, 1, 5, 4}})}},
                   .epilogue = Epilogue::makeStore(addOutput({F32, {2, 8, 4}})),
                   .multiplyAdds = 320,
                   .estimatedCycles = 160};
  kernel.slice(1, 6, 2);
  EXPECT_EQ(kernel.getOperand(OperandName::Input).offset, 6 * 5);
  EXPECT_EQ(kernel.getOperand(OperandName::Weights).offset, 0);
  kernel.slice(0, 1, 1);
  EXPECT_EQ(kernel.getOperand(OperandName::Weights).offset, 5 * 4);
  EXPECT_EQ(kernel.epilogue.output.shape, (Shape{1, 2, 4}));
  EXPECT_EQ(kernel.multiplyAdds, 40);
  EXPECT_EQ(kernel.estimatedCycles, 20);
}

TEST(HardwareInfo, SelectsTheFirstExactDotInstruction) {
  const HardwareInfo hardware = {
      .vectorBytes = 16,
      .dotInstructions = {
          {.opcode = 1, .input = U8, .weight = I8, .lanes = 4, .saturatesPairs = true},
          {.opcode = 2, .input = U8, .weight = I8, .lanes = 4, .rows = 2},
          {.opcode = 3, .input = U8, .weight = I8, .lanes = 4}}};
  EXPECT_EQ(hardware.selectDotInstruction(U8, I8, true).opcode, 1);
  EXPECT_EQ(hardware.selectDotInstruction(U8, I8, false).opcode, 2);
  EXPECT_EQ(hardware.selectDepthwiseInstruction(U8, I8, false).opcode, 3);
  const DotInstruction fallback = hardware.selectDotInstruction(I16, I8, true);
  EXPECT_EQ(fallback.opcode, multiplyAddOpcode);
  EXPECT_EQ(fallback.accumulator, I32);
  EXPECT_EQ(fallback.lanes, 4);
}

} // namespace
} // namespace ingot::test
