// Operators that read an image at computed coordinates: grids, deformed windows and folded columns.
#include "Common/Compositions/Interpolation.h"
#include "Operators.h"
#include "WindowAttributes.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

/// Folds a coordinate into [low, high] by reflecting it at both.
Expr reflectCoordinate(const Expr &x, double low, double high) {
  if (low == high)
    return x.makeLiteral(low);
  const double period = 2 * (high - low);
  Expr offset = x - low;
  return abs(offset - roundEven(offset / period) * period) + low;
}

void importGridSample(NodeContext &c) {
  enum Padding : uint8_t { Zeros, Border, Reflection };
  Node *x = c.getOperand(0), *grid = c.getOperand(1);
  const auto makeTaps =
      c.getEnumAttribute<Taps (*)(const Expr &)>("mode", {{"linear", makeLinearTaps},
                                                          {"bilinear", makeLinearTaps},
                                                          {"nearest", makeNearestTaps},
                                                          {"cubic", makeCubicTaps},
                                                          {"bicubic", makeCubicTaps}});
  const auto padding = c.getEnumAttribute<Padding>(
      "padding_mode", {{"zeros", Zeros}, {"border", Border}, {"reflection", Reflection}});
  const bool alignCorners = c.getBoolAttribute("align_corners");
  const int64_t axes = x->rank() - 2;
  if (!c.require(axes >= 1 && grid->rank() == x->rank() && grid->dim(0) == x->dim(0) &&
                     grid->dim(-1) == axes,
                 "the grid {0} does not fit the input {1}", grid->type(), x->type()))
    return;

  SamplePoints points = {.shape = Shape(ShapeRef(grid->shape()).drop_back()),
                         .image = Expr::index(0)};
  for (auto [axis, extent] : llvm::enumerate(getSpatialExtents(x))) {
    // The grid lists the last axis first.
    points.operands.push_back(squeeze(c, c.slice(grid, -1, axes - 1 - axis, 1), -1));
    Expr unit = Expr::operand(axis, grid->elem()) + 1;
    Taps taps = makeTaps(alignCorners ? unit * 0.5 * (extent - 1) : (unit * extent - 1) * 0.5);
    const double margin = alignCorners ? 0 : 0.5;
    if (padding == Reflection)
      for (Tap &tap : taps)
        tap.index = roundEven(reflectCoordinate(tap.index, -margin, extent - 1 + margin));
    points.axes.push_back(padding == Zeros ? zeroOutOfBoundsTaps(taps, extent) : taps);
  }
  Node *images = moveAxis(c, x, 1, -1);
  if (!isFloat(x->elem()) && makeTaps != makeNearestTaps)
    images = c.cast(images, F64);
  c.setResult(c.cast(moveAxis(c, interpolate(c, images, points), -1, 1), x->elem()));
}

void importAffineGrid(NodeContext &c) {
  Node *theta = c.getOperand(0);
  const Shape size = c.getIntsOperand(1);
  const int64_t axes = std::ssize(size) - 2;
  const bool alignCorners = c.getBoolAttribute("align_corners");
  if (!c.require((axes == 2 || axes == 3) && theta->shape() == Shape{size[0], axes, axes + 1},
                 "theta {0} does not fit the size {1}", theta->type(), toString(size)))
    return;
  Shape shape = spliceShape(size, 1, 1, {}), columnShape(axes + 2, 1);
  shape.push_back(axes);
  columnShape.front() = size[0];
  columnShape.back() = axes;
  auto columns = llvm::map_to_vector(getAllAxes(axes + 1), [&](int64_t column) {
    return c.reshape(c.slice(theta, 2, column, 1), columnShape);
  });
  SmallVector<Expr> entries = makeOperandExprs(columns);
  Expr sum = entries.back();
  for (int64_t column : getAllAxes(axes)) {
    const int64_t axis = axes - column;
    const auto extent = static_cast<double>(shape[axis]);
    Expr twice = cast(Expr::index(axis, I32) * 2, theta->elem());
    Expr coordinate = alignCorners ? twice / std::max(extent - 1, 1.0) : (twice + 1) / extent;
    sum = mulAdd(entries[column], coordinate - 1, sum);
  }
  c.setResult(c.map(columns, sum, shape));
}

