#include "ChannelSlots.h"

#include "ingot/Graph/AxisMapping.h"

#include "llvm/ADT/IntEqClasses.h"

namespace ingot::qdq {

std::optional<ChannelSlots> linkChannels(ArrayRef<Node *> members, const IntegerTensors &tensors,
                                         const QuantizationContext &context) {
  auto getAxis = [&](const Node *node) {
    return *context.profiled.at(node).activation.channelAxis;
  };
  llvm::IntEqClasses classes;
  llvm::DenseMap<const Node *, unsigned> firsts;
  unsigned total = 0;
  for (Node *member : members) {
    firsts[member] = total;
    classes.grow(total += member->dim(getAxis(member)));
    const IntegerProducer &producer = tensors.find(member)->second;
    for (auto [index, source] : llvm::enumerate(member->operands())) {
      if (producer.kind != IntegerProducer::Movement ||
          !llvm::is_contained(producer.sources, source))
        continue;
      const std::optional<AxisMapping> mapping = mapAxis(*member, index, getAxis(source));
      if (!mapping || mapping->resultAxis != getAxis(member))
        return std::nullopt;
      for (int64_t i = 0; i < mapping->count; ++i)
        classes.join(firsts[source] + mapping->operandStart + i * mapping->operandStep,
                     firsts[member] + mapping->resultStart + i);
    }
  }
  classes.compress();
  ChannelSlots slots;
  slots.count = classes.getNumClasses();
  for (const Node *member : members)
    for (int64_t channel = 0; channel < member->dim(getAxis(member)); ++channel)
      slots.byTensor[member].push_back(classes[firsts[member] + channel]);
  return slots;
}

} // namespace ingot::qdq
