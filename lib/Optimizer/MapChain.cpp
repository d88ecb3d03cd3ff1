#include "ingot/Optimizer/MapChain.h"

#include "ingot/Optimizer/Coefficients.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot {

MapChain::MapChain(Node *result) : leaves{result}, body(Expr::operand(0, result->elem())) {}

MapChain MapChain::collect(Node *result,
                           function_ref<bool(const MapChain &, const Node &)> shouldAbsorb) {
  constexpr size_t maxMaps = 12;
  MapChain chain(result);
  while (chain.maps.size() < maxMaps) {
    auto *next = llvm::find_if(chain.leaves, [&](const Node *leaf) {
      const auto *map = leaf->as<op::Map>();
      return map && !map->body.contains(ScalarOp::Index) && shouldAbsorb(chain, *leaf);
    });
    if (next == chain.leaves.end())
      break;
    chain.absorb(*next);
  }
  return chain;
}

void MapChain::absorb(Node *map) {
  const SmallVector<Node *> oldLeaves = std::exchange(leaves, {});
  auto getLeafExpr = [&](Node *leaf) {
    if (!llvm::is_contained(leaves, leaf))
      leaves.push_back(leaf);
    return Expr::operand(llvm::find(leaves, leaf) - leaves.begin(), leaf->elem());
  };
  body = body.substitute(llvm::map_to_vector(oldLeaves, [&](Node *leaf) {
    if (leaf != map)
      return getLeafExpr(leaf);
    return map->as<op::Map>()->body.substitute(llvm::map_to_vector(map->operands(), getLeafExpr));
  }));
  maps.push_back(map);
}

bool MapChain::owns(const Node &leaf) const {
  return maps.empty() ||
         llvm::all_of(leaf.users(), [&](Node *user) { return llvm::is_contained(maps, user); });
}

SmallVector<Node *> MapChain::variables() const {
  return llvm::filter_to_vector(leaves, [](const Node *leaf) { return !leaf->constant(); });
}

SourceLocation MapChain::origin() const {
  SourceLocation all;
  for (const Node *map : llvm::reverse(maps))
    mergeOrigin(all, map->origin);
  return all;
}

namespace {

using enum ScalarOp;
using Form = std::optional<LinearForm>;

Tensor makeNumber(double value) { return Tensor(Scalar(ElemType::F64, value)); }

std::optional<double> getNumber(const LinearForm &form) {
  std::optional<Scalar> value = form.terms.empty() ? getUniformValue(form.constant) : std::nullopt;
  return value ? std::optional(value->asDouble()) : std::nullopt;
}

Form scaleForm(LinearForm form, const LinearForm &factor, ScalarOp operation = Mul) {
  if (form.isClamped()) {
    std::optional<double> by = getNumber(factor);
    if (!by || *by == 0)
      return std::nullopt;
    const double ratio = operation == Mul ? *by : 1 / *by;
    std::tie(form.low, form.high) = std::minmax({form.low * ratio, form.high * ratio});
  }
  for (LinearForm::Term &term : form.terms)
    term.coefficient = applyBinaryOp(operation, term.coefficient, factor.constant);
  form.constant = applyBinaryOp(operation, form.constant, factor.constant);
  return form;
}

Form negateForm(const LinearForm &form) { return scaleForm(form, {.constant = makeNumber(-1)}); }

Form addForms(Form a, Form b) {
  if (!a || !b)
    return std::nullopt;
  if (b->isClamped())
    std::swap(a, b);
  if (a->isClamped()) {
    std::optional<double> shift = getNumber(*b);
    if (!shift)
      return std::nullopt;
    a->low += *shift;
    a->high += *shift;
  }
  for (const LinearForm::Term &term : b->terms) {
    auto *same = llvm::find_if(a->terms, [&](auto &own) { return own.factors == term.factors; });
    if (same == a->terms.end())
      a->terms.push_back(term);
    else
      same->coefficient = applyBinaryOp(Add, same->coefficient, term.coefficient);
  }
  a->constant = applyBinaryOp(Add, a->constant, b->constant);
  return a;
}

Form multiplyForms(const LinearForm &a, const LinearForm &b) {
  if (a.terms.empty() || b.terms.empty())
    return b.terms.empty() ? scaleForm(a, b) : scaleForm(b, a);
  auto isMultiple = [](const LinearForm &form) {
    std::optional<Scalar> constant = getUniformValue(form.constant);
    return form.getSingleLeaf() && constant && constant->asDouble() == 0;
  };
  if (!isMultiple(a) || !isMultiple(b))
    return std::nullopt;
  return LinearForm{{{{a.getSingleLeaf(), b.getSingleLeaf()},
                      applyBinaryOp(Mul, a.terms[0].coefficient, b.terms[0].coefficient)}},
                    makeNumber(0)};
}

Form clampForm(LinearForm a, LinearForm b, ScalarOp operation) {
  if (a.terms.empty())
    std::swap(a, b);
  std::optional<double> bound = getNumber(b);
  if (!bound || std::isnan(*bound) || a.terms.empty())
    return std::nullopt;
  for (double *end : {&a.low, &a.high})
    *end = operation == Max ? std::max(*end, *bound) : std::min(*end, *bound);
  return a;
}

Form matchForm(const Expr &expr, ArrayRef<LinearForm> args, ArrayRef<Node *> leaves) {
  switch (expr->op) {
  case Literal:
    return LinearForm{.constant = makeNumber(expr->literal.asDouble())};
  case Operand:
    if (const Tensor *value = leaves[expr->index]->constant())
      return LinearForm{.constant = convertTensor(compactTensor(*value), ElemType::F64)};
    return LinearForm{{{{leaves[expr->index]}, makeNumber(1)}}, makeNumber(0)};
  case Neg:
    return negateForm(args[0]);
  case Add:
    return addForms(args[0], args[1]);
  case Sub:
    return addForms(args[0], negateForm(args[1]));
  case Mul:
    return multiplyForms(args[0], args[1]);
  case MulAdd:
    return addForms(multiplyForms(args[0], args[1]), args[2]);
  case Div:
    return args[1].terms.empty() ? scaleForm(args[0], args[1], Div) : std::nullopt;
  case Min:
  case Max:
    return clampForm(args[0], args[1], expr->op);
  default:
    return std::nullopt;
  }
}

bool isFinite(const Tensor &tensor) {
  return llvm::all_of(tensor.values<double>(), [](double value) { return std::isfinite(value); });
}

} // namespace

std::optional<LinearForm> LinearForm::match(const Expr &body, ArrayRef<Node *> leaves) {
  llvm::DenseMap<const ExprNode *, LinearForm> forms;
  for (const Expr &expr : body.postOrder()) {
    if (expr.type() != ElemType::F32)
      return std::nullopt;
    auto args = llvm::map_to_vector<3>(expr->args, [&](const Expr &e) { return forms[e.get()]; });
    Form form = matchForm(expr, args, leaves);
    if (!form)
      return std::nullopt;
    forms[expr.get()] = std::move(*form);
  }
  const LinearForm &form = forms[body.get()];
  if (form.low == HUGE_VAL || form.high == -HUGE_VAL || !isFinite(form.constant) ||
      !llvm::all_of(form.terms, [](const Term &term) { return isFinite(term.coefficient); }))
    return std::nullopt;
  return form;
}

Node *LinearForm::getSingleLeaf() const {
  return !isClamped() && terms.size() == 1 && terms[0].factors.size() == 1 ? terms[0].factors[0]
                                                                           : nullptr;
}

} // namespace ingot
