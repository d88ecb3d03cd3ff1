// TFLite's images are NHWC, and the graph's Conv and Pool take NCHW. Each operator transposes its
// operand and its result, and one pass then cancels the transposes between layers. Axis order in
// the graph says nothing about memory, where convolutions are channels-last.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::tflite {

/// From NHWC to NCHW, and from OHWI weights to OIHW.
Node *transposeToChannelsFirst(Builder &b, Node *x);
Node *transposeToChannelsLast(Builder &b, Node *x);

/// Moves each transpose to NHWC past its users until it meets its inverse, so that the optimizer
/// and the quantizer see adjacent layers. A tensor's name moves to its NCHW form.
void propagateChannelsFirst(Graph &graph);

} // namespace ingot::importer::tflite
