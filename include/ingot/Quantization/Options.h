// The quantizer's options, and their stored form in a profile.
#pragma once

#include "ingot/Support/ElemType.h"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ingot {

/// The type of a Conv's or MatMul's input. Weights are 8 bits under both integer precisions.
enum class Precision : uint8_t { Auto, Int8, Int16, Float };
enum class QuantizationMode : uint8_t { Static, Dynamic };
enum class Calibration : uint8_t { MinMax, KL, Percentile, MSE };
enum class Schema : uint8_t { Asymmetric, Symmetric, SymmetricWithUInt8, SymmetricWithPower2Scale };

/// "auto", "int8", "int16" or "float"
StringRef getName(Precision precision);
/// Ignores letter case.
std::optional<Precision> parsePrecision(StringRef text);

/// The spellings of each enumerator, in flags and in profiles.
template <typename T> using EnumNames = std::vector<std::pair<StringRef, T>>;
EnumNames<QuantizationMode> getModeNames();
EnumNames<Calibration> getCalibrationNames();
EnumNames<Schema> getSchemaNames();
EnumNames<ElemType> getIoTypeNames();

constexpr double defaultMinSqnrDb = 20;

struct QuantizationOptions {
  /// Dynamic quantization measures activations at run time, and needs only an empty profile.
  QuantizationMode mode = QuantizationMode::Static;
  Calibration calibration = Calibration::MSE;
  /// The percentage of values that Calibration::Percentile keeps in range.
  double percentile = 99.999;
  Schema schema = Schema::Asymmetric;
  /// Of each layer whose precision the user has not set in the profile. Auto is Int8, with
  /// promotions where accuracy requires them.
  Precision precision = Precision::Auto;
  bool perChannelWeights = true;
  bool biasCorrection = true;
  /// Gives the channels of an activation their own scales, which the next layer's weights absorb.
  /// This is both cross-layer equalization and scale migration.
  bool equalization = true;
  /// Lets static quantization scale the tokens of a transformer at run time.
  bool rowScales = true;
  /// Node names, glob patterns of them, operator types, or Glow's node kinds. One that matches
  /// nothing is an error.
  std::vector<std::string> keepInFloat;
  /// Makes it an error that a layer outside keepInFloat stays in float.
  bool requireAllQuantized = false;
  /// Makes float inputs and outputs U8, except those in inputTypes and outputTypes.
  bool convertPlaceholders = false;
  /// F32, U8, I8 or I16, by the name of a float input or output.
  std::map<std::string, ElemType> inputTypes, outputTypes;
  /// The accuracy floor of every output. 0 disables the check.
  double minSqnrDb = defaultMinSqnrDb;
  /// The names of options that override a profile's even though they have their default values.
  std::set<std::string> explicitOptions;

  /// Whether any input or output becomes an integer, which suggests a core without an FPU.
  bool hasIntegerIo() const;
};

/// Values by option name, such as "quantization-schema".
using StoredOptions = std::map<std::string, std::string>;

/// The names of the options that a profile can store.
std::vector<StringRef> getStoredOptionNames();
/// The storable options that differ from their defaults.
StoredOptions storeOptions(const QuantizationOptions &options);
/// Applies each stored option that `options` does not set itself.
Expected<QuantizationOptions> applyStoredOptions(const StoredOptions &stored,
                                                 QuantizationOptions options);

} // namespace ingot
