// A transposed convolution as ordinary ones. With stride s, the outputs at indices p, p + s, ...
// form a phase, which sees only some of the kernel's taps, so nothing multiplies inserted zeros.
#include "Common/Compositions/Layout.h"
#include "Common/Compositions/Windows.h"

#include <numeric>

namespace ingot::importer::compose {
namespace {

class TransposedConvolution {
public:
  TransposedConvolution(Builder &b, Node *bias, const Window &window, int64_t groups,
                        ShapeRef outputExtents)
      : b(b), bias(bias), window(window), groups(groups), outputExtents(outputExtents) {}

  /// One convolution for each phase of the axes from `axis` on, interleaved. `partial` describes
  /// the axes before it.
  Node *buildPerPhase(Node *x, Node *weights, Window partial, size_t axis) {
    if (axis == outputExtents.size())
      return b.conv(x, weights, bias, {partial, groups});
    int64_t stride = window.strides[axis], dilation = window.dilations[axis];
    int64_t rows = ceilDiv(outputExtents[axis], stride), gcd = std::gcd(stride, dilation);
    int64_t tapStep = stride / gcd;
    SmallVector<Node *> phases;
    for (int64_t phase = 0; phase < stride && !b.failed(); ++phase) {
      // Row q of the phase reads x[q + (shift - tap * dilation) / stride], where that divides.
      int64_t shift = phase + window.padBefore[axis], tap = window.kernel[axis] - 1;
      for (int64_t remainingTaps = tapStep; tap >= 0 && (shift - tap * dilation) % stride != 0;)
        tap = --remainingTaps == 0 ? -1 : tap - 1;
      partial.kernel[axis] = tap < 0 ? 1 : tap / tapStep + 1;
      partial.dilations[axis] = dilation / gcd;
      // A phase without taps holds the bias alone, which a window over padding gives.
      int64_t first = tap < 0 ? x->dim(axis + 2) : (shift - tap * dilation) / stride;
      Node *taps =
          b.slice(weights, axis + 2, std::max<int64_t>(tap, 0), partial.kernel[axis], -tapStep);
      Node *part = cropAndPad(x, partial, axis, first, rows);
      phases.push_back(buildPerPhase(part, taps, partial, axis + 1));
    }
    return interleave(stack(b, phases, axis + 3), axis, 0);
  }

  /// One convolution whose channels hold every phase. Kernels grow with zeros to a multiple of the
  /// stride, and dilations must be 1.
  Node *buildMergedPhases(Node *x, Node *weights) {
    int64_t rank = std::ssize(outputExtents), channels = weights->dim(0);
    Window merged = Window::fromKernel(window.kernel);
    Shape growth(rank + 2, 0);
    for (int64_t axis : getAllAxes(rank)) {
      merged.kernel[axis] = ceilDiv(window.kernel[axis], window.strides[axis]);
      growth[axis + 2] = merged.kernel[axis] * window.strides[axis] - window.kernel[axis];
    }
    weights = b.pad(weights, Shape(rank + 2, 0), growth, {});
    for (int64_t axis : getAllAxes(rank)) {
      int64_t stride = window.strides[axis], taps = merged.kernel[axis];
      weights = reverse(b, reshapeAxes(b, weights, axis + 2, 1, {taps, stride}), axis + 2);
      weights = reshapeAxes(b, moveAxis(b, weights, axis + 3, 1), 0, 2, {weights->dim(0) * stride});
      x = cropAndPad(x, merged, axis, 1 - taps,
                     ceilDiv(window.padBefore[axis] + outputExtents[axis], stride));
    }
    Node *biases = bias ? repeatEach(b, bias, 0, countElements(window.strides)) : nullptr;
    Node *y = b.conv(x, weights, biases, {merged, groups});
    y = reshapeAxes(b, y, 1, 1, spliceShape(window.strides, 0, 0, {channels}));
    Shape order = {0, 1}, extents;
    for (int64_t axis : getAllAxes(rank))
      order.append({2 + rank + axis, 2 + axis});
    y = b.transpose(y, order);
    for (int64_t axis : getAllAxes(rank))
      y = interleave(y, axis, window.padBefore[axis]);
    return y;
  }

private:
  /// Crops `x` and pads `conv` so that it has `rows` outputs, the first of which starts at `first`.
  Node *cropAndPad(Node *x, Window &conv, size_t axis, int64_t first, int64_t rows) {
    int64_t extent = x->dim(axis + 2), length = rows - 1 + conv.span(axis);
    int64_t begin = std::clamp<int64_t>(first, 0, extent);
    int64_t count = std::clamp<int64_t>(first + length, 0, extent) - begin;
    conv.padBefore[axis] = std::clamp<int64_t>(-first, 0, length);
    conv.padAfter[axis] = length - count - conv.padBefore[axis];
    return b.slice(x, axis + 2, begin, count);
  }

  /// Merges a spatial axis of rows with the axis of phases after it, and crops it.
  Node *interleave(Node *y, size_t axis, int64_t start) {
    y = reshapeAxes(b, y, axis + 2, 2, {multiplyExtents(y, axis + 2, axis + 4)});
    return b.slice(y, axis + 2, start, outputExtents[axis]);
  }

  Builder &b;
  Node *bias;
  const Window &window;
  int64_t groups;
  ShapeRef outputExtents;
};

} // namespace

Node *buildConvTranspose(Builder &b, Node *x, Node *weights, Node *bias, const Window &window,
                         int64_t groups, ShapeRef outputExtents) {
  constexpr int64_t maxSeparatePhases = 16, maxPhaseCount = 4096;
  Window shape = window;
  shape.padBefore = shape.padAfter = Shape(window.padBefore.size(), 0);
  if (!checkWindow(b, x, shape) || getSpatialExtents(weights) != window.kernel || groups < 1 ||
      weights->dim(0) != x->dim(1) || x->dim(1) % groups != 0)
    return b.fail("weights {0} in {1} group(s) do not fit input {2} and kernel {3}",
                  weights->type(), groups, x->type(), toString(window.kernel));
  if (outputExtents.size() != window.kernel.size() || llvm::is_contained(outputExtents, 0) ||
      llvm::errorToBool(checkShape(outputExtents)) || !checkUpsampledSize(b, x, window))
    return b.fail("strides {0} and the padding cannot give {1} an output of {2}",
                  toString(window.strides), x->type(), toString(outputExtents));

  // From [C, O / groups, ...] to a convolution's [O, C / groups, ...].
  Node *grouped = moveAxis(b, reshapeAxes(b, weights, 0, 1, {groups, x->dim(1) / groups}), 2, 1);
  weights = reshapeAxes(b, grouped, 0, 2, {multiplyExtents(grouped, 0, 2)});

  TransposedConvolution convolution(b, bias, window, groups, outputExtents);
  int64_t phases = countElements(window.strides);
  bool canMerge = llvm::all_of(window.dilations, [](int64_t step) { return step == 1; }) &&
                  llvm::all_of(window.padBefore, [](int64_t crop) { return crop >= 0; });
  bool needsNoZeros = llvm::equal(window.kernel, window.strides,
                                  [](int64_t taps, int64_t stride) { return taps % stride == 0; });
  if (canMerge && (needsNoZeros || phases > maxSeparatePhases))
    return convolution.buildMergedPhases(x, weights);
  if (phases > maxPhaseCount)
    return b.fail("with dilation, the product of strides {0} is past the limit of {1}",
                  toString(window.strides), maxPhaseCount);
  return convolution.buildPerPhase(x, weights, Window::fromKernel(window.kernel), 0);
}

} // namespace ingot::importer::compose
