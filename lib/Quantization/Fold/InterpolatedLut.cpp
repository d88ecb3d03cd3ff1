// A function of a 16-bit tensor with no float: 256 linear segments, indexed by the high byte.
#include "Passes.h"

#include "ingot/Interpreter/Interpreter.h"

namespace ingot::fold {

Node *buildInterpolatedLut(Builder &builder, const QdqOperands &x, const Expr &function,
                           const QdqOperands &out) {
  constexpr int64_t segmentCount = 256, segmentLength = 256, fractionBits = 4;
  if (x.zeroPoint != Tensor(Scalar(ElemType::I16, 0)) || !x.isUniform() || !out.isUniform())
    return nullptr;
  const ElemType type = out.zeroPoint.elem();
  const double low = Scalar::lowest(type).asDouble(), high = Scalar::highest(type).asDouble();

  // The result for every argument, in output LSBs. Segments may overshoot the type's range.
  const Expr argument = (cast(Expr::index(0), ElemType::F32) + INT16_MIN) * Expr(x.scale.get(0));
  const Expr result =
      function.substitute(argument) / Expr(out.scale.get(0)) + out.zeroPoint.get(0).asDouble();
  const std::vector<double> exact =
      evaluateMap(clamp(result, 4 * low - high, 4 * high), {}, {segmentCount * segmentLength + 1})
          .toDoubles();
  const double tolerance = std::max(0.5, (high - low) / 1024);
  Tensor bases(ElemType::I32, {segmentCount}), slopes(ElemType::I32, {segmentCount});
  for (int64_t segment = 0; segment < segmentCount; ++segment) {
    const ArrayRef<double> values =
        ArrayRef(exact).slice(segment * segmentLength, segmentLength + 1);
    for (auto [offset, value] : llvm::enumerate(values)) {
      const double line = std::lerp(values.front(), values.back(), 1.0 * offset / segmentLength);
      if (!(std::abs(std::clamp(line, low, high) - std::clamp(value, low, high)) <= tolerance))
        return nullptr;
    }
    // The half makes the final shift round.
    bases.mutableValues<int32_t>()[segment] =
        std::lround(std::ldexp(values.front() + 0.5, fractionBits));
    slopes.mutableValues<int32_t>()[segment] =
        std::lround(std::ldexp(values.back() - values.front(), fractionBits));
  }
  return builder.map(x.input, [&](const Expr &q) {
    const Expr biased = cast(q, ElemType::I32) - INT16_MIN;
    const Expr segment = cast(shiftRight(biased, 8), ElemType::U8);
    const Expr rise = shiftRight(Expr::lookup(slopes, segment) * (biased & 255), 8);
    return saturatingCast(shiftRight(Expr::lookup(bases, segment) + rise, fractionBits), type);
  });
}

} // namespace ingot::fold
