// The interface between the framework and the function that imports one operator.
#pragma once

#include "Common/Compositions/Layout.h"
#include "Common/Scope.h"

namespace ingot::importer {

/// A builder with the node's operands and attributes. As in any builder, an invalid call records an
/// error and returns a poison value, so test failed() before using a result as an index.
class NodeContext : public Builder {
public:
  NodeContext(Scope &scope, const SourceOp &node, const Operator &definition,
              ArrayRef<Value> operands);
  /// Imports the node, and returns its results.
  Expected<SmallVector<Value>> run();

  int64_t getOpset() const { return scope.getOpset(node); }
  /// See SourceOp::overload.
  StringRef getOverload() const { return node.overload; }
  /// Records an error unless `condition` holds. Returns whether there has been no error so far.
  template <typename... Values>
  bool require(bool condition, const char *format, Values &&...values) {
    if (!condition)
      fail(format, std::forward<Values>(values)...);
    return !failed();
  }
  bool requireRank(const Node *x, int64_t rank, StringRef description);

  size_t getOperandCount() const { return operands.size(); }
  bool hasOperand(size_t index) const;
  /// Rejects an operand that has a data-dependent extent.
  Node *getOperand(size_t index);
  /// Null if it is omitted.
  Node *getOptionalOperand(size_t index);
  SmallVector<Node *> getOperandsFrom(size_t first);
  /// For an operator that handles data-dependent extents itself.
  Value getBoundedOperand(size_t index);
  /// For an operator that treats the entries along an operand's first `axisCount` axes
  /// independently, and whose results start with the same axes. Only those may be data-dependent.
  Node *getBatchedOperand(size_t index, int64_t axisCount = 1);
  /// A tensor, sequence or optional, without any widening.
  Value getAnyOperand(size_t index);
  /// An operand's element type before any widening.
  ElemType getStoredType(size_t index) const {
    return hasOperand(index) && operands[index].node ? operands[index].node->elem() : ElemType::F32;
  }

  /// The value of an operand that must be known at compile time, because it determines a shape.
  Tensor getConstantOperand(size_t index);
  Shape getIntsOperand(size_t index) { return getConstantOperand(index).toInts(); }
  /// The same, for an operand of one element.
  Scalar getScalarOperand(size_t index);
  /// A vector of extents, in which each data-dependent one must have an upper bound.
  SmallVector<Extent> getExtentsOperand(size_t index);
  /// A list that was the attribute `name` before `opset`, and is an operand since.
  std::optional<Shape> getIntsOperandSince(int64_t opset, size_t index, StringRef name);
  /// Whether the node depends on none of the model's inputs.
  bool isConstant(Node *x) { return scope.state.constantFolder.isConstant(x); }
  /// Whether the node depends on a data-dependent extent or on control flow, so that constant
  /// inputs would not make it constant.
  bool isDataDependent(Node *x) { return scope.state.constantFolder.isOpaque(x); }
  /// The upper bound of such an integer scalar, if it is shape arithmetic.
  std::optional<int64_t> computeUpperBound(Node *x) {
    return scope.state.extentBounds.computeUpperBound(x);
  }
  /// Declares that an I64 scalar is computed at run time, and is between 0 and `bound`.
  void declareBound(Node *runtimeExtent, int64_t bound) {
    scope.state.extentBounds.declareBound(runtimeExtent, bound);
  }
  /// The key of this node's random stream. See Scope::buildRandomKey().
  Node *buildRandomKey(uint64_t salt) { return scope.buildRandomKey(*this, node, salt); }
  /// One entry of a vector, which is constant if that part of a shape is.
  Node *extractElement(Node *vector, int64_t index) {
    return scope.state.extentBounds.extractElement(*this, vector, index);
  }
  /// The value of a small node that is constant, for choosing a faster composition.
  std::optional<Tensor> tryEvaluateConstant(Node *x);
  /// The value of any node that must be known at compile time. `description` names it in the error.
  Tensor evaluateConstant(Node *x, const Twine &description);

