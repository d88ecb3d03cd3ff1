#include "Common/ConstantFolder.h"

#include "Common/Limits.h"
#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::importer {

ArrayRef<Node *> ConstantFolder::getSources(Node *node) const {
  auto alias = aliases.find(node);
  return alias == aliases.end() ? node->operands() : ArrayRef(alias->second);
}

Error ConstantFolder::walk(Node *root, function_ref<bool(Node *)> isDone,
                           function_ref<Error(Node *)> visit) {
  SmallVector<std::pair<Node *, bool>> pending = {{root, false}};
  while (!pending.empty()) {
    auto [node, sourcesAreDone] = pending.pop_back_val();
    if (isDone(node))
      continue;
    if (sourcesAreDone) {
      INGOT_TRY(visit(node));
      continue;
    }
    pending.emplace_back(node, true);
    for (Node *source : getSources(node))
      pending.emplace_back(source, false);
  }
  return Error::success();
}

ConstantFolder::Dependence ConstantFolder::getDependence(Node *node) {
  auto classify = [&](Node *next) {
    Dependence dependence;
    if (next->hasResults())
      dependence = {Dependence::Opaque, next};
    else if (next->is<op::Input>() && !aliases.contains(next))
      dependence = {boundInputs.contains(next) ? Dependence::BoundInput
                    : next->origin.empty()     ? Dependence::Input
                                               : Dependence::Opaque, // An input of a body.
                    next};
    for (Node *source : getSources(next))
      if (Dependence other = dependences.at(source); other.kind > dependence.kind)
        dependence = other;
    dependences[next] = dependence;
    return Error::success();
  };
  llvm::cantFail(walk(node, [&](Node *next) { return dependences.contains(next); }, classify));
  return dependences.at(node);
}

static double estimateWork(const Node &node) {
  if (node.constant() || node.is<op::Input>())
    return 0;
  if (node.is<op::Reduce>())
    return static_cast<double>(std::max(node.size(), node.operand(0)->size()));
  auto size = static_cast<double>(node.size());
  if (node.is<op::Conv>())
    return size * countElements(ShapeRef(node.operand(1)->shape()).drop_front());
  if (node.is<op::MatMul>())
    return size * node.operand(0)->dim(-1);
  if (const auto *pool = node.as<op::Pool>())
    return size * countElements(pool->window.kernel);
  return size;
}

Expected<Tensor> ConstantFolder::compute(Node *node) {
  if (const Tensor *constant = node->constant())
    return *constant;
  if (Node *outer = aliases.lookup(node))
    return values.at(outer);
  if (node->is<op::Input>())
    return foldedInputs.emplace_back(node, boundInputs.at(node)).second;
  auto operands = llvm::map_to_vector(node->operands(), [&](Node *x) { return values.at(x); });
  return evaluate(*node, operands);
}

Expected<Tensor> ConstantFolder::evaluateNode(Node *node) {
  auto [kind, cause] = getDependence(node);
  if (kind == Dependence::Opaque)
    return makeError("it depends on the run-time result of {0}; end the model earlier with {1}",
                     toString(cause->origin), formatOption("output-name"));
  if (kind == Dependence::Input)
    return makeError(
        "it depends on the values of input '{0}'; if those never change, fix them with {1}",
        getIoName(*cause), formatOption("constant-input", getIoName(*cause) + ",FILE"));
  // Estimate the total work first, to reject an expensive evaluation before it starts.
  llvm::SetVector<Node *> order;
  double total = work;
  auto isDone = [&](Node *next) { return values.contains(next) || order.contains(next); };
  llvm::cantFail(walk(node, isDone, [&](Node *next) {
    order.insert(next);
    total += estimateWork(*next);
    return Error::success();
  }));
  if (total > limits::maxFoldingWork)
    return makeError("computing it at compile time is past the limit of {0} operations; store it "
                     "in the model as a constant",
                     limits::maxFoldingWork);
  work = total;
  for (Node *next : order) {
    Tensor value = INGOT_TRY(compute(next));
    values[next] = std::move(value);
  }
  return values.at(node);
}

} // namespace ingot::importer
