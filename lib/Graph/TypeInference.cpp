// The typing rule of each primitive. Its messages reach users, through the importers.
#include "ingot/Graph/Graph.h"
#include "ingot/Support/Error.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/MathExtras.h"

namespace ingot {
namespace {

using Inferred = Expected<TensorType>;

bool isInRange(int64_t value, int64_t low) { return value >= low && value <= maxTensorElements; }

Error checkAxis(int64_t axis, const Node &x) {
  if (axis < 0 || axis >= x.rank())
    return makeError("{0} has no axis {1}", x.type(), axis);
  return Error::success();
}

Error checkBroadcast(const Node &operand, ShapeRef shape) {
  if (broadcastShapes(operand.shape(), shape) != Shape(shape))
    return makeError("{0} does not broadcast to {1}", operand.type(), toString(shape));
  return Error::success();
}

Error checkIndices(const Node &indices) {
  if (indices.elem() != ElemType::I32 && indices.elem() != ElemType::I64)
    return makeError("indices must be i32 or i64, not {0}", indices.elem());
  return Error::success();
}

Error checkFloat(const Node &x) {
  if (x.elem() != ElemType::F32 && x.elem() != ElemType::F64)
    return makeError("the input must be f32 or f64, not {0}", x.elem());
  return Error::success();
}

Error checkSameTypes(ArrayRef<Node *> actual, ArrayRef<Node *> expected, StringRef what) {
  if (actual.size() != expected.size())
    return makeError("there are {0} {1}, but {2} are needed", actual.size(), what, expected.size());
  for (auto [a, b] : llvm::zip_equal(actual, expected))
    if (a->type() != b->type())
      return makeError("the {0} differ in type: {1} and {2}", what, a->type(), b->type());
  return Error::success();
}

Expected<ElemType> checkReduction(ReductionKind reduction, const Node &x) {
  ElemType type = getAccumulatorType(reduction, x.elem());
  INGOT_TRY(combine(reduction, Expr(type, 0), Expr(type, 0)).verify());
  return type;
}

Expected<Shape> inferWindowShape(const Node &x, int64_t channels, const Window &window) {
  if (x.rank() < 3)
    return makeError("the input {0} needs batch, channel and spatial axes", x.type());
  ShapeRef extents = ShapeRef(x.shape()).drop_front(2);
  const std::tuple<const char *, ShapeRef, int64_t> lists[] = {{"kernel", window.kernel, 1},
                                                               {"strides", window.strides, 1},
                                                               {"dilations", window.dilations, 1},
                                                               {"pads", window.padBefore, 0},
                                                               {"pads", window.padAfter, 0}};
  for (auto [name, values, minValue] : lists)
    if (values.size() != extents.size() || !llvm::all_of(values, [&](int64_t value) {
          return value >= minValue && value <= INT32_MAX;
        }))
      return makeError("{0} {1} must have {2} values of at least {3}", name, toString(values),
                       extents.size(), minValue);
  Shape padded = x.shape();
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    padded[axis + 2] += window.padBefore[axis] + window.padAfter[axis];
    if (window.span(axis) > padded[axis + 2])
      return makeError("kernel {0} is larger than the padded input {1}", toString(window.kernel),
                       x.type());
  }
  INGOT_TRY(checkShape(padded));
  Shape shape = {x.dim(0), channels};
  shape.append(window.outputExtents(extents));
  return shape;
}

class TypeRules {
public:
  TypeRules(ArrayRef<Node *> operands, const TensorType &declared)
      : operands(operands), declared(declared), x(operands.empty() ? nullptr : operands[0]) {}

  Inferred operator()(const op::Input &) const { return declared; }
  Inferred operator()(const op::Constant &constant) const { return constant.value.type(); }

  Inferred operator()(const op::Output &) const {
    if (operands.size() > 1 && operands[1]->type() != TensorType{ElemType::I64, {x->rank()}})
      return makeError("{0} cannot be the runtime shape of {1}", operands[1]->type(), x->type());
    return x->type();
  }

  Inferred operator()(const op::Map &map) const {
    INGOT_TRY(map.body.verify());
    for (Node *operand : operands)
      INGOT_TRY(checkBroadcast(*operand, declared.shape));
    for (const Expr &e : map.body.postOrder()) {
      if (e.is(ScalarOp::Operand) &&
          (e->index >= operands.size() || operands[e->index]->elem() != e.type()))
        return makeError("there is no operand {0} of type {1}", e->index, e.type());
      if (e.is(ScalarOp::Index) && (e->index < 0 || e->index >= declared.rank()))
        return makeError("{0} has no axis {1}", toString(declared.shape), e->index);
    }
    return TensorType{map.body.type(), declared.shape};
  }

