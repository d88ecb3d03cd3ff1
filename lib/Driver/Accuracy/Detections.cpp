#include "Detections.h"

#include "ingot/Graph/NodeTraits.h"

#include <cmath>

namespace ingot::accuracy {
namespace {

constexpr int64_t boxSize = 4;
/// The two thresholds differ so that a score near either does not count as a change.
constexpr double minConfidentProbability = 0.7, minKeptProbability = 0.5, minIou = 0.75;

struct Detection {
  size_t classIndex;
  double probability;
  SmallVector<double, boxSize> box;
};

/// The detections of one sample of a batch that reach minKeptProbability.
std::vector<Detection> decodeDetections(ArrayRef<double> logits, ArrayRef<double> boxes) {
  const size_t queryCount = boxes.size() / boxSize, classCount = logits.size() / queryCount;
  std::vector<Detection> detections;
  for (size_t query = 0; query < queryCount; ++query) {
    const ArrayRef<double> row = logits.slice(query * classCount, classCount);
    const double *top = llvm::max_element(row);
    double sum = 0;
    for (double logit : row)
      sum += std::exp(logit - *top);
    if (top != &row.back() && 1 / sum >= minKeptProbability)
      detections.push_back({static_cast<size_t>(top - row.begin()), 1 / sum,
                            llvm::to_vector<boxSize>(boxes.slice(query * boxSize, boxSize))});
  }
  return detections;
}

double computeIou(ArrayRef<double> a, ArrayRef<double> b) {
  double intersection = 1;
  for (size_t axis : {0, 1}) {
    const double halfA = a[axis + 2] / 2, halfB = b[axis + 2] / 2;
    intersection *= std::max(0.0, std::min(a[axis] + halfA, b[axis] + halfB) -
                                      std::max(a[axis] - halfA, b[axis] - halfB));
  }
  return intersection / (a[2] * a[3] + b[2] * b[3] - intersection);
}

} // namespace

std::optional<DetectorOutputs> DetectorOutputs::find(const Graph &graph,
                                                     ArrayRef<MeasuredOutput> outputs) {
  constexpr int64_t minQueryCount = 16;
  SmallVector<size_t> logits, boxes;
  for (auto [index, measured, output] :
       llvm::enumerate(outputs, graph.outputs().take_front(outputs.size()))) {
    if (!isFloat(output->elem()) || output->rank() != 3 || hasRuntimeShape(*output) ||
        output->dim(1) < minQueryCount || measured.valueIndices[0] != index)
      continue;
    if (!containsProbabilities(*output->operand(0)))
      logits.push_back(index);
    else if (output->dim(2) == boxSize)
      boxes.push_back(index);
  }
  if (logits.size() != 1 || boxes.size() != 1 ||
      ArrayRef(graph.outputs()[logits[0]]->shape()).drop_back() !=
          ArrayRef(graph.outputs()[boxes[0]]->shape()).drop_back())
    return std::nullopt;
  return DetectorOutputs{logits[0], boxes[0]};
}

void DetectorOutputs::addAgreement(RunningMoments &agreement, ArrayRef<Tensor> actual,
                                   ArrayRef<Tensor> expected) const {
  const std::vector<double> scores[] = {actual[logits].toDoubles(), expected[logits].toDoubles()};
  const std::vector<double> values[] = {actual[boxes].toDoubles(), expected[boxes].toDoubles()};
  const int64_t sampleCount = expected[logits].shape()[0];
  for (int64_t sample = 0; sample < sampleCount; ++sample) {
    auto getSample = [&](ArrayRef<double> batch) {
      return batch.slice(sample * (batch.size() / sampleCount), batch.size() / sampleCount);
    };
    const std::vector<Detection> detections[] = {
        decodeDetections(getSample(scores[0]), getSample(values[0])),
        decodeDetections(getSample(scores[1]), getSample(values[1]))};
    // A small change can move an object to another query, so any query may match.
    for (size_t network : {0, 1})
      for (const Detection &a : detections[network])
        if (a.probability >= minConfidentProbability)
          agreement.add(llvm::any_of(detections[1 - network], [&](const Detection &b) {
            return a.classIndex == b.classIndex && computeIou(a.box, b.box) >= minIou;
          }));
  }
}

} // namespace ingot::accuracy
