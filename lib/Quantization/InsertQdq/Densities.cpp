#include "Densities.h"

#include "ingot/Graph/AxisMapping.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Graph/NodeTraits.h"
#include "ingot/Quantization/Activations.h"

#include "llvm/ADT/DenseMap.h"

#include <numeric>

namespace ingot {

/// The histogram counts the zeros of the whole tensor. Each channel's part follows from its
/// moments: for values of a given spread that occur with probability d, mean^2 / mean square grows
/// as d does.
static std::vector<float> estimateChannelDensities(const TensorStatistics &tensor) {
  const uint64_t zeros = tensor.histogram.getCount(0);
  if (zeros == 0 || tensor.range.min != 0 || tensor.count == 0)
    return {};
  std::vector<float> densities;
  for (size_t channel = 0; channel < tensor.channels.size(); ++channel) {
    double squaredMean = tensor.mean(channel) * tensor.mean(channel);
    densities.push_back(squaredMean > 0
                            ? squaredMean / (squaredMean + std::max(tensor.variance(channel), 0.0))
                            : 0);
  }
  const double expectedTotal = (1 - static_cast<double>(zeros) / tensor.count) * densities.size();
  // Each round redistributes what the last one clamped off the channels above 1.
  for (int round = 0; round < 4; ++round)
    if (double total = std::accumulate(densities.begin(), densities.end(), 0.0); total > 0)
      for (float &density : densities)
        density = std::clamp(density * expectedTotal / total, 0.0, 1.0);
  return densities;
}

void annotateDensities(Graph &graph, const Profile &profile) {
  llvm::DenseMap<const Node *, const TensorStatistics *> inputs;
  for (const Activation &activation : listActivations(graph))
    if (auto found = profile.tensors.find(activation.key); found != profile.tensors.end())
      for (const Node *user : activation.node->users())
        if (user->multiplyAdds() > 0 && user->operand(0) == activation.node)
          inputs[user] = &found->second;

  forEachGraph(graph, [&](Graph &each) {
    rewriteNodes(each, [&](Builder &builder, Node &node) -> Node * {
      const TensorStatistics *input = inputs.lookup(&node);
      if (!input || std::ssize(input->channels) !=
                        node.operand(0)->dim(getChannelAxis(node, *node.operand(0))))
        return nullptr;
      inputs.erase(&node);
      Op op = node.op();
      setInputDensities(op, estimateChannelDensities(*input));
      return builder.add(std::move(op), node.operands());
    });
  });
}

} // namespace ingot