  Inferred operator()(const op::Reshape &) const {
    if (declared.size() != x->size())
      return makeError("{0} cannot be reshaped to {1}: the element counts differ", x->type(),
                       toString(declared.shape));
    return TensorType{x->elem(), declared.shape};
  }

  Inferred operator()(const op::View &view) const {
    assert(view.start.size() == x->shape().size());
    Shape low = view.start, high = view.start;
    bool inside = llvm::all_of(view.start, [](int64_t start) { return isInRange(start, -1); });
    for (auto [extent, axis, step] : llvm::zip_equal(declared.shape, view.axes, view.steps)) {
      if (step == 0)
        continue;
      INGOT_TRY(checkAxis(axis, *x));
      int64_t reach = 0;
      inside = inside && !llvm::MulOverflow(extent - 1, step, reach) &&
               isInRange(reach, -maxTensorElements);
      if (inside)
        (reach < 0 ? low : high)[axis] += reach;
    }
    for (auto [first, last, extent] : llvm::zip_equal(low, high, x->shape()))
      inside = inside && first >= 0 && last < extent;
    if (!inside && declared.size() > 0)
      return makeError("{0} elements from {1} reach outside {2}", toString(declared.shape),
                       toString(view.start), x->type());
    return TensorType{x->elem(), declared.shape};
  }

  Inferred operator()(const op::Concat &concat) const {
    INGOT_TRY(checkAxis(concat.axis, *x));
    TensorType result = x->type();
    for (Node *part : operands.drop_front()) {
      TensorType expected = x->type();
      expected.shape[concat.axis] = part->dim(concat.axis);
      if (part->type() != expected)
        return makeError("{0} and {1} cannot be joined along axis {2}", x->type(), part->type(),
                         concat.axis);
      result.shape[concat.axis] += part->dim(concat.axis);
    }
    return result;
  }

  Inferred operator()(const op::Pad &pad) const {
    assert(pad.value.type() == x->elem());
    TensorType result = x->type();
    for (ShapeRef amounts : {ShapeRef(pad.before), ShapeRef(pad.after)}) {
      if (amounts.size() != result.shape.size() ||
          !llvm::all_of(amounts, [](int64_t amount) { return isInRange(amount, 0); }))
        return makeError("{0} cannot be padded by {1}", x->type(), toString(amounts));
      for (auto [extent, amount] : llvm::zip_equal(result.shape, amounts))
        extent += amount;
    }
    return result;
  }

  Inferred operator()(const op::Gather &gather) const {
    INGOT_TRY(checkAxis(gather.axis, *x));
    INGOT_TRY(checkIndices(*operands[1]));
    Shape shape = x->shape();
    shape.insert(shape.erase(shape.begin() + gather.axis), operands[1]->shape().begin(),
                 operands[1]->shape().end());
    return TensorType{x->elem(), shape};
  }

  Inferred operator()(const op::Scatter &scatter) const {
    INGOT_TRY(checkAxis(0, *x));
    INGOT_TRY(checkIndices(*operands[1]));
    if (scatter.reduction)
      INGOT_TRY(combine(*scatter.reduction, Expr(x->elem(), 0), Expr(x->elem(), 0)).verify());
    TensorType updates = x->type();
    updates.shape[0] = operands[1]->size();
    if (operands[1]->rank() != 1 || operands[2]->type() != updates)
      return makeError("updates {0} do not fit indices {1} into {2}", operands[2]->type(),
                       operands[1]->type(), x->type());
    return x->type();
  }

  Inferred operator()(const op::Reduce &reduce) const {
    assert(llvm::is_sorted(reduce.axes));
    TensorType result = {INGOT_TRY(checkReduction(reduce.reduction, *x)), x->shape()};
    for (int64_t axis : reduce.axes) {
      INGOT_TRY(checkAxis(axis, *x));
      result.shape[axis] = 1;
    }
    return result;
  }

  Inferred operator()(const op::Scan &scan) const {
    INGOT_TRY(checkAxis(scan.axis, *x));
    return TensorType{INGOT_TRY(checkReduction(scan.reduction, *x)), x->shape()};
  }

  Inferred operator()(const op::ArgSort &sort) const {
    INGOT_TRY(checkAxis(sort.axis, *x));
    INGOT_TRY(checkReduction(ReductionKind::Max, *x));
    return TensorType{ElemType::I64, x->shape()};
  }

