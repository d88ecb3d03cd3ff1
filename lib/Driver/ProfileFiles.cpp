#include "ingot/Driver/ProfileFiles.h"

#include "ingot/Driver/FileKinds.h"
#include "ingot/Graph/Builder.h"
#include "ingot/Quantization/Activations.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

namespace ingot {
namespace {

/// Format 1 does not mark the tuner's choices, but its tuner left no layer automatic.
bool isTunedInFormat1(const Profile &profile) {
  // A model's only layer in int16 or float is as likely to be an edit.
  const auto precisions = llvm::make_second_range(profile.layers);
  return !profile.constantInputs && profile.choices.empty() &&
         (profile.layers.size() > 1 || llvm::is_contained(precisions, Precision::Int8)) &&
         !llvm::is_contained(precisions, Precision::Auto);
}

bool isLayerEdited(const Profile &profile, const std::string &layer) {
  return profile.isPrecisionFixed(layer) && !profile.findChoice(layer);
}

/// Describes an edit of `old` that `profile` lacks. Returns "" if there is none.
std::string findLostEdit(const Profile &old, const Profile &profile) {
  for (const auto &[name, precision] : old.layers)
    if (isLayerEdited(old, name) && !isTunedInFormat1(old) &&
        !(profile.isPrecisionFixed(name) && profile.layers.at(name) >= precision))
      return "the precision of layer '" + name + "'";
  for (const auto &[name, tensor] : old.tensors)
    if (tensor.isEdited() &&
        !(profile.tensors.contains(name) && profile.tensors.at(name).range == tensor.range))
      return "the range of '" + name + "'";
  return "";
}

Error makeLostEditError(StringRef path, StringRef edit) {
  return makeError("'{0}' has hand edits that the new profile would lose, such as {1}. Write to "
                   "another file, or remove that one",
                   path, edit);
}

Expected<std::optional<Profile>> readExistingProfile(StringRef path) {
  if (!isFileOfKind(path, getProfileFileKind()))
    return std::nullopt;
  Expected<Profile> profile = Profile::read(path);
  if (profile)
    return std::move(*profile);
  return makeError("the existing profile may hold hand edits, but cannot be read; correct or "
                   "remove it, or write to another file. {0}",
                   llvm::toString(profile.takeError()));
}

Error checkShardsAreComplete(ArrayRef<std::pair<std::string, ProfileShard>> shards) {
  std::map<std::string, std::map<int64_t, std::string>> pathsByDataset;
  std::map<std::string, int64_t> counts;
  for (const auto &[path, shard] : shards) {
    if (counts.try_emplace(shard.dataset, shard.count).first->second != shard.count)
      return makeError("'{0}' is one of {1} shards, but another profile is one of {2}; merge the "
                       "shards of one run",
                       path, shard.count, counts.at(shard.dataset));
    const auto [entry, isNew] = pathsByDataset[shard.dataset].try_emplace(shard.index, path);
    if (!isNew)
      return makeError("'{0}' and '{1}' are both shard {2}/{3}, which would be counted twice; give "
                       "each shard once",
                       entry->second, path, shard.index, shard.count);
  }
  for (const auto &[dataset, paths] : pathsByDataset)
    for (int64_t index = 0, count = counts.at(dataset); index < count; ++index)
      if (!paths.contains(index))
        return makeError("shard {0}/{1} of the dataset of '{2}' is missing; make it with {3}, and "
                         "merge all {1} at once",
                         index, count, paths.begin()->second,
                         formatOption("shard", Twine(index) + "/" + Twine(count)));
  return Error::success();
}

Error checkConstantInputs(const Profile &profile, const ImportOptions &options) {
  const std::map<std::string, std::string> hashes = hashConstantInputs(options);
  for (const auto &[name, hash] : profile.constantInputs.value_or(decltype(hashes)()))
    if (!hashes.contains(name) || hashes.at(name) != hash)
      return makeError("the profile was made with {0} value for input '{1}', so its ranges do not "
                       "apply; give the same {2}, or make the profile again",
                       hashes.contains(name) ? "another" : "a constant", name,
                       formatOption("constant-input"));
  // An input that the samples covered may be fixed to any value within their range.
  for (const auto &[name, value] : options.constantInputs) {
    const auto tensor = profile.tensors.find(name);
    auto isCovered = [&](double x) {
      return x >= tensor->second.range.min && x <= tensor->second.range.max;
    };
    if (tensor != profile.tensors.end() && !llvm::all_of(value.toDoubles(), isCovered))
      return makeError("the constant for input '{0}' is outside the range that was profiled; make "
                       "the profile again with the same {1}",
                       name, formatOption("constant-input"));
  }
  return Error::success();
}

/// A subgraph rightly lacks some of the model's layers and tensors.
bool isWholeModel(const Model &model, const ImportOptions &options) {
  const auto inputs = model.inputs();
  return options.outputNames.empty() &&
         llvm::all_of(options.inputs, [&](const InputOverride &given) {
           return llvm::any_of(inputs, [&](const auto &input) { return input.name == given.name; });
         });
}

Error checkEditedNames(const Profile &profile, Graph &graph) {
  llvm::StringSet<> layers, tensors;
  forEachGraph(graph, [&](Graph &each) {
    for (const Node *node : each.nodes())
      if (isContraction(*node) || (node->is<op::Gather>() && node->operand(0)->constant()))
        layers.insert(getLayerName(*node));
  });
  // Another input shape can select another branch, so a name that the profiler wrote is accepted.
  for (const auto &[name, precision] : profile.layers)
    if (isLayerEdited(profile, name) && !layers.contains(name) &&
        !(profile.accuracy && profile.accuracy->layers.contains(name)))
      return makeError("the profile sets '{0}' to {1}, but the model has no layer of that name; "
                       "correct its spelling, or remove the line",
                       name, getName(precision));
  if (llvm::none_of(profile.tensors, [](const auto &entry) { return entry.second.isEdited(); }))
    return Error::success();
  for (const Activation &activation : listActivations(graph))
    tensors.insert(activation.key);
  for (const auto &[name, tensor] : profile.tensors)
    if (tensor.isEdited() && !tensors.contains(name))
      return makeError("the profile edits the range of '{0}', but the model has no tensor of that "
                       "name; correct its spelling, or remove the entry",
                       name);
  return Error::success();
}

} // namespace

Error checkEditsArePreserved(const Profile &profile, StringRef path) {
  const std::optional<Profile> old = INGOT_TRY(readExistingProfile(path));
  const std::string edit = old ? findLostEdit(*old, profile) : "";
  return edit.empty() ? Error::success() : makeLostEditError(path, edit);
}

Error saveProfile(const Profile &profile, StringRef path) {
  ScopedLogStage stage("writing the profile");
  INGOT_TRY(checkEditsArePreserved(profile, path));
  return writeFile(path, getProfileFileKind(), [&](raw_ostream &out) { profile.write(out); });
}

Expected<std::optional<Profile>> readReplacedProfile(StringRef path, StringRef fingerprint) {
  std::optional<Profile> old = INGOT_TRY(readExistingProfile(path));
  if (!old || old->fingerprint == fingerprint)
    return old;
  if (const std::string edit = findLostEdit(*old, Profile()); !edit.empty())
    return makeLostEditError(path, edit);
  return std::nullopt;
}

Error copyEdits(const Profile &from, Profile &to) {
  for (const auto &[name, precision] : from.layers) {
    if (!from.isPrecisionFixed(name))
      continue;
    to.layers[name] = precision;
    to.choices.erase(name);
    if (const PrecisionChoice *choice = from.findChoice(name))
      to.choices[name] = *choice;
  }
  for (const auto &[name, tensor] : from.tensors) {
    if (!tensor.isEdited())
      continue;
    if (!to.tensors.contains(name))
      return makeError("the existing profile edits the range of '{0}', which the new one does not "
                       "have. Write to another file, or remove that one",
                       name);
    to.tensors[name].range = tensor.range;
  }
  // The floor belongs to the command that measures.
  for (const auto &[name, value] : from.options)
    if (name != "min-sqnr")
      to.options.try_emplace(name, value);
  return Error::success();
}

Expected<Profile> mergeProfiles(ArrayRef<std::string> paths) {
  if (paths.empty())
    return makeError("{0} was given no profiles; name them after the flags", formatOption("merge"));
  Profile total;
  std::vector<std::pair<std::string, ProfileShard>> shards;
  std::map<uint64_t, std::string> pathsByHash;
  for (const std::string &path : paths) {
    ScopedLogStage stage("merging '" + path + "'");
    const Profile part = INGOT_TRY(Profile::read(path));
    INGOT_TRY(withContext(total.merge(part), "'" + path + "'"));
    if (part.shard) {
      shards.emplace_back(path, *part.shard);
      continue;
    }
    // Without a shard's index, identical statistics identify the same samples.
    llvm::hash_code hash = part.sampleCount;
    for (const TensorStatistics &tensor : llvm::make_second_range(part.tensors))
      for (const ChannelStatistics &channel : tensor.channels)
        hash = llvm::hash_combine(hash, llvm::hash_combine_range(channel.sumOfSquares.words),
                                  llvm::hash_combine_range(channel.sum.words));
    if (const auto [entry, isNew] = pathsByHash.try_emplace(hash, path); !isNew)
      return makeError("'{0}' and '{1}' are profiles of the same samples, which would be counted "
                       "twice; give each once",
                       entry->second, path);
  }
  INGOT_TRY(checkShardsAreComplete(shards));
  return total;
}

std::map<std::string, std::string> hashConstantInputs(const ImportOptions &options) {
  std::map<std::string, std::string> hashes;
  for (const auto &[name, value] : options.constantInputs)
    hashes[name] = llvm::utohexstr(llvm::xxh3_64bits(value.bytes()), /*LowerCase=*/true);
  return hashes;
}

Error checkProfileApplies(const Profile &profile, const Model &model, const ImportOptions &options,
                          Graph &graph) {
  INGOT_TRY(checkConstantInputs(profile, options));
  return isWholeModel(model, options) ? checkEditedNames(profile, graph) : Error::success();
}

} // namespace ingot
