#include "NormTables.h"

#include <cmath>

namespace ingot {

using algorithm::InputNorms;

BufferView addInputNorms(ProgramBuilder &builder, const BufferView &input) {
  Shape shape = input.shape;
  shape.back() = shape.back() / InputNorms::segmentInputs + 1;
  BufferView norms = builder.addTemporary({ElemType::I32, shape});
  builder.addKernel({.algorithm = InputNorms{},
                     .operands = {{OperandName::Input, input}},
                     .epilogue = Epilogue::makeStore(norms)});
  return norms;
}

OperandList addWeightNormTables(ProgramBuilder &builder, const BufferView &weights) {
  const ShapeRef panels = ShapeRef(weights.shape).drop_back(2);
  const int64_t segmentCount = weights.shape[panels.size()] / InputNorms::segmentIterations,
                lanes = weights.shape.back() / 2;
  auto makeTable = [&](ElemType elem, ShapeRef extents) {
    return Tensor(elem, llvm::to_vector<6>(llvm::concat<const int64_t>(panels, extents)));
  };
  Tensor norms = makeTable(ElemType::I32, {segmentCount}),
         segmentSums = makeTable(ElemType::I16, {segmentCount, lanes}),
         columnSums = makeTable(ElemType::I32, {lanes / 2});

  const auto *weight = reinterpret_cast<const int8_t *>(weights.data());
  int16_t *negated = segmentSums.mutableValues<int16_t>().data();
  std::vector<int32_t> squares;
  for (auto [segment, norm] : llvm::enumerate(norms.mutableValues<int32_t>())) {
    squares.assign(lanes, 0);
    for (int64_t iteration = 0; iteration < InputNorms::segmentIterations; ++iteration) {
      for (int64_t lane = 0; lane < lanes; ++lane, weight += 2) {
        negated[lane] = static_cast<int16_t>(negated[lane] - weight[0] - weight[1]);
        squares[lane] += weight[0] * weight[0] + weight[1] * weight[1];
      }
    }
    norm = static_cast<int32_t>(std::ceil(std::sqrt(std::ranges::max(squares))));
    for (int32_t &sum :
         columnSums.mutableValues<int32_t>().slice(segment / segmentCount * lanes / 2, lanes / 2)) {
      sum -= negated[0] + negated[1];
      negated += 2;
    }
  }
  return {{OperandName::WeightNorms, builder.addConstant(norms)},
          {OperandName::SegmentSums, builder.addConstant(segmentSums)},
          {OperandName::ColumnSums, builder.addConstant(columnSums)}};
}

} // namespace ingot
