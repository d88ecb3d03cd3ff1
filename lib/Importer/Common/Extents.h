// Upper bounds of shape arithmetic on data-dependent extents, such as min(1000, boxCount).
#pragma once

#include "Common/ConstantFolder.h"
#include "ingot/Graph/Builder.h"

namespace ingot::importer {

/// A static extent equal to `bound`, or a data-dependent one between 0 and `bound`.
struct Extent {
  int64_t bound;
  Node *runtimeExtent = nullptr;
};

inline SmallVector<Extent> makeStaticExtents(ShapeRef shape) {
  return llvm::map_to_vector(shape, [](int64_t extent) { return Extent{extent}; });
}

inline Shape getUpperBounds(ArrayRef<Extent> extents) {
  return llvm::map_to_vector<6>(extents, [](const Extent &extent) { return extent.bound; });
}

class ExtentBounds {
public:
  explicit ExtentBounds(ConstantFolder &constantFolder) : constantFolder(constantFolder) {}

  /// Declares that an I64 scalar is computed at run time, and is between 0 and `bound`.
  void declareBound(Node *runtimeExtent, int64_t bound);
  /// One element of a scalar or a vector, as a scalar. It is traced through the nodes that only
  /// move it, so a static dimension stays constant and a runtime extent stays the same node.
  Node *extractElement(Builder &b, Node *vector, int64_t index) const;
  /// The value of an integer scalar that is constant, or is a sum whose runtime terms cancel.
  std::optional<int64_t> findConstantValue(Node *scalar);
  /// Returns std::nullopt unless the integer scalar is provably non-negative and bounded.
  std::optional<int64_t> computeUpperBound(Node *scalar);

private:
  struct Interval {
    double min, max;
  };

  /// Elements of nodes with their coefficients, plus a constant. The arithmetic wraps, as I64 does.
  struct LinearSum {
    llvm::SmallDenseMap<std::pair<Node *, int64_t>, uint64_t> coefficients;
    uint64_t constant = 0;
  };

  void addElement(LinearSum &sum, Node *node, int64_t index, uint64_t coefficient);
  bool addExpr(LinearSum &sum, const Expr &e, Node *map, int64_t index, uint64_t coefficient);
  std::pair<Node *, int64_t> traceElement(Node *node, int64_t index) const;
  Interval computeInterval(Node *node, int64_t index);
  Interval computeMapInterval(Node *map, int64_t index);
  static Interval apply(ScalarOp op, Interval a, Interval b);

  ConstantFolder &constantFolder;
  llvm::DenseMap<const Node *, int64_t> bounds;
  /// Limits the number of nodes that one query visits.
  int64_t remainingNodeBudget = 0;
};

} // namespace ingot::importer