  bool hasAttribute(StringRef name) const { return scope.findAttribute(node, name); }
  template <typename T> bool hasAttributeOfType(StringRef name) const {
    return std::get_if<T>(scope.findAttribute(node, name));
  }
  /// An attribute without a default value is required.
  int64_t getIntAttribute(StringRef name, std::optional<int64_t> defaultValue = {});
  bool getBoolAttribute(StringRef name, bool defaultValue = false) {
    return getIntAttribute(name, defaultValue) != 0;
  }
  double getFloatAttribute(StringRef name, std::optional<double> defaultValue = {});
  std::string getStringAttribute(StringRef name, std::optional<std::string> defaultValue = {});
  Shape getIntsAttribute(StringRef name, std::optional<Shape> defaultValue = {});
  /// Empty if absent.
  std::vector<double> getFloatsAttribute(StringRef name);
  std::vector<std::string> getStringsAttribute(StringRef name);
  Tensor getTensorAttribute(StringRef name, std::optional<Tensor> defaultValue = {});
  /// Resolved against `rank`.
  int64_t getAxisAttribute(int64_t rank, std::optional<int64_t> defaultValue,
                           StringRef name = "axis");
  /// The value for a string attribute. The first choice is the default.
  template <typename T>
  T getEnumAttribute(StringRef name, std::initializer_list<std::pair<StringRef, T>> choices) {
    return choices.begin()[getEnumIndex(name, llvm::to_vector(llvm::make_first_range(choices)))]
        .second;
  }
  /// Accepts an attribute that does not affect inference.
  void ignoreAttribute(StringRef name) { usedAttributes.insert(name); }

  /// What the node has, but the operator has neither read nor ignored.
  SmallVector<size_t> getUnreadOperands() const;
  SmallVector<StringRef> getUnreadAttributes() const;

  /// Empty after an error.
  const SourceGraph &getGraphAttribute(StringRef name);
  /// An empty graph for an If or a Loop made here.
  Body makeBody() { return {scope.state, origin}; }
  /// Imports a graph attribute and returns its outputs, or after an error, an empty list. With a
  /// `body`, the arguments and outputs are nodes of it, and the outer names that it reads are
  /// captured. Without one, it is inlined here. A loop passes its I64 `iteration` number.
  SmallVector<Value> importSubgraph(StringRef name, ArrayRef<Value> arguments, Body *body = nullptr,
                                    Node *iteration = nullptr);

  size_t getResultCount() const { return node.outputs.size(); }
  bool isResultUsed(size_t index) const;
  void setResult(Value value) { setResult(0, std::move(value)); }
  void setResult(size_t index, Value value);
  /// For a result whose type does not follow that of the operands, when those are halves.
  void setResultWithoutCast(size_t index, Value value);
  /// Names an inner activation `output#role` for profiles, and returns it. The activations next to
  /// a Conv or MatMul of this graph get a role automatically, but an explicit one is more stable.
  Node *setProfileName(Node *x, const Twine &role);

private:
  template <typename T>
  T getAttribute(StringRef name, StringRef kind, std::optional<T> defaultValue);
  size_t getEnumIndex(StringRef name, ArrayRef<StringRef> choices);
  Value foldStaticExtents(Value value);
  Node *rejectRuntimeExtents(size_t index);
  std::string getFirstResultName() const;

  Scope &scope;
  const SourceOp &node;
  const Operator &definition;
  SmallVector<Value> operands, outputs;
  /// The operand from getBatchedOperand(), whose runtime extents the results take.
  Value batchedOperand;
  SmallVector<bool> usedOperands;
  llvm::StringSet<> usedAttributes;
  /// The type that F32 results are stored in.
  ElemType storageType = ElemType::F32;
};

} // namespace ingot::importer
