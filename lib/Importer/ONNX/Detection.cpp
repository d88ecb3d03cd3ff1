// Non-maximum suppression and region pooling.
#include "Common/Compositions/Interpolation.h"
#include "Common/Limits.h"
#include "Common/LoopBuilder.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

void importNonMaxSuppression(NodeContext &c) {
  const Value boxesValue = c.getBoundedOperand(0), scoresValue = c.getBoundedOperand(1);
  Node *boxes = boxesValue.node, *scores = maskInvalidElements(c, scoresValue, Scalar(F32, NAN));
  auto getScalarOrDefault = [&](size_t index, Scalar fallback) {
    Node *operand = c.getOptionalOperand(index);
    return operand && operand->size() > 0 ? c.reshape(operand, {}) : c.constant(Tensor(fallback));
  };
  Node *maxBoxesPerClass = getScalarOrDefault(2, Scalar(I64, 0)),
       *iouThreshold = getScalarOrDefault(3, Scalar(F32, 0));
  Node *scoreThreshold = getScalarOrDefault(4, Scalar(F32, NAN));
  const bool centered = c.getBoolAttribute("center_point_box");
  const int64_t count = scores->dim(2);
  if (!c.require(scores->rank() == 3 && boxes->shape() == Shape{scores->dim(0), count, 4},
                 "the boxes {0} do not fit the scores {1}", boxes->type(), scores->type()))
    return;
  std::optional<Tensor> constantMax = c.tryEvaluateConstant(maxBoxesPerClass);
  const int64_t capacity =
      constantMax ? std::clamp<int64_t>(constantMax->get(0).asInt(), 0, count) : count;
  if (capacity == 0 || scores->size() == 0)
    return c.setResult(c.constant(Tensor(I64, {0, 3})));
  SmallVector<Node *> selected =
      c.results(c.add(op::NonMaxSuppression{capacity, centered},
                      {boxes, scores, maxBoxesPerClass, iouThreshold, scoreThreshold}));
  if (!c.failed())
    c.setResult(Value(selected[1], 0, selected[0]));
}

/// One region along one axis.
struct Span {
  /// As the model gives them, unscaled.
  Expr low, high;
  int64_t bins, extent;
};

/// How one axis of a region is pooled. Each bin takes the same number of samples.
struct AxisPooling {
  /// An integer, as a float.
  Expr samples;
  std::function<Taps(const Expr &bin, const Expr &sample)> taps;
};

struct RegionPooling {
  Shape bins;
  ReductionKind reduction;
  function_ref<AxisPooling(const Span &)> poolAxis;
};

/// `regions` are rows of x1, y1, x2, y2, and `batchIndices` the images that they are in.
void poolRegions(NodeContext &c, const Value &regions, Node *batchIndices,
                 const RegionPooling &pooling) {
  Node *x = c.getOperand(0);
  if (!c.requireRank(x, 4, "the input") ||
      !c.require(regions.node->shape() == Shape{batchIndices->size(), 4} &&
                     batchIndices->rank() == 1 && regions.node->elem() == x->elem(),
                 "the regions {0} do not fit their images {1}", regions.node->type(),
                 batchIndices->type()))
    return;
  Node *images = moveAxis(c, x, 1, 3);
  const ElemType floatType = x->elem();
  auto edge = [&](int64_t index) { return Expr::operand(index, floatType); };
  const AxisPooling rows = pooling.poolAxis({edge(1), edge(3), pooling.bins[0], x->dim(2)});
  const AxisPooling columns = pooling.poolAxis({edge(0), edge(2), pooling.bins[1], x->dim(3)});

  auto poolOne = [&](Body &outer, Node *region, ArrayRef<Node *>) {
    Node *box = outer.gather(outer.capture(regions.node), region, 0);
    SmallVector<Node *> operands = split(outer, box, 0, {1, 1, 1, 1});
    Node *count =
        outer.map(operands, cast(maximum(rows.samples, 0) * maximum(columns.samples, 0), I64));
    // A box far larger than any image fails the run, instead of taking unbounded time.
    count = addRuntimeCheck(outer, outer.reshape(count, {}),
                            outer.map(outer.reshape(count, {}),
                                      [](const Expr &n) { return n <= limits::maxRegionSamples; }));
    operands.push_back(outer.cast(outer.gather(outer.capture(batchIndices), region, 0), I64));
    Node *start =
        outer.map(std::array{count},
                  [&](const Expr &n) {
                    return select(n > 0, Expr(getIdentity(pooling.reduction, floatType)), 0);
                  },
                  {pooling.bins[0], pooling.bins[1], x->dim(1)});
    Node *pixels = outer.capture(images);

    auto addSample = [&](Body &b, Node *trip, ArrayRef<Node *> total) {
      SamplePoints points = {llvm::map_to_vector(operands, [&](Node *n) { return b.capture(n); }),
                             pooling.bins, Expr::operand(4, I64)};
      points.operands.push_back(b.cast(trip, floatType));
      Expr sample = Expr::operand(5, floatType), row = floor((sample + 0.5) / columns.samples);
      points.axes = {
          rows.taps(cast(Expr::index(0, I32), floatType), row),
          columns.taps(cast(Expr::index(1, I32), floatType), sample - row * columns.samples)};
      return IterationResults{
          {b.map(total[0], interpolate(b, b.capture(pixels), points, pooling.reduction),
                 [&](const Expr &old, const Expr &next) {
                   return combine(pooling.reduction, old, next);
                 })}};
    };
    return IterationResults{{}, buildLoop(c, outer, {count}, start, addSample).carried};
  };
  LoopResults loop =
      buildLoop(c, c, {buildExtent(c, regions, 0), batchIndices->size()}, {}, poolOne);
  c.setResult(Value(moveAxis(c, loop.stacked[0], -1, 1), 0, regions.getRuntimeExtent(0)));
}

