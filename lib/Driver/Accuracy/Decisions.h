// The classes that an output selects, and whether its values look like a classifier's.
#pragma once

#include "Outputs.h"

#include <map>

namespace ingot::accuracy {

/// Agreement on fewer classifications or detections is no evidence.
constexpr int64_t minDecisionCount = 20;

/// The class of each row. Empty for OutputKind::Values.
std::vector<int64_t> getDecisions(const Tensor &output, OutputKind kind);

class DecisionStatistics {
public:
  explicit DecisionStatistics(OutputKind kind) : kind(kind) {}

  void add(const Tensor &expected);

  /// Whether only the top class matters. Scores must show it by a clear margin, which an embedding
  /// or a row of regression targets lacks.
  bool isClassifier() const;
  /// Whether there were enough rows of different classes for agreement to be evidence.
  bool hasVariedClasses() const;

private:
  OutputKind kind;
  int64_t rowCount = 0, clearRowCount = 0;
  std::map<int64_t, int64_t> classCounts;
};

} // namespace ingot::accuracy
