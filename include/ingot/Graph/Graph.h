// The typed dataflow graph. Every node has one result, of a static shape.
#pragma once

#include "ingot/Graph/Ops.h"

namespace ingot {

/// A node of the user's model.
struct SourceNode {
  std::string name;
  std::string opType;

  bool operator==(const SourceNode &) const = default;
};

/// The nodes of the user's model that a node derives from, in execution order.
using SourceLocation = std::vector<SourceNode>;

/// Appends the nodes of `more` that are not in `origin`.
void mergeOrigin(SourceLocation &origin, const SourceLocation &more);
/// "Conv 'conv1', Relu 'relu1'"
std::string toString(const SourceLocation &origin);

class Node {
public:
  const Op &op() const { return operation; }
  template <typename T> bool is() const { return std::holds_alternative<T>(operation); }
  /// The operation, or null if it is of another kind.
  template <typename T> const T *as() const { return std::get_if<T>(&operation); }
  /// The value of a Constant, or null.
  const Tensor *constant() const;

  const TensorType &type() const { return resultType; }
  ElemType elem() const { return resultType.elem; }
  const Shape &shape() const { return resultType.shape; }
  int64_t rank() const { return resultType.rank(); }
  int64_t size() const { return resultType.size(); }
  /// A negative axis counts from the end. As in broadcasting, a missing axis has extent 1.
  int64_t dim(int64_t axis) const;

  ArrayRef<Node *> operands() const { return operandList; }
  Node *operand(size_t index) const { return operandList[index]; }
  void setOperand(size_t index, Node *value);
  /// One entry for each use.
  ArrayRef<Node *> users() const { return userList; }
  /// The only node that uses this one, however often, or null.
  Node *getSingleUser() const;

  /// The graphs inside an If or a Loop.
  SmallVector<Graph *, 2> bodies() const;
  /// Whether it has no value of its own, and is read through Result nodes.
  bool hasResults() const { return is<op::If>() || is<op::Loop>() || is<op::NonMaxSuppression>(); }
  /// Of a Conv or MatMul; 0 for other nodes.
  int64_t multiplyAdds() const;

  SourceLocation origin;
  /// The tensor of the user's model that has exactly this value, if any. It keys the profile.
  std::string tensorName;

private:
  friend class Graph;
  Node(Op op, TensorType type) : operation(std::move(op)), resultType(std::move(type)) {}

  Op operation;
  TensorType resultType;
  SmallVector<Node *, 3> operandList;
  SmallVector<Node *, 2> userList;
};

class Graph {
public:
  Graph() = default;
  Graph(Graph &&) = default;
  Graph &operator=(Graph &&) = default;

  /// Appends a node without checking it. Builder checks its nodes.
  Node *add(Op op, ArrayRef<Node *> operands, TensorType type);

  /// Operands come before their users, as of the last removeDeadNodesAndSort().
  std::vector<Node *> nodes() const;
  ArrayRef<Node *> inputs() const { return inputList; }
  ArrayRef<Node *> outputs() const { return outputList; }

  /// Moves the uses of `from` to `to`, along with its tensor name if `to` has none. Nodes that are
  /// then dead stop counting as users of their operands.
  void replace(Node *from, Node *to);
  /// Deletes the nodes that no output needs, inputs excepted, and restores the order of the rest.
  void removeDeadNodesAndSort();
  /// Removes all outputs, so that others can be added.
  void clearOutputs();
  /// Removes an unused input.
  void removeInput(Node *input);
  /// Copies nodes and bodies. Constants share their elements.
  Graph clone() const;

private:
  void detachIfDead(Node *node);

  std::vector<std::unique_ptr<Node>> nodeList;
  std::vector<Node *> inputList, outputList;
};

inline bool isContraction(const Node &node) { return node.is<op::Conv>() || node.is<op::MatMul>(); }

/// The bias of a Conv or MatMul, or null.
inline Node *getBias(const Node &contraction) {
  return contraction.operands().size() > 2 ? contraction.operand(2) : nullptr;
}

/// Input attributes that Conv and MatMul share.
int64_t getInputZeroPoint(const Node &contraction);
ArrayRef<float> getInputDensities(const Node &contraction);

/// If the node is a View that only reorders axes, the operand's axis for each of its own.
std::optional<Shape> matchTranspose(const Node &node);

/// The name of an Input or Output node.
StringRef getIoName(const Node &node);

/// The type of a node with these operands, or an error if they are invalid. Inputs, maps, reshapes
/// and views cannot infer their type, so theirs is `declared`, once checked.
Expected<TensorType> inferType(const Op &op, ArrayRef<Node *> operands, const TensorType &declared);

/// Checks the type of every node, in bodies too.
Error verify(const Graph &graph);

} // namespace ingot
