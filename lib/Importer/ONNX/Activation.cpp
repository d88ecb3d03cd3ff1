// Activation functions, softmax and dropout.
#include "Common/Compositions/Functions.h"
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Statistics.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

void applyActivation(NodeContext &c, function_ref<Expr(Expr)> function) {
  c.setResult(c.map(c.getOperand(0), function));
}

template <Expr (*Function)(const Expr &)> void importFunction(NodeContext &c) {
  applyActivation(c, Function);
}

bool isGeluApproximate(NodeContext &c) {
  return c.getEnumAttribute<bool>("approximate", {{"none", false}, {"tanh", true}});
}

Expr relu(const Expr &x) { return maximum(x, 0); }

/// tanh(softplus(x)) is n / (n + 2) with n = e^x (e^x + 2), and is 1 long before n overflows.
Expr mish(const Expr &x) {
  Expr e = exp(minimum(x, 30)), n = e * (e + 2);
  return x * (n / (n + 2));
}

void importCelu(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", 1);
  applyActivation(c, [&](const Expr &x) { return select(x < 0, (exp(x / alpha) - 1) * alpha, x); });
}

void importElu(NodeContext &c) {
  applyActivation(c,
                  [&](const Expr &x) { return compose::elu(x, c.getFloatAttribute("alpha", 1)); });
}

void importSelu(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", compose::seluAlpha);
  double gamma = c.getFloatAttribute("gamma", compose::seluGamma);
  applyActivation(c, [&](const Expr &x) { return compose::selu(x, alpha, gamma); });
}

void importGelu(NodeContext &c) {
  bool approximate = isGeluApproximate(c);
  applyActivation(c, [&](const Expr &x) { return compose::gelu(x, approximate); });
}

void importHardSigmoid(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", 0.2), beta = c.getFloatAttribute("beta", 0.5);
  applyActivation(c, [&](const Expr &x) { return compose::hardSigmoid(x, alpha, beta); });
}

void importLeakyRelu(NodeContext &c) {
  applyActivation(
      c, [&](const Expr &x) { return compose::leakyRelu(x, c.getFloatAttribute("alpha", 0.01)); });
}

void importThresholdedRelu(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", 1);
  applyActivation(c, [&](const Expr &x) { return compose::thresholdedRelu(x, alpha); });
}

void importSwish(NodeContext &c) {
  double alpha = c.getFloatAttribute("alpha", 1);
  applyActivation(c, [&](const Expr &x) { return compose::swish(x, alpha); });
}

/// `activation` of the first operand, times the second.
void applyGate(NodeContext &c, function_ref<Expr(Expr)> activation) {
  Node *gate = c.getOperand(0), *values = c.getOperand(1);
  c.require(gate->shape() == values->shape(), "its inputs {0} and {1} must have the same shape",
            gate->type(), values->type());
  c.setResult(c.map(gate, values, [&](const Expr &g, const Expr &x) { return activation(g) * x; }));
}

void importGeGlu(NodeContext &c) {
  applyGate(c, [&](const Expr &x) { return compose::gelu(x, isGeluApproximate(c)); });
}

void importSwiGlu(NodeContext &c) {
  applyGate(c, [&](const Expr &x) { return compose::swish(x, c.getFloatAttribute("alpha", 1)); });
}

void importShrink(NodeContext &c) {
  double bias = c.getFloatAttribute("bias", 0), limit = c.getFloatAttribute("lambd", 0.5);
  applyActivation(c, [&](const Expr &value) {
    Expr x = isFloat(value.type()) ? value : cast(value, ElemType::F64);
    return cast(select(x < -limit, x + bias, select(x > limit, x - bias, 0)), value.type());
  });
}

void importParametricRelu(NodeContext &c) {
  c.setResult(c.map(c.getOperand(0), c.getOperand(1), compose::leakyRelu));
}

void importClip(NodeContext &c) {
  SmallVector<Node *> operands = {c.getOperand(0)};
  Expr result = Expr::operand(0, operands[0]->elem());
  auto limit = [&](ScalarOp op, size_t index, StringRef name) {
    if (c.getOpset() < 11 && c.hasAttribute(name)) {
      result = Expr::apply(op, {result, result.makeLiteral(c.getFloatAttribute(name))});
    } else if (c.getOpset() >= 11 && c.hasOperand(index)) {
      operands.push_back(c.reshape(c.getOperand(index), {}));
      result = Expr::apply(op, {result, makeOperandExprs(operands).back()});
    }
  };
  limit(ScalarOp::Max, 1, "min");
  limit(ScalarOp::Min, 2, "max");
  c.setResult(c.map(operands, result));
}

template <bool Logarithm> void importSoftmax(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t axis = c.getAxisAttribute(x.node->rank(), c.getOpset() < 13 ? 1 : -1);
  Node *scores = maskInvalidElements(c, x, Scalar::lowest(x.node->elem()));
  c.setResult(x.withNode(c.getOpset() < 13
                             ? compose::buildFlattenedSoftmax(c, scores, axis, Logarithm)
                             : c.add(op::Softmax{axis, Logarithm}, scores)));
}

void importHardmax(NodeContext &c) {
  Node *x = c.getOperand(0), *rows = x;
  int64_t axis = c.getAxisAttribute(x->rank(), c.getOpset() < 13 ? 1 : -1);
  if (c.getOpset() < 13)
    rows = compose::flatten(c, x, std::exchange(axis, 1));
  Expr isMaximum = equal(Expr::operand(0, ElemType::I64), Expr::index(axis));
  Node *argMax = compose::buildArgMinMax(c, rows, ReductionKind::Max, axis);
  c.setResult(c.reshape(c.map(argMax, cast(isMaximum, x->elem()), rows->shape()), x->shape()));
}

} // namespace

ArrayRef<Operator> getActivationOperators() {
  static const Operator operators[] = {
      {"Celu", 12, importCelu, Elementwise},
      {"Clip", 1, importClip, Elementwise},
      {"Elu", 1, importElu, Elementwise},
      {"GeGLU", 29, importGeGlu, Elementwise},
      {"Gelu", 20, importGelu, Elementwise},
      {"HardSigmoid", 1, importHardSigmoid, Elementwise},
      {"HardSwish", 14, importFunction<compose::hardSwish>, Elementwise},
      {"Hardmax", 1, importHardmax},
      {"LeakyRelu", 1, importLeakyRelu, Elementwise},
      {"LogSoftmax", 1, importSoftmax<true>},
      {"Mish", 18, importFunction<mish>, Elementwise},
      {"PRelu", 7, importParametricRelu, Elementwise},
      {"Relu", 1, importFunction<relu>, Elementwise},
      {"Selu", 6, importSelu, Elementwise},
      {"Shrink", 9, importShrink, Elementwise},
      {"Sigmoid", 1, importFunction<sigmoid>, Elementwise},
      {"Softmax", 1, importSoftmax<false>},
      {"Softplus", 1, importFunction<compose::softplus>, Elementwise},
      {"Softsign", 1, importFunction<compose::softsign>, Elementwise},
      {"SwiGLU", 28, importSwiGlu, Elementwise},
      {"Swish", 24, importSwish, Elementwise},
      {"Tanh", 1, importFunction<tanh>, Elementwise},
      {"ThresholdedRelu", 10, importThresholdedRelu, Elementwise},
  };
  return operators;
}

} // namespace ingot::importer::onnx
