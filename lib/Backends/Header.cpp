// The header of a bundle with Ingot's own API.
#include "HeaderCpuChecks.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot {

static void forEachSlot(const EntryPoint &entry,
                        function_ref<void(StringRef parameterName, const IoSlot &)> visit) {
  for (const Parameter &parameter : entry.parameters)
    if (parameter.role == Parameter::Role::Slot)
      visit(parameter.name, entry.slots[parameter.slotIndex]);
}

static void printEntryComment(raw_ostream &out, const EntryPoint &entry,
                              const BundleSignature &signature, const ObjectCode &object) {
  if (entry.findParameter(Parameter::Role::ParallelFor)) {
    out << "\n/* The same results, on the caller's threads. ingot_thread_pool.h has a "
           "parallel_for. */\n";
    return;
  }
  out << "\n/* Runs the network. Tensors are dense and row-major, and must not overlap"
      << (object.firmware ? ",\n * except as the IN_PLACE macro allows" : "") << ".\n *\n";
  forEachSlot(entry, [&](StringRef name, const IoSlot &slot) {
    if (slot.kind == IoSlot::Kind::OutputShape)
      out << " *   " << name << ": receives the " << slot.type.size()
          << " runtime extents. The valid elements come first.\n";
    else
      printTensorComment(out, name, signature.getTensor(slot));
  });
  if (entry.findParameter(Parameter::Role::ScalarSlot))
    out << " *   random_seed: determines the values of the random operators.\n";
  out << llvm::formatv(R"( *
 * Returns 0 on success, {0} if an index in the data is out of range, and {1} if a loop exceeds the
 * capacity of its outputs.{2}
 * Calls with separate workspaces may run concurrently. */
)",
                       static_cast<int>(RunStatus::IndexOutOfRange),
                       static_cast<int>(RunStatus::TooManyIterations),
                       object.cpuCheck == CpuCheck::None
                           ? ""
                           : " Returns -1 if this CPU lacks an instruction that the code uses.");
}

static void printMacros(raw_ostream &out, const BundleNetwork &network, const ObjectCode &object) {
  const std::string prefix = StringRef(network.name).upper();
  out << llvm::formatv(R"(/* Scratch memory, in bytes. It needs no initialization. */
#define {0}_WORKSPACE_SIZE {1}
#define {0}_WORKSPACE_ALIGN {2}

/* The number of elements in each tensor. */
)",
                       prefix, network.getWorkspaceBytes(object), ObjectCode::workspaceAlignment);
  forEachSlot(network.getVariants(object)[0].entryPoints[0], [&](StringRef name,
                                                                 const IoSlot &slot) {
    if (slot.kind == IoSlot::Kind::OutputShape)
      return;
    out << llvm::formatv("#define {0}_{1}_COUNT {2}\n", prefix, name.upper(), slot.type.size());
    printQuantizationMacros(out, prefix + "_" + name.upper(), network.signature.getTensor(slot));
  });
  if (object.firmware)
    out << llvm::formatv(R"(
/* Bytes of code and constants in the object, and the maximum stack use of a run{3}. */
#define {0}_FLASH_SIZE {1}
#define {0}_STACK_SIZE {2}

/* If 1, input0 and output0 may start at the same address, and a run then overwrites its input. */
#define {0}_IN_PLACE {4}
)",
                         prefix, object.firmware->flashBytes, object.firmware->stackBytes,
                         object.undefinedSymbols.empty()
                             ? ""
                             : ",\n * excluding the C compiler's arithmetic routines",
                         static_cast<int>(object.firmware->canRunInPlace));
}

void printHeader(raw_ostream &out, StringRef name, ArrayRef<BundleNetwork> networks,
                 const ObjectCode &object) {
  const bool hasSeveralCpus = object.variants.size() > networks.size();
  printHeaderFrame(out, name, "INGOT_BUNDLE_" + name.str() + "_H", object, [&] {
    if (object.variants[0].entryPoints.back().findParameter(Parameter::Role::ParallelFor))
      out << R"(#ifndef INGOT_PARALLEL_FOR_DEFINED
#define INGOT_PARALLEL_FOR_DEFINED
typedef void (*ingot_task)(void *context, size_t begin, size_t end);
/* Calls task on ranges that cover [0, count) once, on any threads, and returns when all are done. */
typedef void (*ingot_parallel_for)(void *pool, ingot_task task, void *context, size_t count);
#endif

)";
    if (hasSeveralCpus)
      printFeatureDetection(out, name, object);
    llvm::ListSeparator blankLine("\n");
    for (const BundleNetwork &network : networks) {
      auto printComment = [&](const EntryPoint &entry) {
        printEntryComment(out, entry, network.signature, object);
      };
      printMacros(out << blankLine, network, object);
      if (hasSeveralCpus)
        printDispatch(out, name, network, object, printComment);
      else
        printCheckedEntryPoints(out, network.getVariants(object)[0], object, printComment);
    }
  });
}

} // namespace ingot
