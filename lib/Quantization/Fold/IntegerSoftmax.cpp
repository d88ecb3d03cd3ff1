// Softmax from U8 to U8 with no float and no divide instruction, which small cores lack.
#include "Passes.h"

#include "llvm/Support/MathExtras.h"

namespace ingot::fold {
namespace {

/// Exponentials are cut to this many fractional bits before they are multiplied.
constexpr int productBits = 15;
/// The fractional bits of an exponential times the reciprocal of the sum.
constexpr int resultBits = 22;

/// Long division, one quotient bit at a time.
Expr buildQuotient(int64_t dividend, const Expr &divisor, int quotientBits) {
  Expr remainder = divisor.makeLiteral(dividend), result = divisor.makeLiteral(0);
  for (int bit = quotientBits; bit-- > 0;) {
    Expr fits = divisor <= shiftRight(remainder, bit);
    remainder = select(fits, remainder - shiftLeft(divisor, bit), remainder);
    result = select(fits, result + (1 << bit), result);
  }
  return result;
}

} // namespace

Node *buildIntegerSoftmax(Builder &builder, const QdqOperands &quantize) {
  const Node &node = *quantize.input;
  const auto *softmax = node.as<op::Softmax>();
  if (!softmax || softmax->logarithm || !node.getSingleUser())
    return nullptr;
  std::optional<QdqOperands> x = QdqOperands::match<op::Dequantize>(*node.operand(0));
  if (!x || !x->isUniform() || !quantize.isUniform() || x->zeroPoint.elem() != ElemType::U8 ||
      quantize.zeroPoint.elem() != ElemType::U8)
    return nullptr;
  const double inputScale = x->scale.get(0).asDouble(),
               levels = 1 / quantize.scale.get(0).asDouble();
  // Beyond this length, rounding the table could move a result by half an LSB.
  constexpr int64_t maxRowLength = 2048;
  const int64_t length = node.dim(softmax->axis);
  if (length > maxRowLength || !(inputScale > 0) || !(levels > 0 && levels < 300))
    return nullptr;

  const int tableBits = 30 - static_cast<int>(llvm::Log2_64_Ceil(length));
  Tensor table(ElemType::I32, {256});
  for (auto [below, entry] : llvm::enumerate(table.mutableValues<int32_t>()))
    entry = std::lround(std::ldexp(std::exp(-inputScale * below), tableBits));

  builder.origin = node.origin;
  Node *peak = builder.reduce(x->input, ReductionKind::Max, softmax->axis);
  Node *powers =
      builder.map(peak, x->input, [&](Expr top, Expr q) { return Expr::lookup(table, top - q); });
  const int droppedBits = tableBits - productBits;
  Node *reciprocal =
      builder.map(builder.reduce(powers, ReductionKind::Sum, softmax->axis), [&](Expr sum) {
        // The sum holds the peak's own power, so it is at least 2^productBits once cut.
        return buildQuotient(std::llround(std::ldexp(levels, resultBits)),
                             shiftRight(sum, droppedBits), 31 - productBits);
      });
  return builder.map(powers, reciprocal, [&](Expr power, Expr factor) {
    Expr result =
        shiftRight(shiftRight(power, droppedBits) * factor + (1 << (resultBits - 1)), resultBits);
    return saturatingCast(result + quantize.zeroPoint.get(0).asInt(), ElemType::U8);
  });
}

} // namespace ingot::fold
