#include "ingot/IR/TargetInfo.h"

namespace ingot {

static DotInstruction selectFirst(const HardwareInfo &hardware, ElemType input, ElemType weight,
                                  bool hasNonSaturatingPairs,
                                  function_ref<bool(const DotInstruction &)> isEligible) {
  for (const DotInstruction &dot : hardware.dotInstructions)
    if (dot.input == input && dot.weight == weight &&
        (hasNonSaturatingPairs || !dot.saturatesPairs) && isEligible(dot))
      return dot;
  const ElemType accumulator = getByteSize(input) < 4 ? ElemType::I32 : input;
  return {.opcode = multiplyAddOpcode,
          .name = "multiply-add",
          .input = input,
          .weight = weight,
          .accumulator = accumulator,
          .lanes = hardware.getLaneCount(accumulator),
          .registers = {.temporaries = 2}};
}

bool HardwareInfo::hasDotInstruction(ElemType input, ElemType weight) const {
  return llvm::any_of(dotInstructions, [&](const DotInstruction &dot) {
    return dot.input == input && dot.weight == weight;
  });
}

DotInstruction HardwareInfo::selectDotInstruction(ElemType input, ElemType weight,
                                                  bool hasNonSaturatingPairs) const {
  return selectFirst(*this, input, weight, hasNonSaturatingPairs,
                     [](const DotInstruction &) { return true; });
}

DotInstruction HardwareInfo::selectDepthwiseInstruction(ElemType input, ElemType weight,
                                                        bool hasNonSaturatingPairs) const {
  return selectFirst(*this, input, weight, hasNonSaturatingPairs,
                     [](const DotInstruction &dot) { return dot.rows == 1 && dot.lanes > 1; });
}

} // namespace ingot
