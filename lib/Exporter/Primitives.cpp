// The ONNX operators for each primitive.
#include "OnnxGraph.h"

#include "ingot/Optimizer/Coefficients.h"

namespace ingot::exporter {
namespace {

constexpr int64_t trueValue = 1;

Shape concatShapes(Shape first, ShapeRef second) {
  llvm::append_range(first, second);
  return first;
}

Attributes getWindowAttributes(const Window &window) {
  return {{"kernel_shape", window.kernel},
          {"strides", window.strides},
          {"dilations", window.dilations},
          {"pads", concatShapes(window.padBefore, window.padAfter)}};
}

class PrimitiveWriter {
public:
  PrimitiveWriter(Writer &writer, const Node &node, function_ref<std::string(size_t)> operand)
      : w(writer), node(node), x(*node.operand(0)), operand(operand) {}

  using Value = std::string;

  Value operator()(const op::Map &map) const { return writeExpr(map.body); }
  Value operator()(const op::Reshape &) const { return w.reshape(operand(0), node.shape()); }
  Value operator()(const op::View &view) const {
    return writeView(w, operand(0), x.shape(), view, node.shape());
  }
  Value operator()(const op::Concat &concat) const {
    return w.add("Concat", operands(), {{"axis", concat.axis}});
  }
  Value operator()(const op::Gather &gather) const {
    return w.add("Gather", operands(), {{"axis", gather.axis}});
  }
  Value operator()(const op::Softmax &softmax) const {
    return w.add(softmax.logarithm ? "LogSoftmax" : "Softmax", operand(0),
                 {{"axis", softmax.axis}});
  }

  Value operator()(const op::Pad &pad) const {
    return narrowResult(
        w.add("Pad", {getWideOperand(0), w.makeIntVector(concatShapes(pad.before, pad.after)),
                      w.constant(Tensor(pad.value.cast(getWideType())))}));
  }

  Value operator()(const op::Scatter &scatter) const {
    constexpr const char *reductions[] = {"add", "mul", "min", "max"};
    const Node &indices = *node.operand(1);
    const Value rows =
        w.reshape(w.cast(operand(1), indices.elem(), ElemType::I64), {indices.size(), 1});
    return narrowResult(
        w.add("ScatterND", {getWideOperand(0), rows, getWideOperand(2)},
              {{"reduction", scatter.reduction ? reductions[static_cast<size_t>(*scatter.reduction)]
                                               : "none"}}));
  }

  Value operator()(const op::Reduce &reduce) const {
    constexpr const char *names[] = {"ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"};
    if (x.size() == 0)
      return writeExpr(Expr(getIdentity(reduce.reduction, node.elem())));
    return narrowResult(w.add(names[static_cast<size_t>(reduce.reduction)],
                              {getWideOperand(0), w.makeIntVector(reduce.axes)},
                              {{"noop_with_empty_axes", trueValue}}));
  }

  Value operator()(const op::Scan &scan) const {
    if (scan.reduction != ReductionKind::Sum)
      return w.reject("a running " + getName(scan.reduction));
    return narrowResult(w.add("CumSum", {getWideOperand(0), w.scalar(ElemType::I64, scan.axis)}));
  }

  Value operator()(const op::ArgSort &sort) const {
    const Value keys = w.cast(operand(0), x.elem(), getArithmeticType(x.elem()));
    return w.addWithResults("TopK", {keys, w.makeIntVector(x.dim(sort.axis))}, 2,
                            {{"axis", sort.axis}, {"largest", int64_t{sort.descending}}})[1];
  }

  Value operator()(const op::Conv &conv) const {
    Attributes attributes = getWindowAttributes(conv.window);
    attributes.emplace_back("group", conv.groups);
    return isFloat(x.elem()) ? w.add("Conv", operands(), attributes)
                             : writeIntegerLayer("ConvInteger", conv.inputZeroPoint, attributes);
  }

  Value operator()(const op::MatMul &matMul) const {
    if (getByteSize(x.elem()) <= 2 && isInteger(x.elem()))
      return writeIntegerLayer("MatMulInteger", matMul.inputZeroPoint, {});
    if (getBias(node) && node.rank() == 2 && isFloat(x.elem()))
      return w.add("Gemm", operands());
    return addBias(w.add("MatMul", {operand(0), operand(1)}));
  }

  Value operator()(const op::Pool &pool) const {
    Attributes attributes = getWindowAttributes(pool.window);
    if (pool.reduction != ReductionKind::Sum && pool.reduction != ReductionKind::Max)
      return w.reject("a pooled " + getName(pool.reduction));
    const ElemType type = isFloat(x.elem()) ? x.elem() : ElemType::F32;
    Value value = w.cast(operand(0), x.elem(), type);
    if (pool.reduction == ReductionKind::Max)
      return w.cast(w.add("MaxPool", value, attributes), type, node.elem());
    attributes.emplace_back("count_include_pad", trueValue);
    value = w.add("Mul", {w.add("AveragePool", value, attributes),
                          w.scalar(type, countElements(pool.window.kernel))});
    return isFloat(x.elem()) ? value : w.cast(w.add("Round", value), type, node.elem());
  }

