#include "ingot/Graph/RandomSeed.h"

#include "ingot/Graph/Builder.h"

namespace ingot {

/// The importer rejects a model input of this name.
constexpr const char *seedName = "<random seed>";

Node *addRandomSeed(Graph &graph) { return graph.add(op::Input{seedName}, {}, {ElemType::U64}); }

bool isRandomSeed(const Node &node) { return node.is<op::Input>() && getIoName(node) == seedName; }

Node *findRandomSeed(const Graph &graph) {
  for (Node *node : graph.nodes())
    if (isRandomSeed(*node))
      return node;
  return nullptr;
}

void bindRandomSeed(Graph &graph, uint64_t seed) {
  if (Node *input = findRandomSeed(graph)) {
    graph.replace(input, Builder(graph).scalar(ElemType::U64, seed));
    graph.removeDeadNodesAndSort();
  }
}

} // namespace ingot
