// Chooses the precision of each Conv and MatMul.
#pragma once

#include "ingot/Quantization/Quantization.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace ingot::qdq {

/// What the profile and the options ask of the layers of one name.
struct PrecisionRequest {
  Precision precision = Precision::Auto;
  std::string reason;
  /// Whether the user set it, so that it must not change.
  bool isFixed = false;
  /// Whether the noise model may raise it. It does not overrule a measurement by the tuner.
  bool usesNoiseModel = true;
};

class PrecisionRequests {
public:
  PrecisionRequests(const Profile &profile, const QuantizationOptions &options);

  const PrecisionRequest &get(const std::string &layer) const;
  /// Returns whether that raised the precision.
  bool promote(const std::string &layer, Precision precision, std::string reason);

private:
  std::map<std::string, PrecisionRequest> byLayer;
  PrecisionRequest defaultRequest;
};

struct Layer {
  enum Form : uint8_t {
    Static,    ///< Constant weights, and an input whose scale is a constant.
    PerToken,  ///< Constant weights, and a scale for each row of the input, found at run time.
    Attention, ///< Two activations.
  };

  LayerSummary summary;
  Form form = Static;
  /// Whether it is float in the source model, and has a form that can be quantized.
  bool isQuantizable = false;
  /// See PrecisionRequest.
  bool usesNoiseModel = false;
  /// Whether the user asked for float.
  bool isExcluded = false;

  bool runsIn(Precision precision) const { return isQuantizable && summary.precision == precision; }
  bool isQuantized() const { return isQuantizable && summary.precision != Precision::Float; }
  bool isStatic() const { return form == Static && isQuantized(); }
  bool isStaticIn(Precision precision) const { return form == Static && runsIn(precision); }
  ElemType getInputType() const { return runsIn(Precision::Int8) ? ElemType::U8 : ElemType::I16; }
  void setPrecision(Precision precision, const Twine &reason) {
    summary.precision = precision;
    summary.reason = reason.str();
    summary.isPromotable &= precision != Precision::Float;
  }
};

/// Of a graph and its bodies, in execution order.
using Layers = llvm::MapVector<const Node *, Layer>;
using NodeSet = llvm::DenseSet<const Node *>;

/// The nodes that options.keepInFloat names.
Expected<NodeSet> findExcludedNodes(Graph &graph, ArrayRef<std::string> patterns);

Layers chooseLayers(const Graph &graph, const PrecisionRequests &requests, QuantizationMode mode,
                    const NodeSet &excludedNodes);

} // namespace ingot::qdq
