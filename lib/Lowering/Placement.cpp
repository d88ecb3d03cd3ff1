#include "Placement.h"

namespace ingot {

static bool slidesWindow(const Node &node) { return node.is<op::Conv>() || node.is<op::Pool>(); }

std::optional<Halo> Placement::getRequiredHalo(const Node &user) const {
  if (const auto *pad = user.as<op::Pad>())
    return Halo{pad->before, pad->after, pad->value};
  if (!slidesWindow(user))
    return std::nullopt;
  const auto *conv = user.as<op::Conv>();
  const auto *pool = user.as<op::Pool>();
  Window window = conv ? conv->window : pool->window;
  // Winograd reads whole tiles.
  if (const auto *winograd = conv ? std::get_if<WinogradConv>(&convAlgorithms.at(&user)) : nullptr)
    for (auto [axis, amount] : llvm::enumerate(window.padAfter))
      amount += roundUp(user.dim(axis + 2), winograd->tile) - user.dim(axis + 2);
  if (!window.hasPadding())
    return std::nullopt;
  ElemType elem = user.operand(0)->elem();
  Halo halo = {{0, 0},
               {0, 0},
               conv ? Scalar(elem, conv->inputZeroPoint) : getIdentity(pool->reduction, elem)};
  halo.before.append(window.padBefore);
  halo.after.append(window.padAfter);
  return halo;
}

bool Placement::prefersChannelsLast(const Node &node) {
  auto readsAsImage = [](const Node *user, const Node *value) {
    return slidesWindow(*user) && user->operand(0) == value;
  };
  return llvm::any_of(node.users(), [&](const Node *user) {
    if (user->is<op::Concat>() || user->is<op::Pad>())
      return llvm::any_of(user->users(),
                          [&](const Node *next) { return readsAsImage(next, user); });
    return readsAsImage(user, &node);
  });
}

BufferView Placement::PaddedBuffer::getInterior(const Halo &keptHalo) const {
  BufferView result = view;
  for (int64_t axis : getAllAxes(view.rank())) {
    int64_t front = halo.before[axis] - keptHalo.before[axis],
            back = halo.after[axis] - keptHalo.after[axis];
    result = result.slice(axis, front, view.shape[axis] - front - back);
  }
  return result;
}

static Halo makeEmptyHalo(int64_t rank) { return {Shape(rank, 0), Shape(rank, 0)}; }

BufferView Placement::allocate(const Node &node, TensorType type, ShapeRef order) {
  // Rows that are a large power of two apart map to the same cache sets, which slows kernels that
  // keep many rows in use. One cache line of padding removes the conflict.
  auto isGrouped = [](const Node *other) {
    return other->is<op::Conv>() && other->as<op::Conv>()->groups > 1;
  };
  bool adjoinsGroupedConv = isGrouped(&node) || llvm::any_of(node.users(), isGrouped) ||
                            llvm::any_of(node.operands(), isGrouped);
  bool isMatMulInput = llvm::any_of(node.users(), [&](const Node *user) {
    return user->is<op::MatMul>() && user->operand(0) == &node;
  });
  const int64_t conflictingPitch = adjoinsGroupedConv ? 512 : 1024;
  constexpr int64_t maxConflictFreeRows = 4;
  if (order.empty() || !(adjoinsGroupedConv || isMatMulInput) ||
      !builder.target.hardware.hasCaches() || builder.costModel.getGoal() == SelectionGoal::Size ||
      type.size() <= maxConflictFreeRows * type.shape[order.back()] ||
      type.shape[order.back()] * getByteSize(type.elem) % conflictingPitch != 0)
    return builder.addTemporary(type, order);
  const int64_t extent = type.shape[order.back()];
  type.shape[order.back()] += Program::alignment / getByteSize(type.elem);
  return builder.addTemporary(type, order).slice(order.back(), 0, extent);
}

Placement::PaddedBuffer Placement::allocatePadded(const Node &node, const Halo &halo,
                                                  ShapeRef order) {
  TensorType paddedType = node.type();
  for (auto [extent, before, after] : llvm::zip_equal(paddedType.shape, halo.before, halo.after))
    extent += before + after;
  return {halo, allocate(node, paddedType, order)};
}

void Placement::fillBorder(const PaddedBuffer &padded) {
  // Threads divide a large image by rows. Each should write the border that it will read.
  constexpr int64_t minParallelBytes = 32 << 10, rowAxis = 2;
  const BufferView &view = padded.view;
  if (!builder.target.options.useThreads || view.rank() != 4 || view.shape[0] > 1 ||
      view.buffer->bytes < minParallelBytes || !view.isContiguousAlong(1))
    return fillHalo(view, padded.halo);
  const int64_t rows = view.shape[rowAxis], before = padded.halo.before[rowAxis];
  const int64_t middle = before + (rows - before - padded.halo.after[rowAxis]) / 2;
  builder.addFork(2, 2, [&](int64_t half) {
    Halo halo = padded.halo;
    (half == 0 ? halo.after : halo.before)[rowAxis] = 0;
    fillHalo(half == 0 ? view.slice(rowAxis, 0, middle)
                       : view.slice(rowAxis, middle, rows - middle),
             halo);
  });
}

void Placement::fillHalo(BufferView rest, const Halo &halo) {
  for (int64_t axis : rest.getAxisOrder()) {
    int64_t before = halo.before[axis], after = halo.after[axis], end = rest.shape[axis] - after;
    BufferView front = rest.slice(axis, 0, before);
    if (before == after) {
      builder.addFill(front.insertAxis(0, 2, end * rest.strides[axis]), halo.value);
    } else {
      builder.addFill(front, halo.value);
      builder.addFill(rest.slice(axis, end, after), halo.value);
    }
    rest = rest.slice(axis, before, end - before);
  }
}

std::optional<Halo> Placement::mergeUserHalos(const Node &node) const {
  std::optional<Halo> merged;
  for (const Node *user : node.users()) {
    std::optional<Halo> halo = user->operand(0) == &node ? getRequiredHalo(*user) : std::nullopt;
    if (!merged) {
      merged = halo;
    } else if (halo && halo->value == merged->value) {
      for (int64_t axis : getAllAxes(node.rank())) {
        merged->before[axis] = std::max(merged->before[axis], halo->before[axis]);
        merged->after[axis] = std::max(merged->after[axis], halo->after[axis]);
      }
    }
  }
  return merged;
}

/// Whether `user` is a Scatter that may update `node` in place.
static bool isOverwrittenBy(const Node &node, const Node &user) {
  return user.is<op::Scatter>() && node.getSingleUser() &&
         !llvm::is_contained(user.operands().drop_front(), &node);
}

bool Placement::hasPreferredDestination(const Node &node) const {
  return mergeUserHalos(node) || llvm::any_of(node.users(), [&](const Node *user) {
           return user->is<op::Output>() || user->is<op::Concat>() ||
                  isOverwrittenBy(node, *user) ||
                  (user->is<op::Reshape>() && hasPreferredDestination(*user));
         });
}

std::optional<BufferView> Placement::findDestinationInUser(const Node &node, const Node &user,
                                                           ShapeRef order, bool mustBeContiguous) {
  if (user.is<op::Output>() && user.operand(0) == &node)
    return destinations.at(&user);
  if (user.is<op::Reshape>() && hasPreferredDestination(user)) {
    std::optional<BufferView> reshaped =
        BufferView::makeDense(nullptr, node.type(), order).tryReshape(user.shape());
    return getDestination(user, reshaped ? reshaped->getAxisOrder() : getAllAxes(user.rank()),
                          mustBeContiguous)
        .tryReshape(node.shape());
  }
  if (isOverwrittenBy(node, user))
    return getDestination(user, getAllAxes(user.rank()), /*mustBeContiguous=*/false);
  // A result that is transposed and then reshaped or returned, as attention heads and NHWC images
  // are, is stored in the transposed order and needs no copy.
  if (std::optional<Shape> permutation = matchTranspose(user);
      permutation && node.getSingleUser() && user.getSingleUser() &&
      (user.getSingleUser()->is<op::Reshape>() || user.getSingleUser()->is<op::Output>()) &&
      !order.empty() && permutation->back() == order.back())
    return getDestination(user, getAllAxes(user.rank()), mustBeContiguous)
        .transpose(invertPermutation(*permutation));
  const auto *concat = user.as<op::Concat>();
  if (!concat)
    return std::nullopt;
  int64_t start = 0;
  for (const Node *part :
       user.operands().take_while([&](const Node *part) { return part != &node; }))
    start += part->dim(concat->axis);
  return getDestination(user, order, mustBeContiguous)
      .slice(concat->axis, start, node.dim(concat->axis));
}

BufferView Placement::getDestination(const Node &node, ShapeRef order, bool mustBeContiguous) {
  if (auto found = destinations.find(&node); found != destinations.end())
    return found->second;
  Shape layout = !mustBeContiguous && prefersChannelsLast(node) ? getChannelsLastOrder(node.rank())
                                                                : Shape(order);
  std::optional<BufferView> destination;
  if (std::optional<Halo> halo = mergeUserHalos(node)) {
    const PaddedBuffer &padded = paddedBuffers[&node] = allocatePadded(node, *halo, layout);
    destination = padded.getInterior(makeEmptyHalo(node.rank()));
  }
  for (const Node *user : node.users()) {
    if (destination)
      break;
    destination = findDestinationInUser(node, *user, layout, mustBeContiguous);
    if (destination && mustBeContiguous && !layout.empty() &&
        !destination->isContiguousAlong(layout.back()))
      destination.reset();
  }
  return destinations[&node] = destination ? *destination : allocate(node, node.type(), layout);
}

BufferView Placement::getPadded(const Node &node, const BufferView &value, const Halo &halo,
                                ShapeRef order) {
  // The copy is large enough for every user that needs the same padding value as the first.
  if (!paddedBuffers.contains(&node))
    paddedBuffers[&node] = allocatePadded(node, *mergeUserHalos(node), order);
  PaddedBuffer separate;
  PaddedBuffer &padded = paddedBuffers[&node].halo.value == halo.value
                             ? paddedBuffers[&node]
                             : separate = allocatePadded(node, halo, order);
  if (!std::exchange(padded.isFilled, true)) {
    builder.addCopy(value, padded.getInterior(makeEmptyHalo(node.rank())));
    fillBorder(padded);
  }
  return padded.getInterior(halo);
}

} // namespace ingot
