// Chooses a tensor's scale and zero point from its statistics.
#pragma once

#include "ingot/Graph/Graph.h"
#include "ingot/Quantization/Options.h"
#include "ingot/Quantization/Statistics.h"

namespace ingot {

/// The range to represent in 8 bits. It includes zero, and an edited range is not narrowed.
Range calibrate(const TensorStatistics &tensor, const QuantizationOptions &options);

/// `real = scale * (q - zeroPoint)`
struct QuantizationParams {
  ElemType elem = ElemType::U8;
  float scale = 1;
  int64_t zeroPoint = 0;

  /// The U8, I8 or I16 parameters of a schema that cover `range`. I16 is symmetric.
  static QuantizationParams choose(Range range, Schema schema, ElemType elem);
  /// The same real values in the type of opposite signedness.
  QuantizationParams flipSign() const;
  Range range() const;
};

/// I16 has bits to spare, so values this many times as large as any profiled one still fit.
constexpr float int16Headroom = 2;

/// The range that an integer input or output must cover. `value` is the Input or the Output's
/// operand.
Range getIoRange(const Node &value, const TensorStatistics &statistics);

/// The parameters of an input or output that shares them with no other tensor.
QuantizationParams chooseIoParams(const Node &value, const TensorStatistics &statistics,
                                  Schema schema, ElemType elem);

/// The power of the error from clipping to `range`, relative to the tensor's variance.
double computeClippingNoise(const TensorStatistics &tensor, Range range);

} // namespace ingot
