#include "ingot/Driver/Classify.h"

#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace ingot {

std::vector<RankedClass> rankTopClasses(ArrayRef<double> scores, int64_t count) {
  std::vector<RankedClass> classes;
  for (auto [index, score] : llvm::enumerate(scores))
    classes.push_back({static_cast<int64_t>(index), score});
  count = std::min<int64_t>(count, classes.size());
  std::ranges::partial_sort(classes, classes.begin() + count, {}, [](const RankedClass &entry) {
    return std::pair(std::isnan(entry.score) ? HUGE_VAL : -entry.score, entry.index);
  });
  classes.resize(count);
  return classes;
}

void applySoftmax(MutableArrayRef<double> scores) {
  double maxScore = *llvm::max_element(scores), total = 0;
  for (double &score : scores)
    total += score = std::exp(score - maxScore);
  for (double &score : scores)
    score /= total;
}

Expected<int64_t> getClassCount(const Graph &graph, const Dataset &dataset) {
  if (graph.outputs().size() != 1)
    return makeError("the model has {0} outputs; choose the one to rank with {1}: {2}",
                     graph.outputs().size(), formatOption("output-name"),
                     llvm::join(llvm::map_range(graph.outputs(),
                                                [](Node *output) { return getIoName(*output); }),
                                ", "));
  const Node &output = *graph.outputs()[0];
  if (output.operands().size() > 1 || output.size() == 0 ||
      output.size() % dataset.getBatchSize() != 0)
    return makeError(
        "output '{0}', {1}, is not a row of scores for each image; choose another with {2}, or use "
        "model-runner",
        getIoName(output), output.type(), formatOption("output-name"));
  return output.size() / dataset.getBatchSize();
}

Error classify(Executable &executable, const Dataset &dataset,
               function_ref<void(int64_t, MutableArrayRef<double>)> visit) {
  Progress progress("classifying", dataset.getSamples().size());
  int64_t batchSize = dataset.getBatchSize();
  for (int64_t batch = 0; batch < dataset.getBatchCount(); ++batch) {
    std::string name = dataset.getBatchName(batch);
    ScopedLogStage stage("running " + name);
    std::vector<Tensor> inputs = INGOT_TRY(dataset.readBatch(batch));
    std::vector<double> scores =
        INGOT_TRY(withContext(executable.run(inputs), name))[0].toDoubles();
    size_t rowSize = scores.size() / batchSize;
    for (int64_t row = 0; row < dataset.getSampleCount(batch); ++row)
      visit(batch * batchSize + row, MutableArrayRef(scores).slice(row * rowSize, rowSize));
    progress.advance(dataset.getSampleCount(batch));
  }
  return Error::success();
}

} // namespace ingot
