#include "Densities.h"
#include "Estimate.h"
#include "Plan.h"

#include "ingot/Graph/Builder.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

using namespace qdq;
using ReasonByNode = llvm::DenseMap<const Node *, std::string>;

Error checkOptions(const QuantizationOptions &options) {
  if (!(options.percentile > 50 && options.percentile <= 100))
    return makeError("the calibration percentile is {0}; it must be above 50 and at most 100",
                     options.percentile);
  if (options.mode == QuantizationMode::Static)
    return Error::success();
  if (options.hasIntegerIo())
    return makeError("integer inputs and outputs need static scales; use a profile instead of "
                     "dynamic quantization");
  if (!supportsPerTokenScales(options.schema))
    return makeError("dynamic quantization takes only the schemas asymmetric and symmetric");
  return Error::success();
}

/// The float inputs that had the same value in every sample, such as a state left at zero.
SmallVector<const Node *> findConstantInputs(const Graph &graph, ArrayRef<Activation> activations,
                                             const Profile &profile) {
  SmallVector<const Node *> inputs;
  for (const Activation &activation : activations)
    if (auto entry = profile.tensors.find(activation.key);
        activation.graph == &graph && activation.node->is<op::Input>() &&
        entry != profile.tensors.end() && entry->second.isConstant() && !entry->second.isEdited())
      inputs.push_back(activation.node);
  return inputs;
}

/// Fills in the usable statistics. A layer whose input has none gets run-time scales, or float.
/// Returns the reason for each activation that has none.
ReasonByNode attachProfile(Graph &graph, const Profile &profile, QuantizationContext &context,
                           QuantizationSummary &summary) {
  std::vector<Activation> activations = listActivations(graph);
  const SmallVector<const Node *> constantInputs = findConstantInputs(graph, activations, profile);
  for (const Node *input : constantInputs)
    summary.notes.push_back(llvm::formatv(
        "input '{0}' was constant in calibration, so nothing that depends on it has a static "
        "scale. For more speed, profile with real values, or fix it with {1}",
        getIoName(*input), formatOption("constant-input")));
  const auto dependents = findDependentNodes(graph, constantInputs);
  const NodeSet inputFeatures = findInputFeatures(graph);

  ReasonByNode reasons;
  NodeSet unrepresentative;
  for (Activation &activation : activations) {
    const auto entry = profile.tensors.find(activation.key);
    const Node *node = activation.node, *constantInput = dependents.lookup(node);
    const std::string name = "'" + activation.key + "'";
    if (entry == profile.tensors.end()) {
      reasons[node] = "the profile has no range for " + name;
    } else if (!entry->second.range.isFinite()) {
      reasons[node] = name + " held an infinity or a NaN";
    } else if (!entry->second.isEdited() && (constantInput || entry->second.isConstant())) {
      reasons[node] = (constantInput ? "input '" + getIoName(*constantInput).str() + "'" : name) +
                      " was constant in calibration";
      unrepresentative.insert(node);
    } else {
      context.profiled[node] = {std::move(activation), &entry->second,
                                inputFeatures.contains(node)};
    }
  }
  for (auto &[node, layer] : context.layers)
    for (const Node *input : node->operands().take_front(layer.form == Layer::Attention ? 2 : 1)) {
      if (!layer.isQuantized() || context.profiled.contains(input))
        continue;
      if (layer.isStatic() && node->is<op::MatMul>() && unrepresentative.contains(input) &&
          supportsPerTokenScales(context.options.schema))
        layer.form = Layer::PerToken;
      else
        layer.setPrecision(Precision::Float, reasons.lookup_or(input, "its input is constant"));
    }
  return reasons;
}

Error chooseIoTypes(ArrayRef<Node *> nodes, const std::map<std::string, ElemType> &types,
                    StringRef kind, const ReasonByNode &reasons, QuantizationContext &context) {
  const std::string option = kind.str() + "-type";
  for (const std::string &name : llvm::make_first_range(types))
    if (llvm::none_of(nodes, [&](const Node *node) {
          return getIoName(*node) == name && node->elem() == ElemType::F32;
        }))
      return makeError(
          "{0}: '{1}' is not a float {2}; the model's {2}s are '{3}'", formatOption(option), name,
          kind, llvm::join(llvm::map_range(nodes, [](Node *x) { return getIoName(*x); }), "', '"));
  for (const Node *node : nodes) {
    const Node *value = node->is<op::Output>() ? node->operand(0) : node;
    const std::string name = getIoName(*node).str();
    const ElemType elem = types.contains(name)                  ? types.at(name)
                          : context.options.convertPlaceholders ? ElemType::U8
                                                                : ElemType::F32;
    if (elem == ElemType::F32 || value->elem() != ElemType::F32 || value->users().empty())
      continue;
    if (!context.profiled.contains(value))
      return makeError("{0} '{1}' cannot be an integer, as {2}. Profile with representative "
                       "samples, edit the range in the profile, or pass {3}",
                       kind, name, reasons.lookup_or(value, "it is constant"),
                       formatOption(option, name + ",float"));
    context.ioTypes[node] = elem;
    ElemType &valueType = context.ioValueTypes.try_emplace(value, ElemType::U8).first->second;
    if (elem == ElemType::I16)
      valueType = elem;
  }
  return Error::success();
}

