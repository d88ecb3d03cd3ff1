// Chooses the buffer and layout of each value. A producer writes directly into the output,
// concatenation or padded image that its user needs, so those take no copy.
#pragma once

#include "ProgramBuilder.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

/// A border of one value around a tensor.
struct Halo {
  Shape before, after;
  Scalar value;
};

class Placement {
public:
  Placement(ProgramBuilder &builder, const ConvAlgorithms &convAlgorithms)
      : builder(builder), convAlgorithms(convAlgorithms) {}

  /// The border that a Pad, Conv or Pool needs around its first operand, if any.
  std::optional<Halo> getRequiredHalo(const Node &user) const;

  /// Sets the destination of an Output node's value.
  void bindOutput(const Node &output, const BufferView &destination) {
    destinations[&output] = destination;
  }

  /// The view to write `node` to. `order` is the layout that suits its kernel. With
  /// `mustBeContiguous`, the result is contiguous along the last axis of `order`.
  BufferView getDestination(const Node &node, ShapeRef order, bool mustBeContiguous);

  /// Returns `value`, the value of `node`, with a border. A copy, if one is needed, is laid out in
  /// `order`.
  BufferView getPadded(const Node &node, const BufferView &value, const Halo &halo, ShapeRef order);

  /// Whether a convolution or pool will read `node`.
  static bool prefersChannelsLast(const Node &node);

private:
  struct PaddedBuffer {
    Halo halo;
    BufferView view;
    bool isFilled = false;

    BufferView getInterior(const Halo &keptHalo) const;
  };

  BufferView allocate(const Node &node, TensorType type, ShapeRef order);
  PaddedBuffer allocatePadded(const Node &node, const Halo &halo, ShapeRef order);
  void fillBorder(const PaddedBuffer &padded);
  void fillHalo(BufferView rest, const Halo &halo);
  std::optional<Halo> mergeUserHalos(const Node &node) const;
  /// Whether some user needs a copy unless the node is written to one particular view.
  bool hasPreferredDestination(const Node &node) const;
  std::optional<BufferView> findDestinationInUser(const Node &node, const Node &user,
                                                  ShapeRef order, bool mustBeContiguous);

  ProgramBuilder &builder;
  const ConvAlgorithms &convAlgorithms;
  llvm::DenseMap<const Node *, BufferView> destinations;
  llvm::DenseMap<const Node *, PaddedBuffer> paddedBuffers;
};

} // namespace ingot
