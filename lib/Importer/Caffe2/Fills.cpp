// The operators that an init net makes weights with.
#include "Operators.h"

#include "ingot/Interpreter/Interpreter.h"

namespace ingot::importer::caffe2 {

using enum ElemType;

Node *buildGivenTensor(NodeContext &c, ElemType type) {
  Tensor values = c.getTensorAttribute("values");
  Shape shape = c.getIntsAttribute("shape", Shape());
  if (Error error = checkShape(shape))
    return c.fail(std::move(error));
  if (countElements(shape) != values.size())
    return c.fail("it has {0} values for the shape {1}", values.size(), toString(shape));
  return c.constant(
      evaluateMap(cast(Expr::operand(0, values.elem()), type), values.reshaped(shape), shape));
}

template <ElemType Type> static void importGivenTensorFill(NodeContext &c) {
  c.setResult(buildGivenTensor(c, c.hasAttribute("dtype") ? readElemType(c, "dtype") : Type));
}

static Node *buildConstantFill(NodeContext &c) {
  Shape shape = c.getIntsAttribute("shape", Shape());
  if (c.hasOperand(0)) {
    shape = c.getBoolAttribute("input_as_shape") ? c.getIntsOperand(0) : c.getOperand(0)->shape();
    shape.append(c.getIntsAttribute("extra_shape", Shape()));
  }
  // Without a dtype, the kind of number in `value` decides.
  const bool isIntegerValue = c.hasAttributeOfType<int64_t>("value");
  ElemType type = isIntegerValue && !c.hasAttribute("dtype") ? I64 : readElemType(c, "dtype");
  return c.fill(shape, isIntegerValue ? Scalar(type, c.getIntAttribute("value"))
                                      : Scalar(type, c.getFloatAttribute("value", 0)));
}

ArrayRef<Definition> getFillOperators() {
  static const Definition operators[] = {
      {"ConstantFill", importWith<buildConstantFill>},
      {"GivenTensorBoolFill", importGivenTensorFill<Bool>},
      {"GivenTensorDoubleFill", importGivenTensorFill<F64>},
      {"GivenTensorFill", importGivenTensorFill<F32>},
      {"GivenTensorInt16Fill", importGivenTensorFill<I16>},
      {"GivenTensorInt64Fill", importGivenTensorFill<I64>},
      {"GivenTensorIntFill", importGivenTensorFill<I32>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
