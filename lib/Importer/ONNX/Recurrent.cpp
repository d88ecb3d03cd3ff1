// RNN, GRU and LSTM. The input is projected for all time steps at once, and only the product with
// the hidden state stays in the loop.

#include "Common/LoopBuilder.h"
#include "NamedActivations.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;

enum Operand : uint8_t { X, W, R, Bias, Lengths, InitialHidden, InitialCell, Peepholes };

/// One direction's view of one time step, in the loop's body or, for a single step, outside any.
struct Cell {
  /// The slice of the last axis for `count` gates, from gate `first` on.
  Node *gates(Node *all, int64_t first, int64_t count = 1) const {
    return b.slice(all, -1, first * hiddenSize, count * hiddenSize);
  }

  /// `x` times those gates of the recurrence weights.
  Node *multiplyRecurrence(Node *x, int64_t first, int64_t count, Node *bias = nullptr) const {
    std::string role = llvm::formatv("{0}.{1}", direction, first);
    return c.setProfileName(
        b.matMul(c.setProfileName(x, "hidden" + role), gates(recurrence, first, count), bias),
        "recurrence" + role);
  }

  Node *add(Node *x, Node *y) const { return b.apply(ScalarOp::Add, {x, y}); }

  Expr activate(size_t index, const Expr &x) const {
    return activations[index](clip ? clamp(x, -*clip, *clip) : x);
  }

  NodeContext &c;
  Builder &b;
  int64_t hiddenSize, direction;
  ArrayRef<Activation> activations;
  std::optional<double> clip;
  /// This step's input times W, with the biases.
  Node *projected;
  /// R as [width, gates * width]. The other two may be null.
  Node *recurrence, *innerBias, *peepholes;
};

using States = SmallVector<Node *>;

States buildRnnStep(const Cell &cell, ArrayRef<Node *> states) {
  return {cell.b.map(cell.multiplyRecurrence(states[0], 0, 1), cell.projected,
                     [&](const Expr &r, const Expr &x) { return cell.activate(0, r + x); })};
}

States buildGruStep(const Cell &cell, ArrayRef<Node *> states) {
  Builder &b = cell.b;
  Node *hidden = states[0];
  // The gates are update, reset and candidate.
  const bool linearBeforeReset = cell.c.getBoolAttribute("linear_before_reset");
  Node *recurrent = cell.multiplyRecurrence(hidden, 0, linearBeforeReset ? 3 : 2, cell.innerBias);
  Node *activated = b.map(cell.gates(recurrent, 0, 2), cell.gates(cell.projected, 0, 2),
                          [&](const Expr &r, const Expr &x) { return cell.activate(0, r + x); });
  Node *reset = b.apply(ScalarOp::Mul, {cell.gates(activated, 1),
                                        linearBeforeReset ? cell.gates(recurrent, 2) : hidden});
  return {b.map(std::array{linearBeforeReset ? reset : cell.multiplyRecurrence(reset, 2, 1),
                           cell.gates(cell.projected, 2), cell.gates(activated, 0), hidden},
                [&](const Expr &r, const Expr &x, const Expr &update, const Expr &old) {
                  return mulAdd(update, old, (1 - update) * cell.activate(1, r + x));
                })};
}

States buildLstmStep(const Cell &cell, ArrayRef<Node *> states) {
  enum Gate : uint8_t { Input, Output, Forget, Candidate };
  Builder &b = cell.b;
  Node *sums = cell.add(cell.multiplyRecurrence(states[0], 0, 4), cell.projected);
  auto addPeephole = [&](Gate gate, Node *cellState) {
    if (!cell.peepholes)
      return cell.gates(sums, gate);
    return b.map(cellState, cell.gates(cell.peepholes, gate), cell.gates(sums, gate),
                 [](const Expr &m, const Expr &p, const Expr &sum) { return mulAdd(m, p, sum); });
  };
  Node *cellState =
      b.map(std::array{addPeephole(Input, states[1]), addPeephole(Forget, states[1]),
                       cell.gates(sums, Candidate), states[1]},
            [&](const Expr &i, const Expr &f, const Expr &candidate, const Expr &old) {
              Expr inputGate = cell.activate(0, i);
              Expr forgetGate =
                  cell.c.getBoolAttribute("input_forget") ? 1 - inputGate : cell.activate(0, f);
              return mulAdd(forgetGate, old, inputGate * cell.activate(1, candidate));
            });
  Node *hidden =
      b.map(addPeephole(Output, cellState), cellState, [&](const Expr &o, const Expr &m) {
        return cell.activate(0, o) * cell.activations[2](m);
      });
  return {hidden, cellState};
}

struct Kind {
  int64_t gates, states;
  std::vector<std::string> activations;
  States (*step)(const Cell &, ArrayRef<Node *>);
};

class Recurrence {
public:
  Recurrence(NodeContext &c, Kind kind) : c(c), kind(std::move(kind)) {}

