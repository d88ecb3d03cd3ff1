// Operators that read a shape, or give the same elements another one.
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

void importIdentity(NodeContext &c) { c.setResult(c.getAnyOperand(0)); }

void importShape(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t rank = x.node->rank();
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t axis = c.getIntAttribute(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = bound("start", 0), end = bound("end", rank);
  c.setResult(c.slice(buildRuntimeShape(c, x), 0, start, std::max<int64_t>(end - start, 0)));
}

Node *buildElementCount(Builder &b, const Value &x) {
  if (!x.hasRuntimeExtents())
    return b.scalar(ElemType::I64, x.node->size());
  return b.reshape(b.reduce(buildRuntimeShape(b, x), ReductionKind::Product, {0}), {});
}

void importSize(NodeContext &c) { c.setResult(buildElementCount(c, c.getBoundedOperand(0))); }

/// Reshapes the bound of `x` to `shape`, where only `dynamicAxis` is data-dependent.
Value reshapeBounded(NodeContext &c, const Value &x, ShapeRef shape, int64_t dynamicAxis) {
  if (!c.require(dynamicAxis < std::ssize(shape) &&
                     countElements(shape.take_front(dynamicAxis)) == 1,
                 "the input's shape depends on the data, so the new shape must start with -1"))
    return x;
  int64_t row = countElements(shape.drop_front(dynamicAxis + 1));
  return {c.reshape(compactValidElements(c, x), shape), dynamicAxis,
          c.map(buildElementCount(c, x), [&](const Expr &size) { return size / row; })};
}

void importReshape(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  bool keepZeros = c.getBoolAttribute("allowzero"), keepsRuntimeExtents = true;
  Shape requested;
  for (auto [axis, extent] : llvm::enumerate(c.getExtentsOperand(1))) {
    Node *count = x.getRuntimeExtent(axis);
    bool copies =
        extent.runtimeExtent ? extent.runtimeExtent == count : extent.bound == 0 && !keepZeros;
    if (count && copies)
      requested.push_back(x.node->dim(axis));
    else // Any other runtime extent is inferred from the remaining extents.
      requested.push_back(extent.runtimeExtent ? -1 : extent.bound);
    if (axis < x.runtimeExtents.size())
      keepsRuntimeExtents =
          keepsRuntimeExtents && (copies || (!count && requested.back() == x.node->dim(axis)));
  }
  Shape shape = compose::resolveReshape(c, x.node, requested, keepZeros);
  if (keepsRuntimeExtents && x.runtimeExtents.size() <= requested.size())
    return c.setResult(x.withNode(c.reshape(x.node, shape)));
  c.setResult(reshapeBounded(c, x, shape, llvm::find(requested, -1) - requested.begin()));
}

void importFlatten(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  int64_t rank = x.node->rank(), axis = c.getIntAttribute("axis", 1);
  axis = axis == rank ? axis : c.resolveAxis(axis, rank);
  Node *matrix = compose::flatten(c, x.node, axis);
  if (!x.hasRuntimeExtents())
    return c.setResult(matrix);
  bool hasDynamicColumns = std::ssize(x.runtimeExtents) > axis;
  c.setResult(reshapeBounded(c, x, matrix->shape(), hasDynamicColumns ? 1 : 0));
}

/// Axis `i` of the result is `x`'s axis `sources[i]`, or for -1, a new one.
void reshapeFromAxes(NodeContext &c, const Value &x, ShapeRef sources) {
  auto extent = [&](int64_t source) { return source < 0 ? 1 : x.node->dim(source); };
  c.setResult(x.withNode(c.reshape(x.node, llvm::map_to_vector(sources, extent)), sources));
}

void importSqueeze(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  std::optional<Shape> axes = c.getIntsOperandSince(13, 1, "axes");
  Shape keptAxes = getAllAxes(x.node->rank());
  auto isUnit = [&](int64_t axis) { return x.node->dim(axis) == 1 && !x.getRuntimeExtent(axis); };
  if (!axes || axes->empty())
    llvm::erase_if(keptAxes, isUnit);
  for (int64_t axisValue : axes.value_or(Shape())) {
    int64_t axis = c.resolveAxis(axisValue, x.node->rank());
    c.require(isUnit(axis), "axis {0} of {1} does not always have extent 1", axis, x.node->type());
    llvm::erase(keptAxes, axis);
  }
  reshapeFromAxes(c, x, keptAxes);
}

void importUnsqueeze(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  Shape axes = c.getOpset() < 13 ? c.getIntsAttribute("axes") : c.getIntsOperand(1);
  Shape sources(x.node->rank() + axes.size(), 0);
  for (int64_t axis : axes)
    c.require(std::exchange(sources[c.resolveAxis(axis, std::ssize(sources))], -1) == 0,
              "axes {0} name an axis twice", toString(axes));
  int64_t next = 0;
  for (int64_t &source : sources)
    source = source < 0 ? source : next++;
  reshapeFromAxes(c, x, sources);
}

void importTranspose(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  Shape order =
      c.getIntsAttribute("perm", llvm::to_vector<6>(llvm::reverse(getAllAxes(x.node->rank()))));
  c.setResult(x.withNode(c.transpose(x.node, order), order));
}

void importExpand(NodeContext &c) {
  Value x = c.getBoundedOperand(0);
  SmallVector<Extent> extents = c.getExtentsOperand(1);
  Shape requested = getUpperBounds(extents);
  // Older PyTorch exports keep its -1 for an unchanged extent.
  llvm::replace(requested, -1, 1);
  Value result(c.broadcast(x.node, broadcastShapes(x.node->shape(), requested).value_or(requested)),
               extents);
  if (!c.failed())
    mergeRuntimeExtents(c, result, x, result.node->rank() - x.node->rank());
  c.setResult(result);
}

int64_t readBlockSize(NodeContext &c, const Node *x) {
  int64_t block = c.getIntAttribute("blocksize");
  c.requireRank(x, 4, "the input");
  return c.require(block > 0 && block <= INT16_MAX, "blocksize cannot be {0}", block) ? block : 1;
}

bool isDepthFirst(NodeContext &c) {
  return c.getEnumAttribute<bool>("mode", {{"DCR", true}, {"CRD", false}});
}

void importDepthToSpace(NodeContext &c) {
  Node *x = c.getOperand(0);
  int64_t block = readBlockSize(c, x), channels = x->dim(1) / (block * block);
  Node *blocks = isDepthFirst(c)
                     ? c.transpose(compose::reshapeAxes(c, x, 1, 1, {block, block, channels}),
                                   {0, 3, 4, 1, 5, 2})
                     : c.transpose(compose::reshapeAxes(c, x, 1, 1, {channels, block, block}),
                                   {0, 1, 4, 2, 5, 3});
  c.setResult(c.reshape(blocks, {x->dim(0), channels, x->dim(2) * block, x->dim(3) * block}));
}

void importSpaceToDepth(NodeContext &c) {
  Node *x = c.getOperand(0);
  int64_t block = readBlockSize(c, x);
  Node *blocks =
      compose::reshapeAxes(c, x, 2, 2, {x->dim(2) / block, block, x->dim(3) / block, block});
  blocks = c.getOpset() < 28 || isDepthFirst(c) ? c.transpose(blocks, {0, 3, 5, 1, 2, 4})
                                                : c.transpose(blocks, {0, 1, 3, 5, 2, 4});
  c.setResult(compose::reshapeAxes(c, blocks, 1, 3, {compose::multiplyExtents(blocks, 1, 4)}));
}

} // namespace

ArrayRef<Operator> getShapeOperators() {
  static const Operator operators[] = {
      {"DepthToSpace", 1, importDepthToSpace, PreservesHalves | PerSample},
      {"Expand", 8, importExpand, PreservesHalves},
      {"Flatten", 1, importFlatten, PreservesHalves},
      {"Identity", 1, importIdentity, PreservesHalves},
      {"Reshape", 5, importReshape, PreservesHalves},
      {"Shape", 1, importShape, PreservesHalves},
      {"Size", 1, importSize, PreservesHalves},
      {"SpaceToDepth", 1, importSpaceToDepth, PreservesHalves | PerSample},
      {"Squeeze", 1, importSqueeze, PreservesHalves},
      {"Transpose", 1, importTranspose, PreservesHalves},
      {"Unsqueeze", 1, importUnsqueeze, PreservesHalves},
  };
  return operators;
}

} // namespace ingot::importer::onnx
