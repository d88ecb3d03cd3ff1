#include "WindowAttributes.h"

#include "Common/Compositions/Windows.h"

namespace ingot::importer::onnx {

AutoPad readAutoPad(NodeContext &c) {
  return c.getEnumAttribute<AutoPad>("auto_pad", {{"NOTSET", AutoPad::Explicit},
                                                  {"", AutoPad::Explicit},
                                                  {"VALID", AutoPad::Valid},
                                                  {"SAME_UPPER", AutoPad::SameUpper},
                                                  {"SAME_LOWER", AutoPad::SameLower}});
}

Window readExplicitWindow(NodeContext &c, const Node *x, const Node *weights) {
  Window window = Window::fromKernel(c.getIntsAttribute(
      "kernel_shape", weights ? std::optional(compose::getSpatialExtents(weights)) : std::nullopt));
  size_t rank = window.kernel.size();
  window.strides = c.getIntsAttribute("strides", window.strides);
  window.dilations = c.getIntsAttribute("dilations", window.dilations);
  Shape pads = c.getIntsAttribute("pads", Shape(2 * rank, 0));
  if (c.require(pads.size() == 2 * rank,
                "pads {0} must have two values for each axis of kernel {1}", toString(pads),
                toString(window.kernel))) {
    window.padBefore = Shape(ShapeRef(pads).take_front(rank));
    window.padAfter = Shape(ShapeRef(pads).drop_front(rank));
  }
  compose::checkWindow(c, x, window);
  return window;
}

Window readWindow(NodeContext &c, const Node *x, const Node *weights) {
  Window window = readExplicitWindow(c, x, weights);
  AutoPad autoPad = readAutoPad(c);
  if (autoPad == AutoPad::Valid)
    window.padBefore = window.padAfter = Shape(window.kernel.size(), 0);
  else if (autoPad != AutoPad::Explicit)
    compose::padToSame(c, x, window, autoPad == AutoPad::SameLower);
  return window;
}

op::Conv readConv(NodeContext &c, const Node *x, const Node *weights) {
  return {readWindow(c, x, weights), c.getIntAttribute("group", 1)};
}

Node *buildAveragePool(NodeContext &c, Node *x) {
  Window window = readWindow(c, x);
  return compose::buildAveragePool(
      c, x, c.getBoolAttribute("ceil_mode") ? compose::padForCeilMode(c, x, window) : window,
      c.getBoolAttribute("count_include_pad") ? &window : nullptr);
}

} // namespace ingot::importer::onnx