  /// With other weights than the operands W and R.
  void import(Node *w, Node *r) {
    inputWeights = w;
    recurrentWeights = r;
    importDirections();
  }
  void import() {
    Node *w = c.getOperand(W);
    import(w, c.getOperand(R));
  }

private:
  void importDirections() {
    if (!readOperands() || !readActivations())
      return;
    SmallVector<States, 2> directions;
    for (int64_t direction : getAllAxes(std::ssize(reversed)))
      directions.push_back(run(direction));
    for (size_t index = 0; index <= kind.states; ++index) {
      if (!c.isResultUsed(index))
        continue;
      auto parts = llvm::map_to_vector(directions, [&](States &all) { return all[index]; });
      Node *joined = stack(c, parts, -3);
      c.setResult(index, batchFirst ? moveAxis(c, joined, -2, 0) : joined);
    }
  }

  void requireShape(const Node *operand, ShapeRef shape, StringRef name) {
    if (operand)
      c.require(ShapeRef(operand->shape()) == shape, "{0} must be {1}, but is {2}", name,
                toString(shape), operand->type());
  }

  bool readOperands() {
    reversed = c.getEnumAttribute<SmallVector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    batchFirst = c.getOpset() >= 14 && c.getBoolAttribute("layout");
    if (c.hasAttribute("clip"))
      clip = c.getFloatAttribute("clip");
    if (!c.requireRank(c.getOperand(X), 3, "X") || !c.requireRank(inputWeights, 3, "W"))
      return false;
    x = batchFirst ? moveAxis(c, c.getOperand(X), 0, 1) : c.getOperand(X);
    hiddenSize = recurrentWeights->dim(2);
    c.require(c.getIntAttribute("hidden_size", hiddenSize) == hiddenSize,
              "hidden_size does not fit R, {0}", recurrentWeights->type());
    const int64_t count = std::ssize(reversed), rows = kind.gates * hiddenSize, batch = x->dim(1);
    const Shape state =
        batchFirst ? Shape{batch, count, hiddenSize} : Shape{count, batch, hiddenSize};
    requireShape(inputWeights, {count, rows, x->dim(2)}, "W");
    requireShape(recurrentWeights, {count, rows, hiddenSize}, "R");
    requireShape(c.getOptionalOperand(Bias), {count, 2 * rows}, "B");
    requireShape(c.getOptionalOperand(Lengths), {batch}, "sequence_lens");
    requireShape(c.getOptionalOperand(InitialHidden), state, "initial_h");
    if (kind.states == 2) {
      requireShape(c.getOptionalOperand(InitialCell), state, "initial_c");
      requireShape(c.getOptionalOperand(Peepholes), {count, 3 * hiddenSize}, "P");
    }
    return !c.failed();
  }

  bool readActivations() {
    std::vector<std::string> names = c.getStringsAttribute("activations");
    if (names.empty())
      for (size_t i = 0; i < reversed.size(); ++i)
        llvm::append_range(names, kind.activations);
    ParameterList alphas = {c.getFloatsAttribute("activation_alpha")};
    ParameterList betas = {c.getFloatsAttribute("activation_beta")};
    for (StringRef name : names)
      activations.push_back(makeActivation(c, name, alphas, betas));
    const size_t requiredCount = reversed.size() * kind.activations.size();
    return c.require(names.size() >= requiredCount, "it needs {0} activations", requiredCount);
  }

  Node *sliceDirection(Node *all, int64_t direction, int64_t axis = 0) {
    return squeeze(c, c.slice(all, axis, direction, 1), axis);
  }

  /// One direction's part of an operand, or null.
  Node *getDirectionSlice(Operand index, int64_t direction, int64_t axis = 0) {
    return c.hasOperand(index) ? sliceDirection(c.getOperand(index), direction, axis) : nullptr;
  }

  /// The bias of the input's product, and the one that must stay with the hidden state's.
  std::pair<Node *, Node *> getBiases(int64_t direction) {
    Node *both = getDirectionSlice(Bias, direction);
    if (!both)
      return {};
    const int64_t rows = kind.gates * hiddenSize;
    Node *outer = c.slice(both, 0, 0, rows), *inner = c.slice(both, 0, rows, rows);
    if (kind.step == buildGruStep && c.getBoolAttribute("linear_before_reset"))
      return {outer, inner};
    return {c.apply(ScalarOp::Add, {outer, inner}), nullptr};
  }

