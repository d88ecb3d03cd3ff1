// Resizing, and moving blocks of pixels to and from the channel and batch axes.
#include "ChannelsFirst.h"
#include "Common/Compositions/Resize.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::tflite {
namespace {

using namespace compose;

/// TFLite computes these in float, which decides the indices that fall on a pixel's edge.
Shape computeNearestIndices(int64_t inputExtent, int64_t outputExtent, bool alignsCorners,
                            bool hasHalfPixelCenters) {
  const int64_t inset = alignsCorners && outputExtent > 1 ? 1 : 0;
  const float scale =
      static_cast<float>(inputExtent - inset) / static_cast<float>(outputExtent - inset);
  return llvm::map_to_vector<6>(getAllAxes(outputExtent), [&](int64_t index) {
    const float source = (static_cast<float>(index) + (hasHalfPixelCenters ? 0.5F : 0)) * scale;
    return std::min(static_cast<int64_t>(alignsCorners ? std::round(source) : source),
                    inputExtent - 1);
  });
}

template <Resampling::Filter Filter> Node *buildResize(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const Shape size = c.getIntsOperand(1);
  if (!c.requireRank(x, 4, "the input") ||
      !c.require(size.size() == 2 && size[0] > 0 && size[1] > 0 && x->size() > 0,
                 "{0} cannot be resized to {1}", x->type(), toString(size)))
    return x;
  x = transposeToChannelsFirst(c, x);
  const bool alignsCorners = c.getBoolAttribute("align_corners");
  const bool hasHalfPixelCenters = c.getBoolAttribute("half_pixel_centers");
  const ResizedAxis axes[] = {{2, size[0], static_cast<double>(size[0]) / x->dim(2)},
                              {3, size[1], static_cast<double>(size[1]) / x->dim(3)}};
  if (Filter == Resampling::Linear) {
    c.require(!alignsCorners || !hasHalfPixelCenters,
              "align_corners and half_pixel_centers cannot both be set");
    x = resize(c, x, axes,
               {Filter, alignsCorners         ? Resampling::AlignCorners
                        : hasHalfPixelCenters ? Resampling::HalfPixel
                                              : Resampling::Asymmetric});
  } else if (checkResizedShape(c, x, axes)) {
    for (const ResizedAxis &target : llvm::reverse(axes))
      x = take(c, x, target.axis,
               computeNearestIndices(x->dim(target.axis), target.extent, alignsCorners,
                                     hasHalfPixelCenters));
  }
  return transposeToChannelsLast(c, x);
}

template <bool ToDepth> Node *buildDepthBlocks(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  const int64_t block = c.getIntAttribute("block_size", 0);
  const int64_t batch = x->dim(0), height = x->dim(1), width = x->dim(2), channels = x->dim(3);
  if (!c.requireRank(x, 4, "the input") ||
      !c.require(block > 0 && x->size() > 0 &&
                     (ToDepth ? height % block == 0 && width % block == 0
                              : channels % (block * block) == 0),
                 "the block size {0} does not divide {1}", block, x->type()))
    return x;
  const int64_t area = block * block;
  x = c.reshape(x, ToDepth ? Shape{batch, height / block, block, width / block, block, channels}
                           : Shape{batch, height, width, block, block, channels / area});
  return c.reshape(c.transpose(x, {0, 1, 3, 2, 4, 5}),
                   ToDepth ? Shape{batch, height / block, width / block, channels * area}
                           : Shape{batch, height * block, width * block, channels / area});
}

/// The operands of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. A sequence is an image of width 1.
struct BatchBlocks {
  Node *image;
  /// For the height and the width.
  Shape block;
  /// The padding or the crops: top, bottom, left and right.
  Shape margins;
  bool isSequence;
};

std::optional<BatchBlocks> readBatchBlocks(NodeContext &c) {
  Node *x = getCopiedOperand(c, 0);
  BatchBlocks blocks = {x, c.getIntsOperand(1), c.getIntsOperand(2), x->rank() == 3};
  auto isInRange = [](int64_t value) { return value >= 0 && value <= INT32_MAX; };
  if (!c.require((x->rank() == 3 || x->rank() == 4) && blocks.block.size() == x->rank() - 2 &&
                     blocks.margins.size() == 2 * blocks.block.size() &&
                     !llvm::is_contained(blocks.block, 0) &&
                     llvm::all_of(blocks.block, isInRange) &&
                     llvm::all_of(blocks.margins, isInRange) && x->size() > 0,
                 "the block shape {0} and the margins {1} do not fit {2}", toString(blocks.block),
                 toString(blocks.margins), x->type()))
    return std::nullopt;
  if (blocks.isSequence)
    blocks.image = unsqueeze(c, x, 2);
  blocks.block.resize(2, 1);
  blocks.margins.resize(4, 0);
  return blocks;
}

void importSpaceToBatch(NodeContext &c) {
  const std::optional<BatchBlocks> blocks = readBatchBlocks(c);
  if (!blocks)
    return;
  const auto &[image, block, padding, isSequence] = *blocks;
  Node *x = c.pad(image, {0, padding[0], padding[2], 0}, {0, padding[1], padding[3], 0}, {});
  if (!c.require(x->dim(1) % block[0] == 0 && x->dim(2) % block[1] == 0,
                 "the block shape {0} does not divide the padded input {1}", toString(block),
                 x->type()))
    return;
  x = c.reshape(
      x, {x->dim(0), x->dim(1) / block[0], block[0], x->dim(2) / block[1], block[1], x->dim(3)});
  x = c.transpose(x, {2, 4, 0, 1, 3, 5});
  if (c.failed())
    return;
  x = reshapeAxes(c, x, 0, 3, {multiplyExtents(x, 0, 3)});
  setRealResult(c, isSequence ? squeeze(c, x, 2) : x);
}

void importBatchToSpace(NodeContext &c) {
  const std::optional<BatchBlocks> blocks = readBatchBlocks(c);
  if (!blocks)
    return;
  const auto &[image, block, crops, isSequence] = *blocks;
  const int64_t area = block[0] * block[1], batch = image->dim(0) / area;
  if (!c.require(image->dim(0) % area == 0, "the block shape {0} does not divide the batch of {1}",
                 toString(block), image->type()))
    return;
  const int64_t height = image->dim(1) * block[0], width = image->dim(2) * block[1];
  Node *x =
      c.transpose(reshapeAxes(c, image, 0, 1, {block[0], block[1], batch}), {2, 3, 0, 4, 1, 5});
  x = c.reshape(x, {batch, height, width, image->dim(3)});
  x = c.slice(x, 1, crops[0], height - crops[0] - crops[1]);
  x = c.slice(x, 2, crops[2], width - crops[2] - crops[3]);
  setRealResult(c, isSequence ? squeeze(c, x, 2) : x);
}

} // namespace

ArrayRef<Definition> getImageOperators() {
  static const Definition operators[] = {
      {"BATCH_TO_SPACE_ND", importBatchToSpace},
      {"DEPTH_TO_SPACE", importWith<buildDepthBlocks<false>>},
      {"RESIZE_BILINEAR", importWith<buildResize<Resampling::Linear>>},
      {"RESIZE_NEAREST_NEIGHBOR", importWith<buildResize<Resampling::Nearest>>},
      {"SPACE_TO_BATCH_ND", importSpaceToBatch},
      {"SPACE_TO_DEPTH", importWith<buildDepthBlocks<true>>},
  };
  return operators;
}

} // namespace ingot::importer::tflite
