#include "Common/Compositions/Statistics.h"

#include "Common/Compositions/Layout.h"

#include <cmath>

namespace ingot::importer::compose {

Node *buildMean(Builder &b, Node *x, ShapeRef axes) {
  Node *sum = b.reduce(x, ReductionKind::Sum, axes);
  int64_t count = sum->size() == 0 ? 1 : x->size() / sum->size();
  return b.map(sum, [&](const Expr &total) {
    if (count == 1)
      return cast(total, x->elem());
    return isFloat(x->elem()) ? total * (1.0 / count) : cast(total / count, x->elem());
  });
}

Node *scaleAndShift(Builder &b, Node *x, Node *scale, Node *bias) {
  Node *y =
      !bias ? b.apply(ScalarOp::Mul, {x, scale})
            : b.map(x, scale, bias, [](const Expr &value, const Expr &factor, const Expr &term) {
                return value * factor + term;
              });
  if (y->shape() != x->shape())
    return b.fail("the scale {0} or the bias does not broadcast to {1}", scale->type(), x->type());
  return y;
}

Node *buildBatchNorm(Builder &b, Node *x, Node *scale, Node *bias, Node *mean, Node *variance,
                     double epsilon, int64_t channelAxis) {
  auto castParameter = [&](Node *parameter) { return b.cast(parameter, x->elem()); };
  Node *factor = b.map(castParameter(scale), castParameter(variance),
                       [&](const Expr &s, const Expr &v) { return s / sqrt(v + epsilon); });
  Node *term = b.map(castParameter(bias), castParameter(mean), factor,
                     [](const Expr &shift, const Expr &m, const Expr &f) { return shift - m * f; });
  return scaleAndShift(b, x, alignAt(b, factor, channelAxis, x->rank()),
                       alignAt(b, term, channelAxis, x->rank()));
}

Node *normalizeGroups(Builder &b, Node *x, int64_t groups, double epsilon) {
  if (x->rank() < 2 || groups < 1 || x->dim(1) % groups != 0)
    return b.fail("the channels of {0} cannot form {1} groups", x->type(), groups);
  Node *grouped = groups == x->dim(1) && x->rank() > 2
                      ? x
                      : reshapeAxes(b, x, 1, 1, {groups, x->dim(1) / groups});
  return b.reshape(b.add(op::Normalize{2, epsilon}, grouped), x->shape());
}

Node *buildLocalResponseNorm(Builder &b, Node *x, int64_t size, double alpha, double beta,
                             double bias) {
  if (x->rank() < 2 || size < 1 || size > INT32_MAX)
    return b.fail("{0} cannot be normalized over {1} channels", x->type(), size);
  // Shifted views of the padded squares, which keeps whatever layout the neighbours use.
  int64_t channels = x->dim(1), maxOffset = std::max<int64_t>(channels - 1, 0);
  Shape before(x->rank(), 0), after = before;
  before[1] = std::min((size - 1) / 2, maxOffset);
  after[1] = std::min(size / 2, maxOffset);
  Node *padded = b.pad(x, before, after, {});
  SmallVector<Node *> shifts;
  Expr sum;
  for (int64_t shift = 0; shift <= before[1] + after[1]; ++shift) {
    Expr value = Expr::operand(shift, x->elem());
    shifts.push_back(b.slice(padded, 1, shift, channels));
    sum = sum ? sum + value * value : value * value;
  }
  Expr center = Expr::operand(before[1], x->elem());
  return b.map(shifts, center / raiseToPower(sum * (alpha / size) + bias, beta));
}

Node *buildFlattenedSoftmax(Builder &b, Node *x, int64_t axis, bool logarithm) {
  axis = b.resolveAxis(axis, x->rank());
  if (multiplyExtents(x, axis + 1, x->rank()) == 1)
    return b.add(op::Softmax{axis, logarithm}, x);
  return b.reshape(b.add(op::Softmax{1, logarithm}, flatten(b, x, axis)), x->shape());
}

Expr raiseToPower(const Expr &base, double exponent) {
  if (exponent == 1)
    return base;
  if (exponent == 2 || exponent == 3)
    return raiseToPower(base, exponent - 1) * base;
  if (exponent == 4)
    return raiseToPower(base * base, 2);
  if (exponent == 0.5)
    return sqrt(base);
  if (exponent == 0.75) {
    Expr root = sqrt(base);
    return root * sqrt(root);
  }
  if (exponent == -0.5 || exponent == -1 || exponent == -2)
    return 1 / raiseToPower(base, -exponent);
  return power(base, exponent);
}

} // namespace ingot::importer::compose
