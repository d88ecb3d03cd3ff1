// Ranks a classifier's outputs for each sample of a dataset.
#pragma once

#include "ingot/Data/Dataset.h"
#include "ingot/Graph/Executable.h"
#include "ingot/Graph/Graph.h"

namespace ingot {

struct RankedClass {
  /// The index in the output.
  int64_t index;
  double score;
};

/// The `count` best classes, best first. Ties go to the lower index, and NaN comes last.
std::vector<RankedClass> rankTopClasses(ArrayRef<double> scores, int64_t count);

void applySoftmax(MutableArrayRef<double> scores);

/// The number of scores that the graph's only output holds for each sample of a batch.
Expected<int64_t> getClassCount(const Graph &graph, const Dataset &dataset);

/// Runs each batch, and calls `visit` with the scores of each sample in order.
Error classify(Executable &executable, const Dataset &dataset,
               function_ref<void(int64_t sample, MutableArrayRef<double> scores)> visit);

} // namespace ingot
