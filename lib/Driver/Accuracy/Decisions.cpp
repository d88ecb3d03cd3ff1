#include "Decisions.h"

#include "Statistics.h"
#include "ingot/Driver/Classify.h"

namespace ingot::accuracy {

static void forEachRow(const Tensor &output, function_ref<void(ArrayRef<double>)> visit) {
  const std::vector<double> values = output.toDoubles();
  const size_t rowSize = output.rank() > 1 ? values.size() / output.shape()[0] : values.size();
  for (size_t start = 0; start < values.size(); start += rowSize)
    visit(ArrayRef(values).slice(start, rowSize));
}

std::vector<int64_t> getDecisions(const Tensor &output, OutputKind kind) {
  std::vector<int64_t> classes;
  if (kind == OutputKind::Decisions)
    llvm::append_range(classes, output.toInts());
  else if (kind == OutputKind::Probability)
    for (double probability : output.toDoubles())
      classes.push_back(probability > 0.5);
  else if (kind != OutputKind::Values)
    forEachRow(output,
               [&](ArrayRef<double> row) { classes.push_back(rankTopClasses(row, 1)[0].index); });
  return classes;
}

void DecisionStatistics::add(const Tensor &expected) {
  // Bounds the memory for an output of arbitrary integers.
  constexpr size_t maxClassCount = 4096;
  for (int64_t decision : getDecisions(expected, kind)) {
    ++rowCount;
    if (classCounts.size() < maxClassCount || classCounts.contains(decision))
      ++classCounts[decision];
  }
  if (kind != OutputKind::Scores)
    return;
  forEachRow(expected, [&](ArrayRef<double> row) {
    // For 8 or more normal values, the median margin is at most half a standard deviation.
    constexpr size_t minRowSize = 8;
    constexpr double clearMargin = 0.7;
    if (row.size() < minRowSize)
      return;
    RunningMoments moments;
    for (double score : row)
      moments.add(score);
    const std::vector<RankedClass> top = rankTopClasses(row, 2);
    clearRowCount += top[0].score - top[1].score > clearMargin * std::sqrt(moments.getVariance());
  });
}

bool DecisionStatistics::isClassifier() const {
  if (kind == OutputKind::Scores)
    return 2 * clearRowCount > rowCount && classCounts.size() > 1;
  return kind == OutputKind::Distribution || kind == OutputKind::Decisions;
}

bool DecisionStatistics::hasVariedClasses() const {
  return rowCount >= minDecisionCount &&
         llvm::all_of(llvm::make_second_range(classCounts),
                      [&](int64_t count) { return count <= 0.9 * rowCount; });
}

} // namespace ingot::accuracy
