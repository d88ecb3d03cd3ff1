// The class labels of samples, and the names of classes.
#pragma once

#include "ingot/Data/Samples.h"

#include <string>
#include <vector>

namespace ingot {

/// One class number for each sample: from the .npy or text file `labelsPath`, or from the samples'
/// list, table or archive if that is empty.
Expected<std::vector<int64_t>> readLabels(const Samples &samples, StringRef labelsPath = {});

/// One class number for each sample, from the subdirectory that contains it. That is the index of
/// its name in `classNames`, if all are there. Otherwise, if there are `classCount` subdirectories,
/// it is its index in their sorted order. Returns no labels if neither applies.
std::vector<int64_t> inferDirectoryLabels(const Samples &samples, int64_t classCount,
                                          ArrayRef<std::string> classNames = {});

/// For labels that are paired with the samples by index. Fails if the samples come from a directory
/// and the pairing depends on whether its file names are sorted as text or by number.
Error checkLabelOrder(const Samples &samples, ArrayRef<int64_t> labels);

/// Fails unless each label plus `labelOffset` is an index below `classCount`.
Error checkLabelRange(const Samples &samples, ArrayRef<int64_t> labels, int64_t classCount,
                      int64_t labelOffset);

/// The names of a classifier's classes, one on each line.
Expected<std::vector<std::string>> readClassNames(StringRef path);

} // namespace ingot
