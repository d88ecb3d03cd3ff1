// The memory for one call of compiled code from C++.
#pragma once

#include "ingot/Graph/IoSlots.h"

namespace ingot {

class IoBuffers {
public:
  /// Shares the memory of `inputs`, which are in graph order, and allocates the other slots.
  IoBuffers(ArrayRef<IoSlot> slots, ArrayRef<Tensor> inputs);

  /// One for each slot.
  ArrayRef<void *> getPointers() const { return pointers; }
  /// After a run: the outputs in graph order, each in its runtime shape.
  std::vector<Tensor> getOutputs() const;

private:
  std::vector<IoSlot> slots;
  std::vector<Tensor> tensors;
  SmallVector<void *> pointers;
};

} // namespace ingot
