// The post-processing of SSD models: decoding boxes, and non-maximum suppression.
#include "Common/Compositions/Indexing.h"
#include "ModelReader.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::tflite {
namespace {

using namespace compose;
using enum ElemType;

/// Custom options are all read as floats.
int64_t readCount(NodeContext &c, StringRef name, std::optional<double> defaultValue = {}) {
  constexpr int64_t maxCount = 1 << 20;
  const double count = c.getFloatAttribute(name, defaultValue);
  return c.require(count >= 1 && count <= maxCount, "{0} is {1}, but must be from 1 to {2}", name,
                   count, maxCount)
             ? static_cast<int64_t>(count)
             : 1;
}

/// Rows of `encodings` and `anchors` start with y, x, height and width. Returns rows of yMin, xMin,
/// yMax and xMax.
Node *decodeBoxes(NodeContext &c, Node *encodings, Node *anchors) {
  auto decodeEdge = [&](int64_t axis, StringRef centerOption, StringRef sizeOption, double side) {
    const double centerScale = c.getFloatAttribute(centerOption);
    const double sizeScale = c.getFloatAttribute(sizeOption);
    return c.map(
        std::array{c.slice(encodings, 1, axis, 1), c.slice(encodings, 1, axis + 2, 1),
                   c.slice(anchors, 1, axis, 1), c.slice(anchors, 1, axis + 2, 1)},
        [&](const Expr &offset, const Expr &logSize, const Expr &center, const Expr &size) {
          return offset / centerScale * size + center + exp(logSize / sizeScale) * size * side;
        });
  };
  return c.concat(
      {decodeEdge(0, "y_scale", "h_scale", -0.5), decodeEdge(1, "x_scale", "w_scale", -0.5),
       decodeEdge(0, "y_scale", "h_scale", 0.5), decodeEdge(1, "x_scale", "w_scale", 0.5)},
      1);
}

/// `x` with `fillValue` in each row from `count` on.
Node *maskRows(Builder &b, Node *x, Node *count, double fillValue = 0) {
  return maskInvalidElements(b, Value(x, 0, count), Scalar(x->elem(), fillValue));
}

struct Detections {
  /// An I64 scalar: the number of valid rows.
  Node *count;
  /// [rows]
  Node *boxIndices;
  /// [rows, classes of one box]
  Node *classes, *scores;
};

/// Selects up to `capacity` boxes for each column of `scores` [boxes, classes], ordered by class.
Detections suppressBoxes(NodeContext &c, Node *boxes, Node *scores, int64_t capacity) {
  capacity = std::min(capacity, boxes->dim(0));
  // TFLite keeps a score that equals the threshold.
  const float scoreThreshold =
      std::nextafter(static_cast<float>(c.getFloatAttribute("nms_score_threshold")), -INFINITY);
  Node *scoresByClass = transposeMatrices(c, scores);
  Node *selection = c.add(
      op::NonMaxSuppression{capacity, false},
      {unsqueeze(c, boxes, 0), unsqueeze(c, scoresByClass, 0), c.scalar(I64, capacity),
       c.scalar(F32, c.getFloatAttribute("nms_iou_threshold")), c.scalar(F32, scoreThreshold)});
  SmallVector<Node *> results = c.results(selection);
  if (c.failed())
    return {selection, selection, selection, selection};
  Node *count = results[0], *classesAndBoxes = maskRows(c, c.slice(results[1], 1, 1, 2), count);
  return {count, squeeze(c, c.slice(classesAndBoxes, 1, 1, 1), 1),
          c.slice(classesAndBoxes, 1, 0, 1),
          unsqueeze(c, gatherSlices(c, scoresByClass, classesAndBoxes), 1)};
}

/// Suppresses once, by each box's best score, and reports the best classes of each selected box.
Detections detectAcrossClasses(NodeContext &c, Node *boxes, Node *scores, int64_t maxDetections,
                               int64_t classesPerBox) {
  Detections best =
      suppressBoxes(c, boxes, c.reduce(scores, ReductionKind::Max, {1}), maxDetections);
  Node *rows = c.gather(scores, best.boxIndices, 0);
  if (c.failed())
    return best;
  best.classes =
      buildTopKIndices(c, rows, ReductionKind::Max, 1, std::min(classesPerBox, rows->dim(1)));
  best.scores = gatherElements(c, rows, best.classes, 1);
  return best;
}

/// Suppresses within each class, and keeps the best scores of all classes.
Detections detectPerClass(NodeContext &c, Node *boxes, Node *scores, int64_t maxDetections) {
  const int64_t capacity = std::min(readCount(c, "detections_per_class", 100), maxDetections);
  const Detections all = suppressBoxes(c, boxes, scores, capacity);
  if (c.failed())
    return all;
  Node *keys = squeeze(c, maskRows(c, all.scores, all.count, -INFINITY), 1);
  Node *order =
      buildTopKIndices(c, keys, ReductionKind::Max, 0, std::min(maxDetections, keys->size()));
  return {c.map(all.count, [&](const Expr &count) { return minimum(count, maxDetections); }),
          c.gather(all.boxIndices, order, 0), c.gather(all.classes, order, 0),
          c.gather(all.scores, order, 0)};
}

void importDetectionPostProcess(NodeContext &c) {
  Node *encodings = getRealOperand(c, 0), *scores = getRealOperand(c, 1);
  Node *anchors = getFloatOperand(c, 2);
  const int64_t boxCount = anchors->dim(0), classCount = readCount(c, "num_classes");
  const int64_t maxDetections = readCount(c, "max_detections");
  const int64_t classesPerBox = readCount(c, "max_classes_per_detection");
  const int64_t backgroundCount = scores->dim(2) - classCount;
  if (!c.require(boxCount > 0 && anchors->shape() == Shape{boxCount, 4} &&
                     encodings->shape() == Shape{1, boxCount, encodings->dim(2)} &&
                     scores->shape() == Shape{1, boxCount, scores->dim(2)} &&
                     (backgroundCount == 0 || backgroundCount == 1),
                 "the boxes {0}, scores {1} and anchors {2} do not fit one image and {3} classes",
                 encodings->type(), scores->type(), anchors->type(), classCount))
    return;
  Node *boxes = decodeBoxes(c, squeeze(c, encodings, 0), anchors);
  scores = c.slice(squeeze(c, scores, 0), 1, backgroundCount, classCount);
  const bool isPerClass = c.getFloatAttribute("use_regular_nms", 0) != 0;
  const Detections detections =
      isPerClass ? detectPerClass(c, boxes, scores, maxDetections)
                 : detectAcrossClasses(c, boxes, scores, maxDetections, classesPerBox);
  if (c.failed())
    return;

  // Pads [rows, classes of one box, ...] with zeros to [1, maxDetections * classesPerBox, ...].
  const int64_t entryCount = maxDetections * classesPerBox,
                rowLength = isPerClass ? 1 : classesPerBox;
  auto setPaddedResult = [&](size_t index, Node *x) {
    const Shape shape = spliceShape(x->shape(), 0, 2, {1, entryCount});
    Shape after(x->rank(), 0);
    after[0] = entryCount / rowLength - x->dim(0);
    after[1] = rowLength - x->dim(1);
    x = c.pad(maskRows(c, x, detections.count), Shape(x->rank(), 0), after, {});
    c.setResult(index, c.reshape(x, shape));
  };
  Node *selectedBoxes = c.broadcast(unsqueeze(c, c.gather(boxes, detections.boxIndices, 0), 1),
                                    {detections.classes->dim(0), detections.classes->dim(1), 4});
  Node *classes = c.cast(detections.classes, F32);
  if (c.failed())
    return;
  setPaddedResult(0, selectedBoxes);
  setPaddedResult(1, classes);
  setPaddedResult(2, detections.scores);
  c.setResult(3, c.reshape(c.cast(detections.count, F32), {1}));
}

} // namespace

ArrayRef<Definition> getDetectionOperators() {
  static const Definition operators[] = {{detectionPostProcessType, importDetectionPostProcess}};
  return operators;
}

} // namespace ingot::importer::tflite
