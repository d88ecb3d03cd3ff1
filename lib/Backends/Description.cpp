// NAME_description, from which a program that loads NAME.so learns how to call it.
#include "ingot/Backends/BundleInterface.h"

#include "llvm/Support/JSON.h"

namespace ingot {

namespace json = llvm::json;

static json::Array tensorsToJson(ArrayRef<BundleTensor> tensors) {
  json::Array array;
  for (const BundleTensor &tensor : tensors) {
    json::Object fields{{"name", toValidUtf8(tensor.name)},
                        {"type", getNumpyName(tensor.type.elem)},
                        {"shape", json::Array(tensor.type.shape)},
                        {"dynamic", tensor.hasRuntimeShape}};
    if (tensor.quantization) {
      fields["scale"] = tensor.quantization->scale;
      fields["zero_point"] = tensor.quantization->zeroPoint;
    }
    array.push_back(std::move(fields));
  }
  return array;
}

static StringRef getRoleName(IoSlot::Kind kind) {
  switch (kind) {
  case IoSlot::Kind::Input:
    return "input";
  case IoSlot::Kind::RandomSeed:
    return "random_seed";
  case IoSlot::Kind::Output:
    return "output";
  case IoSlot::Kind::OutputShape:
    return "output_shape";
  }
  llvm_unreachable("unknown slot kind");
}

static json::Array parametersToJson(const EntryPoint &entry) {
  json::Array array;
  for (const Parameter &parameter : entry.parameters) {
    if (parameter.role == Parameter::Role::Slot || parameter.role == Parameter::Role::ScalarSlot) {
      const IoSlot &slot = entry.slots[parameter.slotIndex];
      array.push_back(json::Object{{"role", getRoleName(slot.kind)}, {"index", slot.index}});
    } else {
      array.push_back(json::Object{{"role", parameter.name}});
    }
  }
  return array;
}

void printDescription(raw_ostream &out, const BundleNetwork &network, const ObjectCode &object) {
  out << json::Value(
      json::Object{{"name", network.name},
                   {"workspace_size", network.getWorkspaceBytes(object)},
                   {"workspace_align", ObjectCode::workspaceAlignment},
                   {"inputs", tensorsToJson(network.signature.inputs)},
                   {"outputs", tensorsToJson(network.signature.outputs)},
                   {"arguments", parametersToJson(network.getVariants(object)[0].entryPoints[0])}});
}

} // namespace ingot
