#include "../ReluResidualTable.h"
#include "Passes.h"

#include "ingot/Quantization/Requantize.h"

namespace ingot::fold {

Node *buildIntegerReluResidual(Builder &builder, const QdqOperands &x, const Expr &function,
                               const QdqOperands &out) {
  auto isPositive = [](float scale) { return scale > 0; };
  if (x.zeroPoint != Tensor(Scalar(ElemType::I32, 0)) || out.zeroPoint.elem() != ElemType::U8 ||
      !llvm::all_of(x.scale.values<float>(), isPositive))
    return nullptr;
  const std::optional<ReluResidualTable> residual = ReluResidualTable::match(function);
  if (!residual)
    return nullptr;

  // Each channel's accumulator is narrowed to 16 bits that span both the residual and the output's
  // range.
  const Tensor tops = applyBinaryOp(
      ScalarOp::Mul, out.scale,
      applyBinaryOp(ScalarOp::Sub, Tensor(Scalar(ElemType::F64, 256)), out.zeroPoint));
  const Shape channels = *broadcastShapes(x.scale.shape(), tops.shape());
  std::vector<double> units = expandTensor(x.scale, channels).toDoubles(), shifts, toCells;
  for (auto [unit, top] : llvm::zip_equal(units, expandTensor(tops, channels).toDoubles())) {
    const double span = std::max(top, residual->cellWidth * residual->table.size());
    shifts.push_back(std::clamp(std::ceil(std::log2(span / INT16_MAX / unit)), 0.0, 31.0));
    unit *= std::exp2(shifts.back());
    toCells.push_back(std::round(unit / residual->cellWidth * 0x1p16));
    if (toCells.back() > UINT16_MAX)
      return nullptr;
  }
  auto perChannel = [&](ArrayRef<double> values, ElemType type) {
    return builder.constant(compactTensor(convertTensor(Tensor::from(channels, values), type)));
  };
  Node *narrow = builder.map(x.input, perChannel(shifts, ElemType::I32),
                             [](const Expr &sum, const Expr &shift) {
                               return saturatingCast(shiftRight(sum, shift), ElemType::I16);
                             });
  Node *residualTerm = builder.map(
      narrow, perChannel(toCells, ElemType::U16), [&](const Expr &t, const Expr &factor) {
        // As unsigned, the magnitude of -32768 is right too.
        Expr cellWidth = bitCast(mulHigh(bitCast(abs(t), ElemType::U16), factor), ElemType::I16);
        return Expr::lookup(residual->table, saturatingCast(cellWidth, ElemType::U8));
      });
  Node *relu = builder.map(narrow, [](const Expr &t) { return maximum(t, 0); });

  auto toOutputUnits = [&](const Tensor &unit) {
    return applyBinaryOp(ScalarOp::Div, unit, out.scale);
  };
  return requantize(
      builder,
      {{{relu, toOutputUnits(Tensor::from<double>(channels, units))},
        {residualTerm, toOutputUnits(Tensor(Scalar(ElemType::F64, -residual->unit)))}},
       convertTensor(out.zeroPoint, ElemType::F64)},
      x.input->shape());
}

} // namespace ingot::fold
