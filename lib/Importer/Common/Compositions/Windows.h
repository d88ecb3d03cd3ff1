// Sliding windows over [N, C, spatial...] tensors: their padding, and pooling.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// Whether the window has one sensible entry in each list for each spatial axis of `x`. Records an
/// error if not. The functions here check this themselves.
bool checkWindow(Builder &b, const Node *x, const Window &window);

/// Whether `x` is still within the limit on tensors once enlarged by the strides. Records an error
/// if not.
bool checkUpsampledSize(Builder &b, const Node *x, const Window &window);

/// Pads so that each output extent is the input's divided by the stride, rounded up. An odd amount
/// has its larger half after the input, unless `padsMoreBefore`.
void padToSame(Builder &b, const Node *x, Window &window, bool padsMoreBefore = false);

/// The window with enough further padding at the end for output extents to round up. A last window
/// that would start past the input is still left out.
Window padForCeilMode(Builder &b, const Node *x, Window window);

/// `counted` says how much of the window's padding counts toward the divisor: none if it is null.
Node *buildAveragePool(Builder &b, Node *x, const Window &window, const Window *counted = nullptr);
/// Over all spatial axes, which stay with extent 1.
Node *buildGlobalAveragePool(Builder &b, Node *x);
Node *buildGlobalMaxPool(Builder &b, Node *x);

/// The transpose of the convolution with `window`, to the given spatial extents. Weights are
/// [C, O / groups, kernel...]. `window.padBefore` crops the result's start, and `padAfter` is
/// unused.
Node *buildConvTranspose(Builder &b, Node *x, Node *weights, Node *bias, const Window &window,
                         int64_t groups, ShapeRef outputExtents);

} // namespace ingot::importer::compose
