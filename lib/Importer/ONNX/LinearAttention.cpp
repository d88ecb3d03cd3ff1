// LinearAttention: each head has a state matrix that every token decays, updates and reads.
#include "Common/LoopBuilder.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {

using namespace compose;

void importLinearAttention(NodeContext &c) {
  enum Operand : uint8_t { Query, Key, Values, Past, Decay, Rate };
  const auto [hasDecay, hasDeltaRule] =
      c.getEnumAttribute<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                                {"gated", {true, false}},
                                                                {"delta", {false, true}},
                                                                {"linear", {false, false}}});
  c.ignoreAttribute("chunk_size");
  const int64_t keyHeads = c.getIntAttribute("kv_num_heads");
  const int64_t queryHeads = c.getIntAttribute("q_num_heads");
  const int64_t valueHeads = c.getOpset() >= 29 ? c.getIntAttribute("v_num_heads", 0) : 0;
  Node *query = c.getOperand(Query);
  if (!c.requireRank(query, 3, "the query") ||
      !c.require(keyHeads > 0 && queryHeads > 0 && queryHeads % keyHeads == 0,
                 "q_num_heads, {0}, must be a multiple of kv_num_heads, {1}", queryHeads,
                 keyHeads) ||
      !c.require(query->dim(2) >= queryHeads && query->dim(2) % queryHeads == 0,
                 "the features of {0} cannot be split by q_num_heads = {1}", query->type(),
                 queryHeads) ||
      !c.require(valueHeads == 0 || (valueHeads > 0 && valueHeads <= c.getOperand(Values)->dim(2) &&
                                     valueHeads % keyHeads == 0 && queryHeads == keyHeads),
                 "v_num_heads, {0}, must be a multiple of equal q_num_heads and kv_num_heads, and "
                 "divide the features of the values",
                 valueHeads))
    return;
  const int64_t stateHeads = valueHeads > 0 ? valueHeads : keyHeads;
  const int64_t batch = query->dim(0), stepCount = query->dim(1);
  const int64_t keyWidth = query->dim(2) / queryHeads;
  const int64_t valueWidth = c.getOperand(Values)->dim(2) / stateHeads;
  auto getMatrices = [&](Operand index, int64_t headCount, int64_t rows, int64_t columns) {
    return c.reshape(c.getOperand(index), {batch, stepCount, headCount, rows, columns});
  };
  auto repeatForStates = [&](Node *x) { return repeatEach(c, x, 2, stateHeads / keyHeads); };
  query = repeatForStates(getMatrices(Query, keyHeads, queryHeads / keyHeads, keyWidth));
  Node *key = repeatForStates(getMatrices(Key, keyHeads, 1, keyWidth));
  Node *value = getMatrices(Values, stateHeads, 1, valueWidth);
  Node *decay = nullptr;
  if (hasDecay)
    decay = c.apply(ScalarOp::Exp,
                    getMatrices(Decay, stateHeads, c.getOperand(Decay)->dim(2) / stateHeads, 1));
  Node *rate = hasDeltaRule ? getMatrices(Rate, c.getOperand(Rate)->dim(2), 1, 1) : nullptr;
  Node *past = c.hasOperand(Past)
                   ? c.getOperand(Past)
                   : c.fill({batch, stateHeads, keyWidth, valueWidth}, Scalar(query->elem(), 0));

  auto buildStep = [&](Body &b, Node *time, ArrayRef<Node *> carried) {
    auto getCurrent = [&](Node *sequence) { return b.gather(b.capture(sequence), time, 1); };
    Node *state = decay ? b.apply(ScalarOp::Mul, {carried[0], getCurrent(decay)}) : carried[0];
    Node *currentKey = getCurrent(key), *update = getCurrent(value);
    if (rate)
      update = b.map(
          update, b.matMul(currentKey, state), getCurrent(rate),
          [](const Expr &v, const Expr &stored, const Expr &beta) { return beta * (v - stored); });
    state = b.apply(ScalarOp::MulAdd, {transposeMatrices(b, currentKey), update, state});
    IterationResults results = {{state}, {b.matMul(getCurrent(query), state)}};
    if (c.isResultUsed(2))
      results.stacked.push_back(state);
    return results;
  };
  LoopResults loop = buildLoop(c, c, makeFixedBounds(c, stepCount), past, buildStep);
  double scale = c.getFloatAttribute("scale", 0);
  scale = scale != 0 ? scale : 1 / std::sqrt(keyWidth);
  Node *output = c.map(loop.stacked[0], [&](const Expr &y) { return y * scale; });
  c.setResult(0, c.reshape(moveAxis(c, output, 0, 1),
                           {batch, stepCount, std::max(queryHeads, stateHeads) * valueWidth}));
  const ElemType stateType = c.getStoredType(c.hasOperand(Past) ? Past : Query);
  c.setResultWithoutCast(1, c.cast(loop.carried[0], stateType));
  if (c.isResultUsed(2))
    c.setResultWithoutCast(2, c.cast(moveAxis(c, loop.stacked[1], 0, 1), stateType));
}

} // namespace ingot::importer::onnx
