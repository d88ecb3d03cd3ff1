// Which nodes run inside another node's kernel.
#pragma once

#include "ingot/Graph/Graph.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

/// The fusion decisions for a graph and its bodies, made once after the last graph pass.
class FusionPlan {
public:
  explicit FusionPlan(const Graph &graph);

  /// The Map that runs on the values of `node` before they are stored, or null.
  const Node *getEpilogue(const Node &node) const { return epilogues.lookup(&node); }
  /// The unary Map that a Reduce evaluates as it reads its input, or null.
  const Node *getPrologue(const Node &node) const { return prologues.lookup(&node); }
  /// The node that determines the algorithm of the kernel that stores `node`: the producer of an
  /// epilogue, and otherwise `node` itself.
  const Node &getRoot(const Node &node) const { return *producers.lookup_or(&node, &node); }
  /// Whether `node` exists only in the registers of its user's kernel.
  bool isFusedIntoUser(const Node &node) const;

private:
  void addGraph(const Graph &graph);

  llvm::DenseMap<const Node *, const Node *> epilogues, prologues, producers;
};

/// The peak size of the live tensors, stored densely, if the layers run one after the other.
int64_t computeLayerByLayerBytes(const Graph &graph, const FusionPlan &fusion);

} // namespace ingot
