// A value of the model: a tensor whose extents may depend on the data, or a container of them.
#pragma once

#include "Common/Extents.h"

#include <memory>

namespace ingot::importer {

struct Container;

/// Along an axis that has a runtime extent, the node's static extent is an upper bound: only the
/// leading `runtimeExtent` entries are valid, and the rest are undefined.
struct Value {
  Value(Node *node = nullptr) : node(node) {}
  Value(Node *node, int64_t axis, Node *runtimeExtent) : node(node) {
    setRuntimeExtent(axis, runtimeExtent);
  }
  /// `extents` are those of the last axes.
  Value(Node *node, ArrayRef<Extent> extents);

  /// False for an omitted operand or result.
  bool isDefined() const { return node || container; }
  /// An I64 scalar, or null if the axis is static.
  Node *getRuntimeExtent(int64_t axis) const {
    return axis >= 0 && axis < runtimeExtents.size() ? runtimeExtents[axis] : nullptr;
  }
  void setRuntimeExtent(int64_t axis, Node *runtimeExtent);
  bool hasRuntimeExtents() const { return !runtimeExtents.empty(); }
  /// Another node with this one's runtime extents.
  Value withNode(Node *other) const;
  /// Another node, whose axis `i` has the runtime extent of this one's axis `axes[i]`, or none for
  /// -1.
  Value withNode(Node *other, ShapeRef axes) const;

  Node *node;
  /// Ends with the last axis that has one.
  SmallVector<Node *, 0> runtimeExtents;
  /// For a sequence or an optional, which has no `node`.
  std::shared_ptr<const Container> container;
};

/// The runtime or static extent of an axis, as an I64 scalar.
Node *buildExtent(Builder &b, const Value &value, int64_t axis);
/// The runtime shape, as an I64 vector.
Node *buildRuntimeShape(Builder &b, const Value &value);
/// The node with every invalid element replaced by `fillValue`.
Node *maskInvalidElements(Builder &b, const Value &value, Scalar fillValue);
/// The node with its valid elements first, in row-major order.
Node *compactValidElements(Builder &b, const Value &value);
/// `value`, but the run fails unless the scalar `condition` holds.
Node *addRuntimeCheck(Builder &b, Node *value, Node *condition);
/// Gives `result` the runtime extents of an operand whose axis `i` is the result's axis `i +
/// shift`. Where both have one, the run fails if they differ.
void mergeRuntimeExtents(Builder &b, Value &result, const Value &operand, int64_t shift);
/// The same for the operands of an elementwise operator, ignoring null ones. The run also fails if
/// a runtime extent differs from a static extent above 1 on the same axis.
void broadcastRuntimeExtents(Builder &b, Value &result, ArrayRef<Value> operands);
/// The valid entries of the parts, one after another along `axis`.
Value concatenateValues(Builder &b, ArrayRef<Value> parts, int64_t axis);
/// `value` with the upper bounds of `prototype`, and a runtime extent on the same axes. The run
/// fails if an extent exceeds its new bound, or differs from a static extent of `prototype`.
Value fitToBounds(Builder &b, const Value &value, const Value &prototype);

} // namespace ingot::importer
