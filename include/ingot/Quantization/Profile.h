// The statistics of a model's activations on sample data, and the precisions chosen from them.
// docs/profile.md describes the file.
#pragma once

#include "ingot/Quantization/Accuracy.h"
#include "ingot/Quantization/Options.h"
#include "ingot/Quantization/Statistics.h"
#include "ingot/Support/Tensor.h"

namespace ingot {

struct ProfiledInput {
  std::string name;
  Shape shape;
  /// How samples were prepared, in words or as flags. Empty if they were used unchanged.
  std::string preprocessing;

  bool operator==(const ProfiledInput &) const = default;
};

/// A layer precision that a tool wrote. Any other value in Profile::layers is the user's edit.
struct PrecisionChoice {
  enum Cause : uint8_t {
    MinSqnr,       ///< `output` does not reach the accuracy floor without it.
    DominantNoise, ///< The layer causes most of the noise of `output`.
    OutputHead,    ///< The layer is small and feeds `output`.
    Tuner,
  };
  static constexpr StringRef causeNames[] = {"min-sqnr", "dominant-noise", "output-head", "tuner"};

  Precision precision = Precision::Auto;
  Cause cause = MinSqnr;
  std::string output;

  bool operator==(const PrecisionChoice &) const = default;
};

/// Which part of a dataset a profile covers.
struct ProfileShard {
  /// Identifies the dataset.
  std::string dataset;
  int64_t index = 0, count = 1;

  bool operator==(const ProfileShard &) const = default;
};

struct Profile {
  static constexpr int formatVersion = 2;

  /// Model::fingerprint() of the source model.
  std::string fingerprint;
  std::vector<ProfiledInput> inputs;
  int64_t sampleCount = 0;
  /// By the name of the layer's node in the source model.
  std::map<std::string, Precision> layers;
  /// By the tensor's name in the source model.
  std::map<std::string, TensorStatistics> tensors;
  /// A hash of the value of each constant input. Format 1 does not record them.
  std::optional<std::map<std::string, std::string>> constantInputs;
  /// Set unless the profile covers its whole dataset.
  std::optional<ProfileShard> shard;
  StoredOptions options;
  /// By layer name.
  std::map<std::string, PrecisionChoice> choices;
  std::optional<AccuracyRecord> accuracy;

  /// Errors name the file. A newer format, Glow's format and a truncated file are rejected.
  static Expected<Profile> read(StringRef path);
  static Expected<Profile> parse(StringRef yaml);
  void write(raw_ostream &out) const;

  /// Fails if this is the profile of another model.
  Error checkModel(StringRef modelFingerprint) const;
  /// Adds a profile of the same model and preprocessing, as if one run had seen the samples of
  /// both. Changes nothing if it fails.
  Error merge(const Profile &other);

  /// The choice that set a layer's precision, or null if there is none or the user has changed it.
  const PrecisionChoice *findChoice(const std::string &layer) const;
  void setChoice(const std::string &layer, PrecisionChoice choice);
  /// Whether the user or the tuner set a layer's precision.
  bool isPrecisionFixed(const std::string &layer) const;
  /// Resets the profiler's promotions to Auto, and removes the accuracy record.
  void clearMeasurements();

  bool operator==(const Profile &) const = default;
};

} // namespace ingot
