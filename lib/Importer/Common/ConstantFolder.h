// Evaluates, on demand, the values that determine shapes. Does not modify the graph.
#pragma once

#include "ingot/Graph/Graph.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot::importer {

/// Caches results by node address, so no node that it has visited may be deleted while it is in
/// use.
class ConstantFolder {
public:
  /// Allows evaluateNode() to use `value` for `input`, if a shape depends on it.
  void bindInput(Node *input, Tensor value) { boundInputs[input] = std::move(value); }
  /// Declares that an input of a body always has the value of the node `outer`.
  void addAlias(const Node *input, Node *outer) { aliases[input] = outer; }
  /// Declares that the node is computed at run time, even from bound inputs, as Ifs and Loops are.
  void markOpaque(Node *node) { dependences[node] = {Dependence::Opaque, node}; }

  bool isOpaque(Node *node) { return getDependence(node).kind == Dependence::Opaque; }
  /// Whether the node depends on no input, bound or not.
  bool isConstant(Node *node) { return getDependence(node).kind == Dependence::None; }
  /// Fails, naming the responsible input, if the value is not known until run time.
  Expected<Tensor> evaluateNode(Node *node);
  /// The bound inputs that evaluateNode() has used, which must now become constants.
  ArrayRef<std::pair<Node *, Tensor>> getFoldedInputs() const { return foldedInputs; }

  /// Visits `root` and its transitive operands in post-order, skipping nodes that satisfy `isDone`.
  /// `visit` must make `isDone` true for its node.
  Error walk(Node *root, function_ref<bool(Node *)> isDone, function_ref<Error(Node *)> visit);

private:
  struct Dependence {
    /// A node has the maximum over its sources.
    enum Kind : uint8_t { None, BoundInput, Input, Opaque };

    Kind kind = None;
    const Node *cause = nullptr;
  };

  Dependence getDependence(Node *node);
  ArrayRef<Node *> getSources(Node *node) const;
  Expected<Tensor> compute(Node *node);

  llvm::DenseMap<const Node *, Tensor> boundInputs, values;
  llvm::DenseMap<const Node *, Node *> aliases;
  llvm::DenseMap<const Node *, Dependence> dependences;
  std::vector<std::pair<Node *, Tensor>> foldedInputs;
  double work = 0;
};

} // namespace ingot::importer
