#include "Passes.h"

#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Optimizer/MapChain.h"
#include "ingot/Quantization/Requantize.h"

namespace ingot::fold {
namespace {

using enum ScalarOp;

/// The model's own Quantize divides, as ONNX says. An approximate one may differ on near ties.
Node *multiplyByReciprocal(Builder &builder, const Node &node) {
  builder.origin = node.origin;
  Node *x = node.operand(0), *zeroPoint = node.operand(2);
  Node *reciprocal = foldToConstant(builder, builder.map(node.operand(1), [](const Expr &step) {
    return cast(1 / cast(step, ElemType::F64), ElemType::F32);
  }));
  if (isSoftmaxOutput(*x) && node.elem() == ElemType::I16 &&
      computeMagnitudeBound(*zeroPoint) == 0 && reciprocal->constant() &&
      getUniformValue(*reciprocal->constant()) == Scalar(ElemType::F32, INT16_MAX))
    // These need no clamping, and the sum's low bits are the rounded product.
    return builder.map(x, [](const Expr &weight) {
      return cast(bitCast(mulAdd(weight, INT16_MAX, 0x1.8p23), ElemType::I32), ElemType::I16);
    });
  return builder.map(x, reciprocal, zeroPoint,
                     [](const Expr &value, const Expr &factor, const Expr &z) {
                       return cast(roundEven(value * factor) + cast(z, ElemType::F32), z.type());
                     });
}

class QuantizeFolder {
public:
  QuantizeFolder(Builder &builder, Node &node, QdqOperands out)
      : builder(builder), node(node), out(std::move(out)),
        chain(MapChain::collect(this->out.input, isOnlyQuantized)) {}

  Node *fold() {
    if (Node *softmax = buildIntegerSoftmax(builder, out))
      return softmax;
    return resolveLeaves() ? foldChain() : nullptr;
  }

private:
  /// Whether no float node needs the value. If one does, quantizing that float is cheapest.
  static bool isOnlyQuantized(const MapChain &chain, const Node &value) {
    return value.elem() == ElemType::F32 && llvm::all_of(value.users(), [&](Node *user) {
             return user->is<op::Quantize>() || llvm::is_contained(chain.maps, user);
           });
  }

  static QdqOperands matchDequantize(const Node *leaf) {
    return *QdqOperands::match<op::Dequantize>(*leaf);
  }

  /// Whether the chain reads only constants and dequantized integers.
  bool resolveLeaves() {
    for (Node *&leaf : chain.leaves) {
      if (std::optional<Tensor> value = getConstantValue(*leaf)) {
        leaf = builder.constant(compactTensor(*value));
        continue;
      }
      std::optional<QdqOperands> x = QdqOperands::match<op::Dequantize>(*leaf);
      if (!x || x->zeroPoint.elem() == ElemType::U32 ||
          (x->zeroPoint.elem() == ElemType::I32 && !isOnlyQuantized(chain, *leaf)))
        return false;
    }
    return !chain.variables().empty();
  }

  Node *foldChain() {
    if (chain.maps.empty()) {
      const QdqOperands x = matchDequantize(out.input);
      if (x.scale == out.scale && x.zeroPoint == out.zeroPoint)
        return x.input;
    } else {
      builder.origin = chain.origin();
    }
    std::optional<Tensor> table = tabulate();
    if (Node *clamped = table ? buildClamp(*table) : nullptr)
      return clamped;
    // A table is exact, ties included, as a model's own rescaling requires.
    if (Node *linear = table && !isApproximateQuantize(node) ? nullptr : buildRequantization())
      return linear;
    if (table)
      return buildUnaryMap([&](const Expr &x) { return Expr::lookup(*table, x); });
    const bool isUnary = chain.leaves.size() == 1 && chain.leaves[0]->shape() == node.shape();
    if (!isUnary || !isApproximateQuantize(node))
      return nullptr;
    const QdqOperands x = matchDequantize(chain.leaves[0]);
    return x.input->elem() == ElemType::I16 ? buildInterpolatedLut(builder, x, chain.body, out)
                                            : buildIntegerReluResidual(builder, x, chain.body, out);
  }

  Node *buildUnaryMap(function_ref<Expr(Expr)> body) {
    return builder.map(std::array{matchDequantize(chain.variables()[0]).input}, body, node.shape());
  }

  /// The result for each U8 value, if the chain depends on nothing else.
  std::optional<Tensor> tabulate() const {
    if (chain.variables().size() != 1 || !out.isUniform())
      return std::nullopt;
    const QdqOperands x = matchDequantize(chain.variables()[0]);
    if (!x.isUniform() || x.zeroPoint.elem() != ElemType::U8)
      return std::nullopt;
    SmallVector<Expr> leaves;
    for (const Node *leaf : chain.leaves) {
      if (leaf->constant() && leaf->size() != 1)
        return std::nullopt;
      leaves.push_back(leaf->constant()
                           ? Expr(leaf->constant()->get(0))
                           : dequantize(Expr::index(0, ElemType::U8), Expr(x.scale.get(0)),
                                        Expr(x.zeroPoint.get(0))));
    }
    return evaluateMap(
        quantize(chain.body.substitute(leaves), Expr(out.scale.get(0)), Expr(out.zeroPoint.get(0))),
        {}, {256});
  }

