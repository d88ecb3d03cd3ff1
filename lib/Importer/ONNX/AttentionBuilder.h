// What the attention operators share. Heads are laid out as [batch, heads, steps, features].
#pragma once

#include "Common/NodeContext.h"

namespace ingot::importer::onnx {

/// Splits the features of a [batch, steps, features] tensor. Returns a tensor of rank 4 unchanged.
Node *splitHeads(NodeContext &c, Node *x, int64_t headCount);
Node *mergeHeads(Builder &b, Node *x);

/// Appends `x` to the operand `pastIndex`, if the node has that, and sets the result
/// `presentIndex`.
Node *appendToPast(NodeContext &c, Node *x, size_t pastIndex, size_t presentIndex);

/// `scale * queries * keys^T`, where a group of query heads may share each head of the keys.
/// Without a scale, 1 / sqrt(features).
Node *buildAttentionScores(NodeContext &c, Node *queries, Node *keys, std::optional<double> scale);
Node *buildAttentionOutput(NodeContext &c, Node *probabilities, Node *values);

struct AttentionOptions {
  std::optional<double> scale;
  /// If positive, the scores become `softcap * tanh(score / softcap)` before they are masked.
  double softcap = 0;
  bool isSoftmaxInDouble = false;
  /// Broadcasts to [batch, heads, queries, keys]. A Bool mask selects keys, and any other is added.
  Node *mask = nullptr;
  /// The key index of the first query: a constant, plus an optional I64 [batch] vector.
  int64_t queryOffset = 0;
  Node *runtimeQueryOffsets = nullptr;
  /// I64 [batch]: the number of valid keys.
  Node *keyLengths = nullptr;
  /// How many keys before and after its own a query may attend. Causal attention has 0 after.
  std::optional<int64_t> leftWindow, rightWindow;
  /// [heads] or [1]: an additional score in each softmax, which has no value.
  Node *sinks = nullptr;
};

struct AttentionResults {
  Node *scores, *cappedScores, *maskedScores, *probabilities, *output;
};

/// A query that can attend no key has zero probabilities, and so a zero output.
AttentionResults buildAttention(NodeContext &c, Node *queries, Node *keys, Node *values,
                                const AttentionOptions &options);

/// Rotates the first `2 * n` features of each head by the [batch, steps, n] cosines and sines.
Node *applyRotaryEmbedding(NodeContext &c, Node *x, Node *cosines, Node *sines, bool interleaved);

} // namespace ingot::importer::onnx
