// Conv and MatMul nodes as kernels.
#pragma once

#include "ProgramBuilder.h"

namespace ingot {

/// `x` is channels-last and already has its halo. The epilogue has the node's axes.
void lowerConv(ProgramBuilder &builder, const Node &node, const ConvAlgorithm &algorithm,
               const BufferView &x, const BufferView &weights, const Epilogue &epilogue);

/// As lowerConv(), but with an epilogue of [N, height, width, channels].
void lowerWinograd(ProgramBuilder &builder, const Node &node, const WinogradConv &plan,
                   const BufferView &x, const BufferView &bias, const Epilogue &epilogue);

void lowerMatMul(ProgramBuilder &builder, const Node &node, const BufferView &x,
                 const BufferView &weights, const Epilogue &epilogue);

/// Views [N, C, spatial...] as [N, C, outputExtents..., taps...].
BufferView makeWindowView(const BufferView &x, const Window &window, ShapeRef outputExtents);

} // namespace ingot
