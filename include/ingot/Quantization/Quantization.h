// Converts a float graph to an integer one in two steps. insertQdqNodes() chooses every scale and
// records it in Quantize and Dequantize nodes. foldQuantization() turns those, or the ones that a
// model came with, into integer arithmetic.
#pragma once

#include "ingot/Optimizer/Optimizer.h"
#include "ingot/Quantization/Profile.h"

namespace ingot {

/// A Conv or a MatMul.
struct LayerSummary {
  /// Its key in Profile::layers.
  std::string name;
  std::string opType;
  int64_t multiplyAdds = 0;
  /// Never Auto.
  Precision precision = Precision::Float;
  /// Why it is not Int8.
  std::string reason;
  int64_t weightCount = 0;
  /// The elements of its input and result, over all its runs.
  int64_t activationCount = 0;
  /// Whether it is quantized, and the user's options allow a higher precision.
  bool isPromotable = false;
  /// The predicted noise at its own result.
  LayerNoise localNoise;
};

/// `real = scale * (q - zeroPoint)`
struct QuantizedTensor {
  std::string name;
  ElemType elem = ElemType::U8;
  /// With equalization, that of the widest channel.
  float scale = 1;
  int64_t zeroPoint = 0;
};

struct AccuracySummary {
  /// Empty if the accuracy is unknown.
  std::vector<OutputAccuracy> outputs;
  int64_t sampleCount = 0;
  /// Whether `outputs` come from stored sensitivities, and not from a run of this network.
  bool isEstimate = false;
  /// Why some or all outputs have no figure, with the remedy.
  std::string unmeasuredReason;
};

struct QuantizationSummary {
  std::vector<LayerSummary> layers;
  /// Each activation that was given a scale, by its key in Profile::tensors.
  std::vector<QuantizedTensor> tensors;
  /// The quantized inputs and outputs, by name.
  std::vector<QuantizedTensor> inputs, outputs;
  /// The embedding tables that are stored in 8 bits, by their keys in Profile::layers.
  std::vector<std::string> embeddingTables;
  /// Sentences for the user, such as which tensors were given more precision.
  std::vector<std::string> notes;
  /// A hash of the options, precisions and edited ranges that determine the network.
  std::string configuration;
  AccuracySummary accuracy;

  /// The fraction of multiply-adds done in `precision`.
  double getMacFraction(Precision precision) const;
  /// One entry per name, in execution order. The products of a recurrent layer share a name, and so
  /// a precision in the profile.
  std::vector<LayerSummary> mergeLayersByName() const;
};

/// Adds Quantize and Dequantize nodes to a graph that optimize() has been run on. If the profile's
/// accuracy record predicts that an output misses the floor, promotes layers or fails.
Expected<QuantizationSummary> insertQdqNodes(Graph &graph, const Profile &profile,
                                             const QuantizationOptions &options = {});

/// Replaces float nodes between Dequantize and Quantize by integer ones. It needs no profile, and
/// leaves a graph that has neither node unchanged.
void foldQuantization(Graph &graph, PassHook afterPass = {});

/// insertQdqNodes(), then foldQuantization().
Expected<QuantizationSummary> quantize(Graph &graph, const Profile &profile,
                                       const QuantizationOptions &options = {},
                                       PassHook afterPass = {});

/// foldQuantization() for a model that came quantized or stays float. The summary has the model's
/// own precisions, and the scales of its integer inputs and outputs.
QuantizationSummary foldModelQuantization(Graph &graph, PassHook afterPass = {});

/// The layers of any folded graph.
QuantizationSummary summarizeLayers(const Graph &graph);

/// The names that the functions above give to their PassHook.
std::vector<StringRef> getQuantizationPassNames();

} // namespace ingot
