// Composes several Maps into one expression, and analyzes its algebraic form.
#pragma once

#include "ingot/Graph/Graph.h"

#include <cmath>

namespace ingot {

struct MapChain {
  /// The chain of no Maps, whose value is `result`.
  explicit MapChain(Node *result);
  /// Absorbs each Map above `result` that `shouldAbsorb` accepts, up to a small limit.
  static MapChain collect(Node *result,
                          function_ref<bool(const MapChain &, const Node &)> shouldAbsorb);

  /// Whether only the chain uses `leaf`, or `leaf` is its result.
  bool owns(const Node &leaf) const;
  /// The leaves that are not constants.
  SmallVector<Node *> variables() const;
  SourceLocation origin() const;

  /// From the result upwards.
  SmallVector<Node *> maps;
  /// The operands of `body`.
  SmallVector<Node *> leaves;
  Expr body;

private:
  void absorb(Node *map);
};

/// `clamp(sum of terms + constant, low, high)`, with F64 coefficients that broadcast.
struct LinearForm {
  struct Term {
    /// One leaf, or two that are multiplied.
    SmallVector<Node *, 2> factors;
    Tensor coefficient;
  };

  /// The form of a float expression over `leaves`, if it has one with finite coefficients.
  static std::optional<LinearForm> match(const Expr &body, ArrayRef<Node *> leaves);
  static std::optional<LinearForm> match(const MapChain &chain) {
    return match(chain.body, chain.leaves);
  }

  bool isClamped() const { return std::isfinite(low) || std::isfinite(high); }
  /// The leaf of `coefficient * leaf + constant`, or null for any other form.
  Node *getSingleLeaf() const;

  SmallVector<Term, 2> terms;
  Tensor constant;
  double low = -HUGE_VAL, high = HUGE_VAL;
};

} // namespace ingot
