// The multiply-accumulate instructions that contractions are built from.
#pragma once

#include "ingot/Support/ElemType.h"

namespace ingot {

/// Identifies a dot instruction within its instruction set, which defines the values above 0.
using DotOpcode = unsigned;
/// A plain multiply and add, which every target has for every type.
constexpr DotOpcode multiplyAddOpcode = 0;

/// One K iteration of a contraction: an instruction, or a short fixed sequence. Each of `lanes`
/// accumulators gains `depth` products of adjacent inputs and weights:
/// `accumulator[l] += input[l * depth + d] * weight[l * depth + d]`.
struct DotInstruction {
  /// The registers that a tile needs.
  struct Registers {
    int64_t perAccumulator = 1;
    int64_t perWeightVector = 1;
    int64_t temporaries = 1;
    /// If not 0, a tile keeps its inputs in registers, each of which holds this many K iterations,
    /// and the weights pass through the temporaries.
    int64_t iterationsPerInput = 0;

    bool operator==(const Registers &) const = default;
  };

  DotOpcode opcode = multiplyAddOpcode;
  /// For dumps and symbol names only.
  StringRef name;
  ElemType input, weight, accumulator;
  int64_t lanes = 1;
  int64_t depth = 1;
  /// The input rows that share the weights. Each has `lanes` accumulators.
  int64_t rows = 1;
  /// Whether pairs of products are added with saturation to 16 bits. The instruction is then exact
  /// only for non-saturating weight pairs.
  bool saturatesPairs = false;
  /// Whether the products are accumulated by a separate add instruction.
  bool hasSeparateAdd = false;
  Registers registers;

  /// An accumulator's lane in the instruction's vector, which holds two lanes of each row in turn.
  int64_t getAccumulatorLane(int64_t row, int64_t lane) const {
    return (lane / 2 * rows + row) * 2 + lane % 2;
  }

  bool operator==(const DotInstruction &) const = default;
};

} // namespace ingot
