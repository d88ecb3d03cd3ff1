// Convolutions in float.
#include "Common/Compositions/Windows.h"
#include "Operators.h"
#include "WindowAttributes.h"

namespace ingot::importer::onnx {
namespace {

void importConv(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1);
  c.setResult(c.conv(x, weights, c.getOptionalOperand(2), readConv(c, x, weights)));
}

void importConvTranspose(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1);
  Window window = readExplicitWindow(c, x, weights);
  AutoPad autoPad = readAutoPad(c);
  size_t rank = window.kernel.size();
  Shape outputPadding = c.getIntsAttribute("output_padding", Shape(rank, 0));
  Shape requested = c.getIntsAttribute("output_shape", Shape());
  if (requested.size() == rank + 2)
    requested.erase(requested.begin(), requested.begin() + 2);
  if (!c.require(outputPadding.size() == rank && (requested.empty() || requested.size() == rank) &&
                     !llvm::errorToBool(checkShape(outputPadding)) &&
                     !llvm::errorToBool(checkShape(requested)),
                 "output_padding {0} or output_shape {1} does not fit {2}", toString(outputPadding),
                 toString(requested), x->type()) ||
      !compose::checkUpsampledSize(c, x, window))
    return;

  Shape extents;
  for (auto [axis, extent] : llvm::enumerate(compose::getSpatialExtents(x))) {
    int64_t fullExtent =
        (extent - 1) * window.strides[axis] + window.span(axis) + outputPadding[axis];
    if (requested.empty() && autoPad == AutoPad::Valid)
      window.padBefore[axis] = window.padAfter[axis] = 0;
    if (requested.empty() && autoPad <= AutoPad::Valid) {
      extents.push_back(fullExtent - window.padBefore[axis] - window.padAfter[axis]);
      continue;
    }
    extents.push_back(requested.empty() ? extent * window.strides[axis] : requested[axis]);
    int64_t total = std::max<int64_t>(fullExtent - extents.back(), 0);
    window.padBefore[axis] = autoPad == AutoPad::SameUpper ? total / 2 : total - total / 2;
  }
  c.setResult(compose::buildConvTranspose(c, x, weights, c.getOptionalOperand(2), window,
                                          c.getIntAttribute("group", 1), extents));
}

void importCausalConvWithState(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1), *past = c.getOptionalOperand(3);
  bool silu =
      c.getEnumAttribute<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  if (!c.requireRank(x, 3, "the input") || !c.requireRank(weights, 3, "the weights"))
    return;
  Window window = Window::fromKernel({weights->dim(2)});
  if (c.getOpset() >= 29)
    window.dilations = {c.getIntAttribute("dilation", 1)};
  if (!compose::checkWindow(c, x, window))
    return;
  int64_t historyLength = window.span(0) - 1;
  c.require(!past || past->dim(2) == historyLength, "the past state must hold {0} steps",
            historyLength);
  Node *padded = past ? c.concat({past, x}, 2) : c.pad(x, {0, 0, historyLength}, {0, 0, 0}, {});
  Node *bias = c.getOptionalOperand(2);
  // An empty input is shorter than the kernel, and gives an empty output.
  Node *y = x->dim(2) == 0 ? x : c.conv(padded, weights, bias, {window, x->dim(1)});
  c.setResult(silu ? c.map(y, [](const Expr &e) { return e * sigmoid(e); }) : y);
  c.setResult(1, c.slice(padded, 2, x->dim(2), historyLength));
}

} // namespace

ArrayRef<Operator> getConvolutionOperators() {
  static const Operator operators[] = {
      {"CausalConvWithState", 27, importCausalConvWithState},
      {"Conv", 1, importConv, PerSample},
      {"ConvTranspose", 1, importConvTranspose, PerSample},
  };
  return operators;
}

} // namespace ingot::importer::onnx
