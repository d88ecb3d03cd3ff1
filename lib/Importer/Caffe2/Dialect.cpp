// Caffe2's operator table, and the arguments that many operators share.
#include "Operators.h"

namespace ingot::importer::caffe2 {

/// Caffe2 ignores an unknown argument, but reads every input.
static void validateNode(NodeContext &c) {
  for (size_t index : c.getUnreadOperands())
    c.fail("its input {0} is not supported", index);
}

const Dialect &getDialect() {
  static const Dialect dialect = {.format = ModelFormat::Caffe2,
                                  .operators =
                                      {
                                          {"Elementwise", getElementwiseOperators()},
                                          {"Fills", getFillOperators()},
                                          {"Images", getImageOperators()},
                                          {"Layers", getLayerOperators()},
                                          {"Layouts", getLayoutOperators()},
                                          {"Int8", getInt8Operators()},
                                      },
                                  .documentationPath = "docs/caffe2.md",
                                  .validateNode = validateNode};
  return dialect;
}

ElemType readElemType(NodeContext &c, StringRef name) {
  using enum ElemType;
  static const std::map<int64_t, ElemType> types = {{1, F32},  {2, I32},  {3, U8},  {5, Bool},
                                                    {6, U8},   {7, I8},   {8, U16}, {9, I16},
                                                    {10, I64}, {12, F16}, {13, F64}};
  int64_t code = c.getIntAttribute(name, 1);
  if (!c.require(types.contains(code), "'{0}' is {1}, which is not a numeric type", name, code))
    return F32;
  return types.at(code);
}

bool isChannelsLast(NodeContext &c) {
  return c.getEnumAttribute<bool>(
      "order", {{"NCHW", false}, {"NHWC", true}, {"nchw", false}, {"nhwc", true}});
}

} // namespace ingot::importer::caffe2
