// What a bundle looks like to the program that links it: its C header, and the same facts as JSON.
#pragma once

#include "ingot/Backends/Object.h"
#include "ingot/Quantization/Quantization.h"

namespace ingot {

/// An input or output, with what the header says about it.
struct BundleTensor {
  /// As in the model.
  std::string name;
  TensorType type;
  /// Whether `type` is only an upper bound, and the runtime shape is returned too.
  bool hasRuntimeShape = false;
  std::optional<QuantizedTensor> quantization;
  /// How the profile's images were preprocessed, if it had any.
  std::string preprocessing;
};

/// The inputs and outputs of one compiled graph.
struct BundleSignature {
  std::vector<BundleTensor> inputs, outputs;
  std::vector<IoSlot> slots;

  static BundleSignature fromGraph(const Graph &graph, const QuantizationSummary &summary);
  /// For an OutputShape slot, a tensor that is named after its output.
  BundleTensor getTensor(const IoSlot &slot) const;
};

/// The model at one set of shapes, with a variant for each CPU.
struct BundleNetwork {
  /// Prefixes the names of its functions and macros.
  std::string name;
  BundleSignature signature;
  std::vector<std::string> variantNames;

  std::vector<VariantInfo> getVariants(const ObjectCode &object) const;
  /// Enough for any variant, and never 0, since C has no empty arrays.
  int64_t getWorkspaceBytes(const ObjectCode &object) const;
};

/// Any text as a C identifier. ASCII punctuation becomes '_', a non-ASCII character its code point
/// ("u00f6"), and 'A' precedes a leading digit.
std::string toIdentifier(StringRef text);

/// Any text as the valid UTF-8 that JSON needs.
std::string toValidUtf8(StringRef text);

/// NumPy's name for the type, such as "float32".
std::string getNumpyName(ElemType type);

/// NAME.h, in the common subset of C99 and C++.
void printHeader(raw_ostream &out, StringRef name, ArrayRef<BundleNetwork> networks,
                 const ObjectCode &object);

/// JSON, for programs that load NAME.so at run time.
void printDescription(raw_ostream &out, const BundleNetwork &network, const ObjectCode &object);

/// Names the tensors and lays them out as Glow does.
GlowLayout makeGlowLayout(const BundleSignature &signature, StringRef entryName, bool hasConfig);

void printGlowHeader(raw_ostream &out, StringRef name, const BundleSignature &signature,
                     const GlowLayout &layout, const ObjectCode &object);

/// NAME.weights.txt, which goes between the braces of an array's initializer.
void printWeightsAsText(raw_ostream &out, StringRef weights);

} // namespace ingot