void importRoiAlign(NodeContext &c) {
  const bool halfPixel =
      c.getOpset() >= 16 &&
      c.getEnumAttribute<bool>("coordinate_transformation_mode",
                               {{"half_pixel", true}, {"output_half_pixel", false}});
  const auto reduction = c.getEnumAttribute<ReductionKind>(
      "mode", {{"avg", ReductionKind::Sum}, {"max", ReductionKind::Max}});
  const int64_t ratio = c.getIntAttribute("sampling_ratio", 0);
  const double scale = c.getFloatAttribute("spatial_scale", 1), shift = halfPixel ? 0.5 : 0;
  auto poolAxis = [&](const Span &span) -> AxisPooling {
    Expr low = span.low * scale - shift, size = span.high * scale - shift - low;
    Expr binSize = (halfPixel ? size : maximum(size, 1)) / span.bins;
    Expr samples = ratio > 0 ? low.makeLiteral(ratio) : ceil(binSize);
    return {samples, [=, extent = span.extent](const Expr &bin, const Expr &sample) {
              Expr coordinate = low + bin * binSize + (sample + 0.5) * binSize / samples;
              Expr sampleWeight =
                  reduction == ReductionKind::Sum ? 1 / samples : coordinate.makeLiteral(1);
              Taps taps = makeLinearTaps(clamp(coordinate, 0, extent - 1));
              for (Tap &tap : taps)
                tap.weight =
                    select((coordinate < -1) | (coordinate > extent), 0, tap.weight * sampleWeight);
              return taps;
            }};
  };
  poolRegions(c, c.getBoundedOperand(1), c.getBoundedOperand(2).node,
              {{c.getIntAttribute("output_height", 1), c.getIntAttribute("output_width", 1)},
               reduction,
               poolAxis});
}

void importMaxRoiPool(NodeContext &c) {
  const Value rois = c.getBoundedOperand(1);
  const Shape bins = c.getIntsAttribute("pooled_shape");
  const double scale = c.getFloatAttribute("spatial_scale", 1);
  auto nearestPixel = [&](const Expr &edge) {
    Expr size = floor(abs(edge * scale) + 0.5);
    return select(edge * scale < 0, -size, size);
  };
  auto poolAxis = [&](const Span &span) -> AxisPooling {
    Expr low = nearestPixel(span.low),
         binSize = maximum(nearestPixel(span.high) - low + 1, 1) / span.bins;
    return {minimum(ceil(binSize) + 2, span.extent),
            [=, extent = span.extent](const Expr &bin, const Expr &sample) {
              Expr first = clamp(floor(bin * binSize) + low, 0, extent);
              Expr end = clamp(ceil((bin + 1) * binSize) + low, 0, extent);
              // A short bin reads its last pixel again, and an empty one gives 0.
              return Taps{{minimum(first + sample, end - 1), cast(first < end, first.type())}};
            }};
  };
  if (c.require(bins.size() == 2 && rois.node->rank() == 2 && rois.node->dim(1) == 5,
                "it needs a pooled_shape of 2 values and regions of 5, not {0} and {1}",
                toString(bins), rois.node->type()))
    poolRegions(c, rois.withNode(c.slice(rois.node, 1, 1, 4)),
                squeeze(c, c.slice(rois.node, 1, 0, 1), 1), {bins, ReductionKind::Max, poolAxis});
}

} // namespace

ArrayRef<Operator> getDetectionOperators() {
  static const Operator operators[] = {
      {"MaxRoiPool", 1, importMaxRoiPool},
      {"NonMaxSuppression", 10, importNonMaxSuppression, WidensHalves,
       "The output's bound is images x classes x max_output_boxes_per_class, or x boxes if that is "
       "fewer or the maximum is not a constant"},
      {"RoiAlign", 10, importRoiAlign, WidensHalves,
       "A region that needs over 2^20 samples for one bin fails the run"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
