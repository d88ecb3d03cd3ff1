#include "ingot/Graph/Graph.h"

#include "ingot/Graph/RandomSeed.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot {

void mergeOrigin(SourceLocation &origin, const SourceLocation &more) {
  for (const SourceNode &source : more)
    if (!llvm::is_contained(origin, source))
      origin.push_back(source);
}

std::string toString(const SourceLocation &origin) {
  auto describe = [](const SourceNode &source) { return source.opType + " '" + source.name + "'"; };
  return llvm::join(llvm::map_to_vector(origin, describe), ", ");
}

const Tensor *Node::constant() const {
  const auto *constant = as<op::Constant>();
  return constant ? &constant->value : nullptr;
}

int64_t Node::dim(int64_t axis) const {
  if (axis < 0)
    axis += rank();
  return axis >= 0 && axis < rank() ? shape()[axis] : 1;
}

void Node::setOperand(size_t index, Node *value) {
  auto &oldUsers = operandList[index]->userList;
  oldUsers.erase(std::prev(llvm::find(llvm::reverse(oldUsers), this).base()));
  operandList[index] = value;
  value->userList.push_back(this);
}

Node *Node::getSingleUser() const {
  return !userList.empty() && llvm::all_equal(userList) ? userList.front() : nullptr;
}

SmallVector<Graph *, 2> Node::bodies() const {
  if (const auto *branch = as<op::If>())
    return {branch->thenBody.get(), branch->elseBody.get()};
  if (const auto *loop = as<op::Loop>())
    return {loop->body.get()};
  return {};
}

int64_t Node::multiplyAdds() const {
  if (is<op::Conv>())
    return size() * countElements(ShapeRef(operand(1)->shape()).drop_front());
  return is<op::MatMul>() ? size() * operand(0)->dim(-1) : 0;
}

int64_t getInputZeroPoint(const Node &contraction) {
  const auto *conv = contraction.as<op::Conv>();
  return conv ? conv->inputZeroPoint : contraction.as<op::MatMul>()->inputZeroPoint;
}

ArrayRef<float> getInputDensities(const Node &contraction) {
  const auto *conv = contraction.as<op::Conv>();
  return conv ? conv->inputDensities : contraction.as<op::MatMul>()->inputDensities;
}

std::optional<Shape> matchTranspose(const Node &node) {
  const auto *view = node.as<op::View>();
  if (!view || node.operand(0)->rank() != node.rank() || node.operand(0)->size() != node.size() ||
      node.size() == 0)
    return std::nullopt;
  // Axes of extent 1 are interchangeable.
  const Shape &from = node.operand(0)->shape();
  Shape order;
  const auto *single = from.begin();
  for (auto [extent, axis, step] : llvm::zip_equal(node.shape(), view->axes, view->steps)) {
    single = std::find(single, from.end(), 1);
    if (extent > 1 ? step != 1 || extent != from[axis] || llvm::is_contained(order, axis)
                   : single == from.end())
      return std::nullopt;
    order.push_back(extent > 1 ? axis : single++ - from.begin());
  }
  return order;
}

StringRef getIoName(const Node &node) {
  return node.is<op::Input>() ? node.as<op::Input>()->name : node.as<op::Output>()->name;
}

Node *Graph::add(Op op, ArrayRef<Node *> operands, TensorType type) {
  Node *node = nodeList.emplace_back(new Node(std::move(op), std::move(type))).get();
  node->operandList.assign(operands.begin(), operands.end());
  for (Node *operand : operands)
    operand->userList.push_back(node);
  if (node->is<op::Input>() && !isRandomSeed(*node))
    inputList.push_back(node);
  if (node->is<op::Output>())
    outputList.push_back(node);
  return node;
}

std::vector<Node *> Graph::nodes() const {
  std::vector<Node *> result;
  result.reserve(nodeList.size());
  for (const auto &node : nodeList)
    result.push_back(node.get());
  return result;
}

void Graph::replace(Node *from, Node *to) {
  assert(from != to && from->type() == to->type());
  while (!from->userList.empty()) {
    Node *user = from->userList.back();
    user->setOperand(llvm::find(user->operandList, from) - user->operandList.begin(), to);
  }
  if (to->tensorName.empty())
    to->tensorName = from->tensorName;
  detachIfDead(from);
}

void Graph::detachIfDead(Node *node) {
  SmallVector<Node *> pending = {node};
  while (!pending.empty()) {
    Node *dead = pending.pop_back_val();
    if (!dead->userList.empty() || dead->is<op::Output>())
      continue;
    for (Node *operand : std::exchange(dead->operandList, {})) {
      operand->userList.erase(llvm::find(operand->userList, dead));
      pending.push_back(operand);
    }
  }
}

void Graph::removeDeadNodesAndSort() {
  // Depth first from the outputs, which also keeps each value close to its first user.
  llvm::DenseMap<Node *, size_t> indices;
  for (Node *input : inputList)
    indices.try_emplace(input, indices.size());
  if (Node *seed = findRandomSeed(*this))
    indices.try_emplace(seed, indices.size());
  SmallVector<std::pair<Node *, size_t>> path;
  for (Node *output : llvm::reverse(outputList))
    path.emplace_back(output, 0);
  while (!path.empty()) {
    auto &[node, next] = path.back();
    if (next == node->operandList.size()) {
      indices.try_emplace(node, indices.size());
      path.pop_back();
    } else if (Node *operand = node->operandList[next++]; !indices.contains(operand)) {
      path.emplace_back(operand, 0);
    }
  }

  std::vector<std::unique_ptr<Node>> ordered(indices.size());
  for (auto &node : nodeList)
    if (auto found = indices.find(node.get()); found != indices.end())
      ordered[found->second] = std::move(node);
  nodeList = std::move(ordered);
  for (auto &node : nodeList) {
    node->userList.clear();
    for (Node *operand : node->operandList)
      operand->userList.push_back(node.get());
  }
}

void Graph::clearOutputs() { outputList.clear(); }

void Graph::removeInput(Node *input) {
  assert(input->users().empty());
  std::erase(inputList, input);
}

static Op cloneOp(Op op) {
  auto cloneBody = [](std::shared_ptr<Graph> &body) {
    body = std::make_shared<Graph>(body->clone());
  };
  if (auto *branch = std::get_if<op::If>(&op)) {
    cloneBody(branch->thenBody);
    cloneBody(branch->elseBody);
  } else if (auto *loop = std::get_if<op::Loop>(&op)) {
    cloneBody(loop->body);
  }
  return op;
}

Graph Graph::clone() const {
  Graph result;
  llvm::DenseMap<const Node *, Node *> copies;
  auto getCopy = [&](const Node *node) { return copies.at(node); };
  for (const auto &node : nodeList) {
    Node *copy = result.add(cloneOp(node->op()), llvm::map_to_vector(node->operands(), getCopy),
                            node->type());
    copy->origin = node->origin;
    copy->tensorName = node->tensorName;
    copies[node.get()] = copy;
  }
  llvm::transform(inputList, result.inputList.begin(), getCopy);
  llvm::transform(outputList, result.outputList.begin(), getCopy);
  result.inputList.resize(inputList.size());
  result.outputList.resize(outputList.size());
  return result;
}

} // namespace ingot
