#include "Common/Compositions/Matrices.h"

#include "Common/Compositions/Layout.h"

namespace ingot::importer::compose {

Node *applyToMatrices(Builder &b, Node *x, Node *y, function_ref<Node *(Node *, Node *)> multiply) {
  bool isRow = x->rank() == 1, isColumn = y->rank() == 1;
  Node *product = multiply(isRow ? unsqueeze(b, x, 0) : x, isColumn ? unsqueeze(b, y, 1) : y);
  if (isRow)
    product = squeeze(b, product, -2);
  return isColumn ? squeeze(b, product, -1) : product;
}

Node *buildMatMul(Builder &b, Node *x, Node *y) {
  return applyToMatrices(b, x, y, [&](Node *left, Node *right) { return b.matMul(left, right); });
}

static Expr applyScale(const Expr &x, double factor) {
  if (factor == 1)
    return x;
  return isFloat(x.type()) ? x * factor : cast(cast(x, ElemType::F64) * factor, x.type());
}

Node *buildGemm(Builder &b, Node *x, Node *y, Node *addend, double alpha, double beta) {
  if (!addend || beta == 0)
    return b.map(b.matMul(x, y), [&](const Expr &product) { return applyScale(product, alpha); });
  addend = b.map(addend, [&](const Expr &term) { return applyScale(term, beta); });
  if (alpha == 1 && addend->rank() <= 2 && addend->size() == addend->dim(-1))
    return b.matMul(x, y, b.broadcast(b.reshape(addend, {addend->size()}), {y->dim(-1)}));
  Node *product = b.matMul(x, y);
  Node *sum = b.map(product, addend, [&](const Expr &value, const Expr &term) {
    return applyScale(value, alpha) + term;
  });
  if (sum->shape() != product->shape())
    return b.fail("{0} does not broadcast to the product {1}", addend->type(), product->type());
  return sum;
}

} // namespace ingot::importer::compose
