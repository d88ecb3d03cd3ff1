// Attention and rotary position embedding.
#include "AttentionBuilder.h"
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

std::optional<double> readScale(NodeContext &c) {
  return c.hasAttribute("scale") ? std::optional(c.getFloatAttribute("scale")) : std::nullopt;
}

std::optional<int64_t> readWindowSize(NodeContext &c, StringRef name) {
  const int64_t size = c.getOpset() >= 25 ? c.getIntAttribute(name, -1) : -1;
  c.require(size >= -1, "{0} is {1}, but must be -1 or more", name, size);
  return size < 0 ? std::nullopt : std::optional(size);
}

/// A mask that is shorter than `keyCount` hides the remaining keys.
Node *padMask(NodeContext &c, Node *mask, int64_t keyCount) {
  Shape zeros(mask->rank(), 0), padding = zeros;
  if (mask->rank() > 0 && (c.getOpset() >= 24 || mask->dim(-1) > 1))
    padding.back() = std::max<int64_t>(keyCount - mask->dim(-1), 0);
  return c.pad(mask, zeros, padding, Scalar::lowest(mask->elem()));
}

void importAttention(NodeContext &c) {
  enum Operand : uint8_t { Query, Key, Values, Mask, PastKey, PastValue, KeyLengths };
  Node *input = c.getOperand(Query);
  Node *queries = splitHeads(c, input, c.getIntAttribute("q_num_heads", 0));
  const int64_t keyHeadCount = c.getIntAttribute("kv_num_heads", 0);
  Node *keys = appendToPast(c, splitHeads(c, c.getOperand(Key), keyHeadCount), PastKey, 1);
  Node *values = appendToPast(c, splitHeads(c, c.getOperand(Values), keyHeadCount), PastValue, 2);

  AttentionOptions options = {
      .scale = readScale(c),
      .softcap = c.getFloatAttribute("softcap", 0),
      .isSoftmaxInDouble = readElemType(c, "softmax_precision", ElemType::F32) == ElemType::F64,
      .mask = c.hasOperand(Mask) ? padMask(c, c.getOperand(Mask), keys->dim(2)) : nullptr,
      .keyLengths = c.getOptionalOperand(KeyLengths),
      .leftWindow = readWindowSize(c, "left_window_size"),
      .rightWindow = readWindowSize(c, "right_window_size")};
  if (c.getBoolAttribute("is_causal"))
    options.rightWindow = 0;
  if (c.hasOperand(PastKey)) {
    options.queryOffset = c.getOperand(PastKey)->dim(2);
  } else if (options.keyLengths) { // The queries are the last of the valid keys.
    options.queryOffset = -queries->dim(2);
    options.runtimeQueryOffsets = options.keyLengths;
  }
  const int64_t debugStage = c.getIntAttribute("qk_matmul_output_mode", 0);
  if (!c.require(debugStage >= 0 && debugStage <= 3, "qk_matmul_output_mode cannot be {0}",
                 debugStage))
    return;

  const auto [scores, cappedScores, maskedScores, probabilities, output] =
      buildAttention(c, queries, keys, values, options);
  c.setResult(input->rank() == 3 ? mergeHeads(c, output) : output);
  c.setResult(3, std::array{scores, cappedScores, maskedScores, probabilities}[debugStage]);
}

void importFlexAttention(NodeContext &c) {
  Node *queries = c.getOperand(0), *keys = c.getOperand(1), *values = c.getOperand(2);
  for (Node *x : {queries, keys, values})
    c.requireRank(x, 4, "each input");
  ElemType precision = readElemType(c, "softmax_precision", queries->elem());
  auto applyModifier = [&](Node *x, StringRef name) {
    if (!c.hasAttribute(name))
      return x;
    Node *argument = c.cast(x, precision);
    SmallVector<Value> results = c.importSubgraph(name, Value(argument));
    if (results.size() != 1 || results[0].hasRuntimeExtents() ||
        results[0].node->type() != argument->type())
      return c.fail("{0} must give one tensor of type {1}", name, argument->type());
    return c.cast(results[0].node, x->elem());
  };
  Node *scores = applyModifier(buildAttentionScores(c, queries, keys, readScale(c)), "score_mod");
  c.setResult(
      buildAttentionOutput(c, applyModifier(c.add(op::Softmax{3}, scores), "prob_mod"), values));
}

void importRotaryEmbedding(NodeContext &c) {
  Node *input = c.getOperand(0), *x = splitHeads(c, input, c.getIntAttribute("num_heads", 0));
  int64_t rotatedCount = c.getIntAttribute("rotary_embedding_dim", 0);
  rotatedCount = rotatedCount == 0 ? x->dim(3) : rotatedCount;
  auto readTable = [&](size_t index) {
    Node *table = c.getOperand(index);
    if (c.hasOperand(3))
      table = compose::gather(c, table, c.getOperand(3), 0);
    c.require(2 * table->dim(-1) == rotatedCount,
              "each step needs {0} sines and cosines, but they are {1}", rotatedCount / 2,
              table->type());
    return table;
  };
  Node *cosines = readTable(1), *sines = readTable(2);
  Node *y = applyRotaryEmbedding(c, x, cosines, sines, c.getBoolAttribute("interleaved"));
  c.setResult(input->rank() == 3 ? mergeHeads(c, y) : y);
}

} // namespace

ArrayRef<Operator> getAttentionOperators() {
  static const Operator operators[] = {
      {"Attention", 23, importAttention},
      {"RotaryEmbedding", 23, importRotaryEmbedding},
      {"ai.onnx.preview.FlexAttention", 1, importFlexAttention},
  };
  return operators;
}

} // namespace ingot::importer::onnx
