#include "ingot/Backends/EntryPoint.h"

#include "ingot/Backends/BundleInterface.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

using Role = Parameter::Role;

/// C has no half-precision types, so those are passed as their bits.
static std::string getCType(ElemType type) {
  if (type == ElemType::F32 || type == ElemType::F64)
    return type == ElemType::F32 ? "float" : "double";
  if (type == ElemType::Bool)
    return "bool";
  return getNumpyName(isHalf(type) ? ElemType::U16 : type) + "_t";
}

/// Parameters are numbered, because the model's own names could collide with each other, with
/// keywords and with the user's macros.
static Parameter describeSlot(const IoSlot &slot, size_t slotIndex) {
  const std::string pointer = getCType(slot.type.elem) + " *", index = std::to_string(slot.index);
  switch (slot.kind) {
  case IoSlot::Kind::Input:
    return {Role::Slot, "const " + pointer, "input" + index, slotIndex};
  case IoSlot::Kind::RandomSeed:
    return {Role::ScalarSlot, "uint64_t ", "random_seed", slotIndex};
  case IoSlot::Kind::Output:
    return {Role::Slot, pointer, "output" + index, slotIndex};
  case IoSlot::Kind::OutputShape:
    return {Role::Slot, pointer, "output" + index + "_shape", slotIndex};
  }
  llvm_unreachable("unknown slot kind");
}

EntryPoint describeRun(StringRef prefix, ArrayRef<IoSlot> slots) {
  EntryPoint entry = {.name = "run", .symbol = prefix.str() + "_run", .slots = slots};
  for (auto [slotIndex, slot] : llvm::enumerate(slots))
    entry.parameters.push_back(describeSlot(slot, slotIndex));
  entry.parameters.push_back({Role::Workspace, "void *", "workspace"});
  return entry;
}

EntryPoint describeRunParallel(StringRef prefix, ArrayRef<IoSlot> slots) {
  EntryPoint entry = describeRun(prefix, slots);
  entry.name += "_parallel";
  entry.symbol += "_parallel";
  entry.parameters.push_back({Role::ParallelFor, "ingot_parallel_for ", "parallel_for"});
  entry.parameters.push_back({Role::Pool, "void *", "pool"});
  return entry;
}

EntryPoint describeGlowRun(const GlowLayout &layout, ArrayRef<IoSlot> slots) {
  EntryPoint entry = {.name = layout.entryName,
                      .symbol = layout.entryName,
                      .parameters = {{Role::Weights, "uint8_t *", "constantWeight"},
                                     {Role::SlotArea, "uint8_t *", "mutableWeight"},
                                     {Role::Workspace, "uint8_t *", "activations"}},
                      .slots = slots};
  for (const GlowLayout::Placeholder &placeholder : layout.placeholders)
    entry.slotOffsets.push_back(placeholder.offset);
  return entry;
}

std::optional<size_t> EntryPoint::findParameter(Role role) const {
  for (auto [index, parameter] : llvm::enumerate(parameters))
    if (parameter.role == role)
      return index;
  return std::nullopt;
}

std::string EntryPoint::formatParameters() const {
  auto declare = [](const Parameter &parameter) { return parameter.type + parameter.name; };
  return llvm::join(llvm::map_to_vector(parameters, declare), ", ");
}

std::string EntryPoint::formatArguments() const {
  auto getName = [](const Parameter &parameter) { return StringRef(parameter.name); };
  return llvm::join(llvm::map_to_vector(parameters, getName), ", ");
}

} // namespace ingot
