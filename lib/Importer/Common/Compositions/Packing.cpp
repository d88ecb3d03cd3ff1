#include "Common/Compositions/Packing.h"

#include "Common/Compositions/Layout.h"

#include <numeric>

namespace ingot::importer::compose {

Node *repackBits(Builder &b, Node *x, int64_t fromBits, int64_t toBits, int64_t count) {
  const ElemType type = std::max(fromBits, toBits) <= 8 ? ElemType::U8 : ElemType::U64;
  const int64_t axis = x->rank() - 1;
  const Expr mask(type, (uint64_t{1} << toBits) - 1);
  x = b.cast(x, type);
  if (b.failed() || x->size() == 0 || count == 0)
    return b.fill(spliceShape(x->shape(), axis, 1, {count}), Scalar(type, 0));

  if (fromBits % toBits == 0 && count <= x->dim(axis) * (fromBits / toBits)) { // Needs no gather.
    const int64_t fieldCount = fromBits / toBits;
    Node *fields =
        b.map(unsqueeze(b, x, -1),
              shiftRight(Expr::operand(0, type), cast(Expr::index(axis + 1) * toBits, type)) & mask,
              spliceShape(x->shape(), axis + 1, 0, {fieldCount}));
    return b.slice(reshapeAxes(b, fields, axis, 2, {x->dim(axis) * fieldCount}), axis, 0, count);
  }

  // The maximum number of elements that one field overlaps.
  const int64_t spanCount = ceilDiv(toBits + fromBits - std::gcd(fromBits, toBits), fromBits);
  const int64_t requiredExtent = (count - 1) * toBits / fromBits + spanCount;
  const Shape zeros(x->rank(), 0);
  x = b.pad(x, zeros,
            spliceShape(zeros, axis, 1, {std::max<int64_t>(requiredExtent - x->dim(axis), 0)}), {});

  const Expr bitOffset = cast(Expr::index(axis) * toBits % fromBits, type);
  SmallVector<Node *> elements;
  Expr field = shiftRight(Expr::operand(0, type), bitOffset);
  for (int64_t i : getAllAxes(spanCount)) {
    Node *indices = b.map(ArrayRef<Node *>(), Expr::index(0) * toBits / fromBits + i, {count});
    elements.push_back(b.gather(x, indices, axis));
    if (i > 0)
      field = field | shiftLeft(Expr::operand(i, type), i * fromBits - bitOffset);
  }
  return b.map(elements, field & mask);
}

} // namespace ingot::importer::compose
