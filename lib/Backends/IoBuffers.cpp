#include "ingot/Backends/IoBuffers.h"

namespace ingot {

IoBuffers::IoBuffers(ArrayRef<IoSlot> slots, ArrayRef<Tensor> inputs) : slots(slots) {
  for (const IoSlot &slot : slots) {
    const Tensor &tensor = tensors.emplace_back(
        slot.kind == IoSlot::Kind::Input ? inputs[slot.index] : Tensor(slot.type));
    assert(tensor.type() == slot.type);
    pointers.push_back(const_cast<std::byte *>(tensor.data()));
  }
}

std::vector<Tensor> IoBuffers::getOutputs() const {
  std::vector<Tensor> outputs;
  for (auto [slot, tensor] : llvm::zip_equal(slots, tensors)) {
    if (slot.kind == IoSlot::Kind::Output) {
      outputs.push_back(tensor);
    } else if (slot.kind == IoSlot::Kind::OutputShape) {
      Tensor &output = outputs[slot.index];
      output = Tensor::fromBytes({output.elem(), tensor.toInts()}, output.data());
    }
  }
  return outputs;
}

} // namespace ingot
