// Scalar expressions as elementwise operators.
#include "OnnxGraph.h"

#include "ingot/Interpreter/Interpreter.h"

#include "llvm/ADT/DenseMap.h"

#include <cmath>

namespace ingot::exporter {
namespace {

using enum ScalarOp;

/// The operations that ONNX has under some name, for every widened type.
constexpr std::pair<ScalarOp, StringRef> operatorNames[] = {
    {Neg, "Neg"},   {Abs, "Abs"},     {Floor, "Floor"}, {Ceil, "Ceil"},
    {Sqrt, "Sqrt"}, {Exp, "Exp"},     {Log, "Log"},     {RoundEven, "Round"},
    {Tanh, "Tanh"}, {Erf, "Erf"},     {Sin, "Sin"},     {Sigmoid, "Sigmoid"},
    {Cos, "Cos"},   {Atan, "Atan"},   {Add, "Add"},     {Sub, "Sub"},
    {Mul, "Mul"},   {Div, "Div"},     {Pow, "Pow"},     {Min, "Min"},
    {Max, "Max"},   {Equal, "Equal"}, {Less, "Less"},   {LessEqual, "LessOrEqual"},
    {Rem, "Mod"},   {Select, "Where"}};

class MapWriter {
public:
  MapWriter(Writer &writer, ArrayRef<std::string> operands, ShapeRef shape)
      : writer(writer), operands(operands), shape(shape) {}

  std::string getValue(const Expr &expr) {
    if (auto cached = values.find(expr.get()); cached != values.end())
      return cached->second;
    std::string value = write(expr);
    return values[expr.get()] = value;
  }

private:
  std::string write(const Expr &e) {
    switch (e->op) {
    case Operand:
      return operands[e->index];
    case Literal:
      return writer.constant(Tensor(e->literal));
    case Index: {
      Shape axisShape(shape.size(), 1);
      axisShape[e->index] = shape[e->index];
      return writer.constant(evaluateMap(e, {}, axisShape));
    }
    case Cast:
    case SaturatingCast:
      return writeCast(e);
    case BitCast:
      if (isFloat(e.type()) || isFloat(e->args[0].type()))
        return writer.reject("the bits of a float");
      return getValueAs(e->args[0], e.type());
    case Lookup:
      return writer.add("Gather",
                        {writer.constant(*e->table), getValueAs(e->args[0], ElemType::I32)});
    case MulAdd:
      return writer.add("Add", {writer.add("Mul", {getValue(e->args[0]), getValue(e->args[1])}),
                                getValue(e->args[2])});
    case Not:
      return writeLogical(e, "Not", "BitwiseNot");
    case And:
      return writeLogical(e, "And", "BitwiseAnd");
    case Or:
      return writeLogical(e, "Or", "BitwiseOr");
    case Xor:
      return writeLogical(e, "Xor", "BitwiseXor");
    case ShiftLeft:
    case ShiftRight:
      return writeShift(e);
    case MulHigh:
      return writer.reject("the upper half of a product");
    default:
      return isConstantClamp(e) ? writeClamp(e) : writeArithmetic(e);
    }
  }

  std::string getValueAs(const Expr &e, ElemType type) {
    if (e.is(Literal))
      return writer.constant(Tensor(e->literal.cast(type)));
    return writer.cast(getValue(e), e.type(), type);
  }

  std::string writeArithmetic(const Expr &e) {
    const ElemType type = getArithmeticType(e->args.back().type());
    std::vector<std::string> args;
    for (const Expr &arg : e->args)
      args.push_back(e.is(Select) && args.empty() ? getValue(arg) : getValueAs(arg, type));
    const std::string result = writer.add(
        std::ranges::find(operatorNames, e->op, [](auto &row) { return row.first; })->second, args,
        e.is(Rem) ? Attributes{{"fmod", int64_t{1}}} : Attributes());
    const bool compares = e.is(Equal) || e.is(Less) || e.is(LessEqual);
    return compares ? result : writer.cast(result, type, e.type());
  }

  std::string writeLogical(const Expr &e, StringRef boolOpType, StringRef bitwiseOpType) {
    return writer.add(e.type() == ElemType::Bool ? boolOpType : bitwiseOpType,
                      llvm::map_to_vector(e->args, [&](const Expr &arg) { return getValue(arg); }));
  }

  std::string writeShift(const Expr &e) {
    if (e.is(ShiftRight) && isSignedInteger(e.type()))
      return writer.reject("an arithmetic shift");
    const std::string getWideOperand = writer.add(
        "BitShift", {getValueAs(e->args[0], ElemType::U64), getValueAs(e->args[1], ElemType::U64)},
        {{"direction", e.is(ShiftLeft) ? "LEFT" : "RIGHT"}});
    return writer.cast(getWideOperand, ElemType::U64, e.type());
  }

  static bool isConstantClamp(const Expr &e) {
    return (e.is(Min) || e.is(Max)) && e.type() == ElemType::F32 && e->args[1].is(Literal) &&
           std::isfinite(e->args[1]->literal.asDouble());
  }

  /// Relu and Clip are what other runtimes fuse into a layer.
  std::string writeClamp(const Expr &e) {
    const Expr &x = e->args[0], &bound = e->args[1];
    if (e.is(Max) && bound->literal.asDouble() == 0)
      return writer.add("Relu", getValue(x));
    if (e.is(Min) && x.is(Max) && isConstantClamp(x))
      return writer.add("Clip", {getValue(x->args[0]), getValue(x->args[1]), getValue(bound)});
    return writeArithmetic(e);
  }

  /// ONNX's Cast leaves a float that is out of range undefined, and wraps an integer.
  std::string writeCast(const Expr &e) {
    const Expr &x = e->args[0];
    const ElemType to = e.type();
    if (e.is(Cast) && !(isFloat(x.type()) && isInteger(to) && getByteSize(to) < 4))
      return getValueAs(x, to);
    const ElemType type = isFloat(x.type()) ? getArithmeticType(x.type()) : ElemType::I64;
    const Scalar high = Scalar::highest(to == ElemType::U64 ? type : to);
    const std::string clipped = writer.add(
        "Clip", {getValueAs(x, type), writer.constant(Tensor(Scalar::lowest(to).cast(type))),
                 writer.constant(Tensor(high.cast(type)))});
    return writer.cast(clipped, type, to);
  }

  Writer &writer;
  ArrayRef<std::string> operands;
  ShapeRef shape;
  llvm::DenseMap<const ExprNode *, std::string> values;
};

} // namespace

std::string writeMap(Writer &writer, const Expr &body, ArrayRef<std::string> operands,
                     ArrayRef<Shape> operandShapes, ShapeRef shape) {
  Shape resultShape;
  for (const Expr &e : body.postOrder()) {
    if (e.is(Operand))
      resultShape = *broadcastShapes(resultShape, operandShapes[e->index]);
    if (e.is(Index)) {
      resultShape.insert(resultShape.begin(), shape.size() - resultShape.size(), 1);
      resultShape[e->index] = shape[e->index];
    }
  }
  const std::string value = MapWriter(writer, operands, shape).getValue(body);
  return ShapeRef(resultShape) == shape
             ? value
             : writer.add("Expand", {value, writer.makeIntVector(shape)});
}

} // namespace ingot::exporter
