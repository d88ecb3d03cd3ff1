// Writes, merges and checks profiles, without losing or ignoring the user's edits.
#pragma once

#include "ingot/Importer/Importer.h"
#include "ingot/Quantization/Profile.h"

namespace ingot {

/// Writes the file atomically. Fails if that would discard edits in the file that it replaces.
Error saveProfile(const Profile &profile, StringRef path);

/// The profile that a new one of the model with this fingerprint would replace, if there is one.
/// Fails if it is unreadable, or has edits for another model.
Expected<std::optional<Profile>> readReplacedProfile(StringRef path, StringRef fingerprint);

/// Fails if the profile at `path` has an edit that `profile` lacks.
Error checkEditsArePreserved(const Profile &profile, StringRef path);

/// Copies the precisions that the user or the tuner set, the edited ranges and the stored options.
Error copyEdits(const Profile &from, Profile &to);

/// Reads profiles of one model and adds them up. Each shard of a dataset must appear once.
Expected<Profile> mergeProfiles(ArrayRef<std::string> paths);

/// For Profile::constantInputs.
std::map<std::string, std::string> hashConstantInputs(const ImportOptions &options);

/// Fails if the profile's ranges are for other constant inputs, or if one of its edits names
/// nothing in the graph, which was imported with `options` and optimized.
Error checkProfileApplies(const Profile &profile, const Model &model, const ImportOptions &options,
                          Graph &graph);

} // namespace ingot
