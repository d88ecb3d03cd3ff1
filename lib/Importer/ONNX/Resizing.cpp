// Resize, and Upsample, which it replaced.
#include "Common/Compositions/Resize.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using compose::Resampling;
using compose::ResizedAxis;

Resampling::Filter readFilter(NodeContext &c) {
  return c.getEnumAttribute<Resampling::Filter>("mode", {{"nearest", Resampling::Nearest},
                                                         {"linear", Resampling::Linear},
                                                         {"bilinear", Resampling::Linear},
                                                         {"cubic", Resampling::Cubic}});
}

Resampling readResampling(NodeContext &c) {
  return {readFilter(c),
          c.getEnumAttribute<Resampling::Coordinates>(
              "coordinate_transformation_mode",
              {{"half_pixel", Resampling::HalfPixel},
               {"half_pixel_symmetric", Resampling::HalfPixelSymmetric},
               {"pytorch_half_pixel", Resampling::PytorchHalfPixel},
               {"align_corners", Resampling::AlignCorners},
               {"asymmetric", Resampling::Asymmetric},
               {"tf_half_pixel_for_nn", Resampling::TfHalfPixelForNearest},
               {"tf_crop_and_resize", Resampling::CropAndResize}}),
          c.getEnumAttribute<Resampling::Rounding>("nearest_mode",
                                                   {{"round_prefer_floor", Resampling::HalfDown},
                                                    {"round_prefer_ceil", Resampling::HalfUp},
                                                    {"floor", Resampling::Floor},
                                                    {"ceil", Resampling::Ceil}}),
          c.getFloatAttribute("cubic_coeff_a", -0.75),
          c.getBoolAttribute("antialias"),
          c.getBoolAttribute("exclude_outside"),
          c.getFloatAttribute("extrapolation_value", 0)};
}

int64_t truncateExtent(double extent) { return Scalar(ElemType::I64, extent).asInt(); }

SmallVector<ResizedAxis> computeAxesFromScales(NodeContext &c, const Node *x, ShapeRef axes,
                                               ArrayRef<double> scales) {
  c.require(scales.size() == axes.size(), "there are {0} scales for {1} axes", scales.size(),
            axes.size());
  SmallVector<ResizedAxis> resized;
  // In float, so that 10 * 0.7F is the 7 that its author meant.
  for (auto [axis, scale] : llvm::zip(axes, scales))
    resized.push_back({axis, truncateExtent(static_cast<float>(x->dim(axis) * scale)), scale});
  return resized;
}

SmallVector<ResizedAxis> computeAxesFromSizes(NodeContext &c, const Node *x, ShapeRef axes,
                                              ShapeRef sizes) {
  c.require(sizes.size() == axes.size(), "there are {0} sizes for {1} axes", sizes.size(),
            axes.size());
  SmallVector<ResizedAxis> resized;
  for (auto [axis, size] : llvm::zip(axes, sizes))
    resized.push_back({axis, size, static_cast<double>(size) / x->dim(axis)});
  int preference = c.getEnumAttribute<int>(
      "keep_aspect_ratio_policy", {{"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}});
  if (preference == 0 || resized.empty())
    return resized;
  double scale = llvm::max_element(resized, [&](const ResizedAxis &a, const ResizedAxis &b) {
                   return preference * a.scale < preference * b.scale;
                 })->scale;
  for (ResizedAxis &target : resized)
    target = {target.axis, truncateExtent(x->dim(target.axis) * scale + 0.5), scale};
  return resized;
}

void importUpsample(NodeContext &c) {
  Node *x = c.getOperand(0);
  std::vector<double> scales =
      c.getOpset() < 9 ? c.getFloatsAttribute("scales") : c.getConstantOperand(1).toDoubles();
  Resampling resampling = {readFilter(c), Resampling::Asymmetric};
  SmallVector<ResizedAxis> resized = computeAxesFromScales(c, x, getAllAxes(x->rank()), scales);
  if (!compose::checkResizedShape(c, x, resized))
    return;
  // The specification is silent on rounding. This is what ONNX Runtime does.
  for (const ResizedAxis &target : llvm::reverse(resized)) {
    resampling.rounding = target.scale < 1 ? Resampling::Ceil : Resampling::Floor;
    x = compose::resize(c, x, target, resampling);
  }
  c.setResult(x);
}

void importResize(NodeContext &c) {
  if (c.getOpset() < 11)
    return importUpsample(c);
  Node *x = c.getOperand(0);
  Resampling resampling = readResampling(c);
  Shape axes = c.getIntsAttribute("axes", getAllAxes(x->rank()));
  for (int64_t &axis : axes)
    axis = c.resolveAxis(axis, x->rank());
  // An empty tensor stands for an omitted one.
  auto isPresent = [&](size_t index) {
    return c.hasOperand(index) && c.getOperand(index)->size() > 0;
  };
  bool hasRegion = isPresent(1), hasScales = isPresent(2), hasSizes = isPresent(3);
  c.ignoreAttribute("keep_aspect_ratio_policy");
  if (!c.require(hasScales != hasSizes, "it needs either scales or sizes"))
    return;
  SmallVector<ResizedAxis> resized =
      hasSizes ? computeAxesFromSizes(c, x, axes, c.getIntsOperand(3))
               : computeAxesFromScales(c, x, axes, c.getConstantOperand(2).toDoubles());
  if (resampling.coordinates == Resampling::CropAndResize && hasRegion) {
    std::vector<double> region = c.getConstantOperand(1).toDoubles();
    if (!c.require(region.size() == 2 * resized.size(), "roi needs two values for each axis"))
      return;
    for (auto [index, target] : llvm::enumerate(resized)) {
      target.start = region[index];
      target.end = region[index + resized.size()];
    }
  }
  if (!c.failed())
    c.setResult(compose::resize(c, x, resized, resampling));
}

} // namespace

ArrayRef<Operator> getResizingOperators() {
  static const Operator operators[] = {
      {"Resize", 10, importResize, WidensHalves, "`roi` must be known at compile time"},
      {"Upsample", 7, importUpsample},
  };
  return operators;
}

} // namespace ingot::importer::onnx
