#include "ingot/Quantization/Profile.h"

#include "ingot/Support/Error.h"

namespace ingot {

Error Profile::checkModel(StringRef modelFingerprint) const {
  if (fingerprint == modelFingerprint)
    return Error::success();
  return makeError("the profile is of another model: its fingerprint is {0}, and this model's is "
                   "{1}. Make a profile of this model with model-profiler",
                   fingerprint, modelFingerprint);
}

const PrecisionChoice *Profile::findChoice(const std::string &layer) const {
  const auto choice = choices.find(layer);
  const auto entry = layers.find(layer);
  return choice != choices.end() && entry != layers.end() &&
                 entry->second == choice->second.precision
             ? &choice->second
             : nullptr;
}

void Profile::setChoice(const std::string &layer, PrecisionChoice choice) {
  layers[layer] = choice.precision;
  choices[layer] = std::move(choice);
}

bool Profile::isPrecisionFixed(const std::string &layer) const {
  if (const PrecisionChoice *choice = findChoice(layer))
    return choice->cause == PrecisionChoice::Tuner;
  const auto entry = layers.find(layer);
  return entry != layers.end() && entry->second != Precision::Auto;
}

void Profile::clearMeasurements() {
  for (auto &[name, precision] : layers)
    if (!isPrecisionFixed(name))
      precision = Precision::Auto;
  std::erase_if(choices, [&](const auto &entry) { return !findChoice(entry.first); });
  accuracy.reset();
}

static Error checkMergeable(const Profile &a, const Profile &b) {
  if (a.fingerprint != b.fingerprint)
    return makeError("the profiles are of different models, with fingerprints {0} and {1}",
                     a.fingerprint, b.fingerprint);
  if (a.sampleCount > INT64_MAX - b.sampleCount)
    return makeError("the profiles' sample counts are too large to be real; make them again");
  if (!llvm::equal(a.inputs, b.inputs, [](auto &x, auto &y) { return x.name == y.name; }))
    return makeError("the profiles have different inputs; make them with the same flags");
  if (a.constantInputs && b.constantInputs && a.constantInputs != b.constantInputs)
    return makeError("the profiles have different constant inputs; make them with the same flags");
  if (a.options != b.options)
    return makeError("the profiles store different options; make their 'options' agree");
  for (auto [x, y] : llvm::zip_equal(a.inputs, b.inputs))
    if (x.preprocessing != y.preprocessing)
      return makeError("input '{0}' was prepared in two ways, '{1}' and '{2}'; make the profiles "
                       "with the same flags",
                       x.name, x.preprocessing, y.preprocessing);
  for (const auto &[name, precision] : b.layers)
    if (a.isPrecisionFixed(name) && b.isPrecisionFixed(name) && a.layers.at(name) != precision)
      return makeError("layer '{0}' is {1} in one profile and {2} in another; edit one of them",
                       name, getName(a.layers.at(name)), getName(precision));
  for (const auto &[name, tensor] : b.tensors) {
    auto own = a.tensors.find(name);
    if (own != a.tensors.end() && own->second.range != tensor.range && tensor.isEdited() &&
        own->second.isEdited())
      return makeError("the range of '{0}' was edited differently in two profiles; make them agree",
                       name);
  }
  return Error::success();
}

/// An edit overrides a promotion, and otherwise the higher precision wins.
static void mergePrecisions(Profile &profile, const Profile &other) {
  auto getRank = [](const Profile &source, const std::string &name) {
    const PrecisionChoice *choice = source.findChoice(name);
    return std::tuple(source.isPrecisionFixed(name), source.layers.at(name),
                      choice ? -int{choice->cause} : 0, choice ? choice->output : "");
  };
  for (const auto &[name, precision] : other.layers) {
    if (profile.layers.contains(name) && getRank(profile, name) >= getRank(other, name))
      continue;
    profile.layers[name] = precision;
    profile.choices.erase(name);
    if (const PrecisionChoice *choice = other.findChoice(name))
      profile.choices[name] = *choice;
  }
}

Error Profile::merge(const Profile &other) {
  if (*this == Profile()) {
    *this = other;
    return Error::success();
  }
  INGOT_TRY(checkMergeable(*this, other));
  // Of several shapes the largest is kept, whatever the order of merging.
  for (auto [input, more] : llvm::zip_equal(inputs, other.inputs))
    input.shape = std::max(input.shape, more.shape);
  sampleCount += other.sampleCount;
  mergePrecisions(*this, other);
  for (const auto &[name, tensor] : other.tensors)
    tensors[name].merge(tensor);
  if (!constantInputs)
    constantInputs = other.constantInputs;
  shard.reset();
  if (accuracy && other.accuracy &&
      llvm::equal(accuracy->outputs, other.accuracy->outputs,
                  [](auto &x, auto &y) { return x.name == y.name; }))
    accuracy->merge(*other.accuracy);
  else
    accuracy.reset();
  return Error::success();
}

} // namespace ingot
