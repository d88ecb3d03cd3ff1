#include "ingot/Backends/BundleInterface.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

namespace ingot {

static std::vector<BundleTensor> describeTensors(ArrayRef<Node *> nodes,
                                                 ArrayRef<QuantizedTensor> quantizedTensors) {
  std::vector<BundleTensor> tensors;
  for (const Node *node : nodes) {
    BundleTensor &tensor = tensors.emplace_back(getIoName(*node).str(), node->type());
    for (const QuantizedTensor &quantized : quantizedTensors)
      if (quantized.name == tensor.name)
        tensor.quantization = quantized;
  }
  return tensors;
}

BundleSignature BundleSignature::fromGraph(const Graph &graph, const QuantizationSummary &summary) {
  BundleSignature signature = {describeTensors(graph.inputs(), summary.inputs),
                               describeTensors(graph.outputs(), summary.outputs),
                               getIoSlots(graph)};
  for (const IoSlot &slot : signature.slots)
    if (slot.kind == IoSlot::Kind::OutputShape)
      signature.outputs[slot.index].hasRuntimeShape = true;
  return signature;
}

BundleTensor BundleSignature::getTensor(const IoSlot &slot) const {
  switch (slot.kind) {
  case IoSlot::Kind::Input:
    return inputs[slot.index];
  case IoSlot::Kind::RandomSeed:
    return {"random_seed", slot.type};
  case IoSlot::Kind::Output:
    return outputs[slot.index];
  case IoSlot::Kind::OutputShape:
    return {outputs[slot.index].name + "_shape", slot.type};
  }
  llvm_unreachable("unknown slot kind");
}

std::vector<VariantInfo> BundleNetwork::getVariants(const ObjectCode &object) const {
  std::vector<VariantInfo> variants = object.variants;
  std::erase_if(variants, [&](const VariantInfo &variant) {
    return !llvm::is_contained(variantNames, variant.name);
  });
  return variants;
}

int64_t BundleNetwork::getWorkspaceBytes(const ObjectCode &object) const {
  int64_t bytes = ObjectCode::workspaceAlignment;
  for (const VariantInfo &variant : getVariants(object))
    bytes = std::max(bytes, variant.workspaceBytes);
  return bytes;
}

std::string toIdentifier(StringRef text) {
  std::string result = text.empty() || llvm::isDigit(text[0]) ? "A" : "";
  auto formatHex = [](uint32_t value, unsigned digits) {
    return llvm::utohexstr(value, /*LowerCase=*/true, digits);
  };
  for (const llvm::UTF8 *next = text.bytes_begin(); next != text.bytes_end();) {
    const llvm::UTF8 *start = next;
    llvm::UTF32 codePoint = 0;
    if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &codePoint, llvm::strictConversion) !=
        llvm::conversionOK) {
      result += "x" + formatHex(*start, 2);
      next = start + 1;
    } else if (codePoint >= 0x80) {
      result += codePoint <= 0xFFFF ? "u" + formatHex(codePoint, 4) : "U" + formatHex(codePoint, 8);
    } else {
      result += llvm::isAlnum(*start) ? static_cast<char>(*start) : '_';
    }
  }
  return result;
}

std::string toValidUtf8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

std::string getNumpyName(ElemType type) {
  if (type == ElemType::Bool)
    return "bool";
  StringRef kind = type == ElemType::BF16  ? "bfloat"
                   : isFloat(type)         ? "float"
                   : isSignedInteger(type) ? "int"
                                           : "uint";
  return kind.str() + std::to_string(8 * getByteSize(type));
}

} // namespace ingot
