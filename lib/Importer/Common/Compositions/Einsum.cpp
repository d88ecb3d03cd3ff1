#include "Common/Compositions/Einsum.h"

#include "Common/Compositions/Layout.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace ingot::importer::compose {
namespace {

/// A letter's code, or for an axis under the ellipsis, its negative index from the end.
using Labels = Shape;

struct Term {
  Node *node;
  /// One for each axis, all different.
  Labels labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t findAxis(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
};

Labels parseLabels(Builder &b, StringRef text, int64_t ellipsisRank) {
  auto [front, back] = text.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha))
    b.fail("'{0}' in the equation must be letters, with at most one ellipsis", text);
  Labels labels(front.begin(), front.end());
  for (int64_t label = text.contains("...") ? -ellipsisRank : 0; label < 0; ++label)
    labels.push_back(label);
  labels.append(back.begin(), back.end());
  return labels;
}

class Einsum {
public:
  explicit Einsum(Builder &b) : b(b) {}

  /// Takes the diagonal where a label repeats, and drops axes of extent 1, which broadcast.
  Term read(StringRef text, Node *x) {
    Labels all = parseLabels(b, text, x->rank() + 3 - std::ssize(text));
    if (std::ssize(all) != x->rank())
      return {b.fail("'{0}' in the equation does not fit {1}", text, x->type())};
    Term term;
    Shape shape, steps, strides = computeDenseStrides(x->shape());
    for (auto [label, extent, stride] : llvm::zip_equal(all, x->shape(), strides)) {
      ++useCounts[label];
      int64_t &labelExtent = extents.try_emplace(label, 1).first->second;
      if (extent == 1)
        continue;
      if (labelExtent != 1 && labelExtent != extent)
        b.fail("the equation gives one label to axes of {0} and {1}", labelExtent, extent);
      labelExtent = extent;
      if (!term.has(label)) {
        term.labels.push_back(label);
        shape.push_back(extent);
        steps.push_back(0);
      }
      steps[term.findAxis(label)] += stride;
    }
    term.node = steps == computeDenseStrides(shape) ? b.reshape(x, shape)
                                                    : b.view(b.reshape(x, {x->size()}), shape,
                                                             {{0}, Shape(shape.size(), 0), steps});
    return term;
  }

  /// The ellipsis, then the letters that appear once, in order.
  Labels getImplicitOutput() const {
    Labels labels;
    for (auto [label, count] : useCounts)
      if (label < 0 || count == 1)
        labels.push_back(label);
    return labels;
  }

  Labels parseExplicitOutput(StringRef text) {
    Labels labels = parseLabels(b, text, useCounts.empty() ? 0 : -useCounts.begin()->first);
    for (int64_t label : labels)
      if (!useCounts.contains(label) || llvm::count(labels, label) > 1)
        b.fail("the output '{0}' repeats a label, or has one that no input has", text);
    return labels;
  }

  Term sumUnneededAxes(const Term &term, function_ref<bool(int64_t)> isNeeded) {
    Labels remainingLabels = llvm::filter_to_vector<6>(term.labels, isNeeded);
    Shape axes = llvm::filter_to_vector<6>(getAllAxes(std::ssize(term.labels)), [&](int64_t axis) {
      return !isNeeded(term.labels[axis]);
    });
    Node *sum = b.cast(b.reduce(term.node, ReductionKind::Sum, axes), term.node->elem());
    return {b.reshape(sum, getShape(remainingLabels)), remainingLabels};
  }

  Term contract(Term x, Term y, function_ref<bool(int64_t)> isNeeded) {
    x = sumUnneededAxes(x, [&](int64_t label) { return isNeeded(label) || y.has(label); });
    y = sumUnneededAxes(y, [&](int64_t label) { return isNeeded(label) || x.has(label); });
    Labels batch, rows, inner;
    for (int64_t label : x.labels)
      (!y.has(label) ? rows : isNeeded(label) ? batch : inner).push_back(label);
    Labels columns = llvm::filter_to_vector<6>(y.labels, [&](int64_t l) { return !x.has(l); });
    Node *left = reshapeToMatrices(x, batch, rows, inner),
         *right = reshapeToMatrices(y, batch, inner, columns);
    Node *product = inner.empty() ? b.apply(ScalarOp::Mul, {left, right}) : b.matMul(left, right);
    Labels labels = llvm::to_vector<6>(llvm::concat<int64_t>(batch, rows, columns));
    return {b.reshape(b.cast(product, left->elem()), getShape(labels)), labels};
  }

  /// Transposes to the order of `labels`, skipping those that the term lacks.
  Node *arrange(const Term &term, ShapeRef labels) {
    Shape order;
    for (int64_t label : labels)
      if (term.has(label))
        order.push_back(term.findAxis(label));
    return b.transpose(term.node, order);
  }

  Shape getShape(ShapeRef labels) {
    return llvm::map_to_vector<6>(labels, [&](int64_t label) { return extents[label]; });
  }

private:
  Node *reshapeToMatrices(const Term &term, ShapeRef batch, ShapeRef rows, ShapeRef columns) {
    Shape shape = getShape(batch);
    shape.append({countElements(getShape(rows)), countElements(getShape(columns))});
    return b.reshape(arrange(term, spliceShape(spliceShape(columns, 0, 0, rows), 0, 0, batch)),
                     shape);
  }

  Builder &b;
  std::map<int64_t, int64_t> extents, useCounts;
};

} // namespace

Node *buildEinsum(Builder &b, StringRef equation, ArrayRef<Node *> operands) {
  std::string compact = equation.str();
  std::erase(compact, ' ');
  auto [inputText, outputText] = StringRef(compact).split("->");
  SmallVector<StringRef> texts;
  inputText.split(texts, ',');
  if (texts.size() != operands.size())
    return b.fail("equation '{0}' does not fit {1} inputs", equation, operands.size());

  Einsum contraction(b);
  SmallVector<Term> terms;
  std::map<int64_t, size_t> lastUse;
  for (auto [index, text, operand] : llvm::enumerate(texts, operands))
    for (int64_t label : terms.emplace_back(contraction.read(text, operand)).labels)
      lastUse[label] = index;
  Labels output = inputText == compact ? contraction.getImplicitOutput()
                                       : contraction.parseExplicitOutput(outputText);
  auto isOutput = [&](int64_t label) { return llvm::is_contained(output, label); };

  Term total = terms[0];
  for (size_t next = 1; next < terms.size() && !b.failed(); ++next)
    total = contraction.contract(total, terms[next], [&](int64_t label) {
      return isOutput(label) || lastUse[label] > next;
    });
  return b.reshape(contraction.arrange(contraction.sumUnneededAxes(total, isOutput), output),
                   contraction.getShape(output));
}

} // namespace ingot::importer::compose