/// Gives more bits where the noise model predicts a low SQNR. Returns whether anything changed.
bool promoteByNoiseModel(const ScaleAssignment &scales, QuantizationContext &context,
                         QuantizationSummary &summary) {
  auto getKey = [&](const Node *tensor) { return context.profiled.at(tensor).activation.key; };
  bool changed = false;
  // This is the cheapest remedy, and may make the others unnecessary.
  for (const Node *node : scales.lowSqnrLuts)
    changed |= context.options.equalization && context.lutDisabledNodes.insert(node).second;
  if (changed)
    return true;
  for (const Node *node : scales.lowSqnrLayers) {
    Layer &layer = context.layers[node];
    if (!layer.usesNoiseModel)
      continue;
    const bool wasInt8 = layer.runsIn(Precision::Int8);
    layer.setPrecision(wasInt8 ? Precision::Int16 : Precision::Float,
                       llvm::formatv("its input '{0}' needs more than {1} bits",
                                     getKey(node->operand(0)), wasInt8 ? 8 : 16));
    changed = true;
  }
  const bool avoidsFloat = context.options.hasIntegerIo();
  for (const Node *node : scales.lowSqnrTensors) {
    if (context.options.precision != Precision::Auto ||
        !(avoidsFloat ? context.int16Tensors : context.floatTensors).insert(node).second)
      continue;
    summary.notes.push_back(llvm::formatv("'{0}' is read in {1}, as it needs more than 8 bits",
                                          getKey(node), avoidsFloat ? "int16" : "float"));
    changed = true;
  }
  return changed;
}

void insertStaticQdq(Graph &graph, QuantizationContext &context, QuantizationSummary &summary) {
  // Each round can only add precision, and few changes lead to others. The limit keeps the time
  // linear, and the profiler measures the result in any case.
  constexpr int maxRoundCount = 6;
  for (int round = 1;; ++round) {
    const IntegerTensors tensors = findIntegerTensors(graph, context);
    const ScaleAssignment scales = chooseScales(tensors, context);
    if (round == maxRoundCount || !promoteByNoiseModel(scales, context, summary))
      return applyPlan(graph, tensors, scales, context, summary);
  }
}

Error checkAllQuantized(const Layers &layers) {
  std::string list;
  for (const auto &[node, layer] : layers)
    if (layer.summary.precision == Precision::Float && !layer.isExcluded)
      list +=
          "\n  " + layer.summary.opType + " '" + layer.summary.name + "': " + layer.summary.reason;
  if (list.empty())
    return Error::success();
  return makeError("{0}: these layers stay in float. To allow that, name them in {1}{2}",
                   formatOption("assert-all-nodes-quantized"),
                   formatOption("keep-original-precision-for-nodes"), list);
}

Expected<QuantizationSummary> insertRequestedQdq(Graph &graph, const Profile &profile,
                                                 const QuantizationOptions &options,
                                                 const PrecisionRequests &requests) {
  annotateDensities(graph, profile);
  QuantizationContext context(options, requests);
  QuantizationSummary summary;
  context.excludedNodes = INGOT_TRY(findExcludedNodes(graph, options.keepInFloat));
  context.layers = chooseLayers(graph, requests, options.mode, context.excludedNodes);
  ReasonByNode reasons;
  if (options.mode == QuantizationMode::Static) {
    reasons = attachProfile(graph, profile, context, summary);
    context.guards = findGuards(graph);
  }
  INGOT_TRY(chooseIoTypes(graph.inputs(), options.inputTypes, "input", reasons, context));
  INGOT_TRY(chooseIoTypes(graph.outputs(), options.outputTypes, "output", reasons, context));
  if (!options.convertPlaceholders && options.rowScales && supportsPerTokenScales(options.schema))
    choosePerTokenLayers(context);

  // No node is deleted until every graph is done, as the context identifies nodes by address.
  forEachGraph(graph, [&](Graph &each) {
    if (options.mode == QuantizationMode::Static)
      insertStaticQdq(each, context, summary);
    else
      applyPlan(each, IntegerTensors(), ScaleAssignment(), context, summary);
    quantizeEmbeddings(each, context, summary);
  });
  forEachGraph(graph, [](Graph &each) { each.removeDeadNodesAndSort(); });
  for (const auto &[node, layer] : context.layers)
    summary.layers.push_back(layer.summary);
  if (options.requireAllQuantized)
    INGOT_TRY(checkAllQuantized(context.layers));
  summary.configuration = hashConfiguration(profile, options, summary);
  return summary;
}

} // namespace

Expected<QuantizationSummary> insertQdqNodes(Graph &graph, const Profile &profile,
                                             const QuantizationOptions &givenOptions) {
  CrashContext crashContext("inserting Quantize and Dequantize nodes");
  const QuantizationOptions options = INGOT_TRY(applyStoredOptions(profile.options, givenOptions));
  INGOT_TRY(checkOptions(options));
  PrecisionRequests requests(profile, options);
  // Every round raises some precision, so the loop ends.
  for (;;) {
    Graph quantized = graph.clone();
    QuantizationSummary summary =
        INGOT_TRY(insertRequestedQdq(quantized, profile, options, requests));
    const AccuracyEstimator estimator(graph, profile, options, summary);
    if (INGOT_TRY(estimator.promoteLayers(requests)))
      continue;
    summary.accuracy = estimator.summarize();
    graph = std::move(quantized);
    return summary;
  }
}

} // namespace ingot
