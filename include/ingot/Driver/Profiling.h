// Profiles a model on the user's samples.
#pragma once

#include "ingot/Driver/Datasets.h"
#include "ingot/Driver/ProfileFiles.h"

namespace ingot {

/// One of `count` equal parts of a dataset.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

/// Runs the float model on every sample, and then measures the quantized network and promotes
/// layers until each output reaches `options.quantization.minSqnrDb`. The samples may differ in
/// shape, where the model allows that. The result has the user's edits of `previous`, if given.
Expected<Profile> profileModel(const Model &model, const DatasetOptions &dataset,
                               const PipelineOptions &options, Shard shard = {},
                               const Profile *previous = nullptr);

/// Replaces the measurements and promotions in a profile by those of a whole dataset. For merged
/// shards, the result is the profile of a single run.
Expected<Profile> measureProfile(const Model &model, const DatasetOptions &dataset,
                                 const PipelineOptions &options, Profile profile);

} // namespace ingot
