// Sequences and optionals. They exist only during the import: the graph holds their tensors.
#pragma once

#include "Common/Value.h"

#include <vector>

namespace ingot::importer {

struct Container {
  enum class Kind : uint8_t { Sequence, Optional };

  Kind kind = Kind::Sequence;
  /// A sequence's leading elements, if they are the entries along axis 0 of one tensor. That axis
  /// has a runtime extent if the length depends on the data.
  Value stacked;
  /// A sequence's remaining elements, each of any shape, or an optional's element, if it has one.
  std::vector<Value> elements;
  /// For an optional with an element: a Bool scalar, or null if the element is always present.
  Node *isPresent = nullptr;
  /// If not null, the sequence starts with elements of earlier loop iterations, which cannot be
  /// read. The address identifies the loop-carried value.
  const void *unreadablePrefix = nullptr;
};

Value makeContainer(Container container);
inline Value makeSequence(ArrayRef<Value> elements) {
  return makeContainer({.elements = elements});
}
inline bool isSequence(const Value &value) {
  return value.container && value.container->kind == Container::Kind::Sequence;
}
inline bool isOptional(const Value &value) {
  return value.container && value.container->kind == Container::Kind::Optional;
}
/// "a tensor", "a sequence" or "an optional"
StringRef describeKind(const Value &value);

/// The same structure, with `transform` applied to each tensor in a fixed order.
Value transformTensors(const Value &value, function_ref<Value(const Value &)> transform);
/// The tensors in the values, in that order.
SmallVector<Value> flattenTensors(ArrayRef<Value> values);
/// The inverse of flattenTensors(), for values with the structure of `prototypes`.
SmallVector<Value> unflattenTensors(ArrayRef<Value> prototypes, ArrayRef<Value> tensors);

/// Gives two values one structure, so that their tensors correspond. A tensor that only one of
/// them has becomes a placeholder in the other. Each value is in the graph of its builder.
void unifyStructures(Builder &firstBuilder, Value &first, Builder &secondBuilder, Value &second);

/// Whether an optional, or any other value, has an element, as a Bool scalar.
Node *buildPresence(Builder &b, const Value &value);

/// Records an error and returns false if the sequence has an unreadable prefix.
bool checkReadable(Builder &b, const Container &sequence);
/// Returns std::nullopt if the length depends on the data.
std::optional<int64_t> getStaticLength(const Container &sequence);
/// An I64 scalar.
Node *buildLength(Builder &b, const Container &sequence);
/// The element at a valid index of a sequence of static length.
Value getElement(Builder &b, const Container &sequence, int64_t index);
/// Every element of a sequence of static length.
std::vector<Value> unstackElements(Builder &b, const Container &sequence);
/// The elements along axis 0 of one tensor. They must have one shape, and there must be one.
Value stackElements(Builder &b, const Container &sequence);
/// The entry along axis 0 at an I64 scalar index.
Value gatherEntry(Builder &b, const Value &stacked, Node *index);
/// A tensor whose only entry along axis 0 is `element`.
Value addLeadingAxis(Builder &b, const Value &element);

} // namespace ingot::importer
