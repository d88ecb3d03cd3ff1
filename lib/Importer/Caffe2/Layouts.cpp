// Operators that only rearrange elements.
#include "Operators.h"

#include "Common/Compositions/Indexing.h"

namespace ingot::importer::caffe2 {
namespace {

using compose::makeIntVector;

/// Of Concat and Split: `axis`, or else the channel axis of `order`.
int64_t readConcatAxis(NodeContext &c, int64_t rank) {
  return c.getAxisAttribute(rank, isChannelsLast(c) ? 3 : 1);
}

void importSplit(NodeContext &c) {
  Node *x = c.getOperand(0);
  const int64_t axis = readConcatAxis(c, x->rank()), count = c.getResultCount();
  Shape extents = c.hasOperand(1) ? c.getIntsOperand(1) : c.getIntsAttribute("split", Shape());
  if (extents.empty())
    extents.assign(count, x->dim(axis) / count);
  if (!c.require(extents.size() == count, "it has {0} outputs for the parts {1}", count,
                 toString(extents)))
    return;
  for (auto [index, part] : llvm::enumerate(compose::split(c, x, axis, extents)))
    c.setResult(index, c.getBoolAttribute("add_axis") ? compose::squeeze(c, part, axis) : part);
}

Shape readSortedDims(NodeContext &c) {
  Shape dims = c.getIntsAttribute("dims");
  llvm::sort(dims);
  dims.erase(llvm::unique(dims), dims.end());
  return dims;
}

Node *buildExpandDims(NodeContext &c) {
  Node *x = c.getOperand(0);
  for (int64_t axis : readSortedDims(c))
    x = compose::unsqueeze(c, x, axis);
  return x;
}

Node *buildSqueeze(NodeContext &c) {
  Node *x = c.getOperand(0);
  const Shape dims = readSortedDims(c);
  for (int64_t axis : llvm::reverse(dims))
    x = compose::squeeze(c, x, axis);
  return x;
}

Node *buildTile(NodeContext &c) {
  Node *x = c.getOperand(0);
  int64_t repeatCount =
      c.hasOperand(1) ? c.getScalarOperand(1).asInt() : c.getIntAttribute("tiles", 1);
  int64_t axis = c.hasOperand(2) ? c.getScalarOperand(2).asInt() : c.getIntAttribute("axis", 0);
  return compose::tile(c, x, c.resolveAxis(axis, x->rank()), repeatCount);
}

Node *buildShape(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape axes = c.getIntsAttribute("axes", Shape()), extents;
  for (int64_t axis : axes.empty() ? getAllAxes(x->rank()) : axes)
    extents.push_back(x->dim(c.resolveAxis(axis, x->rank())));
  return makeIntVector(c, extents);
}

template <int64_t DefaultAxis> Node *buildGather(NodeContext &c) {
  Node *data = c.getOperand(0), *indices = c.getOperand(1);
  const int64_t axis = c.getAxisAttribute(data->rank(), DefaultAxis);
  c.require(!c.getBoolAttribute("match_outer"), "match_outer is not supported");
  if (c.getBoolAttribute("wrap_indices", DefaultAxis == 0 && axis == 0))
    return compose::gather(c, data, indices, axis);
  return c.gather(data, indices, axis);
}

} // namespace

Node *buildConcat(NodeContext &c) {
  const bool addsAxis = c.getBoolAttribute("add_axis");
  const int64_t axis = readConcatAxis(c, c.getOperand(0)->rank() + addsAxis);
  SmallVector<Node *> parts = c.getOperandsFrom(0);
  auto getExtent = [&](const Node *part) { return addsAxis ? 1 : part->dim(axis); };
  c.setResult(1, c.cast(makeIntVector(c, llvm::map_to_vector(parts, getExtent)), ElemType::I32));
  return addsAxis ? compose::stack(c, parts, axis) : c.concat(parts, axis);
}

Node *buildFlatten(NodeContext &c) {
  return compose::flatten(c, c.getOperand(0), c.getIntAttribute("axis", 1));
}

Node *buildReshape(NodeContext &c) {
  Node *x = c.getOperand(0);
  c.setResult(1, makeIntVector(c, x->shape()));
  Shape shape = c.hasOperand(1) ? c.getIntsOperand(1) : c.getIntsAttribute("shape");
  return c.reshape(x, compose::resolveReshape(c, x, shape));
}

Node *sliceAxis(Builder &b, Node *x, int64_t axis, int64_t start, int64_t end) {
  const int64_t extent = x->dim(axis);
  auto resolve = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + extent + 1 : index, 0, extent);
  };
  return b.slice(x, axis, resolve(start), resolve(end) - resolve(start));
}

Node *buildSlice(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape starts = c.hasOperand(1) ? c.getIntsOperand(1) : c.getIntsAttribute("starts");
  Shape ends = c.hasOperand(2) ? c.getIntsOperand(2) : c.getIntsAttribute("ends");
  if (!c.require(starts.size() == ends.size(), "starts {0} and ends {1} differ in length",
                 toString(starts), toString(ends)))
    return x;
  for (auto [axis, start, end] : llvm::enumerate(starts, ends))
    x = sliceAxis(c, x, axis, start, end);
  return x;
}

Node *buildTranspose(NodeContext &c) {
  Node *x = c.getOperand(0);
  Shape order = c.getIntsAttribute("axes", Shape()), axes = getAllAxes(x->rank());
  return c.transpose(x, order.empty() ? Shape(axes.rbegin(), axes.rend()) : order);
}

ArrayRef<Definition> getLayoutOperators() {
  static const Definition operators[] = {
      {"BatchGather", importWith<buildGather<1>>},
      {"Concat", importWith<buildConcat>},
      {"ExpandDims", importWith<buildExpandDims>},
      {"Flatten", importWith<buildFlatten>},
      {"FlattenToVec",
       [](NodeContext &c) { c.setResult(c.reshape(c.getOperand(0), {c.getOperand(0)->size()})); }},
      {"Gather", importWith<buildGather<0>>},
      {"Reshape", importWith<buildReshape>},
      {"Shape", importWith<buildShape>},
      {"Slice", importWith<buildSlice>},
      {"Split", importSplit},
      {"Squeeze", importWith<buildSqueeze>},
      {"Tile", importWith<buildTile>},
      {"Transpose", importWith<buildTranspose>},
  };
  return operators;
}

} // namespace ingot::importer::caffe2
