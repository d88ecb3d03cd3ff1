#include "Passes.h"

#include "ingot/Quantization/Quantization.h"

namespace ingot {

static constexpr Pass foldPasses[] = {
    {"make-unsigned", fold::makeUnsigned},     {"hoist-quantize", fold::hoistQuantize},
    {"sink-dequantize", fold::sinkDequantize}, {"cheapen-floats", fold::approximateFloatOps},
    {"fold-quantize", fold::foldQuantize},     {"fold-offsets", fold::foldOffsets}};
static constexpr StringRef insertionPassName = "place-quantization";

void foldQuantization(Graph &graph, PassHook afterPass) {
  for (const Pass &pass : foldPasses)
    runPass(pass, graph, afterPass);
}

Expected<QuantizationSummary> quantize(Graph &graph, const Profile &profile,
                                       const QuantizationOptions &options, PassHook afterPass) {
  QuantizationSummary summary = INGOT_TRY(insertQdqNodes(graph, profile, options));
  if (afterPass)
    afterPass(insertionPassName, graph);
  foldQuantization(graph, afterPass);
  return summary;
}

std::vector<StringRef> getQuantizationPassNames() {
  std::vector<StringRef> names = {insertionPassName};
  for (const Pass &pass : foldPasses)
    names.push_back(pass.name);
  return names;
}

std::optional<Tensor> fold::getConstantValue(const Node &node) {
  return node.constant() || node.is<op::Dequantize>() ? evaluateOnConstants(node) : std::nullopt;
}

} // namespace ingot
