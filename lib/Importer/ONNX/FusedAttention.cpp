// The attention operators that ONNX Runtime's optimizer and GenAI model builder write.
#include "AttentionBuilder.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

void rejectOperand(NodeContext &c, size_t index, StringRef name) {
  c.require(!c.hasOperand(index), "input {0} is not supported; export the model without it", name);
}

void rejectFlags(NodeContext &c, ArrayRef<StringRef> names) {
  for (StringRef name : names)
    c.require(!c.getBoolAttribute(name),
              "attribute '{0}' is not supported; export the model without it", name);
}

/// A scale of 0 selects the default.
std::optional<double> readScale(NodeContext &c) {
  const double scale = c.getFloatAttribute("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// Converts an integer padding mask to Bool [batch, 1, queries or 1, keys]. A vector holds the end
/// of each sequence, and then optionally each start.
Node *expandPaddingMask(NodeContext &c, Node *mask, int64_t batch, int64_t keyCount) {
  if (mask->rank() == 2 || mask->rank() == 3) {
    Node *isValid = c.map(mask, [](const Expr &x) { return x > 0; });
    return reshapeAxes(c, isValid, 1, 0, Shape(4 - mask->rank(), 1));
  }
  if (mask->rank() != 1 || (mask->size() != batch && mask->size() != 2 * batch))
    return c.fail("a padding mask of type {0} is not supported for a batch of {1}", mask->type(),
                  batch);
  auto getBounds = [&](int64_t offset) {
    return alignAt(c, c.cast(c.slice(mask, 0, offset, batch), I64), 0, 4);
  };
  Node *starts = mask->size() > batch ? getBounds(batch) : c.scalar(I64, 0);
  return c.map(std::array{starts, getBounds(0)},
               [](const Expr &start, const Expr &end) {
                 return (Expr::index(3) >= start) & (Expr::index(3) < end);
               },
               {batch, 1, 1, keyCount});
}

/// What Attention and MultiHeadAttention share. The first `pastLength` keys are cached.
Node *buildMultiHeadAttention(NodeContext &c, Node *queries, Node *keys, Node *values,
                              int64_t pastLength, Node *paddingMask, Node *bias) {
  AttentionOptions options = {.scale = readScale(c), .mask = bias, .queryOffset = pastLength};
  if (c.getBoolAttribute("unidirectional") && queries->dim(2) > 1)
    options.rightWindow = 0;
  // Padding is a finite penalty, so a fully padded row is not zero.
  const Expr penalty(queries->elem(), c.getFloatAttribute("mask_filter_value", -10000));
  if (paddingMask) {
    Node *penalties = c.map(expandPaddingMask(c, paddingMask, queries->dim(0), keys->dim(2)),
                            [&](const Expr &isValid) { return select(isValid, 0, penalty); });
    options.mask = bias ? c.apply(ScalarOp::Add, {bias, penalties}) : penalties;
  }
  return mergeHeads(c, buildAttention(c, queries, keys, values, options).output);
}

void importPackedAttention(NodeContext &c) {
  enum Operand : uint8_t { Input, Weights, Bias, Mask, Past, AttentionBias, PastLength };
  rejectOperand(c, PastLength, "past_sequence_length");
  rejectFlags(c, {"do_rotary", "past_present_share_buffer"});
  c.ignoreAttribute("rotary_embedding_dim");
  Node *weights = c.getOperand(Weights);
  const Shape widths = c.getIntsAttribute("qkv_hidden_sizes", Shape(3, weights->dim(1) / 3));
  if (!c.requireRank(c.getOperand(Input), 3, "the input") ||
      !c.require(widths.size() == 3, "qkv_hidden_sizes {0} must have 3 values", toString(widths)))
    return;
  Node *projection = c.matMul(c.getOperand(Input), weights, c.getOptionalOperand(Bias));
  SmallVector<Node *> parts = split(c, projection, 2, widths);
  for (Node *&part : parts)
    part = splitHeads(c, part, c.getIntAttribute("num_heads"));
  Node *past = c.getOptionalOperand(Past);
  if (past)
    for (int64_t i : {0, 1})
      parts[i + 1] = c.concat({squeeze(c, c.slice(past, 0, i, 1), 0), parts[i + 1]}, 2);
  c.setResult(buildMultiHeadAttention(c, parts[0], parts[1], parts[2], past ? past->dim(3) : 0,
                                      c.getOptionalOperand(Mask),
                                      c.getOptionalOperand(AttentionBias)));
  if (c.isResultUsed(1))
    c.setResult(1, stack(c, {parts[1], parts[2]}, 0));
}

void importMultiHeadAttention(NodeContext &c) {
  enum Operand : uint8_t {
    Query,
    Key,
    Values,
    Bias,
    Mask,
    AttentionBias,
    PastKey,
    PastValue,
    PastLength,
    CacheIndirection
  };
  rejectOperand(c, PastLength, "past_sequence_length");
  rejectOperand(c, CacheIndirection, "cache_indirection");
  c.require(c.hasOperand(Values), "packed queries, keys and values are not supported");
  c.require(!c.isResultUsed(3), "output qk is not supported; export the model without it");
  const int64_t width = c.getOperand(Query)->dim(2);
  auto getHeads = [&](Operand index) {
    Node *x = c.getOperand(index);
    // Keys and values of rank 4 come from a cache, and include their bias.
    if (c.hasOperand(Bias) && x->rank() == 3)
      x = c.apply(ScalarOp::Add, {x, c.slice(c.getOperand(Bias), 0, index * width, x->dim(2))});
    return splitHeads(c, x, c.getIntAttribute("num_heads"));
  };
  Node *queries = getHeads(Query);
  Node *keys = appendToPast(c, getHeads(Key), PastKey, 1);
  Node *values = appendToPast(c, getHeads(Values), PastValue, 2);
  c.setResult(buildMultiHeadAttention(
      c, queries, keys, values, c.hasOperand(PastKey) ? c.getOperand(PastKey)->dim(2) : 0,
      c.getOptionalOperand(Mask), c.getOptionalOperand(AttentionBias)));
}

/// The I64 [batch or 1, steps] positions that count up from each of `starts`.
Node *makeConsecutivePositions(Builder &b, Node *starts, int64_t stepCount) {
  return b.map(b.reshape(starts, {starts->size(), 1}),
               cast(Expr::operand(0, starts->elem()), I64) + Expr::index(1),
               {starts->size(), stepCount});
}

/// Rotates `x` by the rows `positions` of the cosine table in operand `firstTable`, and of the sine
/// table after it.
Node *rotateByTables(NodeContext &c, Node *x, Node *positions, size_t firstTable,
                     bool interleaved) {
  Node *cosines = c.gather(c.getOperand(firstTable), positions, 0);
  Node *sines = c.gather(c.getOperand(firstTable + 1), positions, 0);
  return applyRotaryEmbedding(c, x, cosines, sines, interleaved);
}

void importRotaryEmbedding(NodeContext &c) {
  rejectFlags(c, {"is_packed_batching"});
  c.require(c.getFloatAttribute("scale", 1) == 1, "a scale other than 1 is not supported");
  Node *input = c.getOperand(0), *positions = c.getOperand(1);
  const int64_t tableWidth = 2 * c.getOperand(2)->dim(-1);
  int64_t headCount = c.getIntAttribute("num_heads", 0);
  if (headCount == 0 && tableWidth > 0)
    headCount = input->dim(2) / tableWidth;
  Node *x = splitHeads(c, input, headCount);
  const int64_t rotatedCount = c.getIntAttribute("rotary_embedding_dim", 0);
  c.require(tableWidth == (rotatedCount == 0 ? x->dim(3) : rotatedCount),
            "cos_cache {0} must have a column for each pair of rotated features",
            c.getOperand(2)->type());
  if (positions->size() == 1)
    positions = makeConsecutivePositions(c, positions, x->dim(2));
  Node *y = rotateByTables(c, x, positions, 2, c.getBoolAttribute("interleaved"));
  c.setResult(input->rank() == 3 ? mergeHeads(c, y) : y);
}

/// A cache of `capacity` steps: the first `pastLengths[batch]` of `past`, then `current`, then
/// zeros. The run fails if `past` is too short, or the result too short for `totalLengths[batch]`.
Node *appendToCache(Builder &b, Node *past, Node *current, Node *pastLengths, Node *totalLengths,
                    int64_t capacity) {
  const int64_t pastCapacity = past ? past->dim(2) : 0, stepCount = current->dim(2);
  Node *steps =
      b.pad(past ? b.concat({past, current}, 2) : current, {0, 0, 0, 0}, {0, 0, 1, 0}, {});
  auto getRow = [&](const Expr &pastLength, const Expr &totalLength) {
    Expr step = Expr::index(2);
    Expr source =
        select(step < pastLength, step, minimum(step - pastLength, stepCount) + pastCapacity);
    Expr isValid = (pastLength <= pastCapacity) & (totalLength >= 1) & (totalLength <= capacity);
    return select(isValid,
                  (Expr::index(0) * steps->dim(1) + Expr::index(1)) * steps->dim(2) + source, -1);
  };
  Node *rows = b.map(std::array{alignAt(b, pastLengths, 0, 3), alignAt(b, totalLengths, 0, 3)},
                     getRow, {steps->dim(0), steps->dim(1), capacity});
  return b.gather(flatten(b, steps, 3), rows, 0);
}

class GroupQueryAttention {
public:
  explicit GroupQueryAttention(NodeContext &c) : c(c) {}

  void import() {
    rejectUnsupportedFeatures();
    readHeads();
    if (c.failed())
      return;
    const int64_t batch = queries->dim(0), stepCount = queries->dim(2);
    Node *totalLengths = c.map(c.reshape(c.getOperand(LastIndices), {batch}),
                               [](const Expr &last) { return cast(last, I64) + 1; });
    Node *queryLengths = c.hasOperand(QueryLengths)
                             ? c.cast(c.reshape(c.getOperand(QueryLengths), {batch}), I64)
                             : c.scalar(I64, stepCount);
    Node *pastLengths =
        c.map(totalLengths, queryLengths,
              [](const Expr &total, const Expr &current) { return maximum(total - current, 0); });
    const int64_t maxTotalLength = c.getScalarOperand(MaxTotalLength).asInt();
    normalizeHeads();
    rotateHeads(pastLengths,
                /*isPrompt=*/maxTotalLength == stepCount && !c.hasOperand(QueryLengths));

    Node *pastKeys = c.getOptionalOperand(PastKey);
    const int64_t capacity = std::max(maxTotalLength, pastKeys ? pastKeys->dim(2) : 0);
    keys = appendToCache(c, pastKeys, keys, pastLengths, totalLengths, capacity);
    values = appendToCache(c, c.getOptionalOperand(PastValue), values, pastLengths, totalLengths,
                           capacity);
    c.setResult(1, keys);
    c.setResult(2, values);

    AttentionOptions options = readOptions();
    options.runtimeQueryOffsets = pastLengths;
    options.keyLengths = totalLengths;
    c.setResult(mergeHeads(c, buildAttention(c, queries, keys, values, options).output));
  }

private:
  enum Operand : uint8_t {
    Query,
    Key,
    Values,
    PastKey,
    PastValue,
    LastIndices,
    MaxTotalLength,
    Cosines,
    Sines,
    Positions,
    AttentionBias,
    Sinks,
    KeyScale,
    ValueScale,
    QueryNormScale,
    KeyNormScale,
    QueryLengths
  };

  void rejectUnsupportedFeatures() {
    rejectOperand(c, KeyScale, "k_scale");
    rejectOperand(c, ValueScale, "v_scale");
    rejectFlags(c, {"kv_cache_bit_width", "qk_output", "sliding_window_cache"});
    for (StringRef name : {"k_quant_type", "v_quant_type"})
      c.getEnumAttribute<bool>(name, {{"NONE", true}});
  }

  void readHeads() {
    const int64_t queryHeads = c.getIntAttribute("num_heads");
    const int64_t keyHeads = c.getIntAttribute("kv_num_heads");
    Node *input = c.getOperand(Query);
    if (!c.requireRank(input, 3, "the query") ||
        !c.require(std::min(queryHeads, keyHeads) > 0 &&
                       std::max(queryHeads, keyHeads) <= input->dim(2),
                   "{0} cannot have {1} query heads and {2} key heads", input->type(), queryHeads,
                   keyHeads))
      return;
    if (c.hasOperand(Key)) {
      queries = splitHeads(c, input, queryHeads);
      keys = splitHeads(c, c.getOperand(Key), keyHeads);
      values = splitHeads(c, c.getOperand(Values), keyHeads);
      return;
    }
    SmallVector<Node *> parts = split(c, splitHeads(c, input, queryHeads + 2 * keyHeads), 1,
                                      {queryHeads, keyHeads, keyHeads});
    std::tie(queries, keys, values) = std::tie(parts[0], parts[1], parts[2]);
  }

  void normalizeHeads() {
    const double sharedEpsilon = c.getFloatAttribute("qk_norm_epsilon", 1e-6F);
    auto normalize = [&](Node *x, Operand scale, StringRef epsilonName) {
      const op::Normalize rmsNorm = {3, c.getFloatAttribute(epsilonName, sharedEpsilon), false};
      return c.hasOperand(scale) ? c.apply(ScalarOp::Mul, {c.add(rmsNorm, x), c.getOperand(scale)})
                                 : x;
    };
    queries = normalize(queries, QueryNormScale, "q_norm_epsilon");
    keys = normalize(keys, KeyNormScale, "k_norm_epsilon");
  }

  void rotateHeads(Node *pastLengths, bool isPrompt) {
    const bool interleaved = c.getBoolAttribute("rotary_interleaved");
    // The tables and positions may be present, but unused.
    for (Operand index : {Cosines, Sines, Positions})
      c.getOptionalOperand(index);
    if (!c.getBoolAttribute("do_rotary"))
      return;
    Node *positions = c.getOptionalOperand(Positions);
    if (!positions || isPrompt)
      positions = makeConsecutivePositions(
          c, positions ? c.slice(c.reshape(positions, {positions->size()}), 0, 0, 1) : pastLengths,
          queries->dim(2));
    queries = rotateByTables(c, queries, positions, Cosines, interleaved);
    keys = rotateByTables(c, keys, positions, Cosines, interleaved);
  }

  AttentionOptions readOptions() {
    AttentionOptions options = {.scale = readScale(c),
                                .softcap = c.getFloatAttribute("softcap", 0)};
    if (Node *bias = c.getOptionalOperand(AttentionBias);
        bias && c.requireRank(bias, 4, "attention_bias"))
      options.mask =
          pad(c, bias, {0, 0, 0, 0}, {0, 0, 0, keys->dim(2) - bias->dim(3)}, PadMode::Constant);
    if (c.getBoolAttribute("causal", true))
      options.rightWindow = 0;
    // The window includes the query's own key.
    if (const int64_t windowSize = c.getIntAttribute("local_window_size", -1); windowSize >= 0)
      options.leftWindow = windowSize - 1;
    const bool isSmooth = c.getIntAttribute("smooth_softmax", 0) == 1;
    if (c.hasOperand(Sinks) || isSmooth)
      options.sinks =
          c.hasOperand(Sinks) ? c.getOperand(Sinks) : c.fill({1}, Scalar(queries->elem(), 0));
    return options;
  }

  NodeContext &c;
  Node *queries = nullptr, *keys = nullptr, *values = nullptr;
};

void importGroupQueryAttention(NodeContext &c) { GroupQueryAttention(c).import(); }

} // namespace

ArrayRef<Operator> getFusedAttentionOperators() {
  static const Operator operators[] = {
      {"com.microsoft.Attention", 1, importPackedAttention, WidensHalves,
       "No `do_rotary` or `past_present_share_buffer`"},
      {"com.microsoft.GroupQueryAttention", 1, importGroupQueryAttention, WidensHalves,
       "`total_sequence_length` must be known at compile time. No quantized or sliding-window "
       "cache, and no `qk_output`"},
      {"com.microsoft.MultiHeadAttention", 1, importMultiHeadAttention, WidensHalves,
       "No packed inputs, `past_sequence_length`, `cache_indirection` or `qk`"},
      {"com.microsoft.RotaryEmbedding", 1, importRotaryEmbedding, WidensHalves,
       "No `is_packed_batching` or `scale`"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
