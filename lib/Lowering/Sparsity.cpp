#include "Sparsity.h"

#include <cmath>

namespace ingot {
namespace {

/// Whether a map ends by clamping at zero from below.
bool endsInRelu(Expr body) {
  auto isZero = [](const Expr &e) { return e.is(ScalarOp::Literal) && e->literal.bits() == 0; };
  while (body.is(ScalarOp::Min) && body->args[1].is(ScalarOp::Literal))
    body = body->args[0];
  return body.is(ScalarOp::Max) && llvm::any_of(body->args, isZero);
}

/// The estimated fraction of nonzero elements in a float tensor.
double estimateFloatDensity(const Node &node, int depth = 0) {
  // Trained networks leave 20% to 70% of a ReLU's results above zero.
  constexpr double reluDensity = 0.45;
  if (const auto *map = node.as<op::Map>())
    return endsInRelu(map->body) ? reluDensity : 1;
  constexpr int maxDepth = 4;
  if (depth > maxDepth || node.operands().empty())
    return 1;
  double first = estimateFloatDensity(*node.operand(0), depth + 1);
  if (node.is<op::Concat>())
    return std::max(first, estimateFloatDensity(*node.operands().back(), depth + 1));
  // Adjacent elements are correlated, so a window has fewer independent values than taps.
  if (const auto *pool = node.as<op::Pool>())
    return 1 - std::pow(1 - first, std::sqrt(countElements(pool->window.kernel)));
  return node.is<op::Observe>() || node.is<op::Reshape>() || node.is<op::View>() ? first : 1;
}

/// The fraction of a convolution's taps that are not padding.
double computeUnpaddedFraction(const Node &node, const Window &window) {
  double fraction = 1;
  for (auto [axis, taps] : llvm::enumerate(window.kernel)) {
    int64_t inside = 0, extent = node.operand(0)->dim(axis + 2), outputExtent = node.dim(axis + 2);
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t first = tap * window.dilations[axis] - window.padBefore[axis],
              stride = window.strides[axis];
      auto countOutputsBelow = [&](int64_t limit) {
        return std::min(outputExtent, ceilDiv(std::max<int64_t>(limit - first, 0), stride));
      };
      inside += countOutputsBelow(extent) - countOutputsBelow(0);
    }
    fraction *= static_cast<double>(inside) / static_cast<double>(taps * outputExtent);
  }
  return fraction;
}

} // namespace

ArrayRef<float> getStoredDensities(const Node &contraction) {
  return getInputZeroPoint(contraction) == 0 ? getInputDensities(contraction) : ArrayRef<float>();
}

double estimateDensity(const Node &contraction) {
  const Node &x = *contraction.operand(0);
  double density = x.elem() == ElemType::F32 ? estimateFloatDensity(x) : 1;
  if (ArrayRef<float> channels = getStoredDensities(contraction); !channels.empty()) {
    const size_t perIteration = std::max<int64_t>(1, 4 / getByteSize(x.elem()));
    double skipped = 0;
    for (size_t first = 0; first < channels.size(); first += perIteration) {
      double allZero = 1;
      for (float channel : channels.drop_front(first).take_front(perIteration))
        allZero *= 1 - channel;
      skipped += allZero * perIteration;
    }
    density = std::max(1 - skipped / channels.size(), 0.0);
  }
  const auto *conv = contraction.as<op::Conv>();
  // With a zero point of 0, padding is skipped too.
  return conv && conv->inputZeroPoint == 0
             ? density * computeUnpaddedFraction(contraction, conv->window)
             : density;
}

} // namespace ingot
