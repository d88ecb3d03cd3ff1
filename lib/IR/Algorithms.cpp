#include "ingot/IR/Algorithms.h"

namespace ingot {

StringRef getName(OperandName name) {
  switch (name) {
    // clang-format off
  case OperandName::Input:            return "input";
  case OperandName::SecondInput:      return "second-input";
  case OperandName::Weights:          return "weights";
  case OperandName::Bias:             return "bias";
  case OperandName::Indices:          return "indices";
  case OperandName::Updates:          return "updates";
  case OperandName::Exponentials:     return "exponentials";
  case OperandName::NonzeroMask:      return "nonzero-mask";
  case OperandName::LargeInputMask:   return "large-input-mask";
  case OperandName::PartialSums:      return "partial-sums";
  case OperandName::InputNorms:       return "input-norms";
  case OperandName::WeightNorms:      return "weight-norms";
  case OperandName::SegmentSums:      return "segment-sums";
  case OperandName::ColumnSums:       return "column-sums";
  case OperandName::Boxes:            return "boxes";
  case OperandName::Scores:           return "scores";
  case OperandName::MaxBoxesPerClass: return "max-boxes-per-class";
  case OperandName::IouThreshold:     return "iou-threshold";
  case OperandName::ScoreThreshold:   return "score-threshold";
  case OperandName::SelectedCount:    return "selected-count";
  case OperandName::ScoreTree:        return "score-tree";
  case OperandName::SelectedBoxes:    return "selected-boxes";
  case OperandName::SourceBegin:      return "source-begin";
  case OperandName::SourceEnd:        return "source-end";
    // clang-format on
  }
  llvm_unreachable("invalid OperandName");
}

int64_t algorithm::Tiling::countTilesPerBlock(ShapeRef outputShape) const {
  Shape extents(outputShape.slice(blockAxis, tileAxis - blockAxis + 1));
  extents.front() = blockExtent;
  extents.back() = ceilDiv(extents.back(), tileExtent);
  return countElements(extents);
}

Shape algorithm::Tiling::getTaskShape(ShapeRef outputShape) const {
  Shape extents(outputShape.take_front(blockAxis));
  extents.append(
      {ceilDiv(outputShape[blockAxis], blockExtent), ceilDiv(outputShape.back(), getPanelWidth())});
  return extents;
}

Shape algorithm::NonMaxSuppression::getTreeLevels(int64_t scoreCount) const {
  Shape extents = {roundUp(scoreCount, treeFanout)};
  while (extents.back() > treeFanout)
    extents.push_back(roundUp(extents.back() / treeFanout, treeFanout));
  return extents;
}

const OperandSpec *AlgorithmSignature::findOperand(OperandName name) const {
  const auto *spec = llvm::find_if(operands, [&](const OperandSpec &s) { return s.name == name; });
  return spec == operands.end() ? nullptr : spec;
}

AlgorithmSignature getSignature(const Algorithm &algorithm) {
  return std::visit(
      []<typename T>(const T &) {
        AlgorithmSignature signature = {.operands = T::operands, .hasEpilogue = T::hasEpilogue};
        if constexpr (requires { T::outputRole; })
          signature.outputRole = T::outputRole;
        return signature;
      },
      algorithm);
}

} // namespace ingot