/// The coordinate along `axis` of a row-major index in `extents`.
Expr getCoordinate(const Expr &index, ShapeRef extents, size_t axis) {
  return index / computeDenseStrides(extents)[axis] % extents[axis];
}

/// Samples each window into a column, and multiplies the columns as a 1x1 convolution.
void importDeformConv(NodeContext &c) {
  Node *x = c.getOperand(0), *weights = c.getOperand(1), *mask = c.getOptionalOperand(4);
  const Window window = readExplicitWindow(c, x, weights);
  const int64_t groups = c.getIntAttribute("group", 1),
                offsetGroups = c.getIntAttribute("offset_group", 1);
  // An ordinary convolution has the same rules for its shapes.
  const Shape outputs = getSpatialExtents(c.conv(x, weights, nullptr, {window, groups}));
  if (!c.require(offsetGroups >= 1 && offsetGroups <= x->dim(1) && x->dim(1) % offsetGroups == 0,
                 "{0} channels do not make {1} offset groups", x->dim(1), offsetGroups))
    return;
  const int64_t batch = x->dim(0), axes = std::ssize(outputs), taps = countElements(window.kernel);
  SamplePoints points = {.shape = {batch * offsetGroups, taps}, .image = Expr::index(0)};
  points.shape.append(outputs);
  Node *offsets = c.reshape(c.getOperand(2), spliceShape(points.shape, 2, 0, {axes}));
  for (int64_t axis : getAllAxes(axes)) {
    points.operands.push_back(squeeze(c, c.slice(offsets, 2, axis, 1), 2));
    Expr regular = Expr::index(axis + 2, I32) * window.strides[axis] - window.padBefore[axis] +
                   getCoordinate(Expr::index(1, I32), window.kernel, axis) * window.dilations[axis];
    Expr coordinate = cast(regular, offsets->elem()) + Expr::operand(axis, offsets->elem());
    points.axes.push_back(zeroOutOfBoundsTaps(makeLinearTaps(coordinate), x->dim(axis + 2)));
  }
  Node *images =
      moveAxis(c, reshapeAxes(c, x, 0, 2, {batch * offsetGroups, x->dim(1) / offsetGroups}), 1, -1);
  Node *columns = interpolate(c, images, points);
  if (mask)
    columns = c.apply(ScalarOp::Mul, {columns, unsqueeze(c, c.reshape(mask, points.shape), -1)});
  columns = reshapeAxes(c, moveAxis(c, columns, -1, 1), 0, 3, {batch, x->dim(1) * taps});
  const Shape point(axes, 1);
  Node *filters =
      c.reshape(weights, spliceShape(point, 0, 0, {weights->dim(0), weights->dim(1) * taps}));
  c.setResult(
      c.conv(columns, filters, c.getOptionalOperand(3), {Window::fromKernel(point), groups}));
}

/// [N, C, 1, image...]: what one tap of a window without strides or dilations gives to each pixel.
/// The pixels that it does not cover are undefined.
Node *buildShiftedTap(Builder &b, Node *columns, const Window &window, ShapeRef blocks,
                      ShapeRef image, int64_t tap) {
  const Shape steps = computeDenseStrides(blocks), tapSteps = computeDenseStrides(window.kernel);
  int64_t first = tap * countElements(blocks), span = 0;
  for (auto [axis, step] : llvm::enumerate(steps)) {
    first += (window.padBefore[axis] - tap / tapSteps[axis] % window.kernel[axis]) * step;
    span += (image[axis] - 1) * step;
  }
  const int64_t before = std::max<int64_t>(-first, 0),
                after = std::max<int64_t>(first + span + 1 - columns->dim(2), 0);
  return b.view(b.pad(columns, {0, 0, before}, {0, 0, after}, Scalar()),
                spliceShape(image, 0, 0, {columns->dim(0), columns->dim(1), 1}),
                {{0, 0, first + before},
                 spliceShape(Shape(image.size() + 1, 2), 0, 0, {0, 1}),
                 spliceShape(steps, 0, 0, {1, 1, 1})});
}

