// Means, normalizations and softmax.
#pragma once

#include "ingot/Graph/Builder.h"

namespace ingot::importer::compose {

/// The axes stay, with extent 1.
Node *buildMean(Builder &b, Node *x, ShapeRef axes);

/// `x * scale + bias` as one map, for operands that broadcast. The bias may be null.
Node *scaleAndShift(Builder &b, Node *x, Node *scale, Node *bias);

/// Inference-time batch normalization, with parameters that start at `channelAxis`.
Node *buildBatchNorm(Builder &b, Node *x, Node *scale, Node *bias, Node *mean, Node *variance,
                     double epsilon, int64_t channelAxis = 1);

/// Normalizes each of `groups` runs of channels of an [N, C, ...] tensor, without scale or bias.
Node *normalizeGroups(Builder &b, Node *x, int64_t groups, double epsilon);

/// `x / (bias + alpha / size * sum of squares over size channels) ^ beta`, for [N, C, ...].
Node *buildLocalResponseNorm(Builder &b, Node *x, int64_t size, double alpha, double beta,
                             double bias);

/// Softmax over all the axes from `axis` on, taken together.
Node *buildFlattenedSoftmax(Builder &b, Node *x, int64_t axis, bool logarithm = false);

/// `base ^ exponent`, by multiplications and square roots where a few suffice.
Expr raiseToPower(const Expr &base, double exponent);

} // namespace ingot::importer::compose
