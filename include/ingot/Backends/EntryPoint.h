// The C functions through which a program runs a bundle. The object's code, the header's prototypes
// and the JSON description are all generated from this one description.
//
// To pass a further buffer, add a kind of IoSlot, and its C declaration in EntryPoint.cpp.
#pragma once

#include "ingot/Graph/IoSlots.h"

#include <string>
#include <vector>

namespace ingot {

struct Parameter {
  enum class Role : uint8_t {
    /// The buffer of one IoSlot.
    Slot,
    /// The only element of a 64-bit integer IoSlot, by value.
    ScalarSlot,
    /// One block that holds the buffers of all slots, at EntryPoint::slotOffsets.
    SlotArea,
    /// An entry point without this parameter uses the weights in its object.
    Weights,
    Workspace,
    /// An ingot_parallel_for (see runtime/ingot_thread_pool.h), and its first argument.
    ParallelFor,
    Pool,
  };

  Role role;
  /// In C, including any space that precedes the name.
  std::string type;
  std::string name;
  /// For Role::Slot and Role::ScalarSlot, the index into EntryPoint::slots.
  size_t slotIndex = 0;
};

/// A function that returns a RunStatus as an int.
struct EntryPoint {
  /// The symbol without the network's prefix, such as "run".
  std::string name;
  std::string symbol;
  std::vector<Parameter> parameters;
  std::vector<IoSlot> slots;
  /// In bytes, for each slot. Empty without a SlotArea parameter.
  std::vector<int64_t> slotOffsets;

  /// Returns the index of the first parameter with that role, or std::nullopt.
  std::optional<size_t> findParameter(Parameter::Role role) const;
  /// "const float *input0, void *workspace"
  std::string formatParameters() const;
  /// "input0, workspace"
  std::string formatArguments() const;
};

/// `prefix`_run(slots..., workspace)
EntryPoint describeRun(StringRef prefix, ArrayRef<IoSlot> slots);

/// `prefix`_run_parallel(slots..., workspace, parallel_for, pool)
EntryPoint describeRunParallel(StringRef prefix, ArrayRef<IoSlot> slots);

/// Glow's bundle API, in which the caller owns three memory areas: weights, tensors and workspace.
struct GlowLayout {
  static constexpr int64_t alignment = 64;

  struct Placeholder {
    /// A C identifier.
    std::string name;
    TensorType type;
    /// In bytes, in the mutable area.
    int64_t offset = 0;
  };

  std::string entryName;
  /// One for each IoSlot.
  std::vector<Placeholder> placeholders;
  int64_t mutableBytes = 0;
  /// Glow's dynamic API, in which the object exports its sizes and offsets as NAME_config.
  bool hasConfig = false;

  /// The size of an area that holds `bytes`. It is never 0, since C has no empty arrays.
  static int64_t getAreaSize(int64_t bytes) {
    return roundUp(std::max<int64_t>(bytes, 1), alignment);
  }
};

/// layout.entryName(constantWeight, mutableWeight, activations)
EntryPoint describeGlowRun(const GlowLayout &layout, ArrayRef<IoSlot> slots);

} // namespace ingot