  Node *buildClamp(const Tensor &table) {
    const Shape entries = table.toInts();
    const int64_t low = entries.front(), high = entries.back();
    if (table.elem() != ElemType::U8 || low > high ||
        !llvm::all_of(getAllAxes(256),
                      [&](int64_t q) { return entries[q] == std::clamp(q, low, high); }))
      return nullptr;
    return buildUnaryMap([&](Expr x) {
      x = low > 0 ? maximum(x, low) : x;
      return high < 255 ? minimum(x, high) : x;
    });
  }

  /// A term's factors as one dequantized integer.
  std::optional<QdqOperands> buildIntegerTerm(const LinearForm::Term &term) {
    const QdqOperands a = matchDequantize(term.factors.front()),
                      b = matchDequantize(term.factors.back());
    if (term.factors.size() == 1)
      return a;
    auto isUInt8 = [](const QdqOperands &x) { return getByteSize(x.zeroPoint.elem()) == 1; };
    auto isInt16 = [](const QdqOperands &x) {
      return x.zeroPoint == Tensor(Scalar(ElemType::I16, 0));
    };
    const bool isWide = !isUInt8(a) || !isUInt8(b);
    if (isWide && (!isApproximateQuantize(node) || !(isUInt8(a) || isInt16(a)) ||
                   !(isUInt8(b) || isInt16(b))))
      return std::nullopt;
    // In 16-bit lanes a product loses its last two bits, which must be a small fraction of an LSB.
    const Tensor scale = applyBinaryOp(Mul, a.scale, b.scale);
    const bool isNarrow =
        !isWide &&
        llvm::all_of(
            applyBinaryOp(Div, applyBinaryOp(Mul, scale, term.coefficient), out.scale).toDoubles(),
            [](double steps) { return std::abs(steps) <= 1.0 / 16; });
    const ElemType type = isNarrow ? ElemType::I16 : ElemType::I32;
    auto centered = [&](const QdqOperands &x) {
      return builder.map(x.input, builder.constant(convertTensor(x.zeroPoint, type)),
                         [&](const Expr &q, const Expr &zeroPoint) {
                           return shiftLeft(cast(q, type) - zeroPoint, isNarrow ? 7 : 0);
                         });
    };
    Node *product = builder.map(centered(a), centered(b), [&](const Expr &x, const Expr &y) {
      // The clamp changes nothing, but tells requantization how small the product is.
      return isNarrow ? mulHigh(x, y) : isWide ? x * y : clamp(x * y, -255 * 255, 255 * 255);
    });
    auto number = [](double value) { return Tensor(Scalar(ElemType::F64, value)); };
    // The lost bits average a quarter of a unit, which the zero point puts back.
    return QdqOperands{product, applyBinaryOp(Mul, scale, number(isNarrow ? 4 : 1)),
                       number(isNarrow ? -0.25 : 0)};
  }

  /// The quantized value nearest to a real value, for each channel.
  Tensor quantizeValue(double value) const {
    Expr body = quantize(Expr(ElemType::F32, value), Expr::operand(0, ElemType::F32),
                         Expr::operand(1, node.elem()));
    return evaluateMap(body, {out.scale, out.zeroPoint},
                       *broadcastShapes(out.scale.shape(), out.zeroPoint.shape()));
  }

  Node *buildRequantization() {
    std::optional<LinearForm> form = LinearForm::match(chain);
    auto isUsable = [](float scale) { return std::isnormal(scale) && scale > 0; };
    if (!form || form->terms.empty() ||
        !(node.elem() == ElemType::U8 ||
          (node.elem() == ElemType::I16 && isApproximateQuantize(node))) ||
        !llvm::all_of(out.scale.values<float>(), isUsable))
      return nullptr;
    Requantization request = {.low = quantizeValue(form->low), .high = quantizeValue(form->high)};
    request.constant =
        applyBinaryOp(Add, applyBinaryOp(Div, form->constant, out.scale), out.zeroPoint);
    for (const LinearForm::Term &term : form->terms) {
      std::optional<QdqOperands> x = buildIntegerTerm(term);
      if (!x)
        return nullptr;
      Tensor multiplier =
          applyBinaryOp(Div, applyBinaryOp(Mul, term.coefficient, x->scale), out.scale);
      request.constant =
          applyBinaryOp(Sub, request.constant, applyBinaryOp(Mul, multiplier, x->zeroPoint));
      request.terms.push_back({x->input, multiplier});
    }
    Node *result =
        node.elem() == ElemType::U8 ? requantize(builder, request, node.shape()) : nullptr;
    return result || !isApproximateQuantize(node) ? result
                                                  : requantizeWide(builder, request, node.shape());
  }

  Builder &builder;
  Node &node;
  QdqOperands out;
  MapChain chain;
};

} // namespace

bool foldQuantize(Graph &graph) {
  return rewriteNodes(graph, [](Builder &builder, Node &node) {
    std::optional<QdqOperands> out = QdqOperands::match<op::Quantize>(node);
    if (Node *folded = out ? QuantizeFolder(builder, node, *out).fold() : nullptr)
      return folded;
    return isApproximateQuantize(node) && node.size() > 0 ? multiplyByReciprocal(builder, node)
                                                          : nullptr;
  });
}

} // namespace ingot::fold
