// Small graphs, and simplified targets to lower them for.
#pragma once

#include "TestSupport.h"

#include "ingot/Graph/Builder.h"
#include "ingot/IR/Printer.h"
#include "ingot/Lowering/Lowering.h"
#include "ingot/Lowering/Passes.h"

namespace ingot::test {

/// An application core with 256-bit vectors, like one with AVX2 if `saturatesPairs` and like one
/// with AVX-VNNI if not.
inline TargetInfo makeVectorTarget(bool saturatesPairs = false, ElemType byteInput = ElemType::U8) {
  using enum ElemType;
  auto makeDot = [](DotOpcode opcode, ElemType input, ElemType weight) {
    return DotInstruction{.opcode = opcode,
                          .name = "dot",
                          .input = input,
                          .weight = weight,
                          .accumulator = isFloat(input) ? F32 : I32,
                          .lanes = 8,
                          .depth = 4 / getByteSize(input)};
  };
  DotInstruction bytes = makeDot(2, byteInput, I8);
  bytes.saturatesPairs = saturatesPairs;
  const DotCosts fused = {.issue = 0.5, .latency = 4};
  return {.hardware = {.vectorBytes = 32,
                       .accumulatorRegisters = 16,
                       .l1CacheBytes = 32 << 10,
                       .l2CacheBytes = 512 << 10,
                       .dotInstructions = {makeDot(1, F32, F32), bytes, makeDot(3, I16, I16)}},
          .costs = {.dotCosts = {{1, fused},
                                 {2, saturatesPairs ? DotCosts{.issue = 1} : fused},
                                 {3, fused}},
                    .loadsPerCycle = 2},
          .options = {.useThreads = true}};
}

/// A scalar core without caches, in firmware.
inline TargetInfo makeScalarTarget() {
  return {.hardware = {.accumulatorRegisters = 14},
          .costs = {.tradesMemoryForArithmetic = false},
          .options = {.optimizeForSize = true, .minimizeRam = true}};
}

/// Stride 1, and padded to keep the image's size.
inline Window makeSameWindow(int64_t size) {
  Window window = Window::fromKernel({size, size});
  window.padBefore = window.padAfter = {size / 2, size / 2};
  return window;
}

/// The kernels whose description starts with `prefix`.
inline std::vector<const Kernel *> findKernels(const Program &program, StringRef prefix) {
  std::vector<const Kernel *> kernels;
  walk(program.body, [&](const Instruction &instruction) {
    if (const auto *kernel = instruction.as<Kernel>();
        kernel && describeKernel(*kernel).starts_with(prefix))
      kernels.push_back(kernel);
  });
  return kernels;
}

class LoweringFixture : public testing::Test {
protected:
  Node *addInput(ElemType elem, ShapeRef shape) {
    return b.input("in" + std::to_string(graph.inputs().size()), {elem, Shape(shape)});
  }
  /// An [N, C, H, W] image that is channels-last in the caller's memory, and so needs no copy.
  Node *addImage(ElemType elem, int64_t channels, int64_t side) {
    return b.transpose(addInput(elem, {1, side, side, channels}), {0, 3, 1, 2});
  }
  Node *addConstant(ElemType elem, ShapeRef shape) {
    return b.constant(makeRandomTensor({elem, Shape(shape)}, random));
  }
  void addOutput(Node *value) { b.output("out" + std::to_string(graph.outputs().size()), value); }

  Node *addConv(Node *x, int64_t channels, int64_t size = 1, op::Conv conv = {}) {
    conv.window = makeSameWindow(size);
    const ElemType weight = isFloat(x->elem()) ? x->elem() : ElemType::I8;
    return b.conv(x, addConstant(weight, {channels, x->dim(1) / conv.groups, size, size}), nullptr,
                  conv);
  }
  Node *addRelu(Node *x) {
    return b.map(x, [](const Expr &v) { return maximum(v, 0); });
  }
  Node *addRequantize(Node *accumulators) {
    return b.map(accumulators,
                 [](const Expr &v) { return saturatingCast(shiftRight(v, 9), ElemType::U8); });
  }

  /// Runs the graph passes, which change `graph`, and lowers it.
  Program lowerGraph(const TargetInfo &target) {
    EXPECT_EQ(getErrorMessage(b.takeError()), "");
    runLoweringPasses(graph, target);
    return lowerToProgram(graph, FusionPlan(graph), target, getDefaultGoal(target));
  }

  std::mt19937_64 random{1};
  Graph graph;
  Builder b{graph};
};

} // namespace ingot::test
