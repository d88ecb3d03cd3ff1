#include "ingot/Quantization/Options.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace ingot {

StringRef getName(Precision precision) {
  constexpr const char *names[] = {"auto", "int8", "int16", "float"};
  return names[static_cast<size_t>(precision)];
}

std::optional<Precision> parsePrecision(StringRef text) {
  for (Precision precision : {Precision::Auto, Precision::Int8, Precision::Int16, Precision::Float})
    if (getName(precision).equals_insensitive(text))
      return precision;
  return std::nullopt;
}

EnumNames<QuantizationMode> getModeNames() {
  return {{"static", QuantizationMode::Static}, {"dynamic", QuantizationMode::Dynamic}};
}

EnumNames<Calibration> getCalibrationNames() {
  return {{"none", Calibration::MinMax},
          {"KL", Calibration::KL},
          {"percentile", Calibration::Percentile},
          {"MSE", Calibration::MSE}};
}

EnumNames<Schema> getSchemaNames() {
  return {{"asymmetric", Schema::Asymmetric},
          {"symmetric", Schema::Symmetric},
          {"symmetric_with_uint8", Schema::SymmetricWithUInt8},
          {"symmetric_with_power2_scale", Schema::SymmetricWithPower2Scale}};
}

EnumNames<ElemType> getIoTypeNames() {
  return {{"float", ElemType::F32},
          {"uint8", ElemType::U8},
          {"int8", ElemType::I8},
          {"int16", ElemType::I16}};
}

bool QuantizationOptions::hasIntegerIo() const {
  auto isIntegerEntry = [](const auto &entry) { return isInteger(entry.second); };
  return convertPlaceholders || llvm::any_of(inputTypes, isIntegerEntry) ||
         llvm::any_of(outputTypes, isIntegerEntry);
}

namespace {

EnumNames<QuantizationMode> getNames(QuantizationMode) { return getModeNames(); }
EnumNames<Calibration> getNames(Calibration) { return getCalibrationNames(); }
EnumNames<Schema> getNames(Schema) { return getSchemaNames(); }
EnumNames<bool> getNames(bool) { return {{"true", true}, {"false", false}}; }
EnumNames<Precision> getNames(Precision) {
  return {{"auto", Precision::Auto},
          {"int8", Precision::Int8},
          {"int16", Precision::Int16},
          {"float", Precision::Float}};
}

template <typename T> std::string formatValue(T value) {
  return llvm::find_if(getNames(value), [&](const auto &entry) { return entry.second == value; })
      ->first.str();
}
std::string formatValue(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}
std::string formatValue(const std::vector<std::string> &values) { return llvm::join(values, ","); }

template <typename T> bool parseValue(StringRef text, T &value) {
  for (auto [name, candidate] : getNames(value))
    if (name.equals_insensitive(text)) {
      value = candidate;
      return true;
    }
  return false;
}
bool parseValue(StringRef text, double &value) { return !text.getAsDouble(value); }
bool parseValue(StringRef text, std::vector<std::string> &values) {
  for (StringRef value : llvm::split(text, ','))
    values.push_back(value.str());
  return true;
}

/// Calls `visit(name, member pointer)` for each option that a profile can store.
template <typename Visitor> void forEachStoredOption(Visitor &&visit) {
  using Options = QuantizationOptions;
  visit("quantization-mode", &Options::mode);
  visit("quantization-calibration", &Options::calibration);
  visit("calibration-percentile", &Options::percentile);
  visit("quantization-schema", &Options::schema);
  visit("quantization-precision", &Options::precision);
  visit("enable-channelwise", &Options::perChannelWeights);
  visit("bias-correction", &Options::biasCorrection);
  visit("equalization", &Options::equalization);
  visit("row-scales", &Options::rowScales);
  visit("keep-original-precision-for-nodes", &Options::keepInFloat);
  visit("min-sqnr", &Options::minSqnrDb);
}

} // namespace

std::vector<StringRef> getStoredOptionNames() {
  std::vector<StringRef> names;
  forEachStoredOption([&](StringRef name, auto) { names.push_back(name); });
  return names;
}

StoredOptions storeOptions(const QuantizationOptions &options) {
  const QuantizationOptions defaults;
  StoredOptions stored;
  forEachStoredOption([&](const char *name, auto member) {
    if (options.*member != defaults.*member)
      stored[name] = formatValue(options.*member);
  });
  return stored;
}

Expected<QuantizationOptions> applyStoredOptions(const StoredOptions &stored,
                                                 QuantizationOptions options) {
  const QuantizationOptions defaults;
  const char *invalidName = nullptr;
  forEachStoredOption([&](const char *name, auto member) {
    if (stored.contains(name) && options.*member == defaults.*member &&
        !options.explicitOptions.contains(name) && !parseValue(stored.at(name), options.*member))
      invalidName = name;
  });
  if (invalidName)
    return makeError("'{0}' is not a value of the profile's option '{1}'; correct or remove it",
                     stored.at(invalidName), invalidName);
  return options;
}

} // namespace ingot
