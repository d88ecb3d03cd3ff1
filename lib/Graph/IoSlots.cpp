#include "ingot/Graph/IoSlots.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Graph/RandomSeed.h"

namespace ingot {

std::vector<IoSlot> getIoSlots(const Graph &graph) {
  std::vector<IoSlot> slots;
  for (auto [index, input] : llvm::enumerate(graph.inputs()))
    slots.push_back({IoSlot::Kind::Input, index, input->type()});
  if (const Node *seed = findRandomSeed(graph))
    slots.push_back({IoSlot::Kind::RandomSeed, 0, seed->type()});
  for (auto [index, output] : llvm::enumerate(graph.outputs())) {
    slots.push_back({IoSlot::Kind::Output, index, output->type()});
    if (hasRuntimeShape(*output))
      slots.push_back({IoSlot::Kind::OutputShape, index, output->operand(1)->type()});
  }
  return slots;
}

} // namespace ingot