  Value operator()(const op::Normalize &normalize) const {
    const Value value = operand(0);
    if (normalize.center) {
      const Tensor ones = expandTensor(Tensor(Scalar(x.elem(), 1)),
                                       ShapeRef(x.shape()).drop_front(normalize.firstAxis));
      return w.add(
          "LayerNormalization", {value, w.constant(ones)},
          {{"axis", normalize.firstAxis}, {"epsilon", static_cast<float>(normalize.epsilon)}});
    }
    const Value axes =
        w.makeIntVector(ShapeRef(getAllAxes(x.rank())).drop_front(normalize.firstAxis));
    const Value power = w.add("ReduceMean", {w.add("Mul", {value, value}), axes});
    return w.add(
        "Div",
        {value, w.add("Sqrt", w.add("Add", {power, w.scalar(x.elem(), normalize.epsilon)}))});
  }

  Value operator()(const op::Quantize &) const {
    return writeConversion("QuantizeLinear", quantize);
  }
  Value operator()(const op::Dequantize &) const {
    return writeConversion("DequantizeLinear", dequantize);
  }

  template <typename Other> Value operator()(const Other &) const {
    llvm_unreachable("inputs, outputs, constants and control flow are written with their graph");
  }

private:
  std::vector<Value> operands() const {
    std::vector<Value> values(node.operands().size());
    for (auto [index, value] : llvm::enumerate(values))
      value = operand(index);
    return values;
  }
  ElemType getWideType() const { return getArithmeticType(node.elem()); }
  Value getWideOperand(size_t index) const {
    return w.cast(operand(index), node.operand(index)->elem(), getWideType());
  }
  Value narrowResult(const Value &value) const { return w.cast(value, getWideType(), node.elem()); }

  Value writeExpr(const Expr &body) const {
    return writeMap(w, body, operands(),
                    llvm::map_to_vector(node.operands(), [](Node *each) { return each->shape(); }),
                    node.shape());
  }

  Value addBias(const Value &sums) const {
    if (!getBias(node))
      return sums;
    Shape shape(node.rank() - getChannelAxis(node, node), 1);
    shape[0] = getBias(node)->size();
    return w.add("Add", {sums, shape.size() == 1 ? operand(2) : w.reshape(operand(2), shape)});
  }

  Value writeIntegerLayer(StringRef opType, int64_t inputZeroPoint,
                          const Attributes &attributes) const {
    if (getByteSize(x.elem()) > 1 || getByteSize(node.operand(1)->elem()) > 1)
      return w.reject("a product of 16-bit integers");
    return addBias(
        w.add(opType, {operand(0), operand(1), w.scalar(x.elem(), inputZeroPoint)}, attributes));
  }

  /// ONNX gives a scale and its zero point one shape: a scalar, a vector along an axis, or blocks.
  Value writeConversion(StringRef opType,
                        Expr (*buildExpr)(const Expr &, const Expr &, const Expr &)) const {
    const Shape paramShape = *broadcastShapes(node.operand(1)->shape(), node.operand(2)->shape());
    const int64_t count = countElements(paramShape);
    const auto *axisExtent = llvm::find(paramShape, count);
    Shape shape, rows = x.shape();
    if (!rows.empty())
      rows.back() = 1;
    Attributes attributes;
    if (count > 1 && paramShape == rows && !node.operand(1)->constant()) {
      shape = rows;
      attributes = {{"axis", x.rank() - 1}, {"block_size", x.dim(-1)}};
    } else if (count > 1 && axisExtent != paramShape.end()) {
      shape = {count};
      attributes = {{"axis", x.rank() - (paramShape.end() - axisExtent)}};
    } else if (count != 1) {
      const SmallVector<Expr> args = makeOperandExprs(node.operands());
      return writeExpr(buildExpr(args[0], args[1], args[2]));
    }

    auto writeParameter = [&](size_t index) {
      const Node &source = *node.operand(index);
      if (const Tensor *constant = source.constant())
        return w.constant(expandTensor(*constant, paramShape).reshaped(shape),
                          index == 1 ? "scale" : "zero_point");
      Value value = operand(index);
      if (source.size() != count)
        value = w.add("Expand", {value, w.makeIntVector(paramShape)});
      return source.size() != count || source.shape() != shape ? w.reshape(value, shape) : value;
    };
    return w.add(opType, {operand(0), writeParameter(1), writeParameter(2)}, attributes);
  }

  Writer &w;
  const Node &node, &x;
  function_ref<Value(size_t)> operand;
};

} // namespace

std::string writePrimitive(Writer &writer, const Node &node,
                           function_ref<std::string(size_t)> operand) {
  if (node.size() == 0 || node.operands().empty())
    return node.size() == 0 ? writer.constant(Tensor(node.type()))
                            : writeMap(writer, node.as<op::Map>()->body, {}, {}, node.shape());
  return std::visit(PrimitiveWriter(writer, node, operand), node.op());
}

} // namespace ingot::exporter
