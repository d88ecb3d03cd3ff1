// Activation functions that an attribute names, in recurrent and fused operators.
#pragma once

#include "Common/NodeContext.h"

#include <functional>

namespace ingot::importer::onnx {

using Activation = std::function<Expr(const Expr &)>;

/// Assigns parameters, in order, to the activations that take one.
struct ParameterList {
  double takeNext(double defaultValue) {
    return usedCount < values.size() ? values[usedCount++] : defaultValue;
  }

  std::vector<double> values;
  size_t usedCount = 0;
};

/// An activation takes its first parameter from `alphas`, and its second from `betas`. `name` is
/// case-insensitive. An unknown one records an error.
Activation makeActivation(NodeContext &c, StringRef name, ParameterList &alphas,
                          ParameterList &betas);

} // namespace ingot::importer::onnx
