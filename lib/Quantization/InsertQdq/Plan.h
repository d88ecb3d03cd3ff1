// What the quantizer decides about one graph before it changes any node: which tensors are stored
// as integers, and with which scales.
#pragma once

#include "Guards.h"
#include "Layers.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Optimizer/MapChain.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Quantization/Calibration.h"

namespace ingot::qdq {

constexpr op::Quantize approximateQuantize = {op::Quantize::Rounding::Approximate};

/// An activation whose profiled range is finite, and representative of other data.
struct ProfiledActivation {
  Activation activation;
  const TensorStatistics *statistics;
  /// Whether its channels are still those of a graph input, unmixed by any dense layer.
  bool hasInputChannels = false;

  /// The channel axis, if the statistics have the same channels as the tensor.
  std::optional<int64_t> channelAxis() const;
};

struct QuantizationContext {
  QuantizationContext(const QuantizationOptions &options, const PrecisionRequests &requests)
      : options(options), requests(requests) {}

  const QuantizationOptions &options;
  const PrecisionRequests &requests;
  Layers layers;
  llvm::DenseMap<const Node *, ProfiledActivation> profiled;
  /// Nodes that the user keeps in float.
  NodeSet excludedNodes;
  /// Tensors whose SQNR in 8 bits is too low. They are read in float, or in 16 bits.
  NodeSet floatTensors, int16Tensors;
  /// Functions that are computed directly from an accumulator, although a LUT could compute them.
  NodeSet lutDisabledNodes;
  Guards guards;
  /// The type of each Input and Output node that becomes an integer.
  llvm::DenseMap<const Node *, ElemType> ioTypes;
  /// The same by the value of the input or output, with I8 as U8. The widest type wins.
  llvm::DenseMap<const Node *, ElemType> ioValueTypes;

  const Layer *findLayer(const Node *node) const {
    const auto *found = layers.find(node);
    return found == layers.end() ? nullptr : &found->second;
  }
};

/// Whether the node is a Pool or Reduce that adds.
bool isSum(const Node *node);

/// How an integer tensor is computed.
struct IntegerProducer {
  enum Kind : uint8_t {
    Float,      ///< Quantized from a float tensor, which its float users continue to read.
    Movement,   ///< The integers of its sources, moved or selected, with the same scale.
    Arithmetic, ///< Requantized from an accumulator and its sources.
    Lut,        ///< A function of one source.
  };

  Kind kind = Float;
  /// The tensors that must be integers too.
  SmallVector<Node *, 2> sources;
  /// The nodes that read them.
  SmallVector<Node *, 2> consumers;
  /// For Lut and Arithmetic, the Maps that it consists of.
  std::optional<MapChain> chain;
  /// The layer whose accumulator it reads at its own scale, if any.
  const Node *layer = nullptr;
  /// A lower bound on the scale of every channel.
  double minScale = 0;
  /// U8 or I16.
  ElemType elem = ElemType::U8;
};

/// The tensors that are stored as integers, operands first.
using IntegerTensors = llvm::MapVector<Node *, IntegerProducer>;

/// Starts from the inputs of static layers, and extends upstream wherever that avoids float.
IntegerTensors findIntegerTensors(const Graph &graph, const QuantizationContext &context);

/// The sets of tensors that data movement connects, which share their type and scales.
std::vector<SmallVector<Node *>> groupByMovement(const IntegerTensors &tensors);

/// Whether a float node reads a tensor dequantized, rather than the float that it was rounded from.
/// Most do, as that float is then never computed.
bool readsDequantized(const Node &user, const IntegerProducer &tensor,
                      const QuantizationContext &context);

/// The largest magnitude that a layer's 16-bit input may have. A deep layer loses some bits there,
/// rather than in its weights, to keep its accumulators within I32.
int64_t getInt16Limit(const Node &layer);
/// Clamps a 16-bit `q`, which also proves to folding that its accumulators fit.
Node *clampToLimit(Builder &builder, Node *q, int64_t limit);

bool supportsPerTokenScales(Schema schema);
/// Changes to Layer::PerToken the static layers of a transformer that need it.
void choosePerTokenLayers(QuantizationContext &context);
/// Quantizes and dequantizes each row of a layer's input, with the scale that just covers it.
Node *quantizePerToken(Builder &builder, const Node &layer, ElemType elem, Schema schema);

/// Quantization parameters whose scale is multiplied by a factor of at most 1 for each channel.
struct PerChannelParams {
  QuantizationParams params;
  /// Empty, or one for each index along `axis`.
  std::vector<double> factors;
  int64_t axis = 0;

  double factor(size_t channel) const { return factors.empty() ? 1 : factors[channel]; }
};

struct ScaleAssignment {
  llvm::DenseMap<const Node *, PerChannelParams> byTensor;
  /// Of each static layer's input. They are its tensor's, unless that has another type.
  llvm::DenseMap<const Node *, PerChannelParams> byLayerInput;
  /// LayerNoise::activations of each static layer.
  llvm::DenseMap<const Node *, double> activationNoise;
  /// Layers and other consumers' tensors for which the noise model predicts too low an SQNR.
  SmallVector<const Node *> lowSqnrLayers, lowSqnrTensors;
  /// Results of LUTs whose single scale is too coarse for a layer that reads them.
  SmallVector<const Node *> lowSqnrLuts;
};

ScaleAssignment chooseScales(const IntegerTensors &tensors, const QuantizationContext &context);

/// Stores large tables whose rows are looked up in I8, with a scale for each row.
void quantizeEmbeddings(Graph &graph, const QuantizationContext &context,
                        QuantizationSummary &summary);

/// Adds the Quantize and Dequantize nodes, converts inputs and outputs, and lists both in the
/// summary. Records the local noise of each layer in the context.
void applyPlan(Graph &graph, const IntegerTensors &tensors, const ScaleAssignment &scales,
               QuantizationContext &context, QuantizationSummary &summary);

} // namespace ingot::qdq
