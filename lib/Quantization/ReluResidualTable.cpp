#include "ReluResidualTable.h"

#include "ingot/Interpreter/Interpreter.h"

#include <cmath>
#include <numbers>

namespace ingot {

/// `max(x, 0) - function(x)` at the centres of `count` cells, which run from zero to `end`.
static std::vector<double> sampleResidual(const Expr &function, double end, int64_t count) {
  Expr x = (cast(Expr::index(0), ElemType::F32) + 0.5) * (end / count);
  return evaluateMap(maximum(x, 0) - function.substitute(x), {}, {count}).toDoubles();
}

std::optional<ReluResidualTable> ReluResidualTable::match(const Expr &function) {
  constexpr double widest = 16, distantEnd = 4096;
  constexpr int64_t samples = 1024, entries = 256;
  const std::vector<double> right = sampleResidual(function, widest, samples);
  const double peak = *llvm::max_element(right), negligible = peak / 100;
  auto isSignificant = [&](double value) { return !(std::abs(value) < negligible); };
  if (!(peak > 0) || isSignificant(right.back()))
    return std::nullopt;
  for (auto [positive, negative] :
       llvm::zip_equal(right, sampleResidual(function, -widest, samples)))
    if (isSignificant(positive - negative) || positive < -negligible)
      return std::nullopt;
  // A clamp, as in a hard-swish that ends in ReLU6, may lie anywhere.
  for (double end : {distantEnd, -distantEnd})
    if (llvm::any_of(llvm::drop_begin(sampleResidual(function, end, entries / 2)), isSignificant))
      return std::nullopt;

  const double support =
      widest * (right.rend() - llvm::find_if(llvm::reverse(right), isSignificant)) / samples;
  ReluResidualTable residual = {Tensor(ElemType::U8, {entries}), support / entries, peak / 255};
  // The last entry, which also serves everything beyond it, stays zero.
  for (auto [entry, value] : llvm::zip(residual.table.mutableValues<uint8_t>().drop_back(),
                                       sampleResidual(function, support, entries)))
    entry = std::lround(std::clamp(value / residual.unit, 0.0, 255.0));
  return residual;
}

std::optional<ReluResidualTable> ReluResidualTable::match(const MapChain &chain) {
  return chain.leaves.size() == 1 && chain.leaves[0]->elem() == ElemType::F32 ? match(chain.body)
                                                                              : std::nullopt;
}

/// The polynomial through the points, lowest coefficient first.
static std::vector<double> interpolate(ArrayRef<double> x, std::vector<double> y) {
  for (size_t order = 1; order < x.size(); ++order)
    for (size_t i = x.size() - 1; i >= order; --i)
      y[i] = (y[i] - y[i - 1]) / (x[i] - x[i - order]);
  // From Newton's form to powers.
  for (size_t first = x.size() - 1; first-- > 0;)
    for (size_t i = first; i + 1 < x.size(); ++i)
      y[i] -= x[first] * y[i + 1];
  return y;
}

std::optional<Expr> approximateByPolynomial(const Expr &function) {
  constexpr int64_t highestDegree = 9, samples = 256;
  const ReluResidualTable residual = *ReluResidualTable::match(function);
  // Somewhat past the table's end, so that the tail which is cut off takes little of the tolerance.
  const double end = 1.1 * residual.cellWidth * residual.table.size(),
               tolerance = residual.peak() / 100;
  const Expr x = Expr::operand(0, ElemType::F32), relu = maximum(x, 0);
  const std::vector<double> exact = sampleResidual(function, end, samples);
  for (int64_t degree = 2; degree <= highestDegree; ++degree) {
    // Chebyshev's points, with both ends, where the residual is zero.
    std::vector<double> points;
    for (int64_t i = 0; i <= degree; ++i)
      points.push_back(static_cast<float>(end * (1 - std::cos(std::numbers::pi * i / degree)) / 2));
    const Tensor at = Tensor::from<double>({degree + 1}, points).cast(ElemType::F32);
    std::vector<double> values = evaluateMap(function - relu, at, at.shape()).toDoubles();
    values.front() = values.back() = 0;
    const std::vector<double> coefficients = interpolate(points, values);
    const Expr t = minimum(abs(x), end);
    Expr sum = x.makeLiteral(coefficients.back());
    for (double coefficient : llvm::reverse(ArrayRef(coefficients).drop_back().drop_front()))
      sum = mulAdd(sum, t, coefficient);
    sum = mulAdd(sum, t, relu);
    if (llvm::equal(sampleResidual(sum, end, samples), exact,
                    [&](double a, double b) { return std::abs(a - b) < tolerance; }))
      return sum;
  }
  return std::nullopt;
}

MapChain collectUnaryFunction(Node *result) {
  return MapChain::collect(result, [](const MapChain &chain, const Node &map) {
    return chain.owns(map) && llvm::all_of(map.operands(), [&](const Node *operand) {
             return !operand->constant() && operand->shape() == map.shape();
           });
  });
}

} // namespace ingot
