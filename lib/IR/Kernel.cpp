#include "ingot/IR/Kernel.h"

namespace ingot {

Epilogue Epilogue::makeStore(const BufferView &output) {
  return {.body = Expr::operand(0, output.elem), .output = output};
}

SmallVector<BufferView *> Epilogue::getViews() {
  SmallVector<BufferView *> views(llvm::make_pointer_range(operands));
  views.push_back(&output);
  return views;
}

Epilogue Epilogue::transformViews(function_ref<BufferView(const BufferView &)> transform) const {
  Epilogue result = *this;
  for (BufferView *view : result.getViews())
    *view = transform(*view);
  return result;
}

const BufferView *Kernel::findOperand(OperandName name) const {
  for (const Operand &operand : operands)
    if (operand.name == name)
      return &operand.view;
  return nullptr;
}

const BufferView &Kernel::getOperand(OperandName name) const {
  const BufferView *view = findOperand(name);
  assert(view && "the kernel lacks this operand");
  return *view;
}

SmallVector<const BufferView *> Kernel::getViews() const {
  SmallVector<const BufferView *> views;
  for (const Operand &operand : operands)
    views.push_back(&operand.view);
  llvm::append_range(views, llvm::make_pointer_range(epilogue.operands));
  views.push_back(&epilogue.output);
  return views;
}

SmallVector<MemoryAccess> Kernel::getAccesses() const {
  const AlgorithmSignature signature = getSignature(algorithm);
  const auto *contraction = as<algorithm::Contraction>();
  SmallVector<MemoryAccess> accesses;
  for (const auto &[name, view] : operands) {
    const OperandSpec &spec = *signature.findOperand(name);
    MemoryAccess access = {.view = &view,
                           .role = spec.role,
                           .canAliasOutput = spec.canAliasOutput,
                           .needsFullAlignment = spec.needsFullAlignment};
    if (contraction && name == OperandName::Input) {
      const int64_t k = view.shape.back();
      access.range.end += (roundUp(k, contraction->tiling.dot.depth) - k) * getByteSize(view.elem);
    }
    // Unpacked weights stop at the last column, within the last panel.
    if (contraction && name == OperandName::Weights && !contraction->hasPaddedPanels) {
      const int64_t lastColumn = epilogue.output.shape.back() - 1;
      access.range =
          view.slice(view.rank() - 1, 0, lastColumn % view.shape.back() + 1).computeByteRange();
    }
    // Every index into an empty axis fails before the input is read.
    if (const auto *gather = as<algorithm::Gather>();
        gather && name == OperandName::Input && gather->extent == 0)
      access.role = OperandRole::Address;
    accesses.push_back(access);
  }
  for (const BufferView &view : epilogue.operands)
    accesses.push_back({.view = &view, .canAliasOutput = true});
  accesses.push_back(
      {.view = &epilogue.output, .role = signature.outputRole, .canAliasOutput = true});
  return accesses;
}

bool Kernel::canFail() const {
  const auto *gather = as<algorithm::Gather>();
  return (gather && gather->checksBounds) || as<algorithm::Scatter>();
}

bool Kernel::hasSameCode(const Kernel &other) const {
  return algorithm == other.algorithm && isParallel == other.isParallel &&
         llvm::equal(operands, other.operands,
                     [](const Operand &a, const Operand &b) { return a.name == b.name; }) &&
         llvm::equal(
             getViews(), other.getViews(),
             [](const BufferView *a, const BufferView *b) { return a->hasSameLayout(*b); }) &&
         epilogue.body.isSameAs(other.epilogue.body);
}

int64_t Kernel::getParallelRank() const {
  using namespace algorithm;
  const int64_t rank = epilogue.output.rank();
  if (as<Map>() || as<Reduce>())
    return rank;
  return as<Contraction>() || as<Depthwise>() || as<Softmax>() || as<Normalize>() ? rank - 1 : 0;
}

int64_t Kernel::getPreferredMultiple(int64_t axis) const {
  if (const auto *contraction = as<algorithm::Contraction>())
    return axis == contraction->tiling.tileAxis ? contraction->tiling.tileExtent : 1;
  if (const auto *depthwise = as<algorithm::Depthwise>())
    return axis == algorithm::Depthwise::Pixels ? depthwise->tilePixels : 1;
  // Fills the vectors of a microcontroller, whatever the element type.
  constexpr int64_t vectorElements = 16;
  return axis + 1 == epilogue.output.rank() ? vectorElements : 1;
}

void Kernel::slice(int64_t axis, int64_t start, int64_t count) {
  const bool isOutputAxis = axis < epilogue.output.rank();
  const int64_t extent =
      (isOutputAxis ? epilogue.output : getOperand(OperandName::Input)).shape[axis];
  estimatedCycles = estimatedCycles / extent * count;
  multiplyAdds = multiplyAdds / extent * count;
  if (isOutputAxis)
    for (BufferView *view : epilogue.getViews())
      *view = view->slice(axis, start, count);

  const AlgorithmSignature signature = getSignature(algorithm);
  const auto *contraction = as<algorithm::Contraction>();
  const bool isBatchAxis = contraction && axis < contraction->tiling.batchRank;
  for (auto &[name, view] : operands) {
    const SharedAxes shared = signature.findOperand(name)->sharedAxes;
    if (shared == SharedAxes::All || (shared == SharedAxes::Batch && isBatchAxis))
      view = view.slice(axis, start, count);
  }
}

} // namespace ingot