  Inferred operator()(const op::NonMaxSuppression &suppress) const {
    const Node &scores = *operands[1];
    if (scores.elem() != ElemType::F32 || scores.rank() != 3 ||
        x->type() != TensorType{ElemType::F32, {scores.dim(0), scores.dim(2), 4}})
      return makeError("the boxes {0} do not fit the scores {1}", x->type(), scores.type());
    const TensorType count = {ElemType::I64, {}}, threshold = {ElemType::F32, {}};
    if (operands[2]->type() != count || operands[3]->type() != threshold ||
        operands[4]->type() != threshold)
      return makeError("the number of boxes must be one i64, and each threshold one f32");
    assert(suppress.capacity > 0 && suppress.capacity <= scores.dim(2) && scores.size() > 0);
    return getVoidType();
  }

  Inferred operator()(const op::Conv &conv) const {
    const Node &weights = *operands[1];
    if (weights.rank() != x->rank() || weights.rank() < 3 ||
        ShapeRef(weights.shape()).drop_front(2) != ShapeRef(conv.window.kernel))
      return makeError("weights {0} do not fit input {1} and kernel {2}", weights.type(), x->type(),
                       toString(conv.window.kernel));
    if (conv.groups < 1 || x->dim(1) % conv.groups != 0 || weights.dim(0) % conv.groups != 0 ||
        x->dim(1) / conv.groups != weights.dim(1))
      return makeError("weights {0} in {1} group(s) do not fit the {2} channels of input {3}",
                       weights.type(), conv.groups, x->dim(1), x->type());
    ElemType elem = INGOT_TRY(inferAccumulatorType(conv.inputZeroPoint, weights.dim(0)));
    return TensorType{elem, INGOT_TRY(inferWindowShape(*x, weights.dim(0), conv.window))};
  }

  Inferred operator()(const op::MatMul &matMul) const {
    const Node &weights = *operands[1];
    std::optional<Shape> shape;
    if (x->rank() >= 2 && weights.rank() >= 2 && x->dim(-1) == weights.dim(-2))
      shape = broadcastShapes(ShapeRef(x->shape()).drop_back(2),
                              ShapeRef(weights.shape()).drop_back(2));
    if (!shape)
      return makeError("{0} and {1} cannot be multiplied as matrices", x->type(), weights.type());
    shape->append({x->dim(-2), weights.dim(-1)});
    return TensorType{INGOT_TRY(inferAccumulatorType(matMul.inputZeroPoint, weights.dim(-1))),
                      *shape};
  }

  Inferred operator()(const op::Pool &pool) const {
    ElemType elem = INGOT_TRY(checkReduction(pool.reduction, *x));
    return TensorType{elem, INGOT_TRY(inferWindowShape(*x, x->dim(1), pool.window))};
  }

  Inferred operator()(const op::Softmax &softmax) const {
    return inferAlongFloatAxis(softmax.axis);
  }
  Inferred operator()(const op::Normalize &norm) const {
    return inferAlongFloatAxis(norm.firstAxis);
  }

  Inferred operator()(const op::Quantize &) const {
    return inferQuantization(ElemType::F32, operands[2]->elem());
  }
  Inferred operator()(const op::Dequantize &) const {
    return inferQuantization(operands[2]->elem(), ElemType::F32);
  }

  Inferred operator()(const op::If &branch) const {
    if (x->elem() != ElemType::Bool || x->size() != 1)
      return makeError("the condition must be one bool, not {0}", x->type());
    for (const Graph *body : {branch.thenBody.get(), branch.elseBody.get()})
      INGOT_TRY(checkSameTypes(operands.drop_front(), body->inputs(), "branch arguments"));
    INGOT_TRY(
        checkSameTypes(branch.thenBody->outputs(), branch.elseBody->outputs(), "branch results"));
    return getVoidType();
  }

  Inferred operator()(const op::Loop &loop) const {
    const TensorType counter = {ElemType::I64, {}}, flag = {ElemType::Bool, {}};
    ArrayRef<Node *> inputs = loop.body->inputs(), outputs = loop.body->outputs();
    if (inputs.size() <= loop.carriedCount || outputs.size() <= loop.carriedCount)
      return makeError("the loop body lacks some of its {0} carried values", loop.carriedCount);
    if (x->type() != counter || inputs[0]->type() != counter || operands[1]->type() != flag ||
        outputs[0]->type() != flag)
      return makeError("a loop needs a scalar i64 trip count and a scalar bool condition");
    INGOT_TRY(checkSameTypes(operands.drop_front(2), inputs.drop_front(), "loop arguments"));
    INGOT_TRY(checkSameTypes(inputs.slice(1, loop.carriedCount),
                             outputs.slice(1, loop.carriedCount),
                             "carried values of two iterations"));
    return getVoidType();
  }