/// Each pixel gathers from the few windows that can cover it, which needs no scatter.
void importCol2Im(NodeContext &c) {
  Node *x = c.getOperand(0);
  const Shape image = c.getIntsOperand(1);
  // Pooling the image has the same rules for its shapes.
  auto makeZeros = [&](ShapeRef extents) {
    return c.fill(spliceShape(extents, 0, 0, {1, 1}), Scalar());
  };
  Node *zeroImage = makeZeros(image);
  const Window window = readExplicitWindow(c, zeroImage, makeZeros(c.getIntsOperand(2)));
  const Shape blocks = getSpatialExtents(c.add(op::Pool{ReductionKind::Sum, window}, zeroImage));
  if (!c.requireRank(x, 3, "the input"))
    return;
  const int64_t axes = std::ssize(image), taps = countElements(window.kernel);
  if (!c.require(x->dim(1) % taps == 0 && x->dim(2) == countElements(blocks),
                 "{0} does not hold {1} blocks of {2}", x->type(), toString(blocks),
                 toString(window.kernel)))
    return;

  Shape overlaps;
  Expr tap(I64, 0), block(I64, 0), isCovered(Bool, true);
  for (int64_t axis : getAllAxes(axes)) {
    const int64_t stride = window.strides[axis], dilation = window.dilations[axis];
    overlaps.push_back(ceilDiv(window.span(axis), stride));
    Expr index = Expr::index(axes + axis) + window.padBefore[axis];
    Expr start = index / stride - Expr::index(axis), offset = index - start * stride;
    isCovered = isCovered & (start >= 0) & (start < blocks[axis]) & (offset < window.span(axis)) &
                equal(offset % dilation, 0);
    tap = tap * window.kernel[axis] + offset / dilation;
    block = block * blocks[axis] + start;
  }
  Node *columns = c.reshape(x, {x->dim(0), x->dim(1) / taps, taps * x->dim(2)});
  Node *sources = c.map(ArrayRef<Node *>(), select(isCovered, tap * x->dim(2) + block, -1),
                        spliceShape(image, 0, 0, overlaps));
  const int64_t layers = multiplyExtents(sources, 0, axes);
  sources = reshapeAxes(c, sources, 0, axes, {layers});
  // A gather that adds to the one before stores no more than the image.
  constexpr int64_t maxGatherCount = 32;
  const bool isDense = countElements(window.strides) == 1 && countElements(window.dilations) == 1;
  Node *sum = nullptr;
  for (int64_t first = 0, step = ceilDiv(layers, maxGatherCount); first < layers && !c.failed();
       first += step) {
    Node *layerSources = c.slice(sources, 0, first, std::min(step, layers - first));
    Node *values =
        isDense && step == 1
            ? buildShiftedTap(c, columns, window, blocks, image, first)
            : c.gather(columns, c.map(layerSources, [](const Expr &i) { return maximum(i, 0); }),
                       2);
    values =
        c.map(values, c.map(layerSources, [](const Expr &i) { return i >= 0; }),
              [](const Expr &value, const Expr &isValid) { return select(isValid, value, 0); });
    if (values->dim(2) > 1)
      values = c.cast(c.reduce(values, ReductionKind::Sum, {2}), x->elem());
    sum = sum ? c.apply(ScalarOp::Add, {sum, values}) : values;
  }
  if (sum)
    c.setResult(squeeze(c, sum, 2));
}

} // namespace

ArrayRef<Operator> getSamplingOperators() {
  static const Operator operators[] = {
      {"AffineGrid", 20, importAffineGrid},
      {"Col2Im", 18, importCol2Im},
      {"DeformConv", 19, importDeformConv, WidensHalves, "Up to 3 spatial axes"},
      {"GridSample", 16, importGridSample, WidensHalves, "Up to 3 spatial axes"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