  /// The sequence of hidden states if it is used, then the last of each state.
  States run(int64_t direction) {
    const int64_t stepCount = x->dim(0), batch = x->dim(1);
    const auto [bias, innerBias] = getBiases(direction);
    Node *projected = c.matMul(flatten(c, x, 2),
                               transposeMatrices(c, sliceDirection(inputWeights, direction)), bias);
    projected = reshapeAxes(c, projected, 0, 1, {stepCount, batch});
    Node *recurrence = transposeMatrices(c, sliceDirection(recurrentWeights, direction));
    Node *peepholes = kind.states == 2 ? getDirectionSlice(Peepholes, direction) : nullptr;
    Node *lengths = c.hasOperand(Lengths) ? c.reshape(c.getOperand(Lengths), {batch, 1}) : nullptr;
    States initial;
    for (int64_t state : getAllAxes(kind.states)) {
      Node *operand = getDirectionSlice(state == 0 ? InitialHidden : InitialCell, direction,
                                        batchFirst ? 1 : 0);
      initial.push_back(operand ? operand : c.fill({batch, hiddenSize}, Scalar(x->elem(), 0)));
    }
    auto makeCell = [&](Builder &b, Node *input, function_ref<Node *(Node *)> capture) {
      return Cell{c,
                  b,
                  hiddenSize,
                  direction,
                  ArrayRef(activations).drop_front(direction * kind.activations.size()),
                  clip,
                  input,
                  capture(recurrence),
                  innerBias ? capture(innerBias) : nullptr,
                  peepholes ? capture(peepholes) : nullptr};
    };

    // Streaming models take one step for each run, which needs no loop.
    if (stepCount == 1 && !lengths) {
      States last = kind.step(makeCell(c, squeeze(c, projected, 0), std::identity()), initial);
      last.insert(last.begin(), unsqueeze(c, last[0], 0));
      return last;
    }

    auto step = [&](Body &body, Node *trip, ArrayRef<Node *> states) {
      Node *time = body.map(
          trip, [&](const Expr &t) { return reversed[direction] ? stepCount - 1 - t : t; });
      IterationResults next = {
          kind.step(makeCell(body, body.gather(body.capture(projected), time, 0),
                             [&](Node *outer) { return body.capture(outer); }),
                    states)};
      if (c.isResultUsed(0))
        next.stacked = {next.carried[0]};
      if (lengths)
        skipFinishedSequences(body, time, body.capture(lengths), states, next);
      return next;
    };
    LoopResults loop = buildLoop(c, c, makeFixedBounds(c, stepCount), initial, step);
    Node *sequence = loop.stacked.empty() ? nullptr : loop.stacked[0];
    States results = {sequence && reversed[direction] ? reverse(c, sequence, 0) : sequence};
    results.append(loop.carried);
    return results;
  }

  /// Outside its length, a sequence keeps its states and outputs zeros.
  static void skipFinishedSequences(Builder &b, Node *time, Node *lengths, ArrayRef<Node *> states,
                                    IterationResults &next) {
    Node *isActive = b.apply(ScalarOp::Less, {time, b.cast(lengths, ElemType::I64)});
    for (Node *&output : next.stacked)
      output = b.apply(ScalarOp::Select, {isActive, output, b.scalar(output->elem(), 0)});
    for (auto [state, old] : llvm::zip_equal(next.carried, states))
      state = b.apply(ScalarOp::Select, {isActive, state, old});
  }

  NodeContext &c;
  Kind kind;
  Node *x = nullptr, *inputWeights = nullptr, *recurrentWeights = nullptr;
  int64_t hiddenSize = 0;
  bool batchFirst = false;
  /// One entry for each direction.
  SmallVector<bool> reversed;
  std::optional<double> clip;
  std::vector<Activation> activations;
};

void importRnn(NodeContext &c) { Recurrence(c, {1, 1, {"Tanh"}, buildRnnStep}).import(); }
void importGru(NodeContext &c) {
  Recurrence(c, {3, 1, {"Sigmoid", "Tanh"}, buildGruStep}).import();
}

Kind getLstmKind() { return {4, 2, {"Sigmoid", "Tanh", "Tanh"}, buildLstmStep}; }

void importLstm(NodeContext &c) { Recurrence(c, getLstmKind()).import(); }

/// ONNX Runtime also quantizes the activations at each step. Here they stay in float.
void importDynamicQuantizeLstm(NodeContext &c) {
  // The weights are transposed, and have parameters for each direction or each column.
  auto dequantizeWeights = [&](Operand index, size_t scaleIndex) {
    auto getParameters = [&](size_t parameterIndex) {
      return unsqueeze(c, flatten(c, c.getOperand(parameterIndex), 1), 1);
    };
    return transposeMatrices(
        c, c.add(op::Dequantize{},
                 {c.getOperand(index), getParameters(scaleIndex), getParameters(scaleIndex + 1)}));
  };
  Node *w = dequantizeWeights(W, 8);
  Recurrence(c, getLstmKind()).import(w, dequantizeWeights(R, 10));
}

} // namespace

ArrayRef<Operator> getRecurrentOperators() {
  static const Operator operators[] = {
      {"GRU", 7, importGru},
      {"LSTM", 7, importLstm},
      {"LinearAttention", 27, importLinearAttention},
      {"RNN", 7, importRnn},
      {"com.microsoft.DynamicQuantizeLSTM", 1, importDynamicQuantizeLstm, WidensHalves,
       "Computed in float, with dequantized weights"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
