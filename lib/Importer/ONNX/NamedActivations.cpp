#include "NamedActivations.h"

#include "Common/Compositions/Functions.h"

#include <cmath>

namespace ingot::importer::onnx {

using namespace compose;

Activation makeActivation(NodeContext &c, StringRef name, ParameterList &alphas,
                          ParameterList &betas) {
  const std::string key = name.lower();
  auto bindAlpha = [&](double defaultAlpha, auto function) -> Activation {
    return [=, alpha = alphas.takeNext(defaultAlpha)](const Expr &x) { return function(x, alpha); };
  };
  auto bindBoth = [&](double defaultAlpha, double defaultBeta, auto function) -> Activation {
    return [=, alpha = alphas.takeNext(defaultAlpha),
            beta = betas.takeNext(defaultBeta)](const Expr &x) { return function(x, alpha, beta); };
  };
  if (key == "sigmoid")
    return [](const Expr &x) { return sigmoid(x); };
  if (key == "tanh")
    return [](const Expr &x) { return tanh(x); };
  if (key == "relu")
    return [](const Expr &x) { return maximum(x, 0); };
  if (key == "softsign")
    return softsign;
  if (key == "softplus")
    return softplus;
  if (key == "hardswish")
    return hardSwish;
  if (key == "leakyrelu")
    return bindAlpha(0.01, leakyRelu);
  if (key == "thresholdedrelu")
    return bindAlpha(1, thresholdedRelu);
  if (key == "elu")
    return bindAlpha(1, elu);
  if (key == "selu")
    return bindBoth(seluAlpha, seluGamma, selu);
  if (key == "clip")
    return bindBoth(-HUGE_VAL, HUGE_VAL, clamp);
  if (key == "affine")
    return bindBoth(1, 0, mulAdd);
  if (key == "hardsigmoid")
    return bindBoth(0.2, 0.5, hardSigmoid);
  if (key == "scaledtanh")
    return bindBoth(1, 1, [](const Expr &x, double a, double b) { return tanh(x * b) * a; });
  if (key == "parametricsoftplus")
    return bindBoth(1, 1, [](const Expr &x, double a, double b) { return softplus(x * b) * a; });
  c.fail("there is no activation '{0}'", name);
  return [](const Expr &x) { return x; };
}

} // namespace ingot::importer::onnx