  Inferred operator()(const op::Result &result) const {
    if (const auto *suppress = x->as<op::NonMaxSuppression>()) {
      const int64_t bound = x->operand(1)->dim(0) * x->operand(1)->dim(1) * suppress->capacity;
      return TensorType{ElemType::I64, result.index == 0 ? Shape() : Shape{bound, 3}};
    }
    TensorType type = x->bodies().front()->outputs()[result.index]->type();
    if (const auto *loop = x->as<op::Loop>()) {
      if (result.index == 0)
        type.elem = ElemType::I64;
      else if (result.index > loop->carriedCount)
        type.shape.insert(type.shape.begin(), loop->maxTrips);
    }
    return type;
  }

  Inferred operator()(const op::Observe &observe) const {
    assert(x->elem() == ElemType::F32);
    if (observe.channelAxis)
      INGOT_TRY(checkAxis(*observe.channelAxis, *x));
    return x->type();
  }

private:
  static TensorType getVoidType() { return {ElemType::Bool, {0}}; }

  Inferred inferAlongFloatAxis(int64_t axis) const {
    INGOT_TRY(checkAxis(axis, *x));
    INGOT_TRY(checkFloat(*x));
    return x->type();
  }

  Inferred inferQuantization(ElemType from, ElemType to) const {
    const Node &scale = *operands[1], &zeroPoint = *operands[2];
    if (x->elem() != from || scale.elem() != ElemType::F32 || !isInteger(zeroPoint.elem()) ||
        getByteSize(zeroPoint.elem()) > 4)
      return makeError("{0} does not go with a scale of {1} and a zero point of {2}", x->elem(),
                       scale.elem(), zeroPoint.elem());
    INGOT_TRY(checkBroadcast(scale, x->shape()));
    INGOT_TRY(checkBroadcast(zeroPoint, x->shape()));
    return TensorType{to, x->shape()};
  }

  Expected<ElemType> inferAccumulatorType(int64_t inputZeroPoint, int64_t channels) const {
    auto isNarrow = [](ElemType type) { return isInteger(type) && getByteSize(type) <= 2; };
    ElemType left = x->elem(), right = operands[1]->elem();
    bool narrow = isNarrow(left) && isNarrow(right);
    if (!narrow && (left != right || isHalf(left) || left == ElemType::Bool))
      return makeError("{0} cannot be multiplied by {1}", left, right);
    if (inputZeroPoint != 0 && (!narrow || Scalar(left, inputZeroPoint).asInt() != inputZeroPoint))
      return makeError("{0} cannot be the zero point of {1}", inputZeroPoint, left);
    TensorType bias = {narrow ? ElemType::I32 : left, {channels}};
    if (operands.size() > 2 && operands[2]->type() != bias)
      return makeError("the bias must be {0}, not {1}", bias, operands[2]->type());
    return bias.elem;
  }

  ArrayRef<Node *> operands;
  const TensorType &declared;
  const Node *x;
};

} // namespace

Expected<TensorType> inferType(const Op &op, ArrayRef<Node *> operands,
                               const TensorType &declared) {
  INGOT_TRY(checkShape(declared.shape));
  TensorType type = INGOT_TRY(std::visit(TypeRules(operands, declared), op));
  INGOT_TRY(checkShape(type.shape));
  return type;
}

Error verify(const Graph &graph) {
  llvm::DenseSet<const Node *> defined;
  auto verifyNode = [&](const Node &node) -> Error {
    if (!llvm::all_of(node.operands(), [&](Node *operand) { return defined.contains(operand); }))
      return makeError("an operand is not defined before it");
    TensorType type = INGOT_TRY(inferType(node.op(), node.operands(), node.type()));
    if (type != node.type())
      return makeError("its type is {0}, but should be {1}", node.type(), type);
    for (const Graph *body : node.bodies())
      INGOT_TRY(verify(*body));
    return Error::success();
  };
  for (const Node *node : graph.nodes()) {
    if (Error error = verifyNode(*node))
      return withContext(std::move(error), getName(node->op()) + " from " + toString(node->origin));
    defined.insert(node);
  }
  return Error::success();
}

} // namespace ingot
