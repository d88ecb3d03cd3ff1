// The profiler's last stage: measures the default quantized network against float, promotes layers
// until every output reaches the floor, and records the result in the profile.
#pragma once

#include "Reference.h"

namespace ingot::accuracy {

/// How many of a dataset's batches the check runs, which bounds its time.
int64_t getCheckedBatchCount(const SampleGroup &group);

/// `pipeline.profile` holds the statistics of all samples, and any edits.
Error checkAndRepairAccuracy(Reference &reference, PipelineOptions &pipeline);

/// Promotes the small layers that feed outputs other than a classifier's. Their errors reach the
/// output unaveraged, where they can decide a box or a keypoint that the SQNR barely shows.
void promoteOutputHeads(const Reference &reference, Profile &profile);

/// Fills in AccuracyRecord::inputTypes and outputTypes.
Error measureIoSensitivities(Reference &reference, const Profile &profile, AccuracyRecord &record);

} // namespace ingot::accuracy
