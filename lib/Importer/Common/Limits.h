// The limits that docs/limits.md states. Each is well above what published models need.
#pragma once

#include <cstdint>

namespace ingot::importer::limits {

/// Protobuf's own limit. Larger ONNX models keep their weights in external data.
constexpr int64_t maxModelFileBytes = INT32_MAX;
/// Each call of a function counts as the nodes of its body.
constexpr int64_t maxNodeCount = 1'000'000;
/// Of subgraphs and function calls together.
constexpr int64_t maxNestingDepth = 24;
constexpr int64_t maxRank = 16;
/// Elements written plus multiply-adds, to evaluate the values that determine shapes.
constexpr int64_t maxFoldingWork = int64_t{1} << 24;
/// Entries of a table whose size depends only on an operator's attributes.
constexpr int64_t maxTableEntries = int64_t{1} << 24;
/// Iterations of a loop that must be unrolled because its shapes change.
constexpr int64_t maxUnrolledTrips = 1024;
/// Elements of a sequence that must become separate tensors.
constexpr int64_t maxUnstackedElements = 65536;
/// The capacity of the scan outputs of a loop whose trip count has no proven bound.
constexpr int64_t maxDynamicLoopTrips = 4096, maxDynamicLoopElements = int64_t{1} << 24;
/// Samples for one bin of a pooled region.
constexpr int64_t maxRegionSamples = int64_t{1} << 20;

} // namespace ingot::importer::limits
