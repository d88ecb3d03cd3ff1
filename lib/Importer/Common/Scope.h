// Imports the nodes of one source graph or function call, and resolves the names that they read.
#pragma once

#include "Common/Extents.h"
#include "Common/SourceModel.h"
#include "Common/Value.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::importer {

/// What the scopes of one import share.
struct ImportState {
  explicit ImportState(const SourceModel &model);

  const SourceModel &model;
  ConstantFolder constantFolder;
  ExtentBounds extentBounds{constantFolder};
  /// Every body ever made, because the constant folder caches their nodes by address.
  std::vector<std::shared_ptr<Graph>> bodies;
  /// Names that more than one subgraph defines, which need a prefix to key a profile.
  llvm::StringSet<> repeatedNames;
  int64_t importedNodes = 0;
};

/// The graph inside an If or a Loop, while it is being built. Do not remove its dead nodes: the
/// importer does.
class Body : public Builder {
public:
  Body(ImportState &state, SourceLocation origin);

  /// The body's value for a node of the enclosing graph. A constant subexpression is copied. Any
  /// other node becomes an additional input, so add the body's own inputs first.
  Node *capture(Node *outer);
  /// The same for every tensor and runtime extent of a value.
  Value captureValue(const Value &outer);
  /// The nodes of the enclosing graph to pass for those additional inputs.
  ArrayRef<Node *> getCaptures() const { return captured; }
  const std::shared_ptr<Graph> &getSharedGraph() const { return shared; }

private:
  ImportState &state;
  std::shared_ptr<Graph> shared;
  SmallVector<Node *> captured;
  llvm::DenseMap<Node *, Node *> inner;
};

class Scope {
public:
  /// The scope of the main graph.
  Scope(ImportState &state, Graph &target);
  /// The scope of a subgraph, imported into `body`, or without one, into the same graph as `outer`.
  /// `owner` is the node whose attribute it is. `iteration` is an I64 scalar if `owner` is a loop.
  Scope(Scope &outer, const SourceGraph &source, Body *body, const Twine &label,
        const SourceOp &owner, Node *iteration);

  /// A null value stands for an omitted argument of a function.
  void define(StringRef name, Value value);
  Expected<Value> lookUp(const std::string &name);
  /// Imports every node that the names need, and returns their values.
  Expected<SmallVector<Value>> compute(ArrayRef<std::string> names);
  /// Binds the graph's inputs, and computes its outputs.
  Expected<SmallVector<Value>> call(ArrayRef<Value> arguments);

  /// The key in a profile of one of this scope's tensors.
  std::string getTensorName(StringRef name) const;
  /// With a reference to the enclosing function's attribute resolved. Null if it is absent.
  const Attribute *findAttribute(const SourceOp &node, StringRef name) const;
  SourceNode describeNode(const SourceOp &node) const;
  int64_t getOpset(const SourceOp &node) const;
  /// The key of a random stream that is unique to one of this scope's nodes, to `salt`, and to each
  /// enclosing call and loop iteration. It depends on names alone, and not on the import's order.
  Node *buildRandomKey(Builder &b, const SourceOp &node, uint64_t salt = 0);

  ImportState &state;
  Graph &target;

private:
  struct Call {
    const SourceFunction &function;
    const SourceOp &node;
    Scope &caller;
  };

  Scope(Scope &caller, const Call &call);
  Node *getScopeKey(Builder &b);
  Error importNode(const SourceOp &node);
  Expected<SmallVector<Value>> importCall(const SourceOp &node, const SourceFunction &function,
                                          ArrayRef<Value> arguments);
  Expected<Value> resolveName(const std::string &name);

  const SourceGraph &source;
  Scope *outer = nullptr;
  Body *body = nullptr;
  const Call *enclosingCall = nullptr;
  const SourceOp *owner = nullptr;
  Node *iteration = nullptr;
  /// The key from which those of the nodes derive. It is built on first use.
  Node *randomKey = nullptr;
  std::string prefix;
  llvm::StringMap<Value> values;
};

} // namespace ingot::importer
