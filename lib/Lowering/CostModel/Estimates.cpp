// Cycle estimates for the kernels that have no tile to choose. They decide only whether a kernel
// runs in parallel, so they count vectors and operations and ignore the caches.
#include "ingot/Lowering/CostModel.h"

namespace ingot {
namespace {

/// For each vector of a map: its loads and its store, and each operation.
constexpr double cyclesPerMapVector = 2, cyclesPerOperation = 0.5;
/// Softmax and Normalize read a row three times. Scan and ArgSort are taken to cost the same.
constexpr int64_t passesPerRow = 3;
/// Depthwise kernels and dot products load an operand for each multiply.
constexpr double loadBoundFactor = 2;
constexpr double cyclesPerTransformedVector = 4;

} // namespace

double CostModel::estimateCycles(const Kernel &kernel) const {
  using namespace algorithm;
  const Epilogue &epilogue = kernel.epilogue;
  auto getInput = [&]() -> const BufferView & { return kernel.getOperand(OperandName::Input); };
  auto estimateMap = [&] {
    const double perVector =
        cyclesPerMapVector + cyclesPerOperation * std::ssize(epilogue.body.postOrder());
    return perVector * epilogue.output.size() / hardware.getLaneCount(epilogue.output.elem);
  };
  auto estimateTransform = [&](const BufferView &tiles) {
    return cyclesPerTransformedVector * tiles.size() / hardware.getLaneCount(tiles.elem);
  };

  if (kernel.as<Map>() || kernel.as<Gather>())
    return estimateMap();
  if (kernel.as<Softmax>() || kernel.as<Normalize>() || kernel.as<Scan>() || kernel.as<ArgSort>())
    return passesPerRow * estimateMap();
  if (const auto *reduce = kernel.as<Reduce>()) {
    const int64_t lanes =
        hardware.getLaneCount(getAccumulatorType(reduce->reduction, reduce->term.type()));
    if (kernel.findOperand(OperandName::SecondInput))
      return loadBoundFactor * getInput().size() / lanes;
    return static_cast<double>(getInput().size() * std::ssize(reduce->term.postOrder())) / lanes;
  }
  if (const auto *depthwise = kernel.as<Depthwise>()) {
    const DotInstruction &dot = depthwise->dot;
    return loadBoundFactor * costs.getDotCosts(dot).issue * kernel.multiplyAdds /
           (dot.lanes * dot.depth);
  }
  if (kernel.as<WinogradInput>())
    return estimateTransform(epilogue.output);
  if (kernel.as<WinogradOutput>())
    return estimateTransform(getInput());
  if (kernel.as<InputNorms>())
    return costs.cyclesPerNormInput * getInput().size();
  if (kernel.as<NonzeroMask>())
    return static_cast<double>(epilogue.output.size());
  assert((kernel.as<Scatter>() || kernel.as<NonMaxSuppression>() || kernel.as<Move>()) &&
         "a contraction's estimate is in its plan");
  return 0;
}

} // namespace ingot
